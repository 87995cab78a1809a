"""Simulations with complex numbers, Fourier transforms and float64."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from workloads.common import Init, Workload


def spectral_flow(scale: int = 1) -> Workload:
    """20 pseudo-spectral steps of two-dimensional Navier-Stokes flow on a 180 x 180 grid."""
    size = 180

    def fn(vorticity: Array) -> Array:
        kx, ky = jnp.fft.fftfreq(size, 1 / size)[:, None], jnp.fft.rfftfreq(size, 1 / size)
        squared = kx**2 + ky**2
        is_resolved = squared < (size / 3) ** 2

        def step(_: Array, w: Array) -> Array:
            stream = w / jnp.maximum(squared, 1)
            u, v, dx, dy = (jnp.fft.irfft2(1j * x) for x in (ky * stream, -kx * stream, kx * w, ky * w))
            return (w - 0.02 * is_resolved * jnp.fft.rfft2(u * dx + v * dy)) * jnp.exp(-1e-5 * squared)

        return jnp.fft.irfft2(lax.fori_loop(0, 20 * scale, step, jnp.fft.rfft2(vorticity)))

    return fn, (Init(24).normal(size, size),)


def quantum_circuit(scale: int = 1) -> Workload:
    """Six layers of one-qubit gates and phase couplings on the complex64 state of 17 qubits."""
    qubits = 17

    def fn(state: Array, gates: Array, couplings: Array) -> Array:
        spins = 1 - 2 * (jnp.arange(2**qubits) >> jnp.arange(qubits)[:, None] & 1)
        energy = jnp.sum(spins[1:] * spins[:-1], 0)

        def layer(state: Array, p: tuple[Array, Array]) -> tuple[Array, None]:
            for qubit in range(qubits):
                state = jnp.einsum("ij,ajb->aib", p[0][qubit], state.reshape(2**qubit, 2, -1))
            return state.ravel() * jnp.exp(1j * p[1] * energy), None

        return lax.scan(layer, state, (gates, couplings))[0]

    init = Init(25)
    layers = 6 * scale
    gates = np.linalg.qr(init.normal(layers, qubits, 2, 2) + 1j * init.normal(layers, qubits, 2, 2))[0]
    state = (init.normal(2**qubits) + 1j * init.normal(2**qubits)) / 2 ** (qubits / 2)
    return fn, (state.astype(np.complex64), gates.astype(np.complex64), init.normal(layers))


def lattice_boltzmann(scale: int = 1) -> Workload:
    """40 steps of D2Q9 flow past a cylinder on a 301 x 131 grid, with the nine directions first."""
    directions = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
    weights = (np.outer([1, 4, 1], [1, 4, 1]).reshape(9, 1, 1) / 36).astype(np.float32)

    def fn(populations: Array, is_solid: Array) -> Array:
        c = jnp.asarray(directions, jnp.float32)

        def step(_: Array, f: Array) -> Array:
            density = f.sum(0)
            velocity = jnp.einsum("qd,qxy->dxy", c, f) / density
            along = 3 * jnp.einsum("qd,dxy->qxy", c, velocity)
            settled = density * weights * (1 + along + along**2 / 2 - 1.5 * jnp.sum(velocity**2, 0))
            f = jnp.where(is_solid, f[::-1], f + 1.2 * (settled - f))
            return jnp.stack([jnp.roll(f[q], tuple(shift), (0, 1)) for q, shift in enumerate(directions)])

        final: Array = lax.fori_loop(0, 40 * scale, step, populations)
        return final

    x, y = np.ogrid[:301, :131]
    drift = (1 + 0.15 * directions[:, :1, None]).astype(np.float32)
    populations = weights * drift * Init(26).uniform(9, 301, 131, low=0.99, high=1.01)
    return fn, (populations, (x - 70) ** 2 + (y - 60) ** 2 < 17**2)


def molecular_dynamics(scale: int = 1) -> Workload:
    """Ten float64 steps of 2197 Lennard-Jones atoms with 26 neighbours each; the forces are a gradient."""
    side = 13

    def energy(x: Array, neighbours: Array) -> Array:
        offset = x[neighbours] - x[:, None]
        offset -= 1.1 * side * jnp.round(offset / (1.1 * side))
        sixth = jnp.sum(offset**2, -1) ** -3
        return 2 * jnp.sum(sixth**2 - sixth)

    def fn(position: Array, velocity: Array, neighbours: Array) -> tuple[Array, Array]:
        def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            x, v = state
            v = v - 0.002 * jax.grad(energy)(x, neighbours)
            return x + 0.002 * v, v

        final: tuple[Array, Array] = lax.fori_loop(0, 10 * scale, step, (position, velocity))
        return final

    rng = Init(27).rng
    cells = np.indices((side,) * 3).reshape(3, -1).T
    shifts = np.delete(np.indices((3,) * 3).reshape(3, -1).T - 1, 13, 0)
    neighbours = ((cells[:, None] + shifts) % side @ [side**2, side, 1]).astype(np.int32)
    return fn, (1.1 * cells + rng.normal(0, 0.03, cells.shape), rng.normal(0, 0.5, cells.shape), neighbours)
