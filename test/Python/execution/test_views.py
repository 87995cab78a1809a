"""Ops that only move elements, alone and in chains."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import reference
from harness import ONE_OF_EACH_WIDTH, assert_equal, check, generator, run, varied


def check_op(name, x, *options):
    """The op alone, and between two ops that it fuses with."""
    op, meaning = getattr(lax, name), getattr(reference, name)
    assert_equal(run(lambda x: op(x, *options), x), meaning(x, *options))
    assert_equal(run(lambda x: op(x + x, *options) * 3, x), meaning(x + x, *options) * 3)


@pytest.mark.parametrize(
    ("shape", "result", "dimensions"),
    [
        ((), (17,), ()),
        ((17,), (5, 17), (1,)),
        ((17,), (17, 5), (0,)),
        ((3,), (1031, 3), (1,)),
        ((3, 1, 33), (3, 7, 33), (0, 1, 2)),
        ((3, 5), (2, 3, 4, 5, 6), (1, 3)),
        ((1,), (0,), (0,)),
        ((701,), (701, 523), (0,)),
    ],
)
def test_broadcast(shape, result, dimensions):
    check_op("broadcast_in_dim", varied(shape), result, dimensions)


@pytest.mark.parametrize(
    ("shape", "config"),
    [
        ((17,), [(2, 3, 0)]),
        ((17,), [(-2, -3, 0)]),
        ((17,), [(0, 0, 2)]),
        ((33,), [(-3, 40, 1)]),
        ((0,), [(2, 3, 4)]),
        ((1,), [(1, 1, 5)]),
        ((5,), [(-7, 9, 0)]),
        ((5,), [(-2, -3, 0)]),
        ((5, 19), [(1, -1, 1), (-4, 2, 3)]),
        ((3, 4, 65), [(0, 0, 0), (1, 1, 0), (0, 0, 0)]),
        ((613, 509), [(1, 1, 0), (1, 1, 0)]),
    ],
)
def test_pad(shape, config):
    check_op("pad", varied(shape), np.float32(-7), config)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_pad_with_a_computed_value(dtype):
    x, value, config = varied((5, 37), dtype), np.array(1).astype(dtype), [(1, 0, 0), (3, -2, 1)]
    assert_equal(run(lambda x, v: lax.pad(x, v, config), x, value), reference.pad(x, value, config))


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
@pytest.mark.parametrize(
    "index",
    [
        np.s_[1:, 3:70],
        np.s_[:, ::2],
        np.s_[::3, 1::5],
        np.s_[2, :],
        np.s_[:, 4],
        np.s_[3:3],
        np.s_[::-1],
        np.s_[:, ::-1],
        np.s_[::-2, 60:2:-3],
    ],
    ids=str,
)
def test_slice_and_reverse(index, dtype):
    check(lambda xp, x: x[index], varied((7, 71), dtype))


@pytest.mark.parametrize(
    ("shape", "result"),
    [
        ((6, 35), (10, 21)),
        ((2, 3, 17), (102,)),
        ((1, 1), ()),
        ((0, 3), (3, 0)),
        ((4, 48), (4, 3, 16)),
        ((510, 7), (7, 510)),
    ],
)
def test_reshape_between_transposes(shape, result):
    check(lambda xp, x: (x.reshape(result), x.T.reshape(result).T + 1), varied(shape))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("sizes", [(4, 4), (1, 0, 2), (17, 33, 5), (16, 32), (1,) * 20, (700, 1031)], ids=str)
def test_concatenate(sizes, axis):
    parts = [varied((*(3, 19)[:axis], size, *(3, 19)[axis:]), seed=i) for i, size in enumerate(sizes)]
    check(lambda xp, *xs: xp.concatenate([x * (i + 1) for i, x in enumerate(xs)], axis) + 1, *parts)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_roll_stack_tile_and_repeat(dtype):
    def fn(xp, x):
        return (
            xp.roll(x, 1, 1),
            xp.roll(x, (-2, 20), (0, 1)),
            xp.stack([x, x[::-1]], -1),
            xp.tile(x, (2, 3)),
            xp.repeat(x, 3, 1),
        )

    check(fn, varied((9, 37), dtype))


def test_stencil():
    def fn(xp, u):
        padded = xp.pad(u, 1)
        around = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
        return around - sum(xp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))

    check(fn, varied((259, 515)))


@pytest.mark.parametrize("index_type", [np.int8, np.int32, np.int64, np.uint8, np.uint32, np.uint64])
@pytest.mark.parametrize("sizes", [(2, 17), (7, 41), (1, 1), (0, 5)], ids=str)
def test_dynamic_slice_and_update_clamp(sizes, index_type):
    x, update, info = varied((7, 41)), varied(sizes, seed=1), np.iinfo(index_type)

    def fn(x, update, starts):
        exact = {"allow_negative_indices": False}
        return lax.dynamic_slice(x, starts, sizes, **exact) + 1, lax.dynamic_update_slice(
            x, update * 2, starts, **exact
        )

    for starts in [(0, 0), (3, 20), (6, 40), (info.min, info.max), (info.max, info.min)]:
        starts = list(np.array(starts, index_type))
        want = reference.dynamic_slice(x, starts, sizes) + 1, reference.dynamic_update_slice(x, update * 2, starts)
        assert_equal(run(fn, x, update, starts), want)


@pytest.mark.parametrize("size", [40, 400_000])
def test_update_that_reads_what_it_overwrites(size):
    def fn(x, start):
        x = x + 1
        return lax.dynamic_update_slice(x, x[: size - 8] * 2, [start])

    x = varied(size)
    assert_equal(run(fn, x, np.int32(5)), reference.dynamic_update_slice(x + 1, (x + 1)[:-8] * 2, [5]))


def random_step(rng, shape):
    """A random op for an array of this shape, as a function of (xp, x)."""
    axis = int(rng.integers(len(shape)))
    order = tuple(rng.permutation(len(shape)).tolist())
    start, step, shift = int(rng.integers(shape[axis] // 2 + 1)), int(rng.integers(1, 4)), int(rng.integers(-5, 6))
    start = min(start, shape[axis] - 1)
    config = [
        (int(rng.integers(-1, 3)), int(rng.integers(1, 4)), int(rng.integers(2))) if d == axis else (0, 0, 0)
        for d in range(len(shape))
    ]
    steps = [
        lambda xp, x: x.transpose(order),
        lambda xp, x: x.reshape([shape[d] for d in order]),
        lambda xp, x: x.reshape(shape[axis], -1),
        lambda xp, x: x[(slice(None),) * axis + (slice(start, None, step),)],
        lambda xp, x: xp.flip(x, axis),
        lambda xp, x: xp.roll(x, shift, axis),
        lambda xp, x: (reference if xp is np else lax).pad(x, x.dtype.type(9), config),
        lambda xp, x: xp.concatenate([x, -x], axis),
        lambda xp, x: xp.broadcast_to(xp.expand_dims(x, axis), (*shape[:axis], step, *shape[axis:])),
        lambda xp, x: x * 3 - xp.flip(x),
        lambda xp, x: x + x.sum(axis, x.dtype, keepdims=True),
    ]
    return steps[rng.integers(len(steps))]


def check_random_chain(rng, first, most_steps):
    x = first
    steps = []
    for _ in range(rng.integers(2, most_steps + 1)):
        steps.append(random_step(rng, x.shape))
        x = steps[-1](np, x)

    def fn(xp, x):
        for step in steps:
            x = step(xp, x)
        return x

    check(fn, first)


@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed):
    rng = generator(seed)
    check_random_chain(
        rng, varied(tuple(rng.choice([1, 2, 3, 4, 6, 16, 17, 35], rng.integers(1, 4)).tolist()), np.int32), 7
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_chains_on_images(seed):
    """These are large enough for vectors of whole pixels, and of bytes that fill a register."""
    rng = generator(seed)
    shape = int(rng.choice([31, 64, 83])), int(rng.choice([96, 211])), int(rng.choice([1, 2, 3, 3, 5, 7, 11]))
    check_random_chain(rng, varied(shape, [np.uint8, np.int16, np.int32][seed % 3]), 3)


@pytest.mark.parametrize("shape", [(3, 31, 131), (40, 256), (5003,)], ids=str)
def test_edges_of_long_rows(shape):
    def shift(xp, x):
        widths = [(0, 0)] * (x.ndim - 1) + [(17, 2)]
        return xp.roll(x, 1, -1) - xp.roll(x, (-19, 1), (-1, 0)), xp.pad(x + 1, widths)

    check(shift, varied(shape))


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.float32, np.complex128])
@pytest.mark.parametrize(
    ("count", "rows", "widest"), [(7, 1031, 5), (8, 1031, 5), (67, 3, 71), (13, 19, 4099), (67, 1, 2)]
)
def test_concatenate_many_pieces(count, rows, widest, dtype):
    widths = generator(count).integers(1, widest, count, endpoint=True)
    pieces = [varied((rows, width), seed=i).astype(dtype) for i, width in enumerate(widths)]
    check(lambda xp, *xs: (xp.concatenate(xs, 1), xp.concatenate([x.ravel() for x in xs])), *pieces)


def test_a_long_chain_of_shuffles():
    def fn(xp, x):
        for _ in range(20):
            x = x.reshape(8, 3, 20).transpose(0, 2, 1).reshape(8, 60)
            x = x + x % 3
        return x

    check(fn, varied((8, 60), np.int32))


@pytest.mark.parametrize("size", [16_381, 16_411, 200_003])
def test_large_constants(size):
    table = varied(size, np.int32)
    total = run(
        lambda n: lax.fori_loop(0, n, lambda i, total: total + jnp.asarray(table)[i], np.int32(0)), np.int32(101)
    )
    assert_equal(total, table[:101].sum(dtype=np.int32))
    floats, flags, small = varied(size), varied(4 * size) > 0, varied(4 * size, np.uint8)
    check(lambda xp, at: tuple(xp.asarray(table)[at] for table in (floats, flags, small)), np.array([0, 77, -1]))
