"""The samples of docs/keras.md, in order."""

import re
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

import treadle

ROOT = Path(__file__).parents[2]


def test_samples():
    model = keras.Sequential([keras.Input((224, 224, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
    x, labels = np.ones((2, 224, 224, 3), np.float32), np.full((2, 1), 5, np.float32)
    names = {"tf": tf, "model": model, "x": x, "labels": labels}
    names |= {"optimizer": keras.optimizers.SGD(0.01), "loss_function": keras.losses.MeanSquaredError()}
    for sample in re.findall(r"```python\n(.*?)```", (ROOT / "docs/keras.md").read_text(), re.DOTALL):
        exec(sample, names)
    assert_allclose(names["predict"](x), model(x), atol=1e-4)
    assert names["train_step"](x, labels) > names["train_step"](x, labels)


def test_the_stablehlo_that_tensorflow_prints():
    """The way in that docs/stablehlo.md gives."""
    layer, x = keras.layers.LSTM(3), np.random.default_rng(0).normal(size=(2, 5, 7)).astype(np.float32)
    expected = tf.math.erf(layer(x))
    function = tf.function(lambda x: tf.math.erf(layer(x)), jit_compile=True)
    text = function.experimental_get_compiler_ir(x)(stage="stablehlo")
    assert "mhlo.copy" in text
    assert "mhlo.erf" in text
    weights = [weight.numpy() for weight in layer.weights]
    assert_allclose(treadle.Client().compile(text)(x, *weights)[0], expected, atol=1e-6)
