"""Trains a small classifier on Treadle, and checks it against NumPy.

The whole of training, with its loop and its gradients, is one compiled program.
"""

import sys
import time
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

CLASSES = 3
WIDTHS = (2, 128, 128, CLASSES)
STEPS = 300
LEARNING_RATE = 0.2

Layers = list[tuple[Array, Array]]
HostLayers = list[tuple[np.ndarray, np.ndarray]]


def make_spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points on interleaved spirals, and which spiral each is on."""
    labels = rng.integers(CLASSES, size=count)
    radius = rng.uniform(0.2, 2, count)
    angle = 2 * np.pi * labels / CLASSES + 1.5 * radius + rng.normal(0, 0.15, count)
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1), labels


def predict(layers: Layers, x: Array) -> Array:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    return x @ weights + bias


def loss(layers: Layers, x: Array, labels: Array) -> Array:
    log_probabilities = jax.nn.log_softmax(predict(layers, x))
    return -jnp.take_along_axis(log_probabilities, labels[:, None], 1).mean()


def train(layers: Layers, x: Array, labels: Array) -> Array:
    """Runs gradient descent, and returns what the trained model says of `x`."""

    def step(_: Array, layers: Layers) -> Layers:
        gradients = jax.grad(loss)(layers, x, labels)
        return list(jax.tree.map(lambda p, g: p - LEARNING_RATE * g, layers, gradients))

    return predict(jax.lax.fori_loop(0, STEPS, step, layers), x)


def train_in_numpy(layers: HostLayers, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The same in float64, with the gradients worked out by hand."""

    def forward() -> list[np.ndarray]:
        values = [x]
        for weights, bias in layers[:-1]:
            values.append(np.tanh(values[-1] @ weights + bias))
        return [*values, values[-1] @ layers[-1][0] + layers[-1][1]]

    layers = list(layers)
    for _ in range(STEPS):
        *inputs, logits = forward()
        odds = np.exp(logits - logits.max(1, keepdims=True))
        slope = (odds / odds.sum(1, keepdims=True) - np.eye(CLASSES)[labels]) / len(x)
        for i, (weights, bias) in reversed(list(enumerate(layers))):
            layers[i] = weights - LEARNING_RATE * inputs[i].T @ slope, bias - LEARNING_RATE * slope.sum(0)
            slope = slope @ weights.T * (1 - inputs[i] ** 2)
    return forward()[-1]


def main() -> int:
    jax.config.update("jax_platforms", "treadle")  # Or set JAX_PLATFORMS=treadle.
    rng = np.random.default_rng(0)
    x, labels = make_spirals(rng, 512)
    layers = [(rng.normal(0, m**-0.5, (m, n)), rng.normal(0, 0.5, n)) for m, n in pairwise(WIDTHS)]
    args = jax.device_put((layers, x, labels))
    print(f"Training a {'-'.join(map(str, WIDTHS))} network for {STEPS} steps on {jax.devices()[0]!r}")

    lowered = jax.jit(train).lower(*args)
    start = time.perf_counter()
    compiled = lowered.compile()
    print(f"compile time: {(time.perf_counter() - start) * 1e3:.0f} ms")

    start = time.perf_counter()
    logits = np.asarray(compiled(*args))
    print(f"run time:     {(time.perf_counter() - start) * 1e3:.0f} ms")
    print(f"accuracy:     {(logits.argmax(1) == labels).mean():.1%}")

    expected = train_in_numpy(layers, x, labels)
    error = np.abs(logits - expected).max() / np.abs(expected).max()
    agrees = error < 1e-4
    print(f"{'agrees with' if agrees else 'DIFFERS from'} NumPy: relative error {error:.1e}")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
