"""Keras models with random weights, for the comparison with TensorFlow and for its tests."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

VOCABULARY = 8000


def application(name: str, side: int = 224) -> Any:
    model = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3))
    # With the statistics that they start with, a deep model's activations vanish.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(example(model, 4), training=True)
    return model


def transformer_encoder(length: int = 128, width: int = 256, heads: int = 4, dropout: float = 0.0) -> Any:
    tokens = keras.Input((length,), dtype="int32")
    x = keras.layers.Embedding(VOCABULARY, width)(tokens)
    for _ in range(2):
        attended = keras.layers.MultiHeadAttention(heads, width // heads, dropout=dropout)(x, x)
        x = keras.layers.LayerNormalization()(x + attended)
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(width)(hidden))
    return keras.Model(tokens, keras.layers.Dense(10)(keras.layers.GlobalAveragePooling1D()(x)))


def convolutional_network() -> Any:
    """The network of Keras's introductory example for MNIST."""
    stages = [keras.Input((28, 28, 1))]
    for channels in (32, 64):
        stages += [keras.layers.Conv2D(channels, 3, activation="relu"), keras.layers.MaxPooling2D()]
    return keras.Sequential([*stages, keras.layers.Flatten(), keras.layers.Dropout(0.5), keras.layers.Dense(10)])


def example(model: Any, batch: int) -> NDArray[Any]:
    (tensor,) = model.inputs
    shape, random = (batch, *tensor.shape[1:]), np.random.default_rng(batch)
    if tensor.dtype == "int32":
        return random.integers(VOCABULARY, size=shape, dtype=np.int32)
    return random.normal(size=shape).astype(np.float32)


BENCHMARKS: dict[str, Callable[[], Any]] = {
    "ResNet50": lambda: application("ResNet50"),
    "MobileNetV2": lambda: application("MobileNetV2"),
    "EfficientNetB0": lambda: application("EfficientNetB0"),
    "Transformer": transformer_encoder,
}
