"""Scientific loops in float32. None is chaotic over the time it runs."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .common import Init, Workload

Pair = tuple[Array, Array]


def wave_stencil(scale: int = 1) -> Workload:
    """200 steps of the damped wave equation on a periodic 512 x 512 grid of varying speed."""

    def fn(u: Array, v: Array, speed: Array) -> Pair:
        def step(_: Array, state: Pair) -> Pair:
            u, v = state
            laplacian = jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1) - 4 * u
            v = 0.998 * v + 0.3 * speed**2 * laplacian
            return u + 0.3 * v, v

        final: Pair = lax.fori_loop(0, 200 * scale, step, (u, v))
        return final

    init = Init(10)
    return fn, (init.normal(512, 512), init.normal(512, 512, std=0.1), init.uniform(512, 512, low=0.5, high=1.0))


def nbody(scale: int = 1) -> Workload:
    """Five symplectic Euler steps of 2048 bodies under softened all-pairs gravity."""

    def fn(position: Array, velocity: Array, mass: Array) -> Pair:
        def step(_: Array, state: Pair) -> Pair:
            x, v = state
            offset = x[None, :, :] - x[:, None, :]
            inverse = lax.rsqrt(jnp.sum(offset**2, -1) + 0.01)
            v = v + 0.05 * jnp.sum(offset * (mass * inverse**3)[..., None], 1)
            return x + 0.05 * v, v

        final: Pair = lax.fori_loop(0, 5 * scale, step, (position, velocity))
        return final

    init = Init(11)
    mass = init.uniform(2048, low=0.5, high=1.5) / 2048
    return fn, (init.normal(2048, 3), init.normal(2048, 3, std=0.05), mass)


def ode_rk4(scale: int = 1) -> Workload:
    """20,000 Runge-Kutta steps of four coupled, damped, driven pendulums: a tiny loop body."""

    def fn(state: Array, coupling: Array, torques: Array) -> Array:
        def slope(y: Array, torque: Array) -> Array:
            angle, rate = y[:4], y[4:]
            return jnp.concatenate([rate, torque - 0.5 * rate - jnp.sin(angle) - coupling @ angle])

        def step(y: Array, torque: Array) -> Pair:
            dt = 0.02
            k1 = slope(y, torque)
            k2 = slope(y + dt / 2 * k1, torque)
            k3 = slope(y + dt / 2 * k2, torque)
            k4 = slope(y + dt * k3, torque)
            y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            return y, y

        return lax.scan(step, state, torques)[1]

    init = Init(12)
    root = init.normal(4, 4, std=0.3)
    return fn, (init.normal(8, std=0.5), np.einsum("ik,jk->ij", root, root), init.normal(20_000 * scale, 4, std=2.0))
