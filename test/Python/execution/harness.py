"""Runs functions on Treadle and compares the results with NumPy's."""

import os
import zlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from same_bits import assert_same_bits

bf16 = jnp.dtype(jnp.bfloat16).type
FLOATS = [np.float16, bf16, np.float32, np.float64]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
ALL_TYPES = [np.bool_, *INTEGERS, *FLOATS]
ONE_OF_EACH_WIDTH = [np.bool_, np.int8, bf16, np.float32, np.float64]

# Empty, scalar, primes, and one more than each width of vector.
AWKWARD_SIZES = [0, 1, 3, 5, 9, 17, 33, 65, 127, 1031]


def run(fn, *args):
    """The results of `fn`, jitted and run on Treadle, as NumPy arrays.

    Code for the host's own CPU must also give the same bits at other numbers of threads.
    """
    device = jax.devices()[0]
    is_for_host = "treadle" in device.client.platform_version and device.platform != "treadle_cuda"
    with jax.enable_x64(), jax.default_device(device):
        placed = jax.device_put(args)
        lowered = jax.jit(fn).lower(*placed)
        results = jax.tree.map(np.asarray, lowered.compile()(*placed))
        if is_for_host and "TREADLE_TARGET_CPU" not in os.environ:
            assert_same_bits(lowered, args, results)
    for before, after in zip(jax.tree.leaves(args), jax.tree.leaves(placed), strict=True):
        assert np.asarray(before).tobytes() == np.asarray(after).tobytes(), "an argument changed"
    return results


def is_float(dtype):
    return jnp.issubdtype(dtype, jnp.floating)


def _pairs(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert a.shape == np.shape(b)
        yield a, np.asarray(b)


def assert_equal(got, want, signed_zeros=False):
    """The same types, shapes and values. One NaN is as good as another."""
    for a, b in _pairs(got, want):
        assert a.dtype == b.dtype
        if is_float(a.dtype):
            a, b = a.astype(np.float64), b.astype(np.float64)
        np.testing.assert_array_equal(a, b)
        if signed_zeros:
            np.testing.assert_array_equal(np.signbit(a[b == 0]), np.signbit(b[b == 0]))


def assert_close(got, want, tolerance=1e-5, floor=0):
    """No element is off by more than `tolerance` times its magnitude.

    Where terms cancel, the error follows their size and not the result's. A magnitude then counts as at least `floor`.
    """
    for a, b in _pairs(got, want):
        np.testing.assert_allclose(a.astype(np.float64), b.astype(np.float64), rtol=tolerance, atol=tolerance * floor)


def check(fn, *args):
    """`fn(jnp, *args)` on Treadle equals `fn(np, *args)`."""
    assert_equal(run(lambda *xs: fn(jnp, *xs), *args), fn(np, *args))


def check_close(fn, *args, tolerance=1e-5, floor=0):
    """`fn(jnp, *args)` on Treadle is close to `fn(np, *args)` in float64."""
    wide = [x.astype(np.float64) if is_float(x.dtype) else x for x in args]
    assert_close(run(lambda *xs: fn(jnp, *xs), *args), fn(np, *wide), tolerance, floor)


def repeat(xp, count, body, state):
    if xp is jnp:
        return lax.fori_loop(0, count, body, state)
    for i in range(count):
        state = body(np.int32(i), state)
    return state


def switch(xp, index, branches, *operands):
    if xp is jnp:
        return lax.switch(index, branches, *operands)
    return branches[np.clip(index, 0, len(branches) - 1)](*operands)


def generator(*seed):
    return np.random.default_rng(zlib.crc32(repr(seed).encode()))


def whole(shape, dtype=np.float32, seed=0, largest=4):
    """Small whole numbers, whose sums and products are exact in any order."""
    dtype = np.dtype(dtype)
    low = 0 if dtype.kind in "ub" else -largest
    high = 1 if dtype.kind == "b" else largest
    values = generator(shape, seed).integers(low, high, shape, endpoint=True)
    return np.asarray(values).astype(dtype)


def varied(shape, dtype=np.float32, seed=0):
    """Whole numbers that seldom repeat, so that a misplaced element shows."""
    return whole(shape, dtype, seed, largest=100)


def normal(shape, dtype=np.float32, seed=0):
    return np.asarray(generator(shape, seed).standard_normal(shape)).astype(dtype)


def edge_values(dtype):
    """Where ops on `dtype` tend to go wrong. None is flushed as a denormal."""
    if dtype == np.bool_:
        return np.array([False, True])
    if is_float(dtype):
        info = jnp.finfo(dtype)
        below_half = 0.5 - float(info.eps) / 4
        positive = [0, info.tiny, info.eps, below_half, 0.5, 1, 1.5, 2, 2.5, 3, 100.7]
        positive += [1 / float(info.eps) + 1, info.max, np.inf]
        positive = [float(x) for x in positive]
        return np.array([*positive, *(-x for x in positive), np.nan]).astype(dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 100, info.bits - 1, info.bits, info.bits + 1]
    values += [info.max // 2 + 1, info.max - 1, info.max]
    if info.min < 0:
        values += [-1, -2, -7, info.min + 1, info.min]
    return np.array(values, dtype)


def edge_pairs(dtype):
    return tuple(x.ravel() for x in np.meshgrid(edge_values(dtype), edge_values(dtype)))


def flush(x):
    """Zeroes the denormals, as kernels do. f16's are normal in f32, so they stay, and so do a GPU's."""
    if not is_float(x.dtype) or x.dtype == np.float16 or jax.default_backend() == "treadle_cuda":
        return x
    wide = x.astype(np.float64)
    is_denormal = np.abs(wide) < float(jnp.finfo(x.dtype).tiny)
    return np.where(is_denormal, np.copysign(0, wide), wide).astype(x.dtype)
