"""Ops that move and combine complex numbers, against NumPy."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import check, run, whole

each_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


def gaussian(shape, dtype, seed=0):
    """Whole parts, so that sums and products are exact."""
    return (whole(shape, seed=seed) + 1j * whole(shape, seed=seed + 100)).astype(dtype)


@each_type
def test_ops_that_move_and_combine(dtype):
    def compute(xp, a, b, rows):
        moved = xp.concatenate([a.T[::-1], b[1:]])[rows], xp.pad(a, 2, constant_values=1 + 2j)
        combined = a @ b, a.sum(0), xp.cumsum(a, 1), a[:3].prod(0), xp.convolve(a[0], b[0])
        ordered = xp.sort(a, axis=1), xp.maximum(a, a[::-1]), xp.where(a == a[0], a.conj(), 0)
        return moved, combined, ordered, a.imag, a.astype(bool), a.real.astype(dtype)

    check(compute, gaussian((5, 19), dtype), gaussian((19, 5), dtype, 1), np.array([30, 2, 2]))


@each_type
def test_loops_branches_and_updates(dtype):
    def step(i, state):
        z, count = state
        return lax.cond(i % 2 == 0, lambda: z * 1j, lambda: z.at[jnp.array([i, i])].add(1 + 1j)), count + 1

    z = gaussian((9,), dtype)
    got, count = run(lambda z: lax.fori_loop(0, 4, step, (z, 0)), z)
    for i in (1, 3):
        z = z * 1j
        z[i] += 2 + 2j
    np.testing.assert_array_equal(got, z)
    assert count == 4


@pytest.mark.parametrize("shape", [(1, 2, 67), (33, 2, 1), (5, 3, 4), (7, 19, 40)], ids=str)
def test_matrix_applied_along_the_middle_axis(shape):
    gate, state = gaussian((shape[1],) * 2, np.complex64), gaussian(shape, np.complex64, seed=1)
    check(lambda xp, gate, state: xp.einsum("ij,ajb->aib", gate, state), gate, state)
