"""Convolutions in general form, and their gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import reference
from harness import assert_close, assert_equal, bf16, normal, run, whole

CHANNELS_LAST = {3: ("NWC", "WIO", "NWC"), 4: ("NHWC", "HWIO", "NHWC"), 5: ("NDHWC", "DHWIO", "NDHWC")}
SAME = [(1, 1), (1, 1)]
VALID = [(0, 0), (0, 0)]

# Input, kernel, strides, padding, input and kernel dilation, feature and batch groups.
CASES = {
    "3x3": ((2, 9, 11, 5), (3, 3, 5, 19), (1, 1), SAME),
    "1x1": ((1, 7, 7, 33), (1, 1, 33, 65), (1, 1), VALID),
    "1x1 strided": ((2, 7, 8, 17), (1, 1, 17, 16), (2, 2), VALID),
    "stem": ((1, 23, 23, 3), (7, 7, 3, 64), (2, 2), [(2, 3), (2, 3)]),
    "one channel": ((1, 19, 37, 1), (3, 5, 1, 1), (1, 1), VALID),
    "uneven": ((3, 8, 13, 4), (2, 3, 4, 7), (3, 2), [(0, 2), (4, 1)]),
    "negative padding": ((1, 9, 9, 3), (2, 2, 3, 17), (1, 2), [(-1, 1), (2, -3)]),
    "whole image": ((5, 4, 4, 9), (4, 4, 9, 33), (1, 1), VALID),
    "input dilation": ((2, 5, 6, 7), (3, 3, 7, 17), (1, 1), [(2, 1), (1, 2)], (2, 3)),
    "kernel dilation": ((2, 11, 12, 7), (3, 2, 7, 17), (1, 1), SAME, None, (2, 3)),
    "everything": ((2, 7, 6, 6), (3, 2, 3, 10), (2, 3), [(3, -1), (0, 4)], (3, 2), (2, 2), 2),
    "feature groups": ((2, 7, 7, 12), (3, 3, 4, 51), (1, 1), SAME, None, None, 3),
    "depthwise": ((2, 9, 9, 35), (3, 3, 1, 35), (1, 1), SAME, None, None, 35),
    "depthwise strided": ((1, 14, 14, 32), (3, 3, 1, 32), (2, 2), [(0, 1), (0, 1)], None, None, 32),
    "depthwise multiplier": ((1, 6, 7, 5), (2, 2, 1, 15), (1, 1), VALID, None, None, 5),
    "batch groups": ((6, 5, 5, 4), (2, 2, 4, 9), (1, 1), SAME, None, None, 1, 3),
    "1-D": ((2, 131, 3), (5, 3, 17), (2,), [(2, 2)]),
    "3-D": ((1, 5, 6, 7, 3), (2, 3, 2, 3, 17), (1, 2, 1), [(1, 0), (1, 1), (0, 1)]),
    "deep": ((1, 7, 7, 257), (3, 3, 257, 67), (1, 1), SAME),
    "large": ((4, 29, 31, 32), (3, 3, 32, 80), (1, 1), SAME),
    "few features": ((2, 29, 31, 17), (3, 3, 17, 3), (1, 1), SAME),
    "few features, dilated": ((1, 43, 53, 29), (2, 5, 29, 6), (2, 1), [(0, 1), (-1, 7)], None, (3, 2)),
    "few features, 1-D": ((3, 709, 53), (7, 53, 2), (1,), [(6, 0)]),
    "not so few features": ((1, 29, 31, 17), (3, 3, 17, 7), (1, 1), SAME),
    "phases": ((2, 9, 11, 48), (3, 4, 48, 40), (1, 1), [(2, 1), (-1, 4)], (2, 3)),
    "phases of a gradient": ((2, 23, 21, 64), (3, 3, 32, 80), (2, 2), [(0, 1), (1, 1)], None, None, 2),
    "long stride": ((1, 31, 17), (41, 17, 5), (1,), [(40, 13)], (37,)),
    "many phases": ((1, 29, 19, 5), (7, 5, 5, 7), (1, 1), [(3, 9), (-2, 4)], (7, 3)),
    "phases without taps": ((2, 13, 17, 19), (2, 3, 19, 11), (1, 1), [(1, 6), (0, 0)], (5, 4)),
    "phases with a stride": ((3, 131, 13), (17, 13, 37), (2,), [(5, 11)], (7,)),
    "phases along one axis": ((1, 17, 23, 7), (5, 3, 7, 19), (1, 2), [(4, 4), (1, 0)], (5, 2), (1, 3)),
    "depthwise phases": ((2, 23, 19, 33), (5, 4, 1, 33), (1, 1), [(4, 4), (3, 3)], (3, 2), None, 33),
    "one pixel": ((3, 1, 1, 19), (7, 8, 19, 17), (1, 1), [(6, 6), (7, 7)]),
    "few pixels": ((2, 2, 3, 74), (9, 11, 37, 10), (1, 2), [(8, 9), (5, 10)], (2, 1), None, 2),
}
EMPTY_CASES = {
    "no batch": ((0, 5, 5, 3), (3, 3, 3, 4), (1, 1), SAME),
    "kernel beyond the input": ((1, 2, 5, 3), (3, 3, 3, 4), (1, 1), VALID),
}


def convolve(x, w, strides, padding, lhs_dilation=None, rhs_dilation=None, *groups):
    return lax.conv_general_dilated(x, w, strides, padding, lhs_dilation, rhs_dilation, CHANNELS_LAST[x.ndim], *groups)


@pytest.mark.parametrize("name", CASES | EMPTY_CASES)
def test_forward(name):
    lhs, rhs, *options = (CASES | EMPTY_CASES)[name]
    x, w = whole(lhs), whole(rhs, seed=1)
    assert_equal(run(lambda x, w: convolve(x, w, *options), x, w), reference.convolution(x, w, *options))


@pytest.mark.parametrize("name", CASES)
def test_gradients(name):
    """A gradient is the adjoint of a linear map: <g, f(v)> = <f*(g), v> for every v."""
    lhs, rhs, *options = CASES[name]
    x, w = whole(lhs), whole(rhs, seed=1)
    g = whole(reference.convolution(x, w, *options).shape, seed=2)
    dx, dw = run(lambda x, w, g: jax.vjp(lambda x, w: convolve(x, w, *options), x, w)[1](g), x, w, g)
    u, v = whole(lhs, np.float64, 3, largest=1000), whole(rhs, np.float64, 4, largest=1000)
    assert np.vdot(dx, u) == np.vdot(g, reference.convolution(u, w, *options))
    assert np.vdot(dw, v) == np.vdot(g, reference.convolution(x, v, *options))


@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize(
    "layouts",
    [("NCHW", "OIHW", "NCHW"), ("NCHW", "HWIO", "NHWC"), ("CHWN", "IHWO", "HWNC"), ("WNCH", "WOHI", "CWNH")],
    ids="-".join,
)
def test_layouts(layouts, groups):
    def arrange(x, source, target):
        return x.transpose([source.index(c) for c in target])

    x, w = whole((3, 9, 19, 6)), whole((3, 3, 6 // groups, 18))
    want = reference.convolution(x, w, (2, 2), SAME, feature_groups=groups)
    x, w, want = map(arrange, (x, w, want), CHANNELS_LAST[4], layouts)
    assert_equal(
        run(lambda x, w: lax.conv_general_dilated(x, w, (2, 2), SAME, None, None, layouts, groups), x, w), want
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float16, bf16, np.float64])
@pytest.mark.parametrize("name", ["3x3", "depthwise", "many phases", "few pixels"])
def test_types(name, dtype):
    lhs, rhs, *options = CASES[name]
    x, w = whole(lhs, np.int64, largest=20), whole(rhs, np.int64, largest=20)
    got = run(lambda x, w: convolve(x, w, *options), x.astype(dtype), w.astype(dtype))
    assert_equal(got, reference.convolution(x, w, *options).astype(dtype))


def test_residual_block():
    def block(xp, conv, x, w, bias):
        y = xp.maximum(conv(x + 1, w, (1, 1), SAME) + bias, 0)
        return xp.maximum(conv(y, w, (1, 1), SAME) * bias + x, 0)

    args = normal((2, 15, 15, 35)), normal((3, 3, 35, 35)), normal(35)
    want = block(np, reference.convolution, *(x.astype(np.float64) for x in args))
    assert_close(run(lambda *xs: block(jnp, convolve, *xs), *args), want, floor=300)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    "name", ["phases", "phases without taps", "phases along one axis", "one pixel", "few pixels", "few features"]
)
def test_a_weight_that_is_not_finite_meets_the_holes_and_the_padding(name):
    lhs, rhs, *options = CASES[name]
    x, w = whole(lhs), whole(rhs, seed=1)
    w[1, 2, 3, 1], w[0, 0, 0, -1], x[-1, -1, 0, 6] = np.inf, np.nan, np.inf
    assert_equal(run(lambda x, w: convolve(x, w, *options), x, w), reference.convolution(x, w, *options))


def channels_first_block(xp, conv, pool, x, w, bias):
    """Has each kind of op that follows the convolutions to another layout, and some that cannot."""
    y = xp.maximum(conv(x, w) + bias[:, None, None], 0)
    mixed = xp.concatenate([y[:, 9:, ::-1], -y[:, :9]], 1)
    padded = xp.pad(pool(mixed), ((0, 0), (0, 0), (1, 0), (2, 1)))
    z = conv(padded + xp.arange(padded.shape[2], dtype=x.dtype)[:, None], w)
    return z, z.sum((0, 2, 3)), z.max(3), z.argmax(1), y.reshape(2, -1), z.transpose(0, 2, 3, 1)


def test_channels_first_block():
    def treadle_block(*xs):
        def pool(x):
            return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 3), (1, 1, 2, 1), "VALID")

        return channels_first_block(jnp, lambda x, w: lax.conv(x, w, (1, 1), SAME), pool, *xs)

    def conv(x, w):
        return reference.convolution(x.transpose(0, 2, 3, 1), w.transpose(2, 3, 1, 0), (1, 1), SAME).transpose(
            0, 3, 1, 2
        )

    def pool(x):
        return reference.reduce_window(x, -np.inf, np.maximum, (1, 1, 2, 3), (1, 1, 2, 1), [(0, 0)] * 4)

    args = whole((2, 17, 9, 12), largest=1), whole((17, 17, 3, 3), seed=1, largest=1), whole(17)
    assert_equal(run(treadle_block, *args), channels_first_block(np, conv, pool, *args))


def test_gradients_of_a_channels_first_chain():
    def chain(x, w):
        return lax.conv(2 * lax.conv(x, w, (1, 1), SAME) - x, w, (1, 1), SAME)

    def linear(x, first, second):
        x, first, second = x.transpose(0, 2, 3, 1), first.transpose(2, 3, 1, 0), second.transpose(2, 3, 1, 0)
        inner = reference.convolution(x, first, (1, 1), SAME)
        return (reference.convolution(y, second, (1, 1), SAME).transpose(0, 3, 1, 2) for y in (2 * inner, x))

    x, w, g = whole((2, 11, 6, 7), largest=1), whole((11, 11, 3, 3), largest=1), whole((2, 11, 6, 7), seed=1, largest=1)
    dx, dw = run(lambda x, w, g: jax.vjp(chain, x, w)[1](g), x, w, g)
    u, v = whole(x.shape, np.float64, 3, largest=1000), whole(w.shape, np.float64, 4, largest=1000)
    x, w = x.astype(np.float64), w.astype(np.float64)
    assert np.vdot(dx, u) == np.vdot(g, np.subtract(*linear(u, w, w)))
    assert np.vdot(dw, v) == np.vdot(g, next(linear(x, v, w)) + np.subtract(*linear(x, w, v)))


@pytest.mark.parametrize(
    ("lhs", "rhs", "options"),
    [
        ((8, 1, 1, 64), (8, 8, 64, 64), ((1, 1), [(7, 7)] * 2, (2003, 2003))),
        ((8, 2, 2, 64), (8, 8, 64, 64), ((1, 1), [(7, -1996)] * 2, (2003, 2003))),
        ((1, 401, 1), (3203, 1, 1), ((149,), [(1601, 1601)], (163,))),
    ],
)
def test_phases_that_the_result_lacks_take_no_memory(lhs, rhs, options):
    compiled = jax.jit(lambda x, w: convolve(x, w, *options)).lower(whole(lhs), whole(rhs)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2 << 20
