"""The function that ``torch.compile`` calls with each graph that it has captured."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import detect_fake_mode
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx import GraphModule, Node

from treadle.torch._decompositions import get_table
from treadle.torch._nodes import aten, get_value, has_lowering
from treadle.torch._split import compile_graph


def _replace_conversions(module: GraphModule) -> None:
    """AOTAutograd adds these after it has decomposed the graph, when it makes tensors of Python's floats."""
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.prims.convert_element_type.default):
        node.target, node.args, node.kwargs = aten._to_copy.default, node.args[:1], {"dtype": node.args[1]}


def _trace(node: Node) -> None:
    arguments, keywords = torch.fx.map_arg((node.args, node.kwargs), get_value)
    with detect_fake_mode([get_value(other) for other in node.graph.nodes]):
        node.meta["val"] = node.target(*arguments, **keywords)


def _mend_replayed_draws(module: GraphModule) -> None:
    """Activation checkpointing wraps the ops that may draw, to save and restore the generator's state.

    It records no values for the wrappers. An op that has a lowering, as attention has, draws nothing and needs none.
    """
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=run_with_rng_state):
        if has_lowering(node.args[1]):
            node.target, node.args = node.args[1], node.args[2:]
        _trace(node)
    for node in graph.find_nodes(op="call_function", target=run_and_save_rng_state):
        if has_lowering(node.args[0]):
            state, result = sorted(node.users, key=lambda item: item.args[1])
            state.target, state.args = aten.empty.memory_format, ([0],)
            result.target, result.args, result.kwargs = node.args[0], node.args[1:], node.kwargs
            graph.erase_node(node)
            _trace(state)


def backend(
    module: GraphModule, inputs: Sequence[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """With ``options={"fallback": False}``, an op that would run in eager PyTorch is an error."""
    unknown = {**(options or {}), **({"mode": mode} if mode else {})}
    fallback = unknown.pop("fallback", True)
    if unknown or not isinstance(fallback, bool):
        raise ValueError(f"Treadle's one option is 'fallback', which is True or False, but got {unknown or options}")

    def compile(graph: GraphModule, _: Sequence[Any], packs_weights: bool = False) -> Any:
        _replace_conversions(graph)
        _mend_replayed_draws(graph)
        return make_boxed_func(compile_graph(graph, fallback=fallback, packs_weights=packs_weights))

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compile,
        inference_compiler=functools.partial(compile, packs_weights=True),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=get_table(),
    )(module, inputs)
    return compiled
