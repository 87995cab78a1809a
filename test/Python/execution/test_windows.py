"""Pooling, its gradients, and cumulative ops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import reference
from harness import AWKWARD_SIZES, assert_close, assert_equal, bf16, check, check_close, normal, run, varied, whole

NONE = (0, 0)

# Shape, window, strides, padding, and the dilations of the input and the window.
POOLS = {
    "1-D": ((67,), (3,), (1,), [NONE]),
    "2x2": ((2, 8, 10, 19), (1, 2, 2, 1), (1, 2, 2, 1), [NONE] * 4),
    "3x2 with a remainder": ((2, 11, 9, 19), (1, 3, 2, 1), (1, 3, 2, 1), [NONE] * 4),
    "overlapping": ((2, 9, 11, 35), (1, 3, 3, 1), (1, 2, 2, 1), [NONE, (1, 1), (1, 1), NONE]),
    "channels first": ((2, 3, 9, 37), (1, 1, 3, 3), (1, 1, 2, 2), [NONE, NONE, (0, 1), (1, 1)]),
    "gaps": ((11, 37), (2, 2), (3, 5), [NONE, (1, 0)]),
    "whole rows": ((5, 37), (1, 37), (1, 1), [NONE, NONE]),
    "large": ((4, 57, 57, 64), (1, 3, 3, 1), (1, 2, 2, 1), [NONE, (1, 1), (1, 1), NONE]),
}
WINDOWS = POOLS | {
    "dilated": ((7, 19), (2, 3), (1, 2), [(1, 2), (3, 0)], (2, 3), (3, 2)),
    "negative padding": ((7, 19), (2, 3), (1, 1), [(-1, 0), (2, -4)]),
    "only padding": ((2,), (2,), (1,), [(4, 4)]),
    "no windows": ((3, 2), (1, 5), (1, 1), [NONE, NONE]),
}


@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize(
    ("init", "op", "meaning"), [(-np.inf, lax.max, np.maximum), (0.0, lax.add, np.add)], ids=["max", "sum"]
)
def test_reduce_window(name, init, op, meaning):
    shape, *windows = WINDOWS[name]
    x = varied(shape)
    assert_equal(
        run(lambda x: lax.reduce_window(x, init, op, *windows), x), reference.reduce_window(x, init, meaning, *windows)
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, bf16, np.float64])
def test_types(dtype):
    shape, *windows = POOLS["overlapping"]
    x, init = varied(shape, dtype), np.array(100).astype(dtype)
    assert_equal(
        run(lambda x: lax.reduce_window(x, init, lax.min, *windows), x),
        reference.reduce_window(x, init, np.minimum, *windows),
    )


def test_variadic():
    shape, *windows = POOLS["channels first"]
    x, y = varied(shape), varied(shape, np.int32, 1)

    def fn(x, y):
        return lax.reduce_window(
            (x, y), (np.float32(-np.inf), np.int32(0)), lambda a, b: (jnp.maximum(a[0], b[0]), a[1] + b[1]), *windows
        )

    want = reference.reduce_window(x, -np.inf, np.maximum, *windows), reference.reduce_window(y, 0, np.add, *windows)
    assert_equal(run(fn, x, y), want)


@pytest.mark.parametrize("name", POOLS)
def test_select_and_scatter_picks_the_first_maximum(name):
    shape, *windows = POOLS[name]
    x = whole(shape)
    taps = np.stack(list(reference.window_taps(x, -np.inf, *windows)))
    places = np.stack(list(reference.window_taps(np.arange(x.size).reshape(shape), -1, *windows)))
    g = varied(taps.shape[1:])
    want = np.zeros(x.size, np.float32)
    np.add.at(want, np.take_along_axis(places, taps.argmax(0)[None], 0)[0], g)
    got = run(lambda x, g: jax.vjp(lambda x: lax.reduce_window(x, -np.inf, lax.max, *windows), x)[1](g), x, g)
    assert_equal(got, want.reshape(shape))


@pytest.mark.parametrize("size", [*AWKWARD_SIZES, 50_257])
def test_cumulative_sum(size):
    check(lambda xp, x: (x.cumsum(1), x.cumsum(0)), whole((3, size)))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float64])
def test_cumulative_ops(dtype, axis, reverse):
    ops = {lax.cumsum: np.add, lax.cummax: np.maximum, lax.cummin: np.minimum, lax.cumprod: np.multiply}
    x = whole((5, 19, 37), dtype, largest=2)
    turn = (lambda x: np.flip(x, axis)) if reverse else (lambda x: x)
    want = [turn(meaning.accumulate(turn(x), axis, dtype)) for meaning in ops.values()]
    assert_equal(run(lambda x: [op(x, axis, reverse) for op in ops], x), want)


def test_inexact_cumulative_sum_with_fused_work():
    check_close(lambda xp, x: xp.exp(x).cumsum(1) - x, normal((67, 4099)))


@pytest.mark.parametrize("dtype", [np.float32, bf16])
@pytest.mark.parametrize(
    ("window", "stride"), [((2, 2), (2, 2)), ((3, 5), (2, 3)), ((2, 13), (5, 13)), ((11, 7), (2, 1))]
)
def test_gradient_of_a_pooled_sum(window, stride, dtype):
    def pool(x):
        return lax.reduce_window(
            x, np.zeros((), x.dtype), lax.add, (*window, 1), (*stride, 1), [(1, 2), (0, 3), (0, 0)]
        )

    x = np.zeros((23, 29, 3), dtype)
    g = whole(jax.eval_shape(pool, x).shape, dtype)
    want = np.zeros((26, 32, 3))
    for i, j in np.ndindex(g.shape[:2]):
        want[i * stride[0] :, j * stride[1] :][: window[0], : window[1]] += g[i, j].astype(np.float64)
    assert_equal(run(lambda x, g: jax.vjp(pool, x)[1](g)[0], x, g), want[1:24, :29].astype(dtype))


@pytest.mark.parametrize("stride", [1, 2, 5, 7])
@pytest.mark.parametrize("window", [3, 5, 13])
def test_maximum_of_a_dilated_input(window, stride):
    options = (1, window), (1, stride), [(0, 0), (4, -2)], (1, 5), (1, 1)
    x = varied((3, 31))
    got = run(lambda x: lax.reduce_window(x, -np.inf, lax.max, *options), x)
    assert_equal(got, reference.reduce_window(x, -np.inf, np.maximum, *options))


@pytest.mark.parametrize("shape", [(1021,), (300_007,), (20_011, 3), (2053, 131), (1_100_009,)], ids=str)
def test_long_scans(shape):
    """A GPU cuts all but the first into pieces."""
    x, counts = np.abs(normal(shape)), whole(shape, np.int32)
    got = run(
        lambda x, counts: (lax.cumsum(x), lax.cummax(x, reverse=True), lax.cumsum(counts, reverse=True)), x, counts
    )
    assert_close(got[0], np.float64(x).cumsum(0), 1e-6)
    assert_equal(got[1:], (np.maximum.accumulate(x[::-1])[::-1], counts[::-1].cumsum(0, np.int32)[::-1]))


@pytest.mark.parametrize("stride", [2, 3, 5])
def test_pooling_of_a_computed_input(stride):
    """From a stride of 3 on, the windows lie apart, and the input is computed as they read it."""
    x, scales = normal((3, 37, 19)), normal((19,), seed=1)
    pooled = run(
        lambda x, scales: lax.reduce_window(jnp.tanh(x * scales), -np.inf, lax.max, (1, 3, 1), (1, stride, 1), "VALID"),
        x,
        scales,
    )
    windows = np.lib.stride_tricks.sliding_window_view(np.tanh(x.astype(np.float64) * scales), 3, axis=1)
    assert_close(pooled, windows[:, ::stride].max(-1))
