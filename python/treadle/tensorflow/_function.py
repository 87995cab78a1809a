"""The decorator, which decides when to trace, and whether a call can run on Treadle."""

import contextlib
import contextvars
import copy
import functools
import inspect
import types
import warnings
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.impl.api import convert
from tensorflow.python.framework.composite_tensor import CompositeTensor

from treadle._client import Client
from treadle.tensorflow._program import Program

# A function that compiles in this many of its last calls gets a warning. TensorFlow has the same rule for tracing.
_SLOW_CALLS, _RECENT_CALLS = 5, 10

ON_TENSORFLOW = "runs on TensorFlow and not on Treadle, because"

_is_tracing = contextvars.ContextVar("_is_tracing", default=False)


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Marks a trace as one that Treadle will run, so that decorated functions may become part of it."""
    token = _is_tracing.set(True)
    try:
        yield
    finally:
        _is_tracing.reset(token)


def is_array(value: object) -> bool:
    return isinstance(value, tf.Tensor | np.ndarray | np.generic)


def _is_composite(value: object) -> bool:
    """Whether it consists of tensors, as a sparse gradient, a sparse or ragged tensor or an extension type does."""
    return (
        isinstance(value, CompositeTensor)
        and not isinstance(value, tf.Variable)
        and all(map(is_array, tf.nest.flatten(value, expand_composites=True)))
    )


def _is_fed(value: object) -> bool:
    """Whether an argument is an input of the trace, and not a part of it."""
    return is_array(value) or _is_composite(value)


def _describe(value: Any) -> Hashable:
    """Returns the part of an argument, other than its shape, that decides whether to trace the function again."""
    if is_array(value):
        return "array", tf.as_dtype(value.dtype)
    if _is_composite(value):
        return "composite", tf.type_spec_from_value(value)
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


class _Traces:
    """The traces for one description of the arguments, by the shapes of the arrays among them."""

    def __init__(self, values: list[Any], setup: list[Any]) -> None:
        # The cache identifies these objects by their addresses, so they must stay alive.
        self._others, self.setup = [value for value in values if not _is_fed(value)], setup
        self.by_shapes: dict[Hashable, Any] = {}
        self._last: tuple[list[Any], Any] | None = None

    def add(self, shapes: Sequence[Any], trace: Callable[[list[Any]], Any], relaxes: bool) -> None:
        """With ``relaxes``, the trace leaves open each size that has differed so far."""
        wanted = list(map(tf.TensorShape, shapes))
        if relaxes and self._last:
            wanted = list(map(tf.TensorShape.most_specific_compatible_shape, wanted, self._last[0]))
        if not self._last or wanted != self._last[0]:
            self._last = wanted, trace(wanted)
        self.by_shapes[shapes] = self._last[1]


class _History:
    """Counts the traces of a function, and notices when it keeps compiling."""

    def __init__(self) -> None:
        self.num_traces, self._has_warned = 0, False
        self._causes: deque[str | None] = deque(maxlen=_RECENT_CALLS)
        self._compiled_for: dict[Program, set[Hashable]] = {}

    def note_call(self, program: Program, inputs: Sequence[Any], has_compiled: bool) -> str | None:
        """Returns advice, once, when too many of the recent calls have compiled."""
        if self._has_warned:
            return None
        self._causes.append(self._find_cause(program, inputs) if has_compiled else None)
        causes = [cause for cause in self._causes if cause] if has_compiled else []
        self._has_warned = len(causes) >= _SLOW_CALLS
        return f"{len(causes)} of its last {len(self._causes)} calls, {causes[-1]}" if self._has_warned else None

    def _find_cause(self, program: Program, inputs: Sequence[Any]) -> str:
        shapes, seen = tuple(tuple(value.shape) for value in inputs), self._compiled_for.setdefault(program, set())
        if shapes in seen:
            cause = "because a shape in it depends on the value of an argument or a variable. Use tf.where or a mask"
        elif any(shapes in others for others in self._compiled_for.values()):
            cause = "for new Python arguments. Pass a number that changes as a tensor"
        else:
            cause = "for new shapes. Pad the arguments to a few sizes"
        seen.add(shapes)
        return cause


class Function:
    """What ``function`` returns."""

    # This keeps AutoGraph from rewriting the methods when a traced function calls one, which takes seconds.
    autograph_info__ = None

    def __init__(
        self,
        target: Callable[..., Any],
        *,
        input_signature: Sequence[Any] | None = None,
        reduce_retracing: bool = False,
        op_by_op: bool = False,
        devices: int = 1,
        client: Client | None = None,
        **trace_options: Any,
    ) -> None:
        functools.update_wrapper(self, target, updated=())
        self._target, self.input_signature, self._reduce_retracing = target, input_signature, reduce_retracing
        self._instance: tuple[object, ...] = ()
        self._options = {"op_by_op": op_by_op, "devices": devices, "client": client}
        # A trace for XLA bounds its loops, and gives both branches of a conditional the same shapes.
        self._trace_options = {"jit_compile": not op_by_op, **trace_options}
        # TensorFlow checks the options now, and not at the first call.
        tf.function(lambda *_: None, input_signature, **self._trace_options)
        self._traces: dict[Hashable, _Traces] = {}
        self._history = _History()

    def __get__(self, instance: object, owner: type | None = None) -> "Function":
        if instance is None or self._instance:
            return self
        method = copy.copy(self)
        method._instance = (instance,)
        return functools.update_wrapper(method, method.python_function, updated=())  # type: ignore[return-value]

    @property
    def python_function(self) -> Callable[..., Any]:
        return types.MethodType(self._target, *self._instance) if self._instance else self._target

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        fall_back = functools.partial(self._target, *self._instance, *args, **kwargs)
        if self._is_in_outer_trace():
            return (convert(recursive=True)(fall_back) if self._trace_options.get("autograph", True) else fall_back)()
        if tf.config.functions_run_eagerly():
            return fall_back()
        if self.input_signature is not None:
            bound = inspect.signature(self.python_function).bind(*args, **kwargs)
            bound.apply_defaults()
            return self.get_concrete_function()(*bound.args, **bound.kwargs)
        arguments = (*self._instance, *args), kwargs
        leaves = tf.nest.flatten(arguments)
        skeleton = tf.nest.pack_sequence_as(arguments, [0] * len(leaves))
        program = self._find_trace(repr(skeleton), leaves, functools.partial(self._trace, skeleton, leaves))
        tensors = tf.nest.flatten(list(filter(_is_fed, leaves)), expand_composites=True)
        return self._run(program, [*tensors, *program.concrete.captured_inputs], fall_back)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns TensorFlow's concrete function for these arrays or specs. Its calls run on Treadle."""
        if self.input_signature is None or args or kwargs:
            return self._make_concrete(args, kwargs)
        return self._find_trace("", list(self._instance), lambda _: self._make_concrete((), {}))

    def experimental_get_tracing_count(self) -> int:
        return self._history.num_traces

    def _find_trace(self, structure: str, leaves: list[Any], trace: Callable[[list[Any]], Any]) -> Any:
        values = [getattr(self._target, "__self__", self._target), *leaves]
        setup = _get_training_setup(values)
        traces = self._traces.get((structure, *map(_describe, values)))
        if traces is None or list(map(id, setup)) != list(map(id, traces.setup)):
            traces = _Traces(values, setup)
        shapes = tuple(tuple(leaf.shape) for leaf in leaves if is_array(leaf))
        if shapes not in traces.by_shapes:
            traces.add(shapes, trace, self._reduce_retracing)
            # Tracing may have built a model, which changes the cache's key, so compute that again.
            self._traces[structure, *map(_describe, values)] = traces
        return traces.by_shapes[shapes]

    def _make_program(self, traced: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Program:
        self._history.num_traces += 1
        with tracing():
            return Program(traced.get_concrete_function(*args, **kwargs), **self._options)

    def _trace(self, skeleton: Any, leaves: list[Any], shapes: list[Any]) -> Program:
        target, flags = self._target, list(map(_is_fed, leaves))
        others = [None if flag else leaf for flag, leaf in zip(flags, leaves, strict=True)]

        def call(*tensors: Any) -> Any:
            remaining = iter(tensors)
            flat = [next(remaining) if flag else other for flag, other in zip(flags, others, strict=True)]
            args, kwargs = tf.nest.pack_sequence_as(skeleton, flat)
            return target(*args, **kwargs)

        wanted = iter(shapes)
        specs = [
            tf.TensorSpec(next(wanted), leaf.dtype) if is_array(leaf) else tf.type_spec_from_value(leaf)
            for leaf in filter(_is_fed, leaves)
        ]
        return self._make_program(tf.function(call, **self._trace_options), specs, {})

    def _make_concrete(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        traced = tf.function(self.python_function, self.input_signature, **self._trace_options)
        program = self._make_program(traced, args, kwargs)
        on_tensorflow = program.concrete._call_flat

        def call_flat(tensor_inputs: list[Any], captured_inputs: list[Any]) -> Any:
            fall_back = functools.partial(on_tensorflow, tensor_inputs, captured_inputs)
            if self._is_in_outer_trace():
                return fall_back()
            return self._run(program, [*tensor_inputs, *captured_inputs], fall_back)

        # TensorFlow has bound, converted and checked the arguments by the time that it calls this.
        program.concrete._call_flat = call_flat
        return program.concrete

    def _run(self, program: Program, inputs: list[Any], fall_back: Callable[[], Any]) -> Any:
        if program.is_watched(inputs):
            self._warn(f"{ON_TENSORFLOW} a gradient tape or accumulator outside it is recording. Move that inside")
            return fall_back()
        before = program.count_compilations()
        results = program(inputs)
        if advice := self._history.note_call(program, inputs, program.count_compilations() > before):
            self._warn(f"was compiled in {advice}")
        return results

    def _is_in_outer_trace(self) -> bool:
        """Warns unless that trace is for Treadle."""
        if tf.executing_eagerly():
            return False
        if not _is_tracing.get():
            self._warn(
                f"{ON_TENSORFLOW} TensorFlow is tracing its caller. Decorate the caller, or give a Keras model to "
                "treadle.tensorflow.accelerate"
            )
        return True

    def _warn(self, message: str) -> None:
        name = getattr(self._target, "__name__", type(self._target).__name__)
        warnings.warn(f"'{name}' {message}", RuntimeWarning, stacklevel=4)


def function(
    target: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    jit_compile: bool | None = None,
    op_by_op: bool = False,
    **options: Any,
) -> Any:
    """A decorator to use in place of ``tf.function(jit_compile=True)``, on a function, a method or a Keras model.

    Each call reads the variables that the function uses, and assigns those that it writes. It takes the options of
    ``tf.function``, where ``jit_compile=False`` means ``op_by_op=True``, and ``devices`` and ``client`` of ``Graph``.
    """
    if jit_compile and op_by_op:
        raise ValueError("jit_compile=True compiles a function whole, so it cannot go with op_by_op=True")
    op_by_op = op_by_op or jit_compile is False
    options |= {"input_signature": input_signature, "op_by_op": op_by_op}
    return functools.partial(Function, **options) if target is None else Function(target, **options)
