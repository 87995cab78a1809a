"""PyTorch's decompositions end in the primitives of ``torch._prims``. These rules name their ATen ops."""

import math
from typing import Any

import torch

from treadle.torch._nodes import Layout, aten
from treadle.torch._rules.table import RULES, rule

prims = torch.ops.prims

_ALIKE = "abs add bitwise_and bitwise_not bitwise_or bitwise_xor cat clone eq ge gt le lt mul ne neg round sub"
RULES.update({getattr(prims, name).default: getattr(torch, name) for name in _ALIKE.split()})
RULES.update(
    {
        prims.as_strided.default: aten.as_strided.default,
        prims.conj.default: aten._conj.default,
        prims.conj_physical.default: torch.conj_physical,
        prims.convert_element_type.default: lambda x, dtype: aten._to_copy.default(x, dtype=dtype),
        prims.copy_strided.default: lambda x, strides: aten.copy.default(x.new_empty_strided(x.shape, strides), x),
        prims.device_put.default: lambda x, device, non_blocking=False: aten._to_copy.default(x, device=device),
        prims.empty_permuted.default: torch.empty_permuted,
        prims.empty_strided.default: torch.empty_strided,
        prims.fill.default: aten.fill.Scalar,
        prims.fmax.default: lambda x, y: torch.where((x >= y) | y.isnan(), x, y),
        prims.fmin.default: lambda x, y: torch.where((x <= y) | y.isnan(), x, y),
        prims.imag.default: torch.imag,
        prims.isfinite.default: lambda x: x - x == 0,
        prims.real.default: torch.real,
        prims.reshape.default: lambda x, shape: x.clone(memory_format=torch.contiguous_format).view(shape),
        prims.rev.default: aten.flip.default,
        prims.split_dim.default: lambda x, axis, outer: x.unflatten(axis, (outer, x.shape[axis] // outer)),
        prims.squeeze.default: aten.squeeze.dims,
        prims.transpose.default: aten.permute.default,
        prims.view_of.default: aten.alias.default,
    }
)


@rule(prims.where.default)
def _choose(condition: Any, *choices: Any) -> Any:
    dtype = torch.result_type(*choices)
    x, y = (x if isinstance(x, torch.Tensor) else condition.new_full((), x, dtype=dtype) for x in choices)
    return aten.where.self(condition, x, y)


@rule(prims.div.default)
def _divide(x: Any, y: Any) -> Any:
    dtype = torch.result_type(x, y)
    return torch.div(x, y, rounding_mode=None if dtype.is_floating_point or dtype.is_complex else "trunc")


@rule(prims.broadcast_in_dim.default)
def _broadcast(x: Any, shape: Any, axes: Any) -> Any:
    sizes = dict(zip(axes, x.shape, strict=True))
    return x.view([sizes.get(axis, 1) for axis in range(len(shape))]).expand(shape)


@rule(prims.collapse_view.default)
def _collapse(x: Any, first: int, last: int) -> Any:
    return x.view(*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


@rule(prims.iota.default)
def _iota(length: Any, *, start: Any, step: Any, dtype: Any, device: Any, requires_grad: bool) -> Any:
    return torch.arange(start, start + length * step, step, dtype=dtype, device=device)


@rule(prims.sum.default)
def _sum(x: Any, axes: Any, *, output_dtype: Any = None) -> Any:
    return x.sum(axes, dtype=output_dtype or x.dtype) if axes else x.to(output_dtype or x.dtype, copy=True)


@rule(prims.var.default)
def _variance(x: Any, axes: Any, correction: Any = 1, *, output_dtype: Any = None) -> Any:
    return x.var(axes, correction=correction)


@rule(aten.as_strided_scatter.default)
def _scatter_strided(x: Any, source: Any, size: Any, stride: Any, offset: Any = None) -> Any:
    """Strides count elements of the memory, so this serves only a tensor that has all of those that they reach."""
    layout, first = Layout.find(x), 0 if offset is None else offset - x.storage_offset()
    last = first + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    if not layout or layout.repeated or first < 0 or (last >= x.numel() and 0 not in size):
        return NotImplemented
    places = x.new_full((), first, dtype=torch.int64)
    for count, step in zip(size, stride, strict=True):
        places = places[..., None] + torch.arange(count, device=x.device) * step
    memory = x.permute(layout.order)
    updated = aten._unsafe_index_put(memory.reshape(-1), [places.reshape(-1)], source.to(x.dtype).reshape(-1))
    return updated.view(memory.shape).permute([layout.order.index(axis) for axis in range(x.dim())])
