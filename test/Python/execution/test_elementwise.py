"""Elementwise loops: every exact op on every element type, at its edge values."""

import jax.extend.random
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import (
    ALL_TYPES,
    AWKWARD_SIZES,
    FLOATS,
    INTEGERS,
    ONE_OF_EACH_WIDTH,
    SIGNED,
    assert_equal,
    bf16,
    check,
    edge_pairs,
    edge_values,
    flush,
    generator,
    is_float,
    normal,
    run,
    varied,
    whole,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check_ops(ops, expect, *args):
    """Runs a table of (lax op, meaning) in one program, as vectors and as scalars."""

    def apply(*xs):
        return {name: op(*xs) for name, (op, _) in ops.items()}

    results = run(lambda *xs: (apply(*xs), lax.map(lambda row: apply(*row), xs)), *args)
    for name, (_, meaning) in ops.items():
        want = expect(meaning, *args)
        for got in results:
            try:
                assert_equal(got[name], want, signed_zeros=True)
            except AssertionError as error:
                raise AssertionError(f"{name}: {error}") from None


def on_floats(meaning, *args):
    """16-bit floats compute in f32."""
    dtype = args[0].dtype
    result = meaning(*(x.astype(np.float32) if dtype.itemsize == 2 else x for x in args))
    return result if result.dtype == bool else flush(flush(result).astype(dtype))


def on_integers(meaning, *args):
    """Computes on Python's integers, and wraps."""
    dtype = args[0].dtype
    bits = dtype.itemsize * 8
    values = [meaning(*row, bits) % 2**bits for row in zip(*(x.tolist() for x in args), strict=True)]
    return np.array(values, f"u{dtype.itemsize}").view(dtype)


def maximum(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


def round_away(x):
    whole_part = np.trunc(x)
    return np.where(np.abs(x - whole_part) >= 0.5, whole_part + np.sign(x), whole_part)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_unary(dtype):
    ops = {
        "neg": (lax.neg, np.negative),
        "abs": (lax.abs, np.abs),
        "sign": (lax.sign, lambda x: np.copysign(np.sign(x), x)),
        "floor": (lax.floor, np.floor),
        "ceil": (lax.ceil, np.ceil),
        "round": (lax.round, round_away),
        "round_even": (jnp.rint, np.rint),
        "sqrt": (lax.sqrt, np.sqrt),
        "is_finite": (lax.is_finite, np.isfinite),
    }
    check_ops(ops, on_floats, np.concatenate([edge_values(dtype), normal(100, dtype)]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_binary(dtype):
    ops = {
        "add": (lax.add, np.add),
        "sub": (lax.sub, np.subtract),
        "mul": (lax.mul, np.multiply),
        "div": (lax.div, np.divide),
        "rem": (lax.rem, np.fmod),
        "max": (lax.max, maximum),
        "min": (lax.min, lambda x, y: -maximum(-x, -y)),
    }
    args = [np.concatenate([x, normal(500, dtype, seed)]) for seed, x in enumerate(edge_pairs(dtype))]
    check_ops(ops, on_floats, *args)


def divide(x, y, bits):
    return -1 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def shift_right_arithmetic(x, y, bits):
    signed = (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return signed >> min(y % 2**bits, bits)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops(dtype):
    ops = {
        "add": (lax.add, lambda x, y, _: x + y),
        "sub": (lax.sub, lambda x, y, _: x - y),
        "mul": (lax.mul, lambda x, y, _: x * y),
        "div": (lax.div, divide),
        "rem": (lax.rem, lambda x, y, bits: x - y * divide(x, y, bits)),
        "max": (lax.max, lambda x, y, _: max(x, y)),
        "min": (lax.min, lambda x, y, _: min(x, y)),
        "and": (lax.bitwise_and, lambda x, y, _: x & y),
        "or": (lax.bitwise_or, lambda x, y, _: x | y),
        "xor": (lax.bitwise_xor, lambda x, y, _: x ^ y),
        "shift_left": (lax.shift_left, lambda x, y, bits: x << min(y % 2**bits, bits)),
        "shift_right_logical": (lax.shift_right_logical, lambda x, y, bits: x % 2**bits >> min(y % 2**bits, bits)),
        "shift_right_arithmetic": (lax.shift_right_arithmetic, shift_right_arithmetic),
        "not": (lambda x, y: ~x, lambda x, y, _: ~x),
        "neg": (lambda x, y: -x, lambda x, y, _: -x),
        "sign": (lambda x, y: lax.sign(x), lambda x, y, _: (x > 0) - (x < 0)),
        "popcount": (lambda x, y: lax.population_count(x), lambda x, y, bits: (x % 2**bits).bit_count()),
        "clz": (lambda x, y: lax.clz(x), lambda x, y, bits: bits - (x % 2**bits).bit_length()),
    }
    if dtype in SIGNED:
        ops["abs"] = (lambda x, y: lax.abs(x), lambda x, y, _: abs(x))
    check_ops(ops, on_integers, *edge_pairs(dtype))


def test_boolean_ops():
    check(
        lambda xp, x, y: (x & y, x | y, x ^ y, ~x, xp.maximum(x, y), xp.minimum(x, y)),
        whole(77, bool),
        whole(77, bool, 1),
    )


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_comparisons(dtype):
    check(lambda xp, x, y: (x == y, x != y, x < y, x <= y, x > y, x >= y, xp.where(x < y, x, y)), *edge_pairs(dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, bf16, np.float64])
def test_clamp_and_scalar_select(dtype):
    x, low, high = varied(67, dtype), np.array(3).astype(dtype), np.array(50).astype(dtype)
    got = run(lambda x, low, high, flag: (lax.clamp(low, x, high), lax.select(flag, x, -x)), x, low, high, np.False_)
    assert_equal(got, (np.minimum(np.maximum(x, low), high), -x))


def convert(x, dtype):
    """Floats saturate on the way to integers, and NaN gives 0."""
    if not is_float(x.dtype):
        is_narrow = dtype in (np.float16, bf16)
        return (x.astype(np.float32) if is_narrow else x).astype(dtype)
    x = x.astype(np.float64)
    if dtype not in INTEGERS:
        return flush(x.astype(dtype))
    info = np.iinfo(dtype)
    return np.array([0 if np.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()], dtype)


@pytest.mark.parametrize("source", ALL_TYPES)
def test_conversions(source):
    x = np.concatenate([edge_values(source), varied(40, source)])
    if is_float(source):
        x = np.concatenate(
            [x, np.outer([1, -1], 2.0 ** np.array([7, 8, 15, 16, 31, 32, 63, 64])).ravel().astype(source)]
        )
    ops = {np.dtype(t).name: (lambda x, t=t: x.astype(t), t) for t in ALL_TYPES}
    check_ops(ops, lambda dtype, x: convert(x, dtype), x)


def finite_values(dtype):
    """In ascending order from zero, without those that are flushed."""
    values = np.arange(2**15, dtype=np.uint16).view(dtype)
    return values[np.isfinite(values) & (flush(values) == values)]


@pytest.mark.parametrize("wide", [np.float32, np.float64])
@pytest.mark.parametrize("narrow", [np.float16, bf16])
def test_narrowing_rounds_once_to_nearest_even(narrow, wide):
    values = finite_values(narrow)[1:]
    low, high = values[:-1], values[1:]
    tie = ((low.astype(np.float64) + high.astype(np.float64)) / 2).astype(wide)
    even = np.where(low.view(np.uint16) % 2, high, low)
    x = np.concatenate([np.nextafter(tie, wide(0)), tie, np.nextafter(tie, wide(np.inf))])
    want = np.concatenate([low, even, high])
    assert_equal(run(lambda x: (x.astype(narrow), (-x).astype(narrow)), x), (want, -want))


@pytest.mark.parametrize("narrow", [np.float16, bf16])
def test_widening_is_exact(narrow):
    check(
        lambda xp, x: (x.astype(np.float32), x.astype(np.float64)),
        flush(np.arange(2**16, dtype=np.uint16).view(narrow)),
    )


@pytest.mark.parametrize("dtype", [np.float16, bf16])
def test_narrow_floats_round_after_each_op(dtype):
    check(lambda xp, x, y, z: (x + y) / z - x, *(normal(1000, dtype, seed) for seed in range(3)))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.float32, np.int32),
        (np.uint16, np.float16),
        (bf16, np.int16),
        (np.int64, np.uint64),
        (np.uint32, np.uint8),
        (np.uint8, np.uint32),
    ],
)
def test_bitcast(source, target):
    x = varied((19, 4), source)
    got = run(lambda x: lax.bitcast_convert_type(x, target), x)
    assert_equal(got.ravel(), x.view(target).ravel())


@pytest.mark.parametrize("size", [*AWKWARD_SIZES, 1_000_003])
@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
def test_sizes(dtype, size):
    check(lambda xp, x, y: xp.where(x > y, x * y, x + y), whole(size, dtype), whole(size, dtype, 1))


def test_mixed_widths_in_one_loop():
    def fn(xp, flag, byte, real):
        return xp.where(flag, byte.astype(np.float64) * real, 2.0).astype(np.int16)

    check(fn, whole((7, 131), bool), varied((7, 131), np.int8), whole((7, 131), np.float64))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, bf16, np.float32])
def test_iota(dtype):
    shape = (3, 5, 37)
    got = run(lambda: [lax.broadcasted_iota(dtype, shape, d) for d in range(3)])
    assert_equal(got, list(np.indices(shape).astype(dtype)))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_constants(dtype):
    table = varied((5, 21), dtype)
    check(lambda xp, x: (xp.maximum(x, table), xp.asarray(table), xp.ones((2, 3), dtype)), varied((5, 21), dtype, 1))


def test_large_constant():
    table = normal(300_000)
    check(lambda xp, x: x + table, normal(300_000, seed=1))


def test_identities_that_floats_lack():
    x = edge_values(np.float32)

    def fn(x):
        return x + 0.0, x * 0.0, x - x, x / x, 0.0 - x, x == x

    assert_equal(run(fn, x), fn(x), signed_zeros=True)


def test_threefry_matches_its_published_test_vector():
    key = np.array([0x13198A2E, 0x03707344], np.uint32)
    count = np.array([0x243F6A88, 0x85A308D3], np.uint32)
    got = run(jax.extend.random.threefry_2x32, key, count)
    assert_equal(got, np.array([0xC4923A9C, 0x483DF7A0], np.uint32))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_quotients_next_to_whole_numbers(dtype):
    info, rng = np.iinfo(dtype), generator(dtype.__name__)
    x = rng.integers(info.min + 1, info.max, 1031, dtype)
    y = np.maximum(rng.integers(1, info.max, 1031, dtype) >> rng.integers(0, info.bits, 1031, dtype), 1)
    for near in (x, x - np.fmod(x, y), x - np.fmod(x, y) - np.sign(x - np.fmod(x, y))):
        rest = np.fmod(near, y)
        assert_equal(run(lambda x, y: (lax.div(x, y), lax.rem(x, y)), near, y), ((near - rest) // y, rest))
