"""Serves ``custom_partitioning`` and ``inspect_array_sharding``, which need shardings that the compiler chooses.

XLA calls back into Python while it compiles. Here, the function is lowered with a probe in place of each such call, and
Treadle reports the probes' shardings. Then it is lowered again: a partitioned call becomes a ``shard_map``, and an
inspection is left out. The result is an ordinary program, which can be cached, stored and explained.
"""

import collections
import contextvars
import dataclasses
import functools
import json
import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax._src import core, custom_partitioning, debugging, sharding_impls
from jax._src.interpreters import mlir
from jaxlib import xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy

from treadle._capi import library
from treadle._jax.patching import lowers_for_treadle, patch

# The shardings of a probe's operands and results, in the form that lib/Compiler/ShardingProbe.h describes.
_Shardings = list[dict[str, Any]]


@dataclasses.dataclass
class _Site:
    """One use of either primitive."""

    # What JAX's own rule made for XLA to call back.
    hook: Any
    # An entry for each call of the function that the site is in.
    answers: list[_Shardings] = dataclasses.field(default_factory=list)
    # What replaces the probe. It is traced once, so that the sites within it keep their keys.
    body: Callable[..., Any] | None = None


@dataclasses.dataclass
class _Round:
    """One lowering of a function. A site's key says how often its callback has come before in that round."""

    sites: dict[Hashable, _Site]
    probes: list[_Site] = dataclasses.field(default_factory=list)
    seen: collections.Counter[Hashable] = dataclasses.field(default_factory=collections.Counter)


_round: contextvars.ContextVar[_Round | None] = contextvars.ContextVar("round", default=None)


def _to_hlo(sharding: dict[str, Any], shape: tuple[int, ...] | None = None) -> Any:
    """With a ``shape``, leaves out the axes that would cut it unevenly, because ``shard_map`` cannot pad."""
    sizes, axes = sharding["sizes"], [list(listed) for listed in sharding["axes"]]
    for size, listed in zip(shape or (), axes, strict=False):
        while size % math.prod(sizes[axis] for axis in listed):
            listed.pop()
    if not (used := [axis for listed in axes for axis in listed]):
        return xla_client.HloSharding.replicate()
    devices = np.reshape(sharding["devices"] or range(math.prod(sizes)), sizes)
    grid = [math.prod(sizes[axis] for axis in listed) for listed in axes]
    copies = devices.size // math.prod(grid)
    message = xla_client.OpSharding()
    message.type = xla_client.OpSharding.Type.OTHER
    message.tile_assignment_dimensions = [*grid, copies] if copies > 1 else grid
    message.tile_assignment_devices = np.moveaxis(devices, used, range(len(used))).ravel().tolist()
    message.replicate_on_last_tile_dim = copies > 1
    return xla_client.HloSharding.from_proto(message)


def _read_rule(call: Any) -> dict[str, Any]:
    if "sdy.sharding_rule" not in call.attributes:
        return {"sizes": [], "factors": []}
    rule = sdy.OpShardingRuleAttr(call.attributes["sdy.sharding_rule"])
    tensors = map(sdy.TensorMappingAttr, [*rule.operand_mappings, *rule.result_mappings])
    factors = [[list(sdy.DimMappingAttr(one).factor_indices) for one in tensor.dim_mappings] for tensor in tensors]
    return {"sizes": list(rule.factor_sizes), "factors": factors}


def _trace_shards(info: Any, shardings: _Shardings, operands: list[Any], results: list[Any]) -> Callable[..., Any]:
    """Asks the user's ``partition`` for the function of one shard, and maps that over the mesh."""
    arrays = [
        jax.ShapeDtypeStruct(
            aval.shape, aval.dtype, sharding=info.to_mesh_pspec_sharding(_to_hlo(sharding, aval.shape), aval.ndim)
        )
        for aval, sharding in zip([*operands, *results], shardings, strict=True)
    ]
    given = info.in_tree.unflatten(arrays[: len(operands)]), info.out_tree.unflatten(arrays[len(operands) :])
    mesh, function, out_shardings, in_shardings = info.partition(*info.static_args, info.mesh, *given)
    if mesh.empty:
        raise NotImplementedError("Treadle does not support custom_partitioning without a mesh")
    # The caller's mesh may have explicit axes, but here the compiler reshards as needed.
    mesh = jax.sharding.Mesh(mesh.devices, mesh.axis_names, (jax.sharding.AxisType.Auto,) * len(mesh.axis_names))

    def to_specs(tree: Any, wanted: Any, avals: list[Any]) -> tuple[Any, ...]:
        pairs = zip(tree.flatten_up_to(wanted), avals, strict=True)
        cuts = [custom_partitioning._to_hlo_sharding(sharding, aval.ndim) for sharding, aval in pairs]
        return tuple(sharding_impls.parse_flatten_op_sharding(cut, mesh)[0] for cut in cuts)

    in_specs, out_specs = (
        to_specs(info.in_tree, in_shardings, operands),
        to_specs(info.out_tree, out_shardings, results),
    )

    def on_shards(*shards: Any) -> tuple[Any, ...]:
        outputs = tuple(jax.tree.leaves(function(*info.in_tree.unflatten(shards))))
        found = [(np.shape(output), jax.typeof(output).dtype) for output in outputs]
        expected = [
            (jax.NamedSharding(mesh, spec).shard_shape(aval.shape), aval.dtype)
            for spec, aval in zip(out_specs, results, strict=True)
        ]
        if found != expected:
            raise ValueError(f"Mismatch in result shapes. Expected the shards {expected}, but got {found}")
        return outputs

    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        mapped = jax.shard_map(on_shards, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False)
        traced = core.jaxpr_as_fun(jax.make_jaxpr(mapped)(*operands))

    def body(*values: Any) -> Any:
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            return traced(*values)

    return body


def _expand_partitioned(site: _Site, ctx: Any, *values: Any, call: Any, **options: Any) -> Any:
    if options.get("infer_sharding_from_operands") or options.get("propagate_user_sharding"):
        raise NotImplementedError("Treadle supports custom_partitioning only with jax_use_shardy_partitioner")
    if isinstance(ctx.module_context.axis_context, sharding_impls.SPMDAxisContext):
        raise NotImplementedError("Treadle does not support custom_partitioning in a shard_map over only some axes")
    operands, results = (
        [core.ShapedArray(aval.shape, aval.dtype) for aval in map(core.physical_aval, avals)]
        for avals in (ctx.avals_in, ctx.avals_out)
    )
    if not site.answers:
        return mlir.lower_fun(core.jaxpr_as_fun(call))(ctx, *values)
    # All calls of a function share its body. Those that have other shardings than the first are resharded.
    site.body = site.body or _trace_shards(site.hook, site.answers[0], operands, results)
    return mlir.lower_fun(site.body)(ctx.replace(avals_in=operands, avals_out=results), *values)


def _expand_inspection(site: _Site, *_: Any, **__: Any) -> Any:
    while site.answers:
        site.hook(_to_hlo(site.answers.pop(0)[0]))
    return []


def _override(primitive: Any, target: str, callback: str, expand: Callable[..., Any]) -> None:
    """JAX's rule for ``primitive`` emits a custom call of ``target``, unless it can tell the shardings itself."""
    theirs = mlir._lowerings[primitive].rule

    @functools.wraps(theirs)
    def lower(ctx: Any, *values: Any, **options: Any) -> Any:
        if (current := _round.get()) is None or not lowers_for_treadle(ctx):
            return theirs(ctx, *values, **options)
        module = ctx.module_context
        use = (id(options[callback]), module.axis_context)
        current.seen[use] += 1
        key = (use, current.seen[use])
        if key in current.sites:
            return expand(current.sites[key], ctx, *values, **options)

        hooks = len(module.keepalives)
        results = theirs(ctx, *values, **options)
        if len(module.keepalives) == hooks:
            return results
        call = ir.InsertionPoint.current.block.operations[-1]
        if "call_target_name" in call.attributes and call.attributes["call_target_name"].value == target:
            config = json.dumps({"number": len(current.probes), **_read_rule(call)})
            call.attributes["call_target_name"] = ir.StringAttr.get("ProbeSharding")
            call.attributes["backend_config"] = ir.StringAttr.get(config)
            current.sites[key] = _Site(module.keepalives[-1])
            current.probes.append(current.sites[key])
        return results

    # Equal uses may get different shardings.
    mlir.register_lowering(primitive, lower, cacheable=False)


def _answer(probes: list[_Site], module: Any) -> None:
    text = module.operation.get_asm(enable_debug_info=True)
    report = json.loads(library().treadleJaxProbeShardings(text.encode()))
    if "error" in report:
        raise jax.errors.JaxRuntimeError(f"INVALID_ARGUMENT: {report['error']}")
    for probe in report["probes"]:
        probes[json.loads(probe["config"])["number"]].answers.append(probe["shardings"])


def register() -> None:
    _override(custom_partitioning.custom_partitioning_p, "CustomSPMDPartitioning", "partition", _expand_partitioned)
    _override(debugging.inspect_sharding_p, "InspectSharding", "callback", _expand_inspection)

    @patch(mlir, "lower_jaxpr_to_module")
    def lower(original: Any, *arguments: Any, **options: Any) -> Any:
        sites: dict[Hashable, _Site] = {}
        while True:
            token = _round.set(current := _Round(sites))
            try:
                lowered = original(*arguments, **options)
            finally:
                _round.reset(token)
            if not current.probes:
                return lowered
            _answer(current.probes, lowered.module)
