"""Writes nodes of an FX graph as a function of the graph dialect. lib/Conversion/Graph/ATen/Call.h has the format."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy.functions import CeilDiv, FloorDiv, Mod, PythonMod
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from treadle._capi import Handle, library
from treadle._reports import read_report
from treadle.torch._errors import UnsupportedError
from treadle.torch._nodes import (
    ELEMENTS,
    Layout,
    aten,
    find_base,
    get_expression,
    get_source,
    get_value,
    is_item,
    is_number,
    list_arguments,
    list_frames,
)

# These say where the values are kept, which the results' strides show.
_PLACEMENT = {"device", "layout", "memory_format", "non_blocking", "pin_memory"}
_DIVISIONS = {FloorDiv: "floordiv", CeilDiv: "ceildiv", Mod: "mod", PythonMod: "mod"}
_NUMBER_TYPES = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


class Port(NamedTuple):
    """An argument or a result. A number is passed as a tensor of rank 0."""

    node: Node
    layout: Layout
    name: str

    @property
    def shape(self) -> list[Any]:
        return [] if is_number(self.node) else self.layout.get_shape(get_value(self.node))

    @property
    def dtype(self) -> Any:
        value = get_value(self.node)
        return _NUMBER_TYPES.get(type(value)) or value.dtype


class Function(NamedTuple):
    arguments: Sequence[Port]
    nodes: Sequence[Node]
    results: Sequence[Port]
    num_weights: int = 0
    """So many of the first arguments are bound once."""

    def find_axes(self) -> dict[Any, tuple[int, int]]:
        """Gives an argument and an axis for each symbol that is the whole of some size."""
        return {
            size.node.expr: (position, axis)
            for position, port in reversed(list(enumerate(self.arguments)))
            for axis, size in reversed(list(enumerate(port.shape)))
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol
        }


def lower(function: Function, values: Mapping[Any, int], ranges: Mapping[Any, range]) -> str:
    """Gives the text of the treadle dialect. Each symbol has a value, or else a range."""
    report = Handle("Report")
    library().treadleTorchLower(_Writer(values, ranges).write(function).encode(), report.out)
    return read_report(report)


def _quote(text: str) -> str:
    data = text.encode(errors="replace")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % ord(byte[0]), data).decode() + '"'


def _spell_float(number: float) -> str:
    return "0x" + struct.pack(">d", number).hex()


def _spell_array(element: str, items: Iterable[Any]) -> str:
    return f"array<{element}: {text}>" if (text := ", ".join(map(str, items))) else f"array<{element}>"


def _spell_tensor(shape: Iterable[Any], element: str) -> str:
    return f"tensor<{''.join(f'{size}x' if isinstance(size, int) else '?x' for size in shape)}{element}>"


class _Writer:
    def __init__(self, values: Mapping[Any, int], ranges: Mapping[Any, range]) -> None:
        self._values = {symbol: sympy.sympify(value) for symbol, value in values.items() if symbol not in ranges}
        self._ranges = ranges
        self._symbols = {symbol: f"s{position}" for position, symbol in enumerate(ranges)}
        self._lines: list[str] = []
        self._locations: dict[str, str] = {}
        self._edges: dict[Node, str] = {}
        self._is_dynamic = False

    def write(self, function: Function) -> str:
        feeds = [self._add_feed(position, port) for position, port in enumerate(function.arguments)]
        if self._ranges:
            places = function.find_axes()
            sources, axes = zip(*(places[symbol] for symbol in self._ranges), strict=True)
            inputs = ", ".join(feeds[source] for source in sources)
            self._lines.append(
                f'%symbols:2 = graph.node "aten._symbols" "<symbols>" ({inputs}) {{axes = {list(axes)}}} -> 1'
            )
        for feed, port in zip(feeds, function.arguments, strict=True):
            self._edges[port.node] = self._read_argument(feed, port)
        for node in function.nodes:
            self._add_node(node)
        results = [
            self._permute(port.node, self._edges[port.node], get_value(port.node).shape, port.layout.order)
            for port in function.results
        ]
        return "\n".join(
            [
                *(f"{alias} = loc({location})" for location, alias in self._locations.items()),
                f"module attributes {{treadle.weights = {list(range(function.num_weights))},",
                f"treadle.result_names = [{', '.join(_quote(port.name) for port in function.results)}]}} {{",
                "graph.function @main {",
                f"^bb0({', '.join(f'%a{position}: !graph.data' for position in range(len(feeds)))}):",
                *self._lines,
                f"graph.return ({', '.join(results)})",
                "}}",
            ]
        )

    def _resolve(self, number: Any) -> Any:
        """Gives a Python number, or else an expression of the symbols that have ranges."""
        if isinstance(number, Node):
            number = get_value(number)
        if isinstance(number, int | float):
            return number
        expression = get_expression(number).xreplace(self._values)
        if expression.free_symbols:
            return expression
        return (int if isinstance(number, torch.SymInt) else float if isinstance(number, torch.SymFloat) else bool)(
            expression
        )

    def _spell_affine(self, size: Any) -> str:
        if isinstance(size, int) or size.is_Integer:
            return f"({int(size)})"
        if size.is_Symbol:
            return self._symbols[size]
        parts = [self._spell_affine(part) for part in size.args]
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            return f"({' * '.join(parts[:1] * int(size.exp))})"
        operator = "+" if size.is_Add else "*" if size.is_Mul else _DIVISIONS.get(type(size))
        if operator is None or not size.is_integer:
            raise UnsupportedError(f"cannot bound the size {size}")
        return f"({f' {operator} '.join(parts)})"

    def _spell_map(self, sizes: Iterable[Any]) -> str:
        self._is_dynamic = True
        return f"affine_map<()[{', '.join(self._symbols.values())}] -> ({', '.join(map(self._spell_affine, sizes))})>"

    def _spell_value(self, value: Any, kind: str, inputs: list[str]) -> str:
        """``kind`` is the type in the op's schema."""
        if isinstance(value, list | tuple):
            if "Tensor" in kind:
                items = ("unit" if item is None else self._spell_value(item, kind, inputs) for item in value)
                return f"[{', '.join(items)}]"
            numbers = [self._resolve(item) for item in value]
            if not all(isinstance(number, int | float) for number in numbers):
                return self._spell_map(numbers)
            if "float" in kind or any(isinstance(number, float) for number in numbers):
                return _spell_array("f64", map(_spell_float, numbers))
            return _spell_array("i64", map(int, numbers))
        if isinstance(value, Node):
            if value in self._edges and not (is_number(value) and "int" in kind.lower()):
                inputs.append(self._edges[value])
                return f"{len(inputs) - 1} : index"
            value = self._resolve(value)
        match value:
            case bool():
                return str(value).lower()
            case int() if -(2**63) <= value < 2**63:
                return f"{value} : i64"
            case int() | float():
                return f"{_spell_float(value)} : f64"
            case complex():
                return _spell_array("f64", map(_spell_float, (value.real, value.imag)))
            case torch.dtype() if value in ELEMENTS:
                return ELEMENTS[value][0]
            case sympy.Basic():
                return self._spell_map([value])
        # A lowering refuses a string where it expects something else.
        return _quote(str(value))

    def _locate(self, node: Node) -> str:
        location = ""
        for file, line in reversed(list_frames(node)):
            place = f"{_quote(file)}:{line}:0"
            location = f"callsite({place} at {location})" if location else place
        return self._locations.setdefault(location or "unknown", f"#place{len(self._locations)}")

    def _add(
        self, node: Node, op: str, attributes: Mapping[str, str], inputs: Sequence[str], results: Sequence[Any]
    ) -> str:
        """Takes a shape and a type, or None, for each result. Gives the name to which a result's number is added."""
        shapes = [[self._resolve(size) for size in result[0]] if result else [] for result in results]
        types = [
            _spell_tensor(shape, ELEMENTS[result[1]][0]) if result else "unit"
            for shape, result in zip(shapes, results, strict=True)
        ]
        attributes = {**attributes, "_results": f"[{', '.join(types)}]"}
        if any("?" in type for type in types):
            attributes["_sizes"] = f"[{', '.join(map(self._spell_map, shapes))}]"
        if self._is_dynamic:
            attributes["_symbols"], inputs = f"{len(inputs)} : index", [*inputs, "%symbols#0"]
        self._is_dynamic = False
        edge, listed = f"%n{len(self._lines)}", ", ".join(f"{name} = {value}" for name, value in attributes.items())
        name = node.name if op == str(node.target) else f"{node.name}/{len(self._lines)}"
        operands = f"({', '.join(inputs)})" if inputs else ""
        self._lines.append(
            f'{edge}:{len(results) + 1} = graph.node "{op}" "{name}" {operands} '
            f"{{{listed}}} -> {len(results)} loc({self._locate(node)})"
        )
        return edge

    def _add_view(self, node: Node, op: str, edge: str, shape: Sequence[Any], **arguments: Any) -> str:
        """Adds an op that the FX graph does not have."""
        attributes = {name: self._spell_value(value, "int", []) for name, value in arguments.items()}
        result = shape, get_value(node).dtype
        return self._add(node, op, {"self": "0 : index", **attributes}, [edge], [result]) + "#0"

    def _permute(self, node: Node, edge: str, shape: Sequence[Any], order: Sequence[int]) -> str:
        if list(order) == sorted(order):
            return edge
        return self._add_view(node, "aten.permute.default", edge, [shape[axis] for axis in order], dims=order)

    def _add_feed(self, position: int, port: Port) -> str:
        sizes = [self._resolve(size) for size in port.shape]
        least, most = zip(*map(self._find_range, sizes), strict=True) if sizes else ((), ())
        ranged = f", least_shape = {_spell_array('i64', least)}" if least != most else ""
        self._lines.append(
            f'%f{position}:2 = graph.node "_Feed" "<{position}>" (%a{position}) '
            f"{{port = {_quote(port.name)}, dtype = {ELEMENTS[port.dtype][0]}, "
            f"shape = {_spell_tensor(most, '!graph.data')}{ranged}}} -> 1"
        )
        return f"%f{position}#0"

    def _find_range(self, size: Any) -> tuple[int, int]:
        if isinstance(size, int):
            return size, size
        found = bound_sympy(size, {symbol: ValueRanges(own[0], own[-1]) for symbol, own in self._ranges.items()})
        return max(int(found.lower), 0), int(found.upper)

    def _read_argument(self, edge: str, port: Port) -> str:
        node, (order, repeated), shape = port.node, port.layout, port.shape
        if not all(isinstance(self._resolve(size), int) for size in shape):
            edge = self._add_view(node, "aten._argument", edge, shape)
        edge = self._permute(node, edge, shape, [order.index(axis) for axis in range(len(order))])
        if repeated:
            whole = get_value(node).shape
            edge = self._add_view(node, "aten.expand.default", edge, whole, size=whole, implicit=False)
        return edge

    def _add_strided_view(self, node: Node) -> str:
        """Strides count elements of the memory, so the lowering gets that as a vector."""
        base, value = find_base(node), get_value(node)
        whole = get_value(base)
        layout = Layout.find(whole)
        assert layout
        edge = self._permute(base, self._edges[base], whole.shape, layout.order)
        edge = self._add_view(node, "aten.view.default", edge, [whole.numel()], size=[whole.numel()])
        offset = value.storage_offset() - whole.storage_offset()
        return self._add_view(
            node, str(node.target), edge, value.shape, size=value.shape, stride=value.stride(), storage_offset=offset
        )

    def _add_node(self, node: Node) -> None:
        if is_item(node):
            self._edges[node] = f"{self._edges[get_source(node)]}#{node.args[1]}"
            return
        if node.target is aten.as_strided.default:
            self._edges[node] = self._add_strided_view(node)
            return
        inputs: list[str] = []
        attributes = {
            argument.name: self._spell_value(value, str(argument.type), inputs)
            for argument, value in list_arguments(node)
            if value is not None and argument.name not in _PLACEMENT
        }
        operands = [get_value(source) for source in node.all_input_nodes]
        self._is_dynamic |= bool(self._ranges) and any(
            not isinstance(self._resolve(size), int)
            for operand in operands
            if isinstance(operand, torch.Tensor)
            for size in operand.shape
        )
        value = get_value(node)
        is_single = isinstance(value, torch.Tensor)
        if is_single and value.dtype == torch.bool and torch.Tag.pointwise in node.target.tags:
            attributes["_promoted"] = ELEMENTS[_promote(node)][0]
        results = [
            None if item is None else (item.shape, item.dtype) for item in ([value] if is_single else value or ())
        ]
        self._edges[node] = self._add(node, str(node.target), attributes, inputs, results) + ("#0" if is_single else "")


def _promote(node: Node) -> Any:
    operands = [
        get_value(value) if isinstance(value, Node) else value
        for argument, value in list_arguments(node)
        if value is not None and ("Tensor" in str(argument.type) or "number" in str(argument.type))
    ]
    kind = torch._prims_common.ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
    return torch._prims_common.elementwise_dtypes(*operands, type_promotion_kind=kind)[1]
