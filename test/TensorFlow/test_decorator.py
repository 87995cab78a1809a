"""treadle.tensorflow, as a TensorFlow user meets it."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import treadle
import treadle.tensorflow

pytestmark = pytest.mark.filterwarnings("error:.*runs on TensorFlow")

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)


def dense():
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, "tanh")])


def test_structures_and_python_arguments():
    traces = []

    @treadle.tensorflow.function
    def scale(inputs, *, factor=2, offset=None):
        traces.append(factor)
        return {"sum": inputs["a"] * factor + inputs["b"][0], "offset": offset}

    inputs = {"b": [tf.constant(X)], "a": X + 1}
    assert scale(inputs)["offset"] is None
    assert_allclose(scale(inputs, factor=3, offset=X)["sum"], 4 * X + 3, rtol=1e-6)
    assert_allclose(scale({"b": [X], "a": X})["sum"], 3 * X, rtol=1e-6)
    assert_allclose(scale({"a": X[0], "b": [X]})["sum"], 2 * X[0] + X, rtol=1e-6)
    assert traces == [2, 3, 2]


def test_model_sees_new_weights():
    model = dense()
    compiled = treadle.tensorflow.function(model)
    for _ in range(2):
        assert_allclose(compiled(X, training=False), model(X), atol=1e-6)
        model.set_weights([weights + 1 for weights in model.get_weights()])


def test_method_that_creates_its_variable():
    class Counter:
        total = None

        @treadle.tensorflow.function
        def add(self, x):
            if self.total is None:
                self.total = tf.Variable(tf.ones_like(X))
            self.total.assign_add(x)

    first, second = Counter(), Counter()
    for counter in (first, second, first):
        assert counter.add(X) is None
    assert_allclose([first.total, second.total], [2 * X + 1, X + 1], atol=1e-6)


def test_failed_assertion_leaves_variables_alone():
    total = tf.Variable(1.0)

    @treadle.tensorflow.function
    def add(x):
        total.assign_add(x)
        tf.debugging.assert_positive(x, "too small")

    add(np.float32(2))
    with pytest.raises(treadle.Error, match="too small"):
        add(np.float32(-5))
    assert total.numpy() == 3


def test_inside_another_trace():
    inner = treadle.tensorflow.function(lambda x: x * 2)
    assert_allclose(treadle.tensorflow.function(lambda x: inner(x) + 1)(X), 2 * X + 1, atol=1e-6)


def test_fit():
    def fit(on_treadle):
        keras.utils.set_random_seed(0)
        model = dense()
        model.compile("sgd", "mse", run_eagerly=on_treadle)
        if on_treadle:
            model.train_step = treadle.tensorflow.function(model.train_step)
        return model.fit(X, X[:, :2], batch_size=2, epochs=3, shuffle=False, verbose=0).history["loss"]

    assert_allclose(fit(True), fit(False), rtol=1e-5)


@pytest.mark.parametrize("metrics", [None, ["mae"]])
def test_fit_follows_a_second_compile(metrics):
    def fit(on_treadle):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), keras.layers.Dense(2)])
        if on_treadle:
            model.train_step = treadle.tensorflow.function(model.train_step)
        optimizer, results = keras.optimizers.SGD(0.1), []
        for setup in [("adam", "mse"), (optimizer, "mse"), (optimizer, "mae")]:
            model.compile(*setup, metrics=metrics, run_eagerly=on_treadle)
            results += model.fit(X, X[:, :2], epochs=2, shuffle=False, verbose=0).history["loss"]
            model.layers[0].trainable = False
        return np.concatenate([results, [optimizer.iterations.numpy()], *map(np.ravel, model.get_weights())])

    assert_allclose(fit(True), fit(False), rtol=1e-4, atol=1e-6)


def test_running_on_tensorflow_gets_a_warning():
    model = dense()
    model.predict_step = treadle.tensorflow.function(model.predict_step)
    with pytest.warns(RuntimeWarning, match="'predict_step' runs on TensorFlow and not on Treadle"):
        assert_allclose(model.predict(X, verbose=0), model(X), atol=1e-6)
    with pytest.warns(RuntimeWarning, match="tracing its caller"):
        tf.function(treadle.tensorflow.function(tf.square))(X)


def test_a_tape_outside_gets_its_gradients_and_a_warning():
    scale, x = tf.Variable(3.0), tf.constant(2.0)
    by_variable, square = map(treadle.tensorflow.function, (lambda x: scale * x, tf.square))
    with tf.GradientTape() as tape:
        assert square(x) == 4
        with pytest.warns(RuntimeWarning, match="gradient tape"):
            total = by_variable(x)
        with pytest.warns(RuntimeWarning, match="gradient tape"):
            total += square(total)
    assert tape.gradient(total, scale) == 2 + 2 * 6 * 2


def test_freeze(tmp_path):
    model = dense()
    feeds, fetches = treadle.tensorflow.freeze(model, tmp_path / "model.pb", tf.TensorSpec([None, 4]))
    (result,) = treadle.Graph(tmp_path / "model.pb", fetches)({feeds[0]: X})
    assert_allclose(result, model(X), atol=1e-6)


def test_saved_model_and_checkpoint_are_explained(tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(X)
    tf.saved_model.save(module, tmp_path / "saved")
    tf.train.Checkpoint(module).save(tmp_path / "checkpoints/step")
    files = [tmp_path / "saved", tmp_path / "saved/saved_model.pb", tmp_path / "checkpoints"]
    for path in files + list((tmp_path / "checkpoints").iterdir()):
        with pytest.raises(treadle.Error, match=r"(SavedModel|checkpoint)\. To freeze it"):
            treadle.Graph(path, "x")


@pytest.mark.parametrize("modules", ["tensorflow, jax, treadle", "treadle; treadle.Client(); import jax, tensorflow"])
def test_one_process_with_jax(modules):
    code = f"""if True:
        import {modules}
        import numpy, treadle.tensorflow
        x = numpy.float32([1, 2])
        results = [treadle.tensorflow.function(tensorflow.square)(x)]
        results += [tensorflow.function(tensorflow.square, jit_compile=True)(x)]
        results += [jax.jit(jax.numpy.square)(jax.device_put(x, jax.devices(name)[0])) for name in ("cpu", "treadle")]
        print(numpy.array(results).sum(0))
    """
    environment = os.environ | {"JAX_PLATFORMS": "cpu,treadle"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "[ 4. 16.]\n"), done.stderr
