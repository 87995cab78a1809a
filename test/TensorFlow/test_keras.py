"""treadle.tensorflow.accelerate gives what Keras does by itself."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose

import treadle
from treadle.tensorflow import accelerate

pytestmark = pytest.mark.filterwarnings("error:.*(runs on TensorFlow|was compiled in)")

random = np.random.default_rng(0)
X, LABELS = random.normal(size=(23, 5)).astype(np.float32), random.integers(3, size=23)
TOKENS = random.integers(11, size=(23, 4), dtype=np.int32)


def classifier():
    hidden = [layers.Dense(7, "tanh"), layers.BatchNormalization(), layers.Dropout(0.3)]
    return keras.Sequential([keras.Input((5,)), *hidden, layers.Dense(3, "softmax")])


def compare(build, use, **options):
    """``use`` takes a model and returns numbers, which must be the same on Treadle, as must the weights."""
    results = []
    for prepare in (lambda model: accelerate(model, **options), lambda model: model):
        keras.utils.set_random_seed(0)
        model = prepare(build())
        results.append(tf.nest.flatten([use(model), model.get_weights()]))
    for ours, theirs in zip(*results, strict=True):
        assert_allclose(ours, theirs, rtol=1e-4, atol=2e-6, strict=True)


def test_fit_evaluate_and_predict_through_a_second_compile():
    def use(model):
        model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
        weights = {0: 1.0, 1: 2.5, 2: 0.3}
        first = model.fit(X, LABELS, 8, 2, 0, validation_split=0.2, shuffle=False, class_weight=weights)
        model.layers[0].trainable = False
        model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"])
        halve = keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)
        second = model.fit(X, LABELS, 23, 2, 0, [halve], shuffle=False)
        later = [model.optimizer.iterations.numpy(), model.evaluate(X, LABELS, 0, 0), model.predict(X, 9, 0)]
        return first.history, second.history, later

    compare(classifier, use)


@pytest.mark.parametrize("call", ["fit", "evaluate", "predict"])
def test_it_is_treadle_that_runs(call):
    model = keras.Sequential([keras.Input((5,)), layers.Dense(1), layers.Lambda(tf.math.special.dawsn)])
    model.compile("sgd", "mse")
    model.predict(X, verbose=0)
    accelerate(model).compile("sgd", "mae")
    with pytest.raises(treadle.Error, match="unsupported ops: Dawsn"):
        getattr(model, call)(*[X, X[:, :1]][: 1 if call == "predict" else 2], verbose=0)


def test_callbacks_read_and_write_weights_between_batches():
    def use(model):
        kernel, seen = model.layers[0].kernel, []

        class Shrink(keras.callbacks.Callback):
            def on_train_batch_end(self, batch, logs=None):
                seen.append(tf.convert_to_tensor(kernel))
                if batch == 1:
                    kernel.assign_sub(kernel * 0.3)

        model.compile("sgd", "sparse_categorical_crossentropy")
        model.fit(X[:20], LABELS[:20], 5, 1, 0, [Shrink()], shuffle=False)
        return [tensor.numpy() for tensor in seen]

    compare(classifier, use)


@pytest.mark.parametrize("op_by_op", [False, True])
def test_dataset_of_unknown_length_with_several_steps_at_once(op_by_op):
    def build():
        x, tokens = keras.Input((5,)), keras.Input((4,), dtype="int32")
        pooled = layers.GlobalAveragePooling1D()(layers.Embedding(11, 5)(tokens))
        return keras.Model({"x": x, "tokens": tokens}, {"a": layers.Dense(1)(x + pooled), "b": x * pooled})

    def use(model):
        pairs = {"x": X[:20], "tokens": TOKENS[:20]}, {"a": X[:20, :1], "b": X[:20] ** 2}
        dataset = tf.data.Dataset.from_tensor_slices(pairs).filter(lambda *_: True).batch(4)
        model.compile("sgd", {"a": "mse", "b": "mae"}, steps_per_execution=2)
        return model.fit(dataset, epochs=2, verbose=0, shuffle=False).history, model.predict(dataset, verbose=0)

    compare(build, use, op_by_op=op_by_op)


@pytest.mark.parametrize("optimizer", ["rmsprop", "adagrad"])
def test_sparse_updates(optimizer):
    def use(model):
        model.compile(optimizer, "mse")
        return model.fit(TOKENS[:21], X[:21, :4, None], 3, 1, 0, shuffle=False).history

    compare(lambda: keras.Sequential([keras.Input((4,), dtype="int32"), layers.Embedding(11, 3), layers.Dense(1)]), use)


def test_single_batches_with_a_step_of_ones_own_and_an_absent_input():
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(1)

        def call(self, inputs):
            return self.dense(inputs["x"]) + (1 if inputs["offset"] is None else inputs["offset"])

        def train_step(self, data):
            return super().train_step(data) | {"largest": tf.reduce_max(self.dense.kernel)}

    def use(model):
        inputs, y = {"x": X, "offset": None}, X[:, :1]
        model(inputs)
        model.compile("adam", "mse")
        single = [model.train_on_batch(inputs, y, return_dict=True), model.test_on_batch(inputs, y)]
        return single, model.predict_on_batch(inputs), model.fit(inputs, y, 2, verbose=0, shuffle=False).history

    compare(Model, use)


def test_saved_afterwards(tmp_path):
    model = accelerate(classifier())
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(X, LABELS, verbose=0)
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "saved", verbose=False)
    expected = model.predict(X, verbose=0)
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(X), expected, atol=1e-6)
    loaded = tf.saved_model.load(tmp_path / "saved")
    assert_allclose(loaded.serve(X), expected, atol=1e-6)


def test_what_does_not_run_on_treadle_says_so():
    with pytest.raises(TypeError, match=r"expected a keras\.Model, but got Dense"):
        accelerate(layers.Dense(1))
    model = accelerate(classifier())
    model.compile(run_eagerly=True)
    with pytest.warns(RuntimeWarning, match="runs on TensorFlow.*run_eagerly=True"):
        assert_allclose(model.predict(X, verbose=0), model(X), atol=1e-6)
