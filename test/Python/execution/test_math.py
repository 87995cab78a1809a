"""Math functions: within 5 ULP, and right for NaN, infinities and signed zeros."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import accuracy
from harness import FLOATS, assert_equal, edge_pairs, edge_values, run

# `result_accuracy` promises this.
WITHIN_2_ULP_IN_F64 = {"cos", "exp", "expm1", "log", "log1p", "sin", "tan", "tanh"}


def assert_accurate(name, *args, **options):
    errors = accuracy.errors(name, *args, **options)
    worst = errors.argmax()
    bound = 2 if args[0].dtype == np.float64 and name in WITHIN_2_ULP_IN_F64 else 5
    assert errors[worst] <= bound, f"{name}{tuple(x[worst] for x in args)}"


def edge_arguments(name, dtype):
    return edge_pairs(dtype) if name in accuracy.BINARY else [edge_values(dtype)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", accuracy.FUNCTIONS)
def test_vectors(name, dtype):
    parts = zip(edge_arguments(name, dtype), accuracy.sampled_arguments(name, dtype, 2**16), strict=True)
    assert_accurate(name, *(np.concatenate(part) for part in parts))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", accuracy.FUNCTIONS)
def test_scalars(name, dtype):
    parts = zip(edge_arguments(name, dtype), accuracy.sampled_arguments(name, dtype, 2**10), strict=True)

    def one_at_a_time(function):
        return lambda *args: lax.map(lambda xs: function(*xs), args)

    assert_accurate(name, *(np.concatenate(part) for part in parts), wrap=one_at_a_time)


@pytest.mark.parametrize("size", [2, 3, 7, 16, 33])
@pytest.mark.parametrize("name", ["exp", "rsqrt", "sin", "tan"])
def test_short_vectors(name, size):
    assert_accurate(name, np.geomspace(0.1, 1e7, size, dtype=np.float32))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("exp", 88, 89),
        ("exp", -88, -86),
        ("expm1", 88, 89),
        ("erfc", 8.5, 11),
        ("log", 0.999, 1.001),
        ("log1p", -1, -0.999),
    ],
)
def test_ends_of_the_range(name, low, high):
    assert_accurate(name, np.linspace(low, high, 20_000, dtype=np.float32))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("exp", 708, 711),
        ("exp", -710, -706),
        ("expm1", 708, 711),
        ("expm1", -1.5, 1.5),
        ("tanh", 0, 1.5),
        ("log", 0.5, 2),
        ("log1p", -1, 1),
    ],
)
def test_hardest_ranges_in_f64(name, low, high):
    assert_accurate(name, np.linspace(low, high, 50_021))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_near_multiples_of_half_pi(name, dtype):
    assert_accurate(name, (np.arange(100_000) * (np.pi / 2)).astype(dtype))


def test_exact_points():
    def fn(zero):
        one = zero + 1
        return (
            jnp.exp(zero),
            jnp.cos(zero),
            lax.erfc(zero),
            lax.rsqrt(one),
            jnp.tanh(one * 20),
            lax.erf(one * 5),
            jnp.log(one) + 1,
        )

    assert_equal(run(fn, np.zeros(35, np.float32)), [np.ones(35, np.float32)] * 7)


@pytest.mark.parametrize("function", [lax.tanh, lax.erf, lax.sin, lax.cos])
def test_never_beyond_one(function):
    assert np.abs(run(function, np.linspace(-12, 12, 200_001, dtype=np.float32))).max() <= 1


def test_a_lane_does_not_depend_on_its_neighbours():
    calm = np.linspace(-9, 9, 64, dtype=np.float32)
    mixed = np.where(np.arange(64) % 2, np.float32(1e20), calm)
    assert_equal(run(lax.sin, mixed)[::2], run(lax.sin, calm)[::2])
