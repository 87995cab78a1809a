"""Finance, tracking and clustering, in float64."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from workloads.common import Init, Workload

Pair = tuple[Array, Array]


def option_pricing(scale: int = 1) -> Workload:
    """The price, delta and vega of an Asian option, from 5003 random paths of 252 days."""

    def price(market: Array, seed: Array) -> Array:
        spot, volatility = market
        shocks = jax.random.normal(jax.random.key(seed), (5003 * scale, 252), market.dtype)
        returns = (0.03 - volatility**2 / 2) / 252 + volatility * shocks / 252**0.5
        average = jnp.mean(spot * jnp.exp(jnp.cumsum(returns, 1)), 1)
        return jnp.mean(jnp.maximum(average - 100, 0))

    return jax.value_and_grad(price), (np.array([101.0, 0.25]), np.array(7, np.int32))


def kalman_filters(scale: int = 1) -> Workload:
    """Five Kalman filters of 6 states each follow 1500 measurements of 3 numbers, taken one by one."""

    def track(motion: Array, sensor: Array, measurements: Array) -> Array:
        def step(state: Pair, measured: Array) -> tuple[Pair, Array]:
            mean, covariance = state
            mean, covariance = motion @ mean, motion @ covariance @ motion.T + 0.01 * jnp.eye(6)
            for row, value in zip(sensor, measured, strict=True):
                gain = covariance @ row / (row @ covariance @ row + 0.25)
                mean = mean + gain * (value - row @ mean)
                covariance = covariance - jnp.outer(gain, row @ covariance)
            return (mean, covariance), mean

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), measurements)[1]

    rng = Init(28).rng
    motion = 0.97 * np.linalg.qr(rng.normal(size=(5, 6, 6)))[0]
    return jax.vmap(track), (motion, rng.normal(size=(5, 3, 6)), rng.normal(size=(5, 1500 * scale, 3)))


def gaussian_mixture(scale: int = 1) -> Workload:
    """Four rounds of expectation-maximisation fit 11 Gaussians with full covariances to 9001 points of 21 numbers."""

    def fn(points: Array, means: Array) -> tuple[Array, Array, Array]:
        count, size = means.shape

        def step(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            shares, means, covariances = state
            roots = jnp.linalg.cholesky(jnp.linalg.inv(covariances))
            whitened = jnp.einsum("knd,kde->kne", points - means[:, None], roots)
            log_norms = jnp.log(shares) + jnp.log(jnp.diagonal(roots, axis1=1, axis2=2)).sum(1)
            belongs = jax.nn.softmax(log_norms[:, None] - jnp.sum(whitened**2, -1) / 2, axis=0)
            totals = belongs.sum(1)
            means = belongs @ points / totals[:, None]
            centred = points - means[:, None]
            covariances = jnp.einsum("knd,kne->kde", belongs[..., None] * centred, centred) / totals[:, None, None]
            return totals / len(points), means, covariances + 0.01 * jnp.eye(size)

        start = jnp.full(count, 1 / count), means, jnp.tile(4 * jnp.eye(size), (count, 1, 1))
        fitted: tuple[Array, Array, Array] = lax.fori_loop(0, 4 * scale, step, start)
        return fitted

    rng = Init(29).rng
    centres = rng.normal(0, 1.5, (11, 21))
    points = centres[rng.integers(0, 11, 9001)] + rng.normal(size=(9001, 21))
    return fn, (points, centres + rng.normal(0, 0.5, centres.shape))
