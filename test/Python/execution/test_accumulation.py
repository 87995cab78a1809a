"""Every op that accumulates, on long, positive and inexact data, under the bounds of docs/numerics.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import FLOATS, assert_equal, bf16, generator, run

# In units of roundoff of the accumulator.
SUM_BOUND, CONTRACTION_BOUND = 128, 1024

each_float = pytest.mark.parametrize("dtype", FLOATS)


def terms(shape, dtype, scale=1.0, seed=0):
    """Mostly one value, since equal terms round the same way and do the most harm. The rest show a misplaced term."""
    rng = generator(shape, dtype, seed)
    values = np.where(rng.random(shape) < 0.75, rng.uniform(0.5, 1), rng.uniform(0.25, 2, shape))
    return (values * scale).astype(dtype)


def widen(x):
    return x.astype(np.longdouble if x.dtype == np.float64 else np.float64)


def assert_within(got, want, bound=SUM_BOUND):
    """The accumulator's error, and one rounding to the result's type."""
    assert got.shape == want.shape
    own, accumulator = (float(jnp.finfo(dtype).eps) / 2 for dtype in (got.dtype, jnp.promote_types(got.dtype, "f4")))
    np.testing.assert_allclose(widen(got), want, rtol=bound * accumulator + own)


def add_up(x, axes):
    """`jnp.sum` would widen narrow floats itself."""
    return lax.reduce(x, x.dtype.type(0), lax.add, axes)


def draw_shape(rng, length):
    """A shape with a long axis among short ones, and that axis."""
    others = [int(rng.choice([1, 2, 3, 7, 17])) for _ in range(rng.integers(3))]
    axis = int(rng.integers(len(others) + 1))
    return (*others[:axis], max(length // int(np.prod(others)), 2) | 1, *others[axis:]), axis


@each_float
@pytest.mark.parametrize("seed", range(6))
def test_sum(dtype, seed):
    shape, axis = draw_shape(generator(dtype, seed), 1_000_003)
    axes = (axis,) if seed % 3 else tuple(sorted({0, axis}))
    x = terms(shape, dtype, 1 / 128)
    assert_within(run(lambda x: add_up(x, axes), x), widen(x).sum(axes))


# On both sides of a leaf, of a level of the tree, and of the split between threads.
@pytest.mark.parametrize("length", [31, 32, 33, 251, 256, 257, 2053, 43_669, 43_691, 131_071, 131_101])
def test_sum_of_each_length(length):
    x, columns = terms(length, np.float32), terms((length, 3), np.float32)
    got = run(lambda x, columns: (x.sum(), columns.sum(0)), x, columns)
    assert_within(got[0], widen(x).sum())
    assert_within(got[1], widen(columns).sum(0))


@pytest.mark.parametrize(("rows", "length"), [(7, 32_749), (7, 32_771), (8, 32_771), (1031, 127), (1031, 131)])
def test_sum_with_few_rows_or_many(rows, length):
    x = terms((rows, length), np.float32)
    for got, axis in zip(run(lambda x: (x.sum(0), x.sum(1)), x), (0, 1), strict=True):
        assert_within(got, widen(x).sum(axis))


@each_float
def test_sums_in_one_reduction(dtype):
    x, y = (terms((100_003, 3), dtype, 1 / 16, seed) for seed in range(2))
    zero = dtype(0)
    got = run(lambda x, y: lax.reduce((x, y), (zero, zero), lambda a, b: (a[0] + b[0], a[1] + b[1]), (0,)), x, y)
    assert_within(got[0], widen(x).sum(0))
    assert_within(got[1], widen(y).sum(0))


def test_sum_adds_an_initial_value_once():
    x = terms((200_003, 2), np.float32)
    assert_within(run(lambda x: lax.reduce(x, np.float32(1e5), lax.add, (0,)), x), widen(x).sum(0) + 1e5)


@pytest.mark.parametrize("dtype", [np.float16, bf16])
def test_product(dtype):
    x = (1 + terms((101, 3), np.float32, 1 / 64)).astype(dtype)
    assert_within(run(lambda x: lax.reduce(x, dtype(1), lax.mul, (0,)), x), widen(x).prod(0))
    assert_within(run(lambda x: lax.cumprod(x, 0), x), widen(x).cumprod(0))


def test_complex_sum():
    real, imaginary = (terms((300_007, 2), np.float32, seed=seed) for seed in range(2))
    got = run(lambda x: x.sum(0), real + 1j * imaginary)
    assert_within(got.real, widen(real).sum(0))
    assert_within(got.imag, widen(imaginary).sum(0))


@pytest.mark.parametrize("seed", range(4))
def test_argmax_of_blocks_finds_the_first(seed):
    shape, axis = draw_shape(generator(seed), 500_009)
    x = generator(shape).integers(0, 20_000, shape).astype(np.float32)
    assert_equal(run(lambda x: (x.argmax(axis), x.argmin(axis)), x), (x.argmax(axis), x.argmin(axis)))


@each_float
@pytest.mark.parametrize("seed", range(3))
def test_cumulative_sum(dtype, seed):
    shape, axis = draw_shape(generator(dtype, seed), 400_009)
    x, reverse = terms(shape, dtype, 1 / 16), seed == 2
    flip = (lambda x: np.flip(x, axis)) if reverse else (lambda x: x)
    assert_within(run(lambda x: lax.cumsum(x, axis, reverse), x), flip(flip(widen(x)).cumsum(axis)))


def test_cumulative_sum_stays_level_at_zeros():
    x = terms(100_003, np.float32) * (generator().random(100_003) < 0.5)
    steps = np.diff(run(jnp.cumsum, x))
    assert (steps >= 0).all()
    assert not steps[x[1:] == 0].any()


@each_float
@pytest.mark.parametrize(("shape", "axis"), [((60_013, 3), 0), ((2, 60_013), 1)])
def test_window(dtype, shape, axis):
    x, size, stride = terms(shape, dtype, 1 / 4), 50_021, 997
    sizes, strides = ([n if i == axis else 1 for i in range(2)] for n in (size, stride))
    windows = np.lib.stride_tricks.sliding_window_view(widen(x), sizes)[:: strides[0], :: strides[1]]
    assert_within(
        run(lambda x: lax.reduce_window(x, dtype(0), lax.add, sizes, strides, "VALID"), x), windows.sum((2, 3))
    )


@pytest.mark.parametrize("dtype", [np.float16, bf16])
def test_gradient_of_overlapping_pools(dtype):
    """Every window chooses the same element."""
    x, source = np.zeros(2061, dtype), terms(1031, dtype)
    x[1030] = 1

    def gradient(x, source):
        return jax.vjp(lambda x: lax.reduce_window(x, -np.inf, lax.max, (1031,), (1,), "VALID"), x)[1](source)[0]

    assert_within(run(gradient, x, source), widen(x) * widen(source).sum())


# Few updates or many, into a table that is small or far larger than they are.
@pytest.mark.parametrize("dtype", [np.float16, bf16, np.float32])
@pytest.mark.parametrize(
    ("count", "rows"), [(127, 5), (127, 100_003), (4093, 5), (4099, 5), (200_003, 7), (262_147, 100_003)]
)
def test_scatter_add(dtype, count, rows):
    table, updates = terms((rows, 3), dtype), terms((count, 3), dtype, 1 / 4)
    ids = generator(count).choice([0, rows // 2, rows - 1, rows], count, p=[0.1, 0.7, 0.1, 0.1])
    want = widen(table)
    np.add.at(want, ids[ids < rows], widen(updates)[ids < rows])
    assert_within(run(lambda table, ids, updates: table.at[ids].add(updates), table, ids, updates), want)


@each_float
@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        ("k,k", (1_000_003,), (1_000_003,)),
        ("mk,k", (5, 200_003), (200_003,)),
        ("k,kn", (200_003,), (200_003, 5)),
        ("km,kn", (100_003, 3), (100_003, 3)),
        ("km,kn", (40_009, 19), (40_009, 35)),
        ("mk,nk", (7, 100_003), (17, 100_003)),
        ("bmk,bkn", (3, 2, 70_001), (3, 70_001, 9)),
        ("jmk,jkn", (211, 9, 307), (211, 307, 9)),
    ],
)
def test_contraction(dtype, formula, left, right):
    formula += "->bmn" * formula.startswith("b")
    x, y = terms(left, dtype, 1 / 8), terms(right, dtype, 1 / 8, seed=1)
    got = run(lambda x, y: jnp.einsum(formula, x, y), x, y)
    assert_within(got, np.einsum(formula, widen(x), widen(y)), CONTRACTION_BOUND)


# On both sides of the tree in a kernel and of split-K, with results that are too many to split.
@pytest.mark.parametrize(
    ("size", "length"),
    [(5, 4093), (5, 4099), (5, 8191), (5, 8209), (131, 1021), (131, 1031), (131, 4093), (131, 20_011)],
)
def test_contraction_of_each_length(size, length):
    x, y = terms((size, length), np.float32), terms((length, size), np.float32, seed=1)
    assert_within(run(jnp.matmul, x, y), widen(x) @ widen(y), CONTRACTION_BOUND)


@each_float
def test_gradient_of_a_convolution_kernel(dtype):
    x, slope = terms((7, 101, 103, 3), dtype, 1 / 4), terms((7, 100, 102, 5), dtype, 1 / 4)

    def gradient(x, slope):
        def convolve(kernel):
            return lax.conv_general_dilated(x, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))

        return jax.vjp(convolve, jnp.zeros((2, 2, 3, 5), dtype))[1](slope)[0]

    windows = np.lib.stride_tricks.sliding_window_view(widen(x), (2, 2), (1, 2))
    assert_within(run(gradient, x, slope), np.einsum("nhwiyx,nhwo->yxio", windows, widen(slope)), CONTRACTION_BOUND)
