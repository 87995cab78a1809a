"""Runs TensorFlow's functions and Keras models on Treadle. TensorFlow only traces them."""

import contextlib
import contextvars
import functools
import os
import types
import warnings
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record, tape
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops.resource_variable_ops import get_eager_safe_handle_data

from treadle._client import Client
from treadle._graph import Graph

__all__ = ["Function", "freeze", "function"]

_is_tracing = contextvars.ContextVar("_is_tracing", default=False)


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    """Marks a trace as one that Treadle will run, so that decorated functions may become part of it."""
    token = _is_tracing.set(True)
    try:
        yield
    finally:
        _is_tracing.reset(token)


def _is_array(value: object) -> bool:
    return isinstance(value, tf.Tensor | np.ndarray | np.generic)


def _describe(value: Any) -> Hashable:
    """Returns the part of an argument that decides whether the function must be traced again."""
    if _is_array(value):
        return tuple(value.shape), tf.as_dtype(value.dtype)
    # Tensors and variables define `==` by element, so only plain values are compared.
    if isinstance(value, str | bytes | int | float | None):
        return type(value).__qualname__, repr(value)
    if isinstance(value, tf.keras.layers.Layer):
        return id(value), tuple(map(id, value.trainable_variables))
    return id(value)


def _get_training_setup(values: list[Any]) -> list[Any]:
    """Returns the configuration of each Keras model among the values. Each call of ``compile`` makes a new one."""
    models = [value for value in values if isinstance(value, tf.keras.Model)]
    return [getattr(model, name, None) for model in models for name in ("optimizer", "_compile_config")]


def _read(capture: Any) -> Any:
    """A captured tensor, or the value of a captured variable."""
    if capture.dtype != tf.resource:
        return capture
    (contents,) = get_eager_safe_handle_data(capture).shape_and_type
    return tf.raw_ops.ReadVariableOp(resource=capture, dtype=contents.dtype)


class _Trace:
    """A function for one structure of arguments, and one type for each array among them."""

    def __init__(self, target: Callable[..., Any], arguments: Any, op_by_op: bool, **options: Any) -> None:
        leaves = tf.nest.flatten(arguments)
        # The cache identifies these objects by their addresses, so they must stay alive.
        self._others = [None if _is_array(leaf) else leaf for leaf in leaves]
        is_array = [_is_array(leaf) for leaf in leaves]
        skeleton = tf.nest.map_structure(lambda _: 0, arguments)

        def call(*tensors: Any) -> Any:
            remaining = iter(tensors)
            flat = [next(remaining) if flag else other for flag, other in zip(is_array, self._others, strict=True)]
            args, kwargs = tf.nest.pack_sequence_as(skeleton, flat)
            return target(*args, **kwargs)

        specs = [tf.TensorSpec(leaf.shape, leaf.dtype) for leaf in leaves if _is_array(leaf)]
        # A trace for XLA bounds its loops, and gives both branches of a conditional the same shapes.
        with _tracing():
            self._concrete = concrete = tf.function(call, jit_compile=not op_by_op).get_concrete_function(*specs)
        self._feeds = [tensor.name for tensor in concrete.inputs]
        self._captures = dict(zip(self._feeds[len(specs) :], concrete.captured_inputs, strict=True))
        fetches = [tensor.name for tensor in concrete.outputs]
        fetches += [f"^{operation.name}" for operation in concrete.graph.control_outputs]
        source = concrete.graph.as_graph_def().SerializeToString()
        self._graph = Graph(source, fetches, feeds=self._feeds, op_by_op=op_by_op, **options) if fetches else None

    def is_watched(self, arrays: list[Any]) -> bool:
        """Whether a gradient tape would record a call."""
        if not record.could_possibly_record():
            return False
        for variable in self._concrete.trainable_variables:
            tape.variable_accessed(variable)
        tensors = [array for array in arrays if isinstance(array, tf.Tensor)]
        return bool(record.should_record_backprop([*tensors, *self._captures.values()]))

    def __call__(self, arrays: list[Any]) -> Any:
        if not self._graph:
            return self._concrete.structured_outputs
        values = arrays + [_read(capture) for capture in self._captures.values()]
        fetched, written = self._graph._run(dict(zip(self._feeds, map(np.asarray, values), strict=True)))
        for name, value in written.items():
            tf.raw_ops.AssignVariableOp(resource=self._captures[name], value=value)
        results = map(tf.convert_to_tensor, fetched)
        return tf.nest.map_structure(
            lambda leaf: None if leaf is None else next(results),
            self._concrete.structured_outputs,
            expand_composites=True,
        )


class Function:
    """What ``function`` returns."""

    def __init__(self, target: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, target, updated=())
        self._target, self._options = target, options
        self._traces: dict[Hashable, tuple[_Trace, list[Any]]] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly():
            trace = self._find_trace((args, kwargs))
            arrays = [leaf for leaf in tf.nest.flatten((args, kwargs)) if _is_array(leaf)]
            if not trace.is_watched(arrays):
                return trace(arrays)
            self._warn("a gradient tape outside it is recording. Move the tape into the function")
        elif not _is_tracing.get():
            self._warn(
                "TensorFlow is tracing its caller. Decorate the caller, or compile a model with run_eagerly=True"
            )
        return self._target(*args, **kwargs)

    def _warn(self, reason: str) -> None:
        name = getattr(self._target, "__name__", type(self._target).__name__)
        warnings.warn(f"'{name}' runs on TensorFlow and not on Treadle, because {reason}", RuntimeWarning, stacklevel=3)

    def _find_trace(self, arguments: Any) -> _Trace:
        structure = repr(tf.nest.map_structure(lambda _: 0, arguments))
        values = [getattr(self._target, "__self__", self._target), *tf.nest.flatten(arguments)]
        setup = _get_training_setup(values)
        trace, traced_setup = self._traces.get((structure, *map(_describe, values)), (None, []))
        if trace is None or list(map(id, setup)) != list(map(id, traced_setup)):
            trace = _Trace(self._target, arguments, **self._options)
            # Tracing may have built a model, which changes the cache's key, so compute that again.
            self._traces[structure, *map(_describe, values)] = trace, setup
        return trace


def function(
    target: Callable[..., Any] | None = None, *, op_by_op: bool = False, devices: int = 1, client: Client | None = None
) -> Any:
    """A decorator to use in place of ``tf.function(jit_compile=True)``, on a function, a method or a Keras model.

    Each call reads the variables that the function uses, and assigns those that it writes. The options are
    those of ``Graph``.
    """
    if target is None:
        return functools.partial(function, op_by_op=op_by_op, devices=devices, client=client)
    return Function(target, op_by_op=op_by_op, devices=devices, client=client)


def freeze(target: Callable[..., Any], path: str | os.PathLike[str], *examples: Any) -> tuple[list[str], list[str]]:
    """Writes a function or a model as a GraphDef, with constants for its variables.

    An example is an array or a ``tf.TensorSpec``. Gives the names of the tensors to feed, and of those to fetch.
    """
    specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype) if _is_array(x) else x, examples)
    if len(specs) == 1 and isinstance(specs[0], tf.TensorSpec):
        specs = (tf.TensorSpec.from_spec(specs[0], specs[0].name or "inputs"),)
    with _tracing():
        concrete = tf.function(lambda *inputs: target(*inputs)).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    Path(path).write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return [tensor.name for tensor in frozen.inputs], [tensor.name for tensor in frozen.outputs]
