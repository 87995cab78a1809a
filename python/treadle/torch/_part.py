"""Compiles and calls a part of a graph whose ops all have lowerings."""

import contextlib
import ctypes
import functools
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

from treadle import _reports
from treadle._capi import Error, library
from treadle._client import get_default_client
from treadle.torch._errors import OutOfRangeError
from treadle.torch._nodes import Layout, aten, find_base, find_symbols, get_value, is_number, make_evaluator
from treadle.torch._text import Function, Port, lower
from treadle.torch._weights import BoundProgram, can_watch, name_weight

# A part that cannot have dynamic sizes keeps the programs for so many shapes.
_MAX_PROGRAMS = 64
_LEAST_BOUND = 16
# The ops whose kernels may want an operand in another order.
_PACKING_OPS = {aten.addmm.default, aten.baddbmm.default, aten.bmm.default, aten.convolution.default, aten.mm.default}
_get_address = torch.Tensor.const_data_ptr


class RefusedError(Exception):
    """Compiling has failed, so nothing has run. The cause says why."""


@functools.cache
def _find_fork_join() -> Any:
    """Every OpenMP library has this function. Looking it up through PyTorch's module finds the one that it uses."""
    return ctypes.CDLL(torch._C.__file__).GOMP_parallel


def _to_c(type: Any, items: Sequence[Any]) -> Any:
    return (type * len(items))(*items)


def _make_reader(port: Port) -> Callable[[Any], Any]:
    """Gives a function from the port's value to a row-major tensor. A plain, dense tensor is not copied."""
    dtype, (order, repeated) = port.dtype, port.layout
    if is_number(port.node):
        return lambda number: torch.full((), number, dtype=dtype, device="cpu")
    is_row_major = port.layout.is_row_major

    def read(tensor: Any) -> Any:
        if not is_row_major:
            for axis in repeated:
                tensor = tensor.narrow(axis, 0, 1)
            tensor = tensor.permute(order)
        if tensor._is_zerotensor():
            return torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
        if tensor.is_neg() or tensor.is_conj():
            tensor = tensor.resolve_conj().resolve_neg()
        return tensor.contiguous()

    return read


class _Executable:
    """A function that has been compiled for some values of its symbols."""

    def __init__(self, function: Function, values: Mapping[Any, int], ranges: Mapping[Any, range]) -> None:
        self.ranges = ranges
        self._text = lower(function, values, ranges)
        self._program = BoundProgram(get_default_client().compile(self._text))
        self._num_weights = function.num_weights

    def run(self, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        program = self._program.bind(arguments[: self._num_weights])
        _reports.note_run(self._text)
        arguments = arguments[self._num_weights :]
        shapes: list[Any] = [None, None]
        if self.ranges:
            sizes = [[_to_c(ctypes.c_int64, tensor.shape) for tensor in side] for side in (arguments, results)]
            shapes = [_to_c(ctypes.c_void_p, list(map(ctypes.addressof, side))) for side in sizes]
        inputs, outputs = (_to_c(ctypes.c_void_p, list(map(_get_address, side))) for side in (arguments, results))
        try:
            threads = torch.get_num_threads()
            library().treadleTorchCall(program, _find_fork_join(), threads, inputs, shapes[0], outputs, shapes[1])
        except Error as error:
            if "index out of range" in str(error):
                raise OutOfRangeError(str(error), error.code) from None
            raise


class Part:
    """Takes the values of ``symbols`` and then those of ``inputs``, and gives those of ``outputs``."""

    def __init__(
        self,
        symbols: Sequence[Any],
        inputs: Sequence[Node],
        nodes: Sequence[Node],
        outputs: Sequence[Node],
        packs: bool,
    ) -> None:
        self._symbols, self._inputs, self._nodes, self._packs = symbols, inputs, nodes, packs
        self._results = [Port(node, _find_result_layout(get_value(node)), "") for node in outputs]
        self._function: Function | None = None
        self._programs: OrderedDict[tuple[int, ...], _Executable] = OrderedDict()
        self._serves_ranges = True

    def __call__(self, *values: Any) -> list[Any]:
        sizes, given = values[: len(self._symbols)], values[len(self._symbols) :]
        function = self._function or self._choose_interface(given)
        arguments = [read(given[position]) for position, read in self._readers]
        shapes, results = self._get_shapes(*sizes)
        # Only a custom op whose fake implementation is wrong can get here, but a kernel would then read past the end.
        for port, tensor, shape, dtype in zip(function.arguments, arguments, shapes, self._dtypes, strict=True):
            if tensor.shape != shape or tensor.dtype is not dtype:
                got = f"{tensor.dtype}{list(tensor.shape)}"
                raise Error(f"'{port.node.name}' was traced as {dtype}{list(shape)}, but is {got}", "INVALID_ARGUMENT")
        executable = self._find_executable(function, sizes)
        outputs = [
            torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
            for (shape, strides), dtype in zip(results, self._result_dtypes, strict=True)
        ]
        try:
            executable.run(arguments, outputs)
        except Error as error:
            if error.code != "RESOURCE_EXHAUSTED" or not executable.ranges:
                raise
            # The bounds of several axes multiply, so the exact shape may need a thousandth of the memory.
            self._serves_ranges = False
            self._find_executable(function, sizes).run(arguments, outputs)
        return outputs

    def _choose_interface(self, given: Sequence[Any]) -> Function:
        """Only the first call shows which inputs are parameters."""
        packed = {
            find_base(source) for node in self._nodes if node.target in _PACKING_OPS for source in node.all_input_nodes
        }
        weights: list[tuple[int, Port]] = []
        others = []
        for position, (node, value) in enumerate(zip(self._inputs, given, strict=True)):
            layout = Layout(()) if is_number(node) else Layout.find(get_value(node))
            is_parameter = self._packs and node in packed and isinstance(value, torch.nn.Parameter)
            if is_parameter and layout and not find_symbols(node) and can_watch(value):
                weights.append((position, Port(node, layout, name_weight(len(weights)))))
            else:
                others.append((position, Port(node, layout or Layout.row_major(get_value(node)), node.name)))
        ports = [port for _, port in weights + others]
        self._readers = [(position, _make_reader(port)) for position, port in weights + others]
        self._dtypes, self._result_dtypes = [port.dtype for port in ports], [port.dtype for port in self._results]
        results = [(get_value(node).shape, layout.get_strides(get_value(node))) for node, layout, _ in self._results]
        self._get_shapes = make_evaluator(self._symbols, [[port.shape for port in ports], results])
        function = Function(ports, self._nodes, self._results, len(weights))
        axes = function.find_axes()
        self._limits = {symbol: _find_limits(ports[position].shape[axis]) for symbol, (position, axis) in axes.items()}
        self._function = function
        return function

    def _find_executable(self, function: Function, sizes: Sequence[int]) -> _Executable:
        values = dict(zip(self._symbols, sizes, strict=True))
        if self._serves_ranges and self._limits:
            key = tuple(-1 if symbol in self._limits else size for symbol, size in values.items())
            known = self._programs.get(key)
            if known and all(values[symbol] in own for symbol, own in known.ranges.items()):
                return known
            ranges = {
                symbol: _choose_range(values[symbol], limits, known.ranges[symbol] if known else None)
                for symbol, limits in self._limits.items()
            }
            with contextlib.suppress(Error):
                return self._keep(key, _Executable(function, values, ranges))
            self._serves_ranges = False
        try:
            return self._programs.get(tuple(sizes)) or self._keep(tuple(sizes), _Executable(function, values, {}))
        except Error as error:
            raise RefusedError from error

    def _keep(self, key: tuple[int, ...], executable: _Executable) -> _Executable:
        self._programs[key] = executable
        if len(self._programs) > _MAX_PROGRAMS:
            self._programs.popitem(last=False)
        return executable


def _find_result_layout(tensor: Any) -> Layout:
    layout = Layout.find(tensor)
    return layout if layout and not layout.repeated else Layout.row_major(tensor)


def _find_limits(size: Any) -> tuple[int, int | None]:
    """Gives the least and the greatest value of a symbol that PyTorch's guards allow."""
    known = size.node.shape_env.bound_sympy(size.node.expr)
    return max(int(known.lower), 0), int(known.upper) if known.upper.is_Integer else None


def _choose_range(size: int, limits: tuple[int, int | None], before: range | None) -> range:
    """Memory is planned for the bound, so that is only two to four times the size. It never shrinks."""
    least, most = limits
    bound = max(_LEAST_BOUND, 2 << (size - 1).bit_length(), before[-1] if before else 0)
    return range(min(least, size), max(min(bound, most or bound), size) + 1)
