"""Reductions along rows, columns, the middle and everything."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import (
    AWKWARD_SIZES,
    FLOATS,
    INTEGERS,
    assert_equal,
    bf16,
    check,
    check_close,
    generator,
    normal,
    run,
    varied,
    whole,
)

SHAPES_AND_AXES = [
    ((5, 1031), 1),
    ((1031, 3), 1),
    ((1031, 5), 0),
    ((3, 1031), 0),
    ((17, 1), 0),
    ((7, 33, 17), 1),
    ((7, 33, 17), (0, 2)),
    ((7, 33, 17), (1, 2)),
    ((7, 33, 17), (0, 1)),
    ((3, 4, 5, 6, 7), (1, 3)),
    ((7, 33, 17), None),
    ((521, 1031), 1),
    ((521, 1031), 0),
    ((100_003, 3), 0),
    ((2, 200_003), 1),
    ((1_000_003,), 0),
]


@pytest.mark.parametrize(("shape", "axes"), SHAPES_AND_AXES, ids=str)
def test_layouts(shape, axes):
    check(lambda xp, x: x.sum(axes), whole(shape))
    check(lambda xp, x: x.max(axes), normal(shape))


@pytest.mark.parametrize(("shape", "axes"), SHAPES_AND_AXES[-5:], ids=str)
def test_long_inexact_sums(shape, axes):
    check_close(lambda xp, x: (x * x).sum(axes), normal(shape))


@pytest.mark.parametrize("size", AWKWARD_SIZES)
def test_sizes(size):
    check(lambda xp, x: (x.sum(0), x.sum(1), x.min(1, initial=50.0)), varied((3, size)))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_combiners(dtype, axis):
    def fn(xp, x):
        bitwise = [op.reduce(x, axis) for op in (xp.bitwise_and, xp.bitwise_or, xp.bitwise_xor)]
        return x.sum(axis, dtype), (x | 1).prod(axis, dtype), x.max(axis), x.min(axis), bitwise

    check(fn, generator(axis).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (5, 67), dtype))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_booleans(axis):
    x = generator().random((37, 67)) < 0.02
    check(lambda xp, x: (x.any(axis), (~x).all(axis), x.sum(axis)), x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_nans_and_infinities(dtype, axis):
    x = whole((19, 67), dtype, largest=2)
    x[0, 0] = x[3, 66] = x[5, 31] = np.nan
    x[7, 2] = x[9, 40] = np.inf
    x[9, 41] = x[18, 65] = -np.inf
    check(lambda xp, x: (x.max(axis), x.min(axis), x.sum(axis)), x)


def test_extremes_order_signed_zeros():
    x = np.full((3, 67), -0.0, np.float32)
    x[1, 40] = x[2] = 0
    want = np.array([-0.0, 0, 0], np.float32), np.array([-0.0, -0.0, 0], np.float32)
    assert_equal(run(lambda x: (x.max(1), x.min(1)), x), want, signed_zeros=True)


def test_product():
    check_close(lambda xp, x: (x.prod(0), x.prod(1)), 1 + normal((19, 67)) / 10)


@pytest.mark.parametrize("dtype", [np.int8, bf16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [((1,), 0), ((5, 67), 1), ((67, 19), 0), ((3, 35, 5), 1), ((2, 50_257), 1)], ids=str
)
def test_argmax_takes_the_first_of_ties(shape, axis, dtype):
    check(lambda xp, x: (x.argmax(axis), x.argmin(axis)), whole(shape, dtype, largest=30))


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_takes_the_first_nan(axis):
    x = normal((41, 131))
    x[generator().random(x.shape) < 0.02] = np.nan
    x[4] = x[:, 6] = -np.inf
    check(lambda xp, x: (x.argmax(axis), x.argmin(axis)), x)


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)], ids=str)
def test_variadic(axes):
    def fn(x, y):
        return lax.reduce(
            (x, y), (np.float32(0), np.int8(-128)), lambda a, b: (a[0] + b[0], jnp.maximum(a[1], b[1])), axes
        )

    x, y = whole((37, 131)), varied((37, 131), np.int8)
    assert_equal(run(fn, x, y), (x.sum(axes), y.max(axes)))


@pytest.mark.parametrize(("shape", "axis"), [((5, 131), 1), ((131, 19), 0), ((1, 100_003), 1)], ids=str)
def test_a_combiner_that_does_not_commute(shape, axis):
    """Composes the maps t -> scale * t + offset, in order."""

    def compose(first, second):
        return first[0] * second[0], first[1] * second[0] + second[1]

    scale, offset = varied(shape, np.uint32) | 1, varied(shape, np.uint32, 1)
    got = run(lambda *xs: lax.reduce(xs, (np.uint32(1), np.uint32(0)), compose, (axis,)), scale, offset)
    later = np.flip(np.flip(scale, axis).cumprod(axis, np.uint32), axis)
    later = np.concatenate([np.delete(later, 0, axis), np.ones_like(later.take([0], axis))], axis)
    assert_equal(got, (scale.prod(axis, np.uint32), (offset * later).sum(axis, np.uint32)))


@pytest.mark.parametrize("shape", [(5, 67), (1, 300_007), (4, 0)], ids=str)
def test_a_computed_initial_value(shape):
    x = whole(shape) - 20
    got = run(lambda x, init: lax.reduce(x, init, lax.max, (1,)), x, np.float32(-17))
    assert_equal(got, x.max(1, initial=-17))


def test_over_views():
    def fn(xp, x, y):
        joined = xp.concatenate([x, xp.pad(x[:, ::2], ((0, 0), (1, 2)))], 1)
        return (
            joined.sum(1),
            x.T.reshape(5, -1).sum(1),
            (x[:, None, :] * y[:, :, None]).sum((0, 2)),
            xp.broadcast_to(y[0, 0], (9, 33)).sum(1),
        )

    check(fn, whole((35, 67)), whole((35, 3)))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(16,), (3, 131), (2, 3, 64)], ids=str)
def test_running_totals_along_rows(shape, dtype):
    x, axis = varied(shape, dtype), len(shape) - 1
    got = run(lambda x: (lax.cumsum(x, axis), lax.cumsum(x, axis, reverse=True), lax.cummin(x, axis, reverse=True)), x)
    backwards = x[..., ::-1]
    later = backwards.cumsum(axis, dtype)[..., ::-1], np.minimum.accumulate(backwards, axis)[..., ::-1]
    assert_equal(got, (x.cumsum(axis, dtype), *later))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(131, 10), (7, 19, 50), (4096, 37)], ids=str)
def test_the_first_extreme_of_many_short_rows(shape, dtype):
    check(lambda xp, x: (x.argmax(-1), (x - x.max(-1, keepdims=True)).argmin(-1) + 1), whole(shape, dtype))
