"""The Python samples of docs/tensorflow.md, in order."""

import re
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose


def test_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = keras.Sequential([keras.Input((224, 224, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
    x, labels = np.ones((2, 224, 224, 3), np.float32), np.full((2, 1), 5, np.float32)
    names = {"tf": tf, "model": model, "x": x}
    names |= {"optimizer": keras.optimizers.SGD(0.01), "loss_function": keras.losses.MeanSquaredError()}
    guide = (Path(__file__).parents[2] / "docs/tensorflow.md").read_text()
    for sample in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        exec(sample, names)
    assert_allclose(names["y"], model(x), atol=1e-4)
    assert_allclose(names["predict"](x), model(x), atol=1e-4)
    assert names["train_step"](x, labels) > names["train_step"](x, labels)
