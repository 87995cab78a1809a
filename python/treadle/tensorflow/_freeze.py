"""Writes a function as a GraphDef that needs no variables."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from treadle.tensorflow._function import is_array, tracing


def freeze(target: Callable[..., Any], path: str | os.PathLike[str], *examples: Any) -> tuple[list[str], list[str]]:
    """Writes a function or a model as a GraphDef, with constants for its variables.

    An example is an array or a ``tf.TensorSpec``. Gives the names of the tensors to feed, and of those to fetch.
    """
    is_signature = isinstance(target, tf.types.experimental.ConcreteFunction) and target.structured_input_signature[1]
    if not callable(target) or (is_signature and not examples):
        raise TypeError(
            f"expected a function or a model, with examples of its inputs, but got a {type(target).__name__}. A "
            "SavedModel needs no freezing: give its folder to treadle.Graph or treadle-run. For a Keras file, write "
            "one with keras.saving.load_model(file).export(folder)"
        )
    specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype) if is_array(x) else x, examples)
    if len(specs) == 1 and isinstance(specs[0], tf.TensorSpec):
        specs = (tf.TensorSpec.from_spec(specs[0], specs[0].name or "inputs"),)
    with tracing():
        concrete = tf.function(lambda *inputs: target(*inputs)).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    Path(path).write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return [tensor.name for tensor in frozen.inputs], [tensor.name for tensor in frozen.outputs]
