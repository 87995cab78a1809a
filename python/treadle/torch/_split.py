"""Divides a graph into compiled parts, and what PyTorch runs between them.

PyTorch keeps the arithmetic on sizes, random draws, and any op that has no lowering. A view is lowered in each part
that reads it, and PyTorch makes it again if it leaves them. So a view is never copied, and still shares its memory.
"""

import operator
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

from treadle.torch._errors import FallbackWarning, UnsupportedError
from treadle.torch._nodes import (
    ELEMENTS,
    SYMBOLIC,
    Layout,
    aten,
    describe,
    find_base,
    find_symbols,
    get_op,
    get_source,
    get_tensors,
    get_value,
    has_lowering,
    is_item,
    is_number,
    is_view,
    list_arguments,
    make_evaluator,
)
from treadle.torch._part import Part, RefusedError
from treadle.torch._weights import UnwatchableError

# The ops that have been warned of.
_reported: set[str] = set()


class Options(NamedTuple):
    fallback: bool = True
    packs_weights: bool = False


def compile_graph(module: GraphModule, *, fallback: bool = True, packs_weights: bool = False) -> Callable[..., Any]:
    """Takes a graph of ATen's ops whose nodes have their traced values, and gives a function that does the same."""
    check_devices(module.graph.nodes)
    graph, options = module.graph, Options(fallback, packs_weights)
    inputs = graph.find_nodes(op="placeholder")
    nodes = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
    return _Splitter(module, options).split([], inputs, nodes, graph.output_node().args[0])


def check_devices(nodes: Iterable[Node]) -> None:
    for node in nodes:
        for tensor in get_tensors(node):
            if tensor.device.type != "cpu":
                source = "an input" if node.op == "placeholder" else describe(node)
                raise UnsupportedError(f"Treadle compiles for tensors on the CPU, but {source} is on '{tensor.device}'")


def can_lower(node: Node) -> bool:
    """Says what the types show. The lowering may still refuse the node's other arguments."""
    if not has_lowering(node.target) or node.target._schema.is_mutable or is_number(node) or "val" not in node.meta:
        return False
    tensors = [tensor for source in (node, *node.all_input_nodes) for tensor in get_tensors(source)]
    if not all(tensor.dtype in ELEMENTS and tensor.layout == torch.strided for tensor in tensors):
        return False
    return node.target is not aten.as_strided.default or _is_within_base(node)


def _is_within_base(node: Node) -> bool:
    """Whether a strided view reads only the elements of a dense tensor."""
    view, base = get_value(node), get_value(find_base(node))
    numbers = [number for x in (view, base) for number in (*x.shape, *x.stride(), x.storage_offset())]
    if any(isinstance(number, SYMBOLIC) for number in numbers):
        return False
    layout, first = Layout.find(base), view.storage_offset() - base.storage_offset()
    last = first + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride(), strict=True))
    is_alike = (view.dtype, view.is_conj(), view.is_neg()) == (base.dtype, base.is_conj(), base.is_neg())
    return bool(layout and not layout.repeated and is_alike and first >= 0 and last < base.numel())


def _is_assertion(node: Node) -> bool:
    """PyTorch checks the status of a factorisation itself, and so raises its own LinAlgError."""
    return str(get_op(node)).startswith(("aten._assert_", "aten.sym_constrain_range", "aten._linalg_check_errors"))


def _is_random(node: Node) -> bool:
    """Attention has the tag for the sake of its dropout, which a lowering would refuse."""
    return torch.Tag.nondeterministic_seeded in getattr(get_op(node), "tags", ()) and not has_lowering(node.target)


def _keeps_order(node: Node) -> bool:
    """Control flow and custom ops may draw random numbers too, and have no tag that says so."""
    if node.op != "call_function" or _is_assertion(node):
        return False
    return _is_random(node) or node.is_impure() or getattr(node.target, "namespace", "aten") != "aten"


def _is_shape_of_draw(node: Node) -> bool:
    is_empty = getattr(node.target, "overloadpacket", None) in (aten.empty, aten.empty_strided, aten.empty_permuted)
    return is_empty and all(map(_is_random, node.users))


def _report(causes: dict[str, str], options: Options) -> None:
    """Takes a message for each op."""
    if causes and not options.fallback:
        raise UnsupportedError(f"Treadle cannot compile {'; '.join(causes.values())}")
    for op in [op for op in causes if op not in _reported]:
        _reported.add(op)
        warnings.warn(f"Treadle leaves to eager PyTorch {causes[op]}", FallbackWarning, stacklevel=1)


class _Splitter:
    """Eager ops have even stages, and each odd stage is one part. A node has the earliest stage that it can."""

    def __init__(self, module: GraphModule, options: Options, refused: Collection[Any] = ()) -> None:
        self._module, self._options, self._refused = module, options, refused
        self._graph = Graph()
        self._stages: dict[Node, int] = {}
        self._lowered: set[Node] = set()
        # For each symbol, the node that shows its value, with the function that reads it.
        self._origins: dict[Any, tuple[Node, Callable[[Any], Any]]] = {}
        # The numbers that are computed from symbols.
        self._derived: set[Node] = set()
        # What stands for a node or a symbol in the new graph.
        self._copies: dict[Any, Node] = {}

    def split(
        self, symbols: Sequence[Any], inputs: Sequence[Node], nodes: Sequence[Node], outputs: Any
    ) -> Callable[..., Any]:
        for position, key in enumerate([*symbols, *inputs]):
            self._copies[key] = self._graph.placeholder(f"input{position}")
            self._stages[key] = 0
        for node in inputs:
            self._note_symbols(node)
        self._assign_stages(nodes)

        leaving: set[Node] = set()
        torch.fx.map_arg(outputs, lambda node: leaving.add(self._find_stored(node)))
        by_stage = defaultdict(list)
        for node in nodes:
            if node in self._derived or (node in self._lowered and is_view(node)):
                continue
            by_stage[self._stages[node]].append(node)
            sources = map(self._find_stored, node.all_input_nodes)
            leaving.update(source for source in sources if self._stages[source] != self._stages[node])
        positions = {node: position for position, node in enumerate(nodes)}
        for stage in sorted(by_stage):
            if stage % 2:
                self._add_part(by_stage[stage], leaving, positions)
            else:
                for node in by_stage[stage]:
                    self._get(node)
        self._graph.output(torch.fx.map_arg(outputs, self._get))
        forward: Callable[..., Any] = GraphModule(self._module, self._graph).forward
        return forward

    def _note_symbols(self, node: Node) -> None:
        value = get_value(node)
        places: list[tuple[Any, Callable[[Any], Any]]] = [(value, lambda number: number)]
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for method, numbers in ("size", value.shape), ("stride", value.stride()):
                places += [(number, operator.methodcaller(method, axis)) for axis, number in enumerate(numbers)]
        for number, read in places:
            if isinstance(number, SYMBOLIC) and (symbol := number.node.expr).is_Symbol and symbol not in self._stages:
                self._origins[symbol], self._stages[symbol] = (node, read), self._stages[node]

    def _assign_stages(self, nodes: Sequence[Node]) -> None:
        # A strided view that PyTorch makes may read any of its base's memory, which must then be as it was traced.
        kept = {find_base(node) for node in nodes if node.target is aten.as_strided.default and not can_lower(node)}
        causes: dict[str, str] = {}
        last_effect = last_write = 0
        for node in nodes:
            symbols = find_symbols(node)
            is_known = all(symbol in self._stages for symbol in symbols)
            if is_known and is_number(node) and not node.is_impure():
                self._derived.add(node)
                self._stages[node] = max((self._stages[symbol] for symbol in symbols), default=0)
                continue
            sources = [*node.all_input_nodes, *(symbols if is_known else ())]
            stage = max([last_write, *(self._stages[source] for source in sources)])
            if is_item(node):
                is_lowered = get_source(node) in self._lowered
            else:
                is_lowered = is_known and can_lower(node) and node not in kept and node.target not in self._refused
            if is_lowered and not _is_shape_of_draw(node):
                self._lowered.add(node)
                self._stages[node] = stage if is_view(node) else stage | 1
                continue
            if _keeps_order(node):
                stage = max(stage, last_effect)
                last_effect = stage + stage % 2
            if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                stage = max(stage, *self._stages.values())
                last_effect = last_write = stage + stage % 2
            self._stages[node] = stage + stage % 2
            self._note_symbols(node)
            is_expected = is_item(node) or _is_assertion(node) or _is_random(node) or is_lowered or is_number(node)
            if node.op == "call_function" and not is_expected and node.target not in self._refused:
                causes.setdefault(str(get_op(node)), describe(node))
        _report(causes, self._options)

    def _find_stored(self, node: Node) -> Node:
        """Looks through the views that can be made again."""
        while node in self._lowered and is_view(node):
            node = get_source(node)
        return node

    def _get(self, key: Any) -> Node:
        """Gives what stands for a node or a symbol, and lets PyTorch compute it if nothing has."""
        if key not in self._copies:
            if not isinstance(key, Node):
                origin, read = self._origins[key]
                self._copies[key] = self._call(read, [origin])
            elif key in self._derived:
                symbols = sorted(find_symbols(key), key=str)
                self._copies[key] = self._call(make_evaluator(symbols, get_value(key)), symbols)
            else:
                self._copies[key] = self._graph.node_copy(key, self._get)
        return self._copies[key]

    def _call(self, function: Callable[..., Any], arguments: Iterable[Any]) -> Node:
        def call(*values: Any) -> Any:
            return function(*values)

        return self._graph.call_function(call, tuple(map(self._get, arguments)))

    def _add_part(self, computed: Sequence[Node], leaving: Collection[Node], positions: dict[Node, int]) -> None:
        members, pending = set(computed), list(computed)
        while pending:
            for source in pending.pop().all_input_nodes:
                if source in self._lowered and is_view(source) and source not in members:
                    members.add(source)
                    pending.append(source)
        nodes = sorted(members, key=positions.__getitem__)
        outputs = [node for node in computed if node in leaving]
        inputs, symbols = find_inputs(nodes)
        part = _RefusablePart(self._module, self._options, self._refused, symbols, inputs, nodes, outputs)
        results = self._call(part, [*symbols, *inputs])
        for position, node in enumerate(outputs):
            self._copies[node] = self._graph.call_function(operator.getitem, (results, position))


def find_inputs(nodes: Sequence[Node]) -> tuple[list[Node], list[Any]]:
    """Gives the nodes whose values a part takes, and the symbols that its sizes depend on.

    An operand that is a number is an input, unless it is a size. So a new value of it does not compile again.
    """
    members = set(nodes)
    sources = list(dict.fromkeys(source for node in nodes for source in node.all_input_nodes if source not in members))
    inputs = [source for source in sources if not is_number(source)]
    symbols = set().union(*map(find_symbols, [*inputs, *nodes]))
    if len(inputs) == len(sources):
        return inputs, sorted(symbols, key=str)
    for node in nodes:
        for argument, value in () if is_item(node) else list_arguments(node):
            if isinstance(value, list | tuple) or "int" in str(argument.type).lower():
                torch.fx.map_arg(value, lambda source: symbols.update(find_symbols(source)))
    for source in filter(is_number, sources):
        own = find_symbols(source)
        if own and not (isinstance(get_value(source), torch.SymInt) and own <= symbols):
            inputs.append(source)
    return inputs, sorted(symbols, key=str)


class _RefusablePart:
    """Replaces a part that cannot run. If a lowering refuses a node, the part is split again around that op."""

    def __init__(
        self,
        module: GraphModule,
        options: Options,
        refused: Collection[Any],
        symbols: Sequence[Any],
        inputs: Sequence[Node],
        nodes: Sequence[Node],
        outputs: Sequence[Node],
    ) -> None:
        self._module, self._options, self._refused = module, options, refused
        self._symbols, self._inputs, self._nodes, self._outputs = symbols, inputs, nodes, outputs
        self._run: Callable[..., Any] = Part(symbols, inputs, nodes, outputs, options.packs_weights)

    def __call__(self, *values: Any) -> Any:
        try:
            return self._run(*values)
        except UnwatchableError:
            self._run = Part(self._symbols, self._inputs, self._nodes, self._outputs, packs=False)
            return self(*values)
        except RefusedError as refusal:
            error = refusal.__cause__
        assert error
        named = re.search(r"error: (.*)\n  in (\w+)[/ ]", str(error))
        node = next((node for node in self._nodes if named and node.name == named[2] and not is_item(node)), None)
        if not named or not node:
            raise error
        _report({str(node.target): f"{describe(node)}: {named[1]}"}, self._options)
        known = {*self._inputs, *self._nodes}
        numbers = {source: None for node in self._nodes for source in node.all_input_nodes if source not in known}
        splitter = _Splitter(self._module, self._options, {*self._refused, node.target})
        self._run = splitter.split(self._symbols, self._inputs, [*numbers, *self._nodes], list(self._outputs))
        return self._run(*values)
