"""Fourier transforms against NumPy, and factorisations against what defines them."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import generator, run

each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])


def random(shape, dtype):
    real, imaginary = generator(shape).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_near(got, want, epsilons=100):
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= epsilons * np.finfo(got.dtype).eps * np.abs(want).max()


@each_type
@pytest.mark.parametrize(
    "shape", [(1,), (3, 64), (2, 15, 14), (2, 1009), (37, 180), (19, 77, 2), (9, 2 * 101), (103, 9)]
)
def test_fourier_transforms(shape, dtype):
    def transform(fft, x):
        if x.dtype.kind == "c":
            return fft.fftn(x), fft.ifft(x, axis=0), fft.irfft(x, 2 * x.shape[-1] - 1), fft.irfft(x, x.shape[-1] + 1)
        return fft.rfftn(x), fft.rfft(x, 10)

    x = random(shape, dtype)
    wide = x.astype(np.result_type(dtype, np.longdouble))
    for got, want in zip(run(lambda x: transform(jnp.fft, x), x), transform(np.fft, wide), strict=True):
        assert_near(got, want, 16)


@each_type
@pytest.mark.parametrize("shape", [(3, 7, 4), (4, 7)])
def test_rectangular_factorisations(shape, dtype):
    a = random(shape, dtype)
    (packed, _, order), (q, r), (u, s, vh), (pivoted_q, pivoted_r, columns) = run(
        lambda a: (
            lax.linalg.lu(a),
            jnp.linalg.qr(a, "complete"),
            jnp.linalg.svd(a, full_matrices=False),
            lax.linalg.qr(a, pivoting=True),
        ),
        a,
    )
    k = min(shape[-2:])
    lower = np.tril(packed[..., :k], -1) + np.eye(shape[-2], k, dtype=dtype)
    assert_near(lower @ np.triu(packed[..., :k, :]), np.take_along_axis(a, order[..., None], -2))
    assert_near(q @ np.triu(r), a)
    assert_near(q @ adjoint(q), np.broadcast_to(np.eye(shape[-2]), q.shape))
    assert_near(pivoted_q @ pivoted_r, np.take_along_axis(a, columns[..., None, :], -1))
    assert_near(u * s[..., None, :] @ vh, a)
    assert_near(s, np.linalg.svd(a, compute_uv=False))


@each_type
def test_square_factorisations(dtype):
    # Enough matrices to be shared between threads.
    a = random((40, 17, 17), dtype)
    h = a @ adjoint(a) + 17 * np.eye(17, dtype=dtype)
    factor, (w, v), (values, vectors), (t, z), (hessenberg, basis), (_, d, e, _), x = run(
        lambda a, h: (
            jnp.linalg.cholesky(h),
            jnp.linalg.eigh(h),
            jnp.linalg.eig(a),
            lax.linalg.schur(a),
            jax.scipy.linalg.hessenberg(a, calc_q=True),
            lax.linalg.tridiagonal(h),
            jnp.linalg.solve(h, a),
        ),
        a,
        h,
    )
    assert_near(factor, np.linalg.cholesky(h))
    assert_near(v * w[:, None] @ adjoint(v), h)
    assert_near(vectors * values[:, None], a @ vectors)
    assert_near(z @ np.triu(t, -1) @ adjoint(z), a)
    assert_near(basis @ np.triu(hessenberg, -1) @ adjoint(basis), a)
    assert_near(w[0], np.linalg.eigvalsh(np.diag(d[0]) + np.diag(e[0], -1)))
    assert_near(h @ x, a)


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_triangular_solve_on_either_side(dtype):
    a, b = random((2, 3, 3), dtype) + 4 * np.eye(3, dtype=dtype), random((2, 3, 3), dtype)[::-1]
    solve = lax.linalg.triangular_solve
    left, right = run(
        lambda a, b: (solve(a, b, left_side=True, lower=True), solve(a, b, transpose_a=True, conjugate_a=True)), a, b
    )
    assert_near(np.tril(a) @ left, b, 8)
    assert_near(right @ adjoint(np.triu(a)), b, 8)


def test_what_cannot_be_factored_gives_nan():
    a = np.stack([np.eye(3), -np.eye(3), np.full((3, 3), np.inf)])
    factor, values, singular = run(
        lambda a: (jnp.linalg.cholesky(a[:2]), jnp.linalg.eigvals(a), jnp.linalg.svdvals(a)), a
    )
    np.testing.assert_array_equal(factor, [np.eye(3), np.tril(np.full((3, 3), np.nan))])
    np.testing.assert_array_equal(values.real[:, 0], [1, -1, np.nan])
    np.testing.assert_array_equal(singular[:, 0], [1, 1, np.nan])


@pytest.mark.parametrize("perturb", [False, True])
def test_tridiagonal_solve_pivots(perturb):
    lower, upper, b = random((3, 2, 6), np.float64)
    diagonal = np.tile(np.arange(6.0), (2, 1))
    x = run(
        lambda *xs: lax.linalg.tridiagonal_solve(*xs, perturb_singular=perturb), lower, diagonal, upper, b[..., None]
    )
    assert_near((np.diag(lower[1, 1:], -1) + np.diag(diagonal[1]) + np.diag(upper[1, :-1], 1)) @ x[1, :, 0], b[1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 9])
def test_small_matrices(n, dtype):
    a = random((37, n, n), dtype)
    a[0, :, n // 2] = 0
    h = a @ adjoint(a) + np.eye(n, dtype=dtype)
    (packed, _, order), factor, upper, failed = run(
        lambda a, h: (
            lax.linalg.lu(a),
            jnp.linalg.cholesky(h),
            jnp.linalg.cholesky(h, upper=True),
            jnp.linalg.cholesky(-h),
        ),
        a,
        h,
    )
    lower = np.tril(packed, -1) + np.eye(n, dtype=dtype)
    assert np.abs(lower).max() <= 1
    assert_near(lower @ np.triu(packed), np.take_along_axis(a, order[..., None], -2))
    assert_near(factor, np.linalg.cholesky(h.astype(np.float64)))
    assert_near(upper, adjoint(factor))
    assert np.isnan(failed[:, -1]).all()


@pytest.mark.parametrize(("n", "sides"), [(1, 1), (3, 2), (8, 16), (8, 17), (9, 3)])
def test_every_form_of_a_small_triangular_solve(n, sides):
    a, b = random((5, n, n), np.float32) / 4 + 2 * np.eye(n, dtype=np.float32), random((5, n, sides), np.float32)
    forms = list(itertools.product([False, True], repeat=4))

    def solve(a, b, left, lower, transposed, unit):
        options = {"left_side": left, "lower": lower, "transpose_a": transposed, "unit_diagonal": unit}
        return lax.linalg.triangular_solve(a, b if left else b.mT, **options)

    solutions = run(lambda a, b: [solve(a, b, *form) for form in forms], a, b)
    for x, (left, lower, transposed, unit) in zip(solutions, forms, strict=True):
        t = (np.tril if lower else np.triu)(a.astype(np.float64))
        t = np.where(np.eye(n, dtype=bool), 1, t) if unit else t
        want = np.linalg.solve(t.mT if transposed == left else t, b)
        assert_near(x if left else x.mT, want)


@pytest.mark.parametrize(("n", "dtype"), [(251, np.float32), (257, np.float32), (389, np.float64), (263, np.complex64)])
def test_large_matrices(n, dtype):
    a, wide = random((n, n), dtype), random((2, n, n + 131), dtype)
    h = a @ adjoint(a) / n + np.eye(n, dtype=dtype)
    indefinite = h - np.diag(np.arange(n) == n - 2).astype(dtype) * 9
    factor, upper, failed, left, right, *lus = run(
        lambda h, indefinite, wide: (
            jnp.linalg.cholesky(h),
            jnp.linalg.cholesky(h, upper=True),
            jnp.linalg.cholesky(indefinite),
            lax.linalg.triangular_solve(h, wide[0], left_side=True, lower=True),
            lax.linalg.triangular_solve(h, wide[0].T, transpose_a=True, conjugate_a=True),
            lax.linalg.lu(wide),
            lax.linalg.lu(wide.mT),
        ),
        h,
        indefinite,
        wide,
    )
    exact = h.astype(np.result_type(dtype, np.float64))
    assert_near(factor, np.linalg.cholesky(exact))
    assert_near(upper, adjoint(factor))
    assert np.isnan(failed[-1]).all()
    assert_near(left, np.linalg.solve(np.tril(exact), wide[0]))
    assert_near(right, wide[0].T @ np.linalg.inv(adjoint(np.triu(exact))))
    for (packed, _, order), matrix in zip(lus, (wide, wide.mT), strict=True):
        lower = np.tril(packed[..., :n], -1) + np.eye(matrix.shape[-2], n, dtype=dtype)
        assert_near(lower @ np.triu(packed[..., :n, :]), np.take_along_axis(matrix, order[..., None], -2), n)
