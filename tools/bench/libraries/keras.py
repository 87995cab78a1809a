"""Keras 3 on JAX: the loss and gradients of one batch, through the stateless API that ``fit`` uses."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np
from jax import Array
from keras import layers

from .common import Workload, flat, normal, weights_like


def convnet() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10),
        ]
    )


def lstm() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((100,), dtype="int32"),
            layers.Embedding(5000, 64),
            layers.Bidirectional(layers.LSTM(64)),
            layers.Dense(10),
        ]
    )


def training_step(model: keras.Model, rng: np.random.Generator, x: np.ndarray) -> Workload:
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    fixed = [v.value for v in model.non_trainable_variables]

    def loss(weights: list[Array], x: Array, y: Array) -> Array:
        return cross_entropy(y, model.stateless_call(weights, fixed, x, training=True)[0])

    def fn(weights: list[Array], x: Array, y: Array) -> tuple[Array, Array]:
        value, gradient = jax.value_and_grad(loss)(weights, x, y)
        return value, flat(gradient)

    weights = weights_like(rng, [v.value for v in model.trainable_variables])
    return fn, (weights, x, rng.integers(0, 10, len(x), np.int32))


def keras_convnet() -> Workload:
    """Two convolutions with max pooling, on 128 images of 28 x 28."""
    rng = np.random.default_rng(12)
    return training_step(convnet(), rng, normal(rng, 128, 28, 28, 1))


def keras_lstm() -> Workload:
    """An embedding and a bidirectional LSTM, on 32 sequences of 100 tokens."""
    rng = np.random.default_rng(13)
    return training_step(lstm(), rng, rng.integers(0, 5000, (32, 100), np.int32))
