"""Checks what the samples in test/Stored compute, against NumPy."""

import ml_dtypes
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def open_sample(client, path, **options):
    return client.load(path) if path.suffix == ".so" else client.compile(path, **options)


def check_library(program):
    """The program has FFTs, LAPACK calls, a loop with a branch, a scatter, a large matmul and a donated argument."""
    random = np.random.default_rng(0)
    x, updates = random.normal(size=(2, 4, 4)).astype(np.float32), random.normal(size=101).astype(np.float32)
    ids = random.integers(0, 7, 101, np.int32)
    back, solved, values, looped, sums, corner, small = program(x, ids, updates)

    exact = x.astype(np.float64)
    assert_allclose(back, np.fft.ifft(2 * np.fft.rfft(exact)), atol=1e-5)
    lower = np.linalg.cholesky(exact @ exact.swapaxes(1, 2) + 4 * np.eye(4))
    assert_allclose(solved, np.linalg.solve(lower.swapaxes(1, 2), exact), atol=1e-5)
    assert_allclose(values, np.linalg.eigvalsh(exact + exact.swapaxes(1, 2)), atol=1e-5)
    assert_allclose(looped, np.sin(np.sin(exact / 2 + 1) / 2 + 1) / 2 + 1, atol=1e-5)
    assert_allclose(sums, np.bincount(ids, updates.astype(np.float64)), atol=1e-5)
    assert_allclose(corner, np.full((2, 3), 8 * (exact**2).sum()), rtol=1e-5)
    assert_array_equal(small.view(np.uint8), x.astype(ml_dtypes.float8_e4m3fn).view(np.uint8))


def check_collectives(program):
    """Each of two devices has three of the six rows."""
    x = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    first, second = np.split(x.astype(np.float64), 2)
    total = first + second
    expected = [
        [total, total],
        [1j * total, 1j * total],
        [np.hstack([first, second])] * 2,
        np.hsplit(total, 2),
        np.hsplit(x, 2),
        [second, first],
        [first, second + 1],
    ]
    for result, shards in zip(program(x), expected, strict=True):
        assert_allclose(result, np.vstack(shards), rtol=1e-6)
