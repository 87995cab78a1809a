"""Rules for the ops that rank, search, count and place elements."""

import functools
import math
from typing import Any

import torch

from treadle.torch._nodes import aten
from treadle.torch._rules.table import RULES, count_along, rule


def _pick(x: Any, axis: int, keeps: bool, find_places: Any) -> tuple[Any, Any]:
    """Sorts along an axis, and gives one element of each row with its position."""
    values, positions = torch.atleast_1d(x).sort(dim=axis, stable=True)
    places = find_places(values)
    values, positions = values.gather(axis, places), positions.gather(axis, places)
    return (values, positions) if keeps and x.dim() else (values.squeeze(axis), positions.squeeze(axis))


@rule(aten.kthvalue.default)
def _find_kth(x: Any, k: Any, axis: int = -1, keeps: bool = False) -> Any:
    return _pick(x, axis, keeps, lambda values: torch.full_like(values.narrow(axis, 0, 1), k - 1, dtype=torch.int64))


def _find_median(x: Any, axis: int | None = None, keeps: bool = False, *, skips_nan: bool) -> Any:
    if axis is None:
        return _find_median(x.reshape(-1), 0, skips_nan=skips_nan)[0] if x.numel() else x.new_full((), math.nan)

    def find_places(values: Any) -> Any:
        """NaNs are sorted last, so the first of them comes right after the numbers."""
        numbers = (values == values).sum(axis, keepdim=True)
        middle = (numbers - 1).clamp(min=0) >> 1
        return middle if skips_nan else torch.where(numbers < values.shape[axis], numbers, middle)

    return _pick(x, axis, keeps, find_places)


rule(aten.median.default, aten.median.dim)(functools.partial(_find_median, skips_nan=False))
rule(aten.nanmedian.default, aten.nanmedian.dim)(functools.partial(_find_median, skips_nan=True))


@rule(aten.mode.default)
def _find_mode(x: Any, axis: int = -1, keeps: bool = False) -> Any:
    def find_places(values: Any) -> Any:
        """Gives the end of the first longest run."""
        places = count_along(values, axis)
        starts = torch.where(values != values.roll(1, axis), places, 0).cummax(axis).values
        return (places - starts).argmax(axis, keepdim=True)

    return _pick(x, axis, keeps, find_places)


def _count_halvings(size: Any) -> int:
    """Spare steps change nothing, so a dynamic size takes enough for a wide range, and is not traced for one value."""
    return size.bit_length() if isinstance(size, int) else next(bits for bits in range(8, 64, 8) if size < 2**bits)


@rule(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def _search(
    rows: Any, values: Any, *, out_int32: bool = False, right: bool = False, side: Any = None, sorter: Any = None
) -> Any:
    """Takes the same steps as eager's bisection, and so agrees with it on NaNs and on rows that are not sorted."""
    if not isinstance(values, torch.Tensor):
        values = torch.scalar_tensor(values, dtype=torch.result_type(rows, values), device=rows.device)
    if sorter is not None:
        rows = rows.gather(-1, sorter)
    wanted = values.reshape(-1) if rows.dim() == 1 else values
    low = torch.zeros_like(wanted, dtype=torch.int64)
    high = low + rows.shape[-1]
    for _ in range(_count_halvings(rows.shape[-1])):
        middle = (low + high) >> 1
        found = rows.gather(-1, middle.clamp(max=rows.shape[-1] - 1))
        is_after = (found > wanted if right or side == "right" else found >= wanted) | (low == high)
        low, high = torch.where(is_after, low, middle + 1), torch.where(is_after, middle, high)
    return low.view(values.shape).to(torch.int32 if out_int32 else torch.int64)


RULES[aten.bucketize.Tensor] = lambda values, edges, **options: _search(edges, values, **options)


@rule(aten.masked_scatter.default)
def _scatter_masked(x: Any, mask: Any, source: Any) -> Any:
    if source.numel() == 0:
        return NotImplemented
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.reshape(-1).cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.reshape(-1).index_select(0, places).view(x.shape), x)


def _compact(values: Any, mask: Any, count: Any, filler: Any) -> Any:
    """Gives the first rows that the mask keeps. The others go to a spare row."""
    places = torch.where(mask, mask.cumsum(0) - 1, count).clamp(max=count)
    return aten._unsafe_index_put(values.new_full((count + 1, *values.shape[1:]), filler), [places], values)[:count]


@rule(aten.masked_scatter_backward.default)
def _gather_masked(gradient: Any, mask: Any, shape: Any) -> Any:
    return _compact(gradient.reshape(-1), mask.expand(gradient.shape).reshape(-1), math.prod(shape), 0).view(shape)


@rule(aten.nonzero_static.default)
def _find_nonzero(x: Any, *, size: Any, fill_value: int = -1) -> Any:
    if x.dim() == 0:
        return x.new_empty((size, 0), dtype=torch.int64)
    places = torch.stack([count_along(x, axis).expand(x.shape) for axis in range(x.dim())], -1)
    return _compact(places.view(x.numel(), x.dim()), x.reshape(-1) != 0, size, fill_value)


@rule(aten.take.default)
def _take(x: Any, index: Any) -> Any:
    """PyTorch's rule would read an index of rank 0 while it is traced."""
    return aten.index(x.reshape(-1), [index])


@rule(aten.put.default)
def _put(x: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    return x.reshape(-1).index_put([index.reshape(-1)], source.reshape(-1), accumulate).view(x.shape)


@rule(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _fill_slices(x: Any, axis: int, index: Any, value: Any) -> Any:
    """Unlike ``index_copy``, which PyTorch's rule calls, this op accepts negative indices."""
    value = value.to(x.dtype) if isinstance(value, torch.Tensor) else x.new_full((), value)
    indices = [*[None] * (axis % max(x.dim(), 1)), index.reshape(-1)]
    return aten.index_put(torch.atleast_1d(x), indices, value).view(x.shape)


@rule(aten.repeat_interleave.Tensor)
def _repeat_positions(counts: Any, *, output_size: Any = None) -> Any:
    if output_size is None:
        return NotImplemented
    places = torch.arange(output_size, device=counts.device)
    return _search(counts.cumsum(0), places, right=True).to(counts.dtype)


@rule(aten.histc.default)
def _count_in_bins(x: Any, bins: int = 100, least: Any = 0, most: Any = 0) -> Any:
    x, low, high = x.reshape(-1), x.new_full((), least), x.new_full((), most)
    if least == most and x.numel():
        low, high = x.min(), x.max()
    margin = (low == high).to(x.dtype)
    low, high = low - margin, high + margin
    places = ((x - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return aten._unsafe_index_put(x.new_zeros(bins), [places], ((x >= low) & (x <= high)).to(x.dtype), True)
