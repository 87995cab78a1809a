"""The samples of docs/tensorflow.md, in order."""

import os
import re
import subprocess
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose

ROOT = Path(__file__).parents[2]


def test_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = keras.Sequential([keras.Input((224, 224, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
    x, labels = np.ones((2, 224, 224, 3), np.float32), np.full((2, 1), 5, np.float32)
    names = {"np": np, "tf": tf, "model": model, "x": x, "labels": labels}
    names |= {"optimizer": keras.optimizers.SGD(0.01), "loss_function": keras.losses.MeanSquaredError()}
    monkeypatch.setenv("PATH", str(ROOT / "build/bin"), prepend=os.pathsep)
    for language, sample in re.findall(
        r"```(python|sh)\n(.*?)```", (ROOT / "docs/tensorflow.md").read_text(), re.DOTALL
    ):
        if language == "python":
            exec(sample, names)
        else:
            script = re.sub(r"(.*)# lists the likely.*", r"(\1 || true) 2>&1 | grep inputs", sample)
            subprocess.run(["bash", "-exc", script], check=True)
    for file in ("y.npz", "compiled.npz"):
        assert_allclose(*np.load(file).values(), model(x), atol=1e-4)
    assert_allclose(names["y"], model(x), atol=1e-4)
    assert_allclose(names["predict"](x), model(x), atol=1e-4)
    assert names["train_step"](x, labels) > names["train_step"](x, labels)
