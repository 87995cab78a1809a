"""Gather and scatter in general form, with indices out of range."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import reference
from harness import (
    AWKWARD_SIZES,
    ONE_OF_EACH_WIDTH,
    assert_close,
    assert_equal,
    check,
    edge_pairs,
    edge_values,
    generator,
    normal,
    run,
    varied,
    whole,
)

# Operand, indices, slice sizes, and the dimension numbers in JAX's order.
FORMS = {
    "elements": ((67,), (131, 1), (1,), ((), (0,), (0,))),
    "rows": ((11, 35), (19, 1), (1, 35), ((1,), (0,), (0,))),
    "columns": ((19, 11), (35, 1), (19, 1), ((0,), (1,), (1,))),
    "points": ((7, 9), (3, 17, 2), (1, 1), ((), (0, 1), (1, 0))),
    "patches": ((9, 37), (5, 2), (3, 17), ((1, 2), (), (0, 1))),
    "interleaved": ((5, 6, 7), (4, 3, 2), (2, 1, 3), ((0, 2), (1,), (2, 1))),
    "partial window": ((7, 37), (5, 1), (1, 18), ((1,), (0,), (0,))),
    "one index": ((7, 37), (1,), (2, 37), ((0, 1), (), (0,))),
    "batched": ((5, 37), (5, 19, 1), (1, 1), ((), (1,), (1,), (0,), (0,))),
    "batched across": ((3, 9, 4, 17), (4, 5, 3, 1), (1, 2, 1, 17), ((1, 4), (), (1,), (0, 2), (2, 0))),
    "no indices": ((7, 5), (0, 1), (1, 5), ((1,), (0,), (0,))),
    "many points": ((7, 9), (3, 173, 2), (1, 1), ((), (0, 1), (1, 0))),
    "batched columns": ((3, 7, 11), (3, 263, 1), (1, 5, 1), ((1,), (2,), (2,), (0,), (0,))),
    "large": ((1031, 67), (5003, 1), (1, 67), ((1,), (0,), (0,))),
}
SCATTERS = {
    "add": (lax.scatter_add, np.add),
    "max": (lax.scatter_max, np.maximum),
    "set": (lax.scatter, lambda old, new: new),
}


def make_indices(shape, operand, index_map):
    return generator(shape).integers(-2, np.take(operand, index_map) + 2, shape, np.int32)


def gather(x, indices, numbers, sizes):
    # JAX leaves the indices alone in this mode, and StableHLO clamps them.
    return lax.gather(x, indices, numbers, sizes, mode="promise_in_bounds")


@pytest.mark.parametrize("name", FORMS)
def test_gather(name):
    operand, shape, sizes, numbers = FORMS[name]
    x, indices, numbers = (
        varied(operand),
        make_indices(shape, operand, numbers[2]),
        lax.GatherDimensionNumbers(*numbers),
    )
    assert_equal(
        run(lambda x, i: gather(x, i, numbers, sizes), x, indices), reference.gather(x, indices, numbers, sizes)
    )


@pytest.mark.parametrize("combiner", SCATTERS)
@pytest.mark.parametrize("name", FORMS)
def test_scatter(name, combiner):
    operand, shape, sizes, numbers = FORMS[name]
    op, meaning = SCATTERS[combiner]
    x, indices = varied(operand), make_indices(shape, operand, numbers[2])
    updates = varied(reference.gather(x, indices, lax.GatherDimensionNumbers(*numbers), sizes).shape, seed=1)
    numbers = lax.ScatterDimensionNumbers(*numbers)
    got = run(lambda *xs: op(*xs, numbers, mode="drop"), x, indices, updates)
    assert_equal(got, reference.scatter(x, indices, updates, numbers, meaning))


@pytest.mark.parametrize("index_type", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("name", ["elements", "rows"])
def test_extreme_indices(name, index_type):
    operand, _, sizes, numbers = FORMS[name]
    x, indices = varied(operand), edge_values(index_type)[:, None]
    reads, writes = lax.GatherDimensionNumbers(*numbers), lax.ScatterDimensionNumbers(*numbers)

    def fn(x, indices):
        taken = gather(x, indices, reads, sizes)
        return taken, lax.scatter_add(x, indices, taken, writes, mode="drop")

    taken = reference.gather(x, indices, reads, sizes)
    assert_equal(run(fn, x, indices), (taken, reference.scatter(x, indices, taken, writes, np.add)))


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_types(dtype):
    x, order = varied((67, 3), dtype), generator().permutation(67)
    got = run(lambda x, i: (x[i], x[i, 1], jnp.zeros_like(x).at[i].set(x)), x, order)
    assert_equal(got, (x[order], x[order, 1], x[order.argsort()]))


@pytest.mark.parametrize("size", AWKWARD_SIZES)
def test_histogram(size):
    bins = generator(size).integers(0, 7, size)
    assert_equal(run(lambda bins: jnp.bincount(bins, length=7), bins), np.bincount(bins, minlength=7))


def test_fill_mode():
    x, indices = varied((7, 19)), np.array([0, 7, 6, 100, -1])
    want = np.where(indices[:, None] < 7, x[indices % 7], np.float32(np.nan))
    assert_equal(run(lambda x, i: jnp.take(x, i, 0), x, indices), want)


def test_gathers_fused_with_other_work():
    def fn(xp, x, i):
        return (x * 2)[i[i]].sum(1), x[i] @ x.T, xp.take_along_axis(x, i[:, None] % 19, 1)

    check(fn, whole((37, 19)), generator().integers(0, 37, 37))


@pytest.mark.parametrize("width", [(), (64,)], ids=str)
def test_inexact_segment_sum(width):
    x, segments = normal((50_021, *width)), generator().integers(0, 997, 50_021)
    want = np.zeros((997, *width))
    np.add.at(want, segments, x.astype(np.float64) * 2)
    assert_close(run(lambda x, s: jax.ops.segment_sum(x * 2, s, 997), x, segments), want, floor=10)


def test_scatter_whose_operand_is_read_again():
    def fn(x, i):
        x = x + 1
        return x.at[i].add(x) - x

    x, i = varied(67), generator().integers(0, 67, 67)
    assert_equal(run(fn, x, i), np.bincount(i, x + 1, 67).astype(np.float32))


@pytest.mark.parametrize("window", [(64,), (131,), (3, 100), (2049,), (5, 1000)], ids=str)
def test_threads_share_the_pages_or_the_columns_of_wide_windows(window):
    rows = whole((3001,), np.int32, largest=30) + 30
    updates, want = whole((3001, *window)), np.zeros((61, *window), np.float32)
    np.add.at(want, rows, updates)
    assert_equal(run(lambda rows, updates: jnp.zeros_like(want).at[rows].add(updates), rows, updates), want)


@pytest.mark.parametrize("count", [(25,), (2048,), (2049,), (3, 4099)], ids=str)
@pytest.mark.parametrize("cells", [(1, 1), (37, 5), (700, 9)], ids=str)
def test_threads_keep_the_order_of_windows(cells, count):
    """The last window for each place stays, and those beyond any edge are dropped."""
    at = tuple(generator(seed).integers(-1, size + 1, count) for seed, size in enumerate(cells))
    updates, want = whole((*count, 67)), varied((*cells, 67))
    got = run(lambda x, updates, *at: x.at[at].set(updates, wrap_negative_indices=False), want.copy(), updates, *at)
    for window in np.ndindex(count):
        if all(0 <= index[window] < size for index, size in zip(at, cells, strict=True)):
            want[at[0][window], at[1][window]] = updates[window]
    assert_equal(got, want)


@pytest.mark.parametrize("width", [19, 64])
def test_rows_scattered_beyond_the_cache(width):
    """Later rows are fetched early, the dropped ones and those past the last too."""
    rows, sources = whole((1003,), np.int32, largest=16_000) + 16_000, whole((1003,), np.int32, 1, 50) + 50
    x, want = varied((101, width)), np.zeros((30_011, width), np.float32)
    fits = rows < len(want)
    np.add.at(want, rows[fits], x[sources[fits]])
    assert_equal(run(lambda x, *at: jnp.zeros_like(want).at[at[0]].add(x[at[1]]), x, rows, sources), want)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extremes_of_single_elements(dtype):
    x, y = edge_pairs(dtype)
    at = np.arange(len(x))
    got = run(lambda x, y, at: (x.at[at].max(y), x.at[at].min(y)), x, y, at)
    are_zeros, signs = (x == 0) & (y == 0), np.signbit([x, y])
    want = np.maximum(x, y), np.minimum(x, y)
    for extreme, is_negative in zip(want, (signs.all(0), signs.any(0)), strict=True):
        extreme[are_zeros] = np.where(is_negative, -0.0, 0.0)[are_zeros]
    assert_equal(got, want, signed_zeros=True)


@pytest.mark.parametrize("count", [32_767, 32_771, 2 * 65_537])
@pytest.mark.parametrize(("window", "dtype"), [((), np.uint8), ((), np.float32), ((3,), np.float32)], ids=str)
def test_blocks_of_a_long_scatter_have_their_own_copies(count, window, dtype):
    """Row 0 is never updated, and keeps even the sign of its zero. Some indices are out of range."""
    rows = generator(count).integers(1, 140, count)
    x, updates = varied((131, *window), dtype), varied((count, *window), dtype, seed=1)
    x[0] = -0.0
    want = [x.copy(), x.copy()]
    for meaning, result in zip((np.add, np.minimum), want, strict=True):
        meaning.at(result, rows[rows < 131], updates[rows < 131])
    got = run(lambda x, i, u: [x.at[i].add(u, mode="drop"), x.at[i].min(u, mode="drop")], x, rows, updates)
    assert_equal(got, want, signed_zeros=True)


@pytest.mark.parametrize("shape", [(251,), (256, 3), (257, 3), (40_009,), (4099, 67)], ids=str)
def test_most_updates_land_on_one_row(shape):
    """With more than 256 updates, a GPU first combines those that land together."""
    x, updates = normal((17, *shape[1:])), normal(shape, seed=1)
    rows = np.where(generator().random(shape[0]) < 0.8, 16, generator(1).integers(2, 19, shape[0]))
    got = run(lambda x, rows, u: (x.at[rows].add(u), x.at[rows].max(u), x.at[rows].set(u)), x, rows, updates)
    want = np.float64(x), x.copy(), x.copy()
    for row, update in zip(rows, updates, strict=True):
        if row < 17:
            want[0][row] += update
            want[1][row], want[2][row] = np.maximum(want[1][row], update), update
    assert_close(got[0], want[0], floor=shape[0] ** 0.5)
    assert_equal(got[1:], want[1:])
