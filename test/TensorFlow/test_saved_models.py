"""SavedModels that TensorFlow has just written. test_models.py has the large ones."""

import os
import re
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

import treadle
import treadle.tensorflow
from keras_models import example

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    keras.utils.set_random_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(ROOT / "build/bin"), prepend=os.pathsep)


def test_the_samples_of_the_guide():
    model = keras.Sequential([keras.Input((224, 224, 3)), layers.MaxPooling2D(112), layers.Flatten(), layers.Dense(3)])
    x = example(model, 2)
    names = {"np": np, "tf": tf, "treadle": treadle, "model": model, "x": x}
    for language, sample in re.findall(r"(?s)```(python|sh)\n(.*?)```", (ROOT / "docs/tensorflow.md").read_text()):
        if language == "python":
            exec(sample, names)
        else:
            script = re.sub(r"(.*)# lists the likely.*", r"(\1 || true) 2>&1 | grep inputs", sample)
            subprocess.run(["bash", "-exc", script], check=True)
    written = [np.load(f"{name}.npz")["output_0"] for name in ("y", "compiled")]
    written += [np.load(f"{name}.npz")["Identity:0"] for name in ("frozen", "library")]
    for y in names["y"], names["z"], *written:
        assert_allclose(y, model(x), atol=1e-5)


def test_a_keras_file_runs_from_c_at_several_batch_sizes():
    convolution = [layers.Conv2D(8, 3), layers.BatchNormalization(), layers.ReLU(), layers.Dropout(0.5)]
    model = keras.Sequential([keras.Input((16, 16, 3)), *convolution, layers.Flatten(), layers.Dense(10)])
    model(example(model, 4), training=True)
    model.save("model.keras")
    with pytest.raises(treadle.Error, match=r"this is a Keras model.*model.export\(folder\)"):
        treadle.Graph("model.keras")
    keras.saving.load_model("model.keras").export("model")

    library = ROOT / "build/lib"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lTreadle", "-lTreadleRuntime"]
    subprocess.run(["clang-22", ROOT / "docs/examples/embedding/predict.c", *flags], check=True)
    for batch, line in zip((1, 3, 9), subprocess.check_output("./a.out", text=True).splitlines(), strict=True):
        x = np.float32(np.arange(batch * 768) % 17 / 7 - 1).reshape(batch, 16, 16, 3)
        assert_allclose(np.float32(line.removeprefix("output_0:").split()), np.ravel(model(x)), atol=1e-5)


def test_named_inputs_and_outputs_with_two_open_sizes():
    ids, age = keras.Input((None,), dtype="int32", name="ids"), keras.Input((1,), name="age")
    hidden = layers.Concatenate()([layers.LSTM(5)(layers.Embedding(9, 4, mask_zero=True)(ids)), age])
    outputs = {"score": layers.Dense(1)(hidden), "cls": layers.Dense(3, "softmax")(hidden)}
    model, random = keras.Model({"ids": ids, "age": age}, outputs), np.random.default_rng(0)
    model.export("model")
    graph = treadle.Graph("model")
    for size in (1, 4), (3, 7):
        feeds = {"ids": random.integers(9, size=size, dtype=np.int32), "age": random.random((size[0], 1), np.float32)}
        ours, theirs = graph(feeds), model(feeds)
        assert ours.keys() == theirs.keys()
        for name in theirs:
            assert_allclose(ours[name], theirs[name], atol=1e-5)


def test_a_trained_keras_model_that_tensorflow_saved():
    """Unlike `export`, this restores copies of the variables, and not those that the signature reads."""
    model = keras.Sequential([keras.Input((4,)), layers.Dense(4, "tanh"), layers.BatchNormalization(), layers.Dense(4)])
    x = example(model, 5)
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(x, x)
    tf.saved_model.save(model, "model")
    assert_allclose(treadle.Graph("model", "output_0")(x), model(x), atol=1e-5)


def test_variables_of_every_type():
    types = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64"
    module, values = tf.Module(), np.random.default_rng(0).uniform(0, 99, (3, 5)) * (np.arange(5) % 2)
    module.all = {name: tf.Variable(values.astype(tf.as_dtype(name).as_numpy_dtype)) for name in types.split()}
    module.all["empty"] = tf.Variable(np.zeros((0, 2), np.float32))
    read = tf.function(lambda: {name: variable.read_value() for name, variable in module.all.items()})
    tf.saved_model.save(module, "model", read.get_concrete_function())
    results = treadle.Graph("model")()
    for name, variable in module.all.items():
        assert_array_equal(results[name], variable.numpy(), strict=True)


def test_freeze_says_that_a_saved_model_needs_none():
    keras.Sequential([keras.Input((3,)), layers.Dense(2)]).export("model")
    loaded = tf.saved_model.load("model")
    for target in "model", loaded, loaded.signatures["serving_default"]:
        with pytest.raises(TypeError, match="A SavedModel needs no freezing"):
            treadle.tensorflow.freeze(target, "frozen.pb")
