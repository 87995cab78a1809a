"""Diffrax, with Equinox: stiff solves, the gradient of a neural ODE, and an SDE."""

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .common import SEED, Workload, flat, normal, weights_like


def diffrax_stiff() -> Workload:
    """Kvaerno5 with adaptive steps on Robertson's kinetics, for 16 sets of rates, in float64."""

    def kinetics(_: Array, y: Array, k: Array) -> Array:
        decay, recombine, pair = k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] ** 2
        return jnp.stack([recombine - decay, decay - recombine - pair, pair])

    def solve(rates: Array) -> Array:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(kinetics),
            diffrax.Kvaerno5(),
            0.0,
            100.0,
            1e-4,
            jnp.array([1.0, 0.0, 0.0]),
            rates,
            saveat=diffrax.SaveAt(ts=jnp.logspace(-3, 1.99, 20)),
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-10),
        )
        return solution.ys.astype(jnp.float32)

    return jax.vmap(solve), (np.array([0.04, 1e4, 3e7]) * np.random.default_rng(2).uniform(0.7, 1.3, (16, 3)),)


def diffrax_brusselator() -> Workload:
    """Kvaerno5 with adaptive steps on one reaction-diffusion system of 128 unknowns, in float64."""

    def field(_: Array, y: Array, __: None) -> Array:
        u, v = y
        diffusion = 80.0 * (jnp.roll(y, 1, 1) + jnp.roll(y, -1, 1) - 2 * y)
        return diffusion + jnp.stack([1 + u**2 * v - 4 * u, 3 * u - u**2 * v])

    def fn(y0: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Kvaerno5(),
            0.0,
            1.5,
            1e-3,
            y0,
            stepsize_controller=diffrax.PIDController(rtol=1e-7, atol=1e-7),
        ).ys.astype(jnp.float32)

    return fn, (np.stack([1 + np.sin(np.arange(64) * np.pi / 32), np.full(64, 3.0)]),)


def diffrax_neural_ode() -> Workload:
    """The loss and gradient of an MLP vector field over 32 trajectories: 40 Tsit5 steps, checkpointed."""
    mlp = eqx.nn.MLP(4, 4, width_size=64, depth=2, activation=jax.nn.softplus, key=jax.random.key(0))
    arrays, static = eqx.partition(mlp, eqx.is_array)
    leaves, tree = jax.tree.flatten(arrays)

    def loss(leaves: list[Array], observed: Array) -> Array:
        field = eqx.combine(jax.tree.unflatten(tree, leaves), static)

        def predict(y0: Array) -> Array:
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda _, y, field: field(y)),
                diffrax.Tsit5(),
                0.0,
                2.0,
                0.05,
                y0,
                field,
                saveat=diffrax.SaveAt(ts=jnp.linspace(0.0, 2.0, observed.shape[1])),
            ).ys

        return jnp.mean((jax.vmap(predict)(observed[:, 0]) - observed) ** 2)

    def fn(leaves: list[Array], observed: Array) -> tuple[Array, Array]:
        value, gradient = jax.value_and_grad(loss)(leaves, observed)
        return value, flat(gradient)

    rng = np.random.default_rng(3)
    return fn, ([w / 2 for w in weights_like(rng, leaves)], normal(rng, 32, 20, 4))


def diffrax_sde() -> Workload:
    """128 paths of a mean-reverting SDE: 100 Heun steps, with noise from a virtual Brownian tree."""

    def path(key: Array, y0: Array) -> Array:
        noise = diffrax.VirtualBrownianTree(0.0, 1.0, tol=2**-10, shape=(3,), key=key)
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: jnp.sin(t) - y),
            diffrax.ControlTerm(lambda t, y, _: jnp.diag(0.3 + 0.1 * jnp.cos(y)), noise),
        )
        return diffrax.diffeqsolve(terms, diffrax.Heun(), 0.0, 1.0, 0.01, y0).ys[-1]

    def fn(seed: Array, starts: Array) -> Array:
        return jax.vmap(path)(jax.random.split(jax.random.key(seed), len(starts)), starts)

    return fn, (SEED, normal(np.random.default_rng(4), 128, 3))
