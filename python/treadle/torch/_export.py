"""Turns a ``torch.export`` program into a library, a header and a weights file."""

import itertools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sympy
import torch
from torch._guards import detect_fake_mode
from torch.export._remove_effect_tokens_pass import _remove_effect_tokens
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils._pytree import tree_flatten_with_path
from torch.utils._sympy.value_ranges import bound_sympy

from treadle._capi import c_string, library
from treadle.torch._decompositions import get_table
from treadle.torch._errors import UnsupportedError
from treadle.torch._nodes import (
    Layout,
    aten,
    describe,
    find_symbols,
    get_expression,
    get_value,
    has_lowering,
    is_item,
    is_number,
    make_evaluator,
)
from treadle.torch._split import can_lower, check_devices, find_inputs
from treadle.torch._text import Function, Port, lower
from treadle.torch._weights import lend

# A condition on sizes is tried for about so many of them, from both ends of their ranges.
_MAX_TRIALS = 2**18


def export(program: Any, library_path: str | os.PathLike[str], *, target_cpu: str | None = None) -> None:
    """Writes a shared library and, beside it, a header (.h) and the weights (.safetensors).

    ``target_cpu`` is LLVM's name for the oldest CPU that the library must run on. The default is this machine's.
    """
    if not isinstance(program, torch.export.ExportedProgram):
        raise TypeError(f"expected the result of torch.export.export, but got {type(program).__name__}")
    check_devices(program.graph.nodes)
    table = {op: rule for op, rule in torch.export.default_decompositions().items() if not has_lowering(op)}
    _check_guards(program)
    with warnings.catch_warnings():
        # PyTorch 2.13 warns of its own use of this class.
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        program = _remove_effect_tokens(program.run_decompositions(table | get_table()))

    weights, inputs = _list_arguments(program)
    nodes = _list_nodes(program)
    arguments = [*weights, *inputs]
    function = Function(arguments, nodes, _list_results(program), len(weights))
    text = lower(function, {}, _find_ranges(program, function))

    path = Path(library_path)
    lent = lend([port.name for port in weights], list(weights.values()))
    paths = (c_string(os.fsencode(file)) for file in (path, path.with_suffix(".safetensors")))
    library().treadleTorchExport(text.encode(), lent, c_string(target_cpu or ""), *paths)


def _check_guards(program: Any) -> None:
    """Refuses a graph that holds for only some of the sizes in its ranges, as a branch on a ``Dim.DYNAMIC`` gives.

    PyTorch keeps such conditions outside the graph. Most are true but too hard for it to prove, so they are tried.
    """
    if not program._guards_code:
        return
    inputs = [(node.name, get_value(node)) for node, spec in _pair_inputs(program) if spec.kind == InputKind.USER_INPUT]
    names = {
        size.node.expr: sympy.Symbol(f"{name}.size({axis})")
        for name, value in reversed(inputs)
        for axis, size in enumerate(getattr(value, "shape", ()))
        if isinstance(size, torch.SymInt)
    }
    sizes = detect_fake_mode(inputs).shape_env
    if not sizes.guards and program.example_inputs:
        # A program that was loaded has them only as Python code, and running that records them again.
        program.module()._guards_fn(*(value for _, value in inputs))
    for condition in {sizes.replace(guard.expr) for guard in sizes.guards}:
        symbols = sorted(condition.free_symbols, key=str)
        limits = [program.range_constraints.get(symbol) for symbol in symbols]
        if not symbols or not all(known and known.upper.is_Integer for known in limits):
            continue
        # PyTorch traces as if no size were 0 or 1, and lets its graphs serve those.
        ranges = [range(max(int(known.lower), 2), int(known.upper) + 1) for known in limits]
        half = int(_MAX_TRIALS ** (1 / len(symbols))) // 2 + 1
        holds = make_evaluator(symbols, condition)
        if not all(itertools.starmap(holds, itertools.product(*({*own[:half], *own[-half:]} for own in ranges)))):
            raise UnsupportedError(
                f"the program was traced for {condition.xreplace(names)}, which does not hold for all its sizes; "
                "narrow their ranges, or derive one torch.export.Dim from another"
            )


def _pair_inputs(program: Any) -> Iterator[tuple[Node, Any]]:
    return zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)


def _make_port(node: Node, name: str) -> Port:
    return Port(node, Layout.row_major(get_value(node)), name)


def _list_arguments(program: Any) -> tuple[dict[Port, Any], list[Port]]:
    """Gives the weights that are used, with their values, and the tensors that the caller passes."""
    weights, inputs = {}, []
    stored = program.state_dict | program.constants
    for node, spec in _pair_inputs(program):
        is_tensor = isinstance(get_value(node), torch.Tensor)
        if spec.kind == InputKind.USER_INPUT and is_tensor:
            inputs.append(_make_port(node, node.name))
        elif node.users and not is_tensor:
            raise UnsupportedError(f"a library takes only tensors, but the program reads '{node.name}'")
        elif node.users:
            weights[_make_port(node, spec.target)] = stored[spec.target].resolve_conj().resolve_neg().contiguous()
    return weights, inputs


def _list_results(program: Any) -> list[Port]:
    """A result is named by its keys, if the program returns a dict or a named tuple."""
    for spec in program.graph_signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT:
            raise UnsupportedError(
                f"a library cannot change '{spec.target}'; return its new value, or export the model after eval()"
            )
    outputs = program.graph.output_node().args[0]
    leaves, _ = tree_flatten_with_path(program.call_spec.out_spec.unflatten(range(len(outputs))))
    results = []
    for keys, position in leaves:
        node, name = outputs[position], ".".join(re.sub(r"^[.\[']+|[\]']+$", "", str(key)) for key in keys)
        if isinstance(node, Node) and isinstance(get_value(node), torch.Tensor):
            results.append(_make_port(node, name if name[:1].isalpha() else ""))
        elif node is not None:
            raise UnsupportedError(f"a library returns only tensors, but result {position} is {node}")
    return results


def _always_holds(node: Node, program: Any) -> bool:
    """Whether the node is an assertion that the types and the ranges of the sizes settle."""
    if node.target is not aten._assert_scalar.default:
        return node.target is aten._assert_tensor_metadata.default
    condition = get_expression(get_value(node.args[0]) if isinstance(node.args[0], Node) else node.args[0])
    return bound_sympy(condition, dict(program.range_constraints)).lower is sympy.true


def _list_nodes(program: Any) -> list[Node]:
    nodes = [
        node
        for node in program.graph.nodes
        if node.op not in ("placeholder", "output") and not is_number(node) and not _always_holds(node, program)
    ]
    missing = {node.target: node for node in reversed(nodes) if not is_item(node) and not can_lower(node)}
    if missing:
        raise UnsupportedError(f"Treadle cannot compile {'; '.join(map(describe, reversed(missing.values())))}")
    for node in filter(is_number, find_inputs(nodes)[0]):
        raise UnsupportedError(f"a library cannot compute the number {get_value(node)}, from {describe(node)}")
    return nodes


def _find_ranges(program: Any, function: Function) -> dict[Any, range]:
    nodes = [*(port.node for port in function.arguments), *function.nodes]
    axes, ranges = function.find_axes(), {}
    for symbol in sorted(set().union(*map(find_symbols, nodes)), key=str):
        if symbol not in axes:
            node = next(node for node in nodes if symbol in find_symbols(node))
            raise UnsupportedError(f"a dynamic size of {describe(node)} is not one of the inputs' sizes")
        (position, axis), known = axes[symbol], program.range_constraints[symbol]
        if not known.upper.is_Integer:
            name = function.arguments[position].name
            raise UnsupportedError(f"axis {axis} of '{name}' has no bound; give its torch.export.Dim a max")
        ranges[symbol] = range(int(known.lower), int(known.upper) + 1)
    return ranges
