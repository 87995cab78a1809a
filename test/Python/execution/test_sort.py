"""Sorting, and top_k."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import (
    ALL_TYPES,
    AWKWARD_SIZES,
    assert_equal,
    bf16,
    check,
    edge_values,
    generator,
    is_float,
    normal,
    run,
    varied,
    whole,
)


def sort_and_argsort(xp, x, axis=-1):
    return xp.sort(x, axis), xp.argsort(x, axis, stable=True)


@pytest.mark.parametrize("size", [*AWKWARD_SIZES, 2, 16, 50_257])
def test_sizes(size):
    check(sort_and_argsort, varied((3, size)))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_axes(axis):
    check(lambda xp, x: sort_and_argsort(xp, -x, axis), whole((19, 67, 35), np.int32))


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_edge_values(dtype, repeats):
    """NaNs come last, and zeros of either sign keep their order."""
    x = generator().permutation(np.tile(edge_values(dtype), repeats))
    order = np.argsort(x.astype(np.float64) if is_float(dtype) else x, stable=True)
    assert_equal(run(lambda x: sort_and_argsort(jnp, x), x), (x[order], order), signed_zeros=True)


@pytest.mark.parametrize("pattern", ["ascending", "descending", "constant", "organ pipe"])
def test_ordered_input(pattern):
    up = np.arange(20_011, dtype=np.float32)
    x = {"ascending": up, "descending": up[::-1], "constant": up * 0, "organ pipe": np.minimum(up, up[::-1])}[pattern]
    check(sort_and_argsort, x)


def test_descending():
    x = varied((5, 1031))
    got = run(lambda x: (jnp.sort(x, descending=True), jnp.argsort(x, descending=True)), x)
    assert_equal(got, (-np.sort(-x), np.argsort(-x, stable=True)))


@pytest.mark.parametrize("size", [7, 1031])
def test_several_keys_and_payloads(size):
    operands = whole(size, np.int8), whole(size, np.float64, 1), varied(size, bf16), whole(size, bool)
    order = np.lexsort(operands[1::-1])
    assert_equal(run(lambda *xs: lax.sort(xs, num_keys=2), *operands), [x[order] for x in operands])


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, bf16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "k"),
    [((1,), 1), ((5, 17), 0), ((5, 17), 17), ((2, 3, 131), 5), ((3, 1031), 500), ((8, 50_257), 20)],
    ids=str,
)
def test_top_k_takes_the_first_of_ties(shape, k, dtype):
    x = varied(shape, dtype)
    order = np.argsort(-x.astype(np.float64), stable=True)[..., :k]
    assert_equal(run(lambda x: lax.top_k(x, k), x), (np.take_along_axis(x, order, -1), order.astype(np.int32)))


def test_top_k_puts_nan_first():
    x = normal(131)
    x[[7, 100, 50]] = np.nan, np.inf, -np.inf
    assert_equal(run(lambda x: lax.top_k(x, 2)[1], x), np.array([7, 100], np.int32))


@pytest.mark.parametrize("length", [1, 2, 40])
def test_top_one(length):
    x = varied((3, length))
    assert_equal(run(lambda x: lax.top_k(x, 1), x), (x.max(1)[:, None], x.argmax(1)[:, None].astype(np.int32)))


@pytest.mark.parametrize(("length", "k"), [(256, 3), (20_011, 1), (9_000, 50)])
def test_top_few_of_many_is_stable(length, k):
    x = varied((2, length))
    order = np.argsort(-x, stable=True)[:, :k].astype(np.int32)
    assert_equal(run(lambda x: lax.top_k(x, k), x), (np.take_along_axis(x, order, 1), order))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64])
def test_keys_that_equal_the_padding(dtype):
    x = generator().permutation(np.tile(edge_values(dtype), 3))
    order = len(x) - 1 - np.argsort(x[::-1], stable=True)[::-1]
    assert_equal(run(lambda x: lax.top_k(x, len(x)), x), (x[order], order.astype(np.int32)))


def test_top_k_of_many_orders_zeros_and_nans():
    x = -np.abs(normal(2003))
    x[[7, 100, 50, 60, 1999]] = -0.0, np.inf, 0.0, np.nan, -np.inf
    assert_equal(run(lambda x: lax.top_k(x, 4)[1], x), np.array([60, 100, 50, 7], np.int32))


@pytest.mark.parametrize("shape", [(4096,), (4099,), (2, 40_009), (9, 4099)])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64, np.int64, np.float32])
def test_long_rows_with_every_bit_in_use(dtype, shape):
    x = np.frombuffer(generator(shape).bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape).copy()
    x[..., ::7] = x[..., :1]
    if is_float(dtype):
        x[np.isnan(x) | (np.abs(x) < 1e-30)] = 0
    ascending = np.argsort(x, stable=True)
    descending = shape[-1] - 1 - np.argsort(x[..., ::-1], stable=True)[..., ::-1]
    got = run(lambda x: (*sort_and_argsort(jnp, x), lax.top_k(x, 37)[1], lax.top_k(x, shape[-1] - 3)[1]), x)
    assert_equal(got, (np.sort(x), ascending, descending[..., :37].astype("i4"), descending[..., :-3].astype("i4")))


def test_long_columns():
    check(lambda xp, x: sort_and_argsort(xp, x * 2, 1), varied((2, 4099, 3), np.int32))


@pytest.mark.parametrize(("length", "k"), [(1087, 1), (1091, 1), (2111, 17), (2113, 17), (100_003, 101)])
@pytest.mark.parametrize("pattern", ["ascending", "descending", "constant"])
def test_top_k_of_ordered_input(pattern, length, k):
    x = np.arange(length, dtype=np.int32) // 3 * {"ascending": 1, "descending": -1, "constant": 0}[pattern]
    order = np.argsort(-x, stable=True)[:k].astype(np.int32)
    assert_equal(run(lambda x: lax.top_k(x, k), x), (x[order], order))


@pytest.mark.parametrize("count", [4, 5, 23])
@pytest.mark.parametrize("shape", [(1, 3), (131, 3), (4099, 1)])
def test_many_keys(shape, count):
    types = [np.int32, np.int32, np.float32, np.uint8, np.bool_]
    keys = [whole(shape, types[i % 5], seed=i, largest=1) for i in range(count)]
    payload = normal(shape)
    order = np.lexsort(keys[::-1], axis=0)
    got = run(lambda *xs: lax.sort(xs, 0, num_keys=count), *keys, payload)
    assert_equal(got, [np.take_along_axis(x, order, 0) for x in (*keys, payload)])
