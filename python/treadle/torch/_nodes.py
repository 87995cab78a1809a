"""What tracing has recorded about the nodes of an FX graph."""

import functools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

from treadle._capi import library

aten = torch.ops.aten
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

# Each type's name in MLIR, and in NumPy.
ELEMENTS = {
    torch.bool: ("i1", "bool"),
    **{getattr(torch, f"int{bits}"): (f"i{bits}", f"int{bits}") for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): (f"ui{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): (f"f{bits}", f"float{bits}") for bits in (16, 32, 64)},
    torch.bfloat16: ("bf16", "bfloat16"),
    torch.complex64: ("complex<f32>", "complex64"),
    torch.complex128: ("complex<f64>", "complex128"),
}


@functools.cache
def has_lowering(op: Any) -> bool:
    return isinstance(op, torch._ops.OpOverload) and bool(library().treadleTorchHasOp(str(op).encode()))


def get_value(node: Node) -> Any:
    """Gives the fake tensor, symbolic number or list of them that stands for the node's value."""
    if node.op == "get_attr" and "val" not in node.meta:
        return operator.attrgetter(str(node.target))(node.graph.owning_module)
    return node.meta.get("val")


def get_tensors(node: Node) -> list[Any]:
    value = get_value(node)
    values = [value] if isinstance(value, torch.Tensor) else tree_leaves(value)
    return [item for item in values if isinstance(item, torch.Tensor)]


def is_number(node: Node) -> bool:
    return isinstance(get_value(node), (*SYMBOLIC, int, float))


def is_item(node: Node) -> bool:
    """Whether the node picks one result of an op that has several."""
    return node.target is operator.getitem


def get_source(node: Node) -> Any:
    return node.args[0]


def is_view(node: Node) -> bool:
    if is_item(node):
        return is_view(get_source(node))
    return node.target is aten._unsafe_view.default or getattr(node.target, "is_view", False)


def find_base(node: Node) -> Node:
    """Gives the node whose memory this one uses."""
    while is_view(node):
        node = get_source(node)
    return node


def list_arguments(node: Node) -> Iterator[tuple[Any, Any]]:
    """Pairs each argument in the op's schema with its value."""
    for position, argument in enumerate(node.target._schema.arguments):
        given = position < len(node.args)
        yield argument, node.args[position] if given else node.kwargs.get(argument.name, argument.default_value)


def list_frames(node: Node) -> list[tuple[str, int]]:
    """Gives the innermost call first, and leaves out PyTorch's own code unless there is no other."""
    return _parse_frames(node.meta.get("stack_trace") or "")


@functools.lru_cache(4096)
def _parse_frames(trace: str) -> list[tuple[str, int]]:
    frames = [(file, int(line)) for file, line in re.findall(r'^\s*File "(.*)", line (\d+), in ', trace, re.M)][::-1]
    own = f"{Path(torch.__file__).parent}/"
    return [frame for frame in frames if not frame[0].startswith(own)] or frames


def get_op(node: Node) -> Any:
    """Looks through what PyTorch wraps around an op that has effects, updates in place or replays random draws."""
    wrapped = node.args if isinstance(node.target, torch._ops.HigherOrderOperator) else ()
    return next((op for op in wrapped if isinstance(op, torch._ops.OpOverload)), node.target)


def describe(node: Node) -> str:
    return "".join([str(get_op(node)), *(f" at {file}:{line}" for file, line in list_frames(node)[:1])])


def get_expression(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def find_symbols(node: Node) -> set[Any]:
    """Gives the symbols in a number, or in the sizes of tensors."""
    numbers = [get_value(node), *(size for tensor in get_tensors(node) for size in tensor.shape)]
    return {symbol for number in numbers if isinstance(number, SYMBOLIC) for symbol in number.node.expr.free_symbols}


def make_evaluator(symbols: Sequence[Any], numbers: Any) -> Callable[..., Any]:
    """Gives a function from the symbols' values to those of a number, or of nested lists of them."""

    def spell(item: Any) -> str:
        if isinstance(item, list | tuple):
            return f"({''.join(f'{spell(part)},' for part in item)})"
        is_symbolic = isinstance(item, (*SYMBOLIC, sympy.Basic))
        return str(PythonPrinter().doprint(get_expression(item))) if is_symbolic else repr(item)

    names = {"math": math, "torch": torch, "inf": math.inf, "nan": math.nan}
    evaluate: Callable[..., Any] = eval(f"lambda {', '.join(map(str, symbols))}: {spell(numbers)}", names)
    return evaluate


class Layout(NamedTuple):
    """How the elements of a tensor lie in a row-major array."""

    order: tuple[int, ...]
    """The tensor's axis for each axis of the array."""
    repeated: tuple[int, ...] = ()
    """The axes with a stride of 0, of which the array has one element."""

    @classmethod
    def row_major(cls, tensor: Any) -> "Layout":
        return cls(tuple(range(tensor.dim())))

    @classmethod
    def find(cls, tensor: Any) -> "Layout | None":
        """Gives None for a tensor that has gaps, or whose strides depend on data."""
        sizes, strides = (
            [number.node.hint if isinstance(number, SYMBOLIC) else number for number in numbers]
            for numbers in (tensor.shape, tensor.stride())
        )
        if None in sizes or None in strides:
            return None
        if 0 in sizes:
            return cls.row_major(tensor)
        repeated = tuple(axis for axis, size in enumerate(sizes) if size > 1 and strides[axis] == 0)
        moving = [axis for axis, size in enumerate(sizes) if size > 1 and strides[axis] != 0]
        order, step = list(range(len(sizes))), 1
        for place, axis in zip(reversed(moving), sorted(moving, key=strides.__getitem__), strict=True):
            if strides[axis] != step:
                return None
            order[place], step = axis, step * sizes[axis]
        return cls(tuple(order), repeated)

    @property
    def is_row_major(self) -> bool:
        return not self.repeated and list(self.order) == sorted(self.order)

    def get_shape(self, tensor: Any) -> list[Any]:
        """Gives the shape of the array."""
        return [1 if axis in self.repeated else tensor.shape[axis] for axis in self.order]

    def get_strides(self, tensor: Any) -> list[Any]:
        """Gives the tensor's strides. That of a single element is free, so it stays as it was traced."""
        strides, step = list(tensor.stride()), 1
        for axis in reversed(self.order):
            size = tensor.shape[axis]
            if not (isinstance(size, int) and size == 1 and isinstance(strides[axis], int)):
                strides[axis], step = step, step * (max(size, 1) if isinstance(size, int) else size)
        return strides
