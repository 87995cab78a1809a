"""Runs a function that TensorFlow has traced."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record, tape
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes

from treadle._graph import Graph
from treadle.tensorflow._variables import Value, Variable, find_variable, read_all, to_numpy


class Program:
    """A concrete function as a graph. The options are those of ``Graph``."""

    def __init__(self, concrete: Any, **options: Any) -> None:
        self.concrete = concrete
        feeds = [tensor.name for tensor in concrete.inputs]
        is_variable = [tensor.dtype == tf.resource for tensor in concrete.inputs]
        self._tensor_positions = [position for position, flag in enumerate(is_variable) if not flag]
        self._variable_positions = [position for position, flag in enumerate(is_variable) if flag]
        self._variable_names = [feeds[position] for position in self._variable_positions]
        self._variables: list[Variable] = []
        self._num_results = len(concrete.outputs)
        fetches = [tensor.name for tensor in concrete.outputs]
        fetches += [f"^{operation.name}" for operation in concrete.graph.control_outputs]
        feeds = [feeds[position] for position in self._tensor_positions] + self._variable_names
        source = concrete.graph.as_graph_def().SerializeToString()
        self._graph = Graph(source, fetches, feeds=feeds, **options) if fetches else None

    def count_compilations(self) -> int:
        return self._graph._count_compilations() if self._graph else 0

    def is_watched(self, inputs: Sequence[Any]) -> bool:
        """Whether a gradient tape or a forward accumulator would record a call."""
        if not record.could_possibly_record():
            return False
        for variable in self.concrete.trainable_variables:
            tape.variable_accessed(variable)
        return bool(PossibleTapeGradientTypes([value for value in inputs if isinstance(value, tf.Tensor)]))

    def __call__(self, inputs: Sequence[Any]) -> Any:
        """Takes the function's arrays and then its captures, with a handle for each variable."""
        graph = self._graph
        if not graph:
            return self.concrete.structured_outputs
        arrays = [graph.client.put(to_numpy(inputs[position]), copy=None) for position in self._tensor_positions]
        self._variables = variables = [
            find_variable(inputs[position], graph.client) for position in self._variable_positions
        ]
        before = read_all(variables)
        names, results = graph._launch([array._handle for array in arrays] + [value.handle for value in before])
        # Whatever can fail comes before the first assignment.
        values, count = [Value.from_result(graph, results, i) for i in range(len(names))], self._num_results
        by_name = dict(zip(self._variable_names, variables, strict=True))
        if len(set(variables)) < len(variables) and any(variables.count(by_name[name]) > 1 for name in names[count:]):
            raise ValueError(
                "the function assigns a variable that it is given twice, but it was traced for distinct ones. "
                "Give these same arguments to get_concrete_function"
            )
        for name, value in zip(names[count:], values[count:], strict=True):
            by_name[name].assign(value)
        tensors = (value.tensor for value in values)
        return tf.nest.map_structure(
            lambda leaf: None if leaf is None else next(tensors),
            self.concrete.structured_outputs,
            expand_composites=True,
        )
