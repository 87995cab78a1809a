"""Rules for the layers of neural networks."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from treadle.torch._nodes import aten
from treadle.torch._rules.table import count_along, rule, widen

_MEAN = 1
_BAG_SUM, _BAG_MEAN, _BAG_MAX = 0, 1, 2
_NEAREST, _CUBIC = 1, 2
_BORDER, _REFLECTION = 1, 2


@rule(aten.native_dropout.default)
def _drop(x: Any, p: float, train: bool | None) -> Any:
    """Draws as eager PyTorch does, so that a seed gives the same mask."""
    if train is False or p == 0:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    # Eager fills the mask in the order of the memory of `x`.
    order = torch._prims_common.compute_elementwise_output_logical_to_physical_perm(x)[0]
    drawn = aten.bernoulli.p(torch.empty([x.shape[axis] for axis in order], dtype=torch.bool, device=x.device), 1 - p)
    mask = drawn.permute([order.index(axis) for axis in range(x.dim())])
    return x * mask * (1 / (1 - p)), mask


@rule(
    aten.replication_pad1d_backward.default,
    aten.replication_pad2d_backward.default,
    aten.replication_pad3d_backward.default,
)
def _replicate_backward(gradient: Any, x: Any, padding: Sequence[Any]) -> Any:
    gradient = widen(gradient)
    for axis, before in zip(itertools.count(x.dim() - 1, -1), padding[::2]):
        sources = (torch.arange(gradient.shape[axis], device=x.device) - before).clamp(0, x.shape[axis] - 1)
        zeros = gradient.new_zeros(*gradient.shape[:axis], *x.shape[axis:])
        gradient = aten._unsafe_index_put(zeros, [*[None] * axis, sources], gradient, True)
    return gradient.to(x.dtype)


@rule(aten._weight_norm_interface_backward.default)
def _normalize_weight_backward(gradient: Any, direction: Any, length: Any, norms: Any, axis: int) -> Any:
    unit = widen(direction) / norms
    along = (gradient * unit).sum_to_size(length.shape)
    return ((gradient - unit * along) * (length / norms)).to(direction.dtype), along.to(length.dtype)


def _pool_maxima(x: Any, windows: Sequence[Any]) -> Any:
    """For each spatial axis, ``windows`` has the positions in [..., window, place in it]. The first maximum wins."""
    rank = len(windows)
    places = x.new_zeros((), dtype=torch.int64)
    for axis, (size, own) in enumerate(zip(x.shape[-rank:], windows, strict=True)):
        shape = [own.shape[part - 2] if other == axis else 1 for part in (0, 1) for other in range(rank)]
        places = places * size + own.view(*own.shape[:-2], *shape)
    places = places.flatten(-rank).expand(*x.shape[:-rank], *[-1] * (rank + 1))
    values, chosen = x.flatten(-rank).gather(-1, places.flatten(-rank - 1)).view(places.shape).max(-1)
    return values, places.gather(-1, chosen[..., None]).squeeze(-1)


@rule(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _pool_adaptively(x: Any, counts: Sequence[int]) -> Any:
    windows = []
    for size, count in zip(x.shape[-len(counts) :], counts, strict=True):
        if count == 0:
            return NotImplemented
        numbers = torch.arange(count, device=x.device)[:, None]
        steps = torch.arange(size // count + 2 * bool(size % count), device=x.device)
        windows.append(torch.minimum(numbers * size // count + steps, ((numbers + 1) * size - 1) // count))
    return _pool_maxima(x, windows)


@rule(aten.fractional_max_pool2d.default, aten.fractional_max_pool3d.default)
def _pool_fractionally(x: Any, sizes: Sequence[int], counts: Sequence[int], samples: Any) -> Any:
    # In two dimensions, the first sample is for the width.
    samples = (samples.flip(-1) if len(counts) == 2 else samples)[slice(x.shape[0]) if x.dim() > len(counts) + 1 else 0]
    windows = []
    for axis, (whole, size, count) in enumerate(zip(x.shape[-len(counts) :], sizes, counts, strict=True)):
        numbers, sample = torch.arange(count, device=x.device), samples[..., axis, None]
        step = (whole - size) / max(count - 1, 1)
        starts = ((numbers + sample) * step).long() - (sample * step).long()
        starts = torch.where(numbers == count - 1, whole - size, starts)
        windows.append(starts[..., None] + torch.arange(size, device=x.device))
    return _pool_maxima(x, windows)


@rule(aten.max_unpool2d.default, aten.max_unpool3d.default)
def _unpool(x: Any, indices: Any, sizes: Sequence[Any], *_: Any) -> Any:
    """PyTorch's rule does not check the indices."""
    planes = x.shape[: -len(sizes)]
    zeros = x.new_zeros(*planes, math.prod(sizes))
    return zeros.scatter(-1, indices.flatten(len(planes)), x.flatten(len(planes))).view(*planes, *sizes)


def _fold_into(at: Any, size: int, padding: int, aligns_corners: bool) -> tuple[Any, Any]:
    """Moves coordinates into an image as the padding says, and gives the slope of that move."""
    slope = torch.ones_like(at)
    if padding == _REFLECTION:
        low, span = (0, size - 1) if aligns_corners else (-0.5, size)
        distance = (at - low).abs()
        is_mirrored = (distance / max(span, 1)).floor() % 2 == 1
        slope = torch.where(is_mirrored != (at < low), -slope, slope)
        rest = distance.fmod(max(span, 1))
        at = torch.where(is_mirrored, span - rest, rest) + low
    if padding in (_BORDER, _REFLECTION):
        return at.clamp(0, size - 1), torch.where((at > 0) & (at < size - 1), slope, 0)
    return at, slope


def _find_taps(grid: Any, size: int, mode: int, padding: int, aligns_corners: bool) -> tuple[Any, Any, Any]:
    """Gives the pixels that each point reads along one axis, their weights, and the slopes of those weights."""
    scale = (size - 1) / 2 if aligns_corners else size / 2
    at, slope = (grid[..., None] + 1) * scale - (0 if aligns_corners else 0.5), 1
    if mode != _CUBIC:
        at, slope = _fold_into(at, size, padding, aligns_corners)
    if mode == _NEAREST:
        return at.round(), torch.ones_like(at), torch.zeros_like(at)
    steps = torch.arange(*((-1, 3) if mode == _CUBIC else (0, 2)), device=grid.device)
    places, distance = at.floor() + steps, (at - at.floor() - steps).abs()
    slope = torch.where(steps > 0, -scale, scale) * slope
    if mode != _CUBIC:
        return places, 1 - distance, -slope
    # These are the two pieces of Keys' kernel, for a = -0.75.
    pieces = (1.25 * distance - 2.25) * distance**2 + 1, ((3.75 - 0.75 * distance) * distance - 6) * distance + 3
    rates = (3.75 * distance - 4.5) * distance, (7.5 - 2.25 * distance) * distance - 6
    weights, rate = (torch.where(distance <= 1, near, far) for near, far in (pieces, rates))
    return _fold_into(places, size, padding, aligns_corners)[0], weights, rate * slope


class _Samples:
    """The pixels near the points of a grid. The tensors are [batch, channels, points, taps]."""

    def __init__(self, images: Any, grid: Any, mode: int, padding: int, aligns_corners: bool) -> None:
        self._rank = grid.shape[-1]
        self._weights, self._slopes = [], []
        places, inside = 0, True
        for axis, (size, at) in enumerate(zip(images.shape[2:], widen(grid).unbind(-1)[::-1], strict=True)):
            taps = _find_taps(at.flatten(1)[:, None], size, mode, padding, aligns_corners)
            own, weights, slopes = (
                part.unflatten(-1, [part.shape[-1] if other == axis else 1 for other in range(self._rank)])
                for part in taps
            )
            places, inside = places * size + own.long().clamp(0, size - 1), (own >= 0) & (own < size) & inside
            self._weights.append(weights)
            self._slopes.append(slopes)
        self._inside = inside
        self.places = torch.flatten(places, 3).expand(-1, images.shape[1], -1, -1)
        self.values = widen(images).flatten(2).gather(2, self.places.flatten(2)).view(self.places.shape)

    def weigh(self, x: Any, slope_axis: int | None = None) -> Any:
        factors = [(self._slopes if axis == slope_axis else self._weights)[axis] for axis in range(self._rank)]
        return torch.where(torch.flatten(self._inside, 3), x * torch.flatten(math.prod(factors), 3), 0)


@rule(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def _sample(images: Any, grid: Any, *options: Any) -> Any:
    samples = _Samples(images, grid, *options)
    return samples.weigh(samples.values).sum(3).view(*images.shape[:2], *grid.shape[1:-1]).to(images.dtype)


@rule(aten.grid_sampler_2d_backward.default, aten.grid_sampler_3d_backward.default)
def _sample_backward(gradient: Any, images: Any, grid: Any, *options: Any) -> Any:
    samples, gradient = _Samples(images, grid, *options[:3]), widen(gradient).flatten(2)[..., None]
    zeros = gradient.new_zeros(images.shape).flatten(2)
    by_images = zeros.scatter_add(2, samples.places.flatten(2), samples.weigh(gradient).flatten(2))
    by_axes = [samples.weigh(gradient * samples.values, axis).sum((1, 3)) for axis in range(grid.shape[-1])]
    return by_images.view(images.shape).to(images.dtype), torch.stack(by_axes[::-1], -1).view(grid.shape).to(grid.dtype)


def _find_bags(indices: Any, offsets: Any, padding: int) -> tuple[Any, Any]:
    """Gives the bag of each index, and how many each bag counts. Padding goes to a spare bag after the others."""
    bags = torch.searchsorted(offsets, count_along(indices, 0), right=True) - 1
    bags = torch.where(indices == padding, offsets.shape[0], bags) if padding >= 0 else bags
    return bags, bags.new_zeros(offsets.shape[0] + 1).index_add(0, bags, torch.ones_like(bags))


@rule(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embed_bags(
    table: Any,
    indices: Any,
    offsets: Any,
    scales_by_frequency: bool = False,
    mode: int = _BAG_SUM,
    sparse: bool = False,
    weights: Any = None,
    includes_end: bool = False,
    padding: int = -1,
) -> Any:
    """Gives the bags' rows, each index's bag, the bags' sizes, and the index of each maximum."""
    if sparse or scales_by_frequency or indices.numel() == 0:
        return NotImplemented
    bags, sizes = _find_bags(indices, offsets, padding)
    rows, count = widen(aten.embedding(table, indices)), offsets.shape[0] - includes_end
    zeros = rows.new_zeros(sizes.shape[0], table.shape[1])
    if mode == _BAG_MAX:
        pooled = zeros.index_reduce(0, bags, rows, "amax", include_self=False)
        places = torch.where(rows == pooled[bags], count_along(rows, 0), indices.shape[0] - 1)
        chosen = indices[zeros.long().index_reduce(0, bags, places, "amin", include_self=False)[:count]]
    else:
        pooled = zeros.index_add(0, bags, rows if weights is None else rows * weights[:, None])
        pooled, chosen = pooled / sizes.clamp(min=1)[:, None] if mode == _BAG_MEAN else pooled, sizes[:count].clone()
    return pooled[:count].to(table.dtype, copy=True), bags.clamp(max=count - 1), sizes[:count].clone(), chosen


def _spread_over_bags(gradient: Any, indices: Any, offsets: Any, padding: int) -> tuple[Any, Any]:
    """Gives the gradient of each index's bag, and that bag's size."""
    bags, sizes = _find_bags(indices, offsets, padding)
    return aten.constant_pad_nd(widen(gradient), [0, 0, 0, 2])[bags], sizes[bags, None]


@rule(aten._embedding_bag_backward.default)
def _embed_bags_backward(
    gradient: Any,
    indices: Any,
    offsets: Any,
    bags: Any,
    sizes: Any,
    chosen: Any,
    count: Any,
    scales_by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Any,
    padding: int = -1,
) -> Any:
    if sparse or scales_by_frequency or indices.numel() == 0:
        return NotImplemented
    if mode == _BAG_MAX:
        kept = torch.where(sizes[:, None] > 0, gradient, 0)
        return gradient.new_zeros(count, gradient.shape[1]).scatter_add(0, chosen.long(), kept)
    rows, sizes = _spread_over_bags(gradient, indices, offsets, padding)
    rows = rows / sizes if mode == _BAG_MEAN else rows if weights is None else rows * weights[:, None]
    return aten.embedding_dense_backward(rows, indices, count, padding, False).to(gradient.dtype)


@rule(aten._embedding_bag_per_sample_weights_backward.default)
def _weigh_bags_backward(
    gradient: Any, table: Any, indices: Any, offsets: Any, bags: Any, mode: int, padding: int = -1
) -> Any:
    rows, _ = _spread_over_bags(gradient, indices, offsets, padding)
    return (rows * aten.embedding(table, indices)).sum(1).to(gradient.dtype)


def _spread_loss(gradient: Any, rows: Any, reduction: int) -> Any:
    """Gives the gradient of each row's sum over the classes, as a column."""
    return gradient.reshape(-1, 1) / (rows.numel() if reduction == _MEAN else rows.shape[1])


@rule(aten.multi_margin_loss_backward.default)
def _margin_backward(
    gradient: Any, x: Any, target: Any, p: Any, margin: Any, weight: Any = None, reduction: int = _MEAN
) -> Any:
    rows, target = torch.atleast_2d(x), target.reshape(-1, 1)
    is_target, excess = count_along(rows, 1) == target, margin - rows.gather(1, target) + rows
    slopes = torch.where((excess > 0) & ~is_target, 1 if p == 1 else 2 * excess, torch.zeros_like(rows))
    slopes = torch.where(is_target, -slopes.sum(1, keepdim=True), slopes)
    if weight is not None:
        slopes = slopes * weight[target]
    return (slopes * _spread_loss(gradient, rows, reduction)).view(x.shape)


@rule(aten.multilabel_margin_loss_backward.default)
def _multilabel_backward(gradient: Any, x: Any, target: Any, reduction: int, is_target: Any) -> Any:
    rows, target = torch.atleast_2d(x, target)
    is_listed = (target < 0).cumsum(1) == 0
    target = torch.where(is_listed, target, 0)
    is_close = rows.gather(1, target)[:, :, None] - rows[:, None] < 1
    counts = (is_close & is_listed[:, :, None] & (is_target.view(rows.shape) == 0)[:, None]).to(x.dtype)
    return (counts.sum(1).scatter_add(1, target, -counts.sum(2)) * _spread_loss(gradient, rows, reduction)).view(
        x.shape
    )
