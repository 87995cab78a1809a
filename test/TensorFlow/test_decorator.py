"""treadle.tensorflow, as a TensorFlow user meets it."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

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
    inner = treadle.tensorflow.function(lambda x: x * 2 if x[0, 0] < 0 else x)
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


def test_an_accumulator_outside_gets_its_derivative_and_a_warning():
    x, square = tf.constant(3.0), treadle.tensorflow.function(tf.square)
    with tf.autodiff.ForwardAccumulator(x, tf.constant(0.5)) as accumulator:
        assert square(tf.constant(2.0)) == 4
        with pytest.warns(RuntimeWarning, match="accumulator"):
            y = square(x)
    assert accumulator.jvp(y) == 3


class Scaled(tf.experimental.ExtensionType):
    values: tf.Tensor
    factor: float


COMPOSITES = {
    "slices": (lambda x: tf.IndexedSlices(x, tf.constant([2, 0, 2]), tf.constant([5, 4])), tf.convert_to_tensor),
    "slices of no shape": (lambda x: tf.IndexedSlices(x, tf.constant([2, 0, 2])), lambda slices: slices.values),
    "sparse": (lambda x: tf.sparse.from_dense(tf.nn.relu(x)), tf.sparse.to_dense),
    "ragged": (lambda x: tf.RaggedTensor.from_row_lengths(x, [1, 0, 2]), lambda rows: tf.reduce_sum(rows, 1)),
    "extension": (lambda x: Scaled(x, 1.5), lambda scaled: scaled.values * scaled.factor),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_composite_arguments_are_traced_once(name):
    make, use = COMPOSITES[name]
    function = treadle.tensorflow.function(lambda before, x, after: before * use(x) + after, autograph=False)
    for x in map(make, map(tf.constant, (X, -X, X / 3))):
        assert_allclose(function(X[0], x, X[1]), X[0] * use(x) + X[1], atol=1e-6)
    assert function.experimental_get_tracing_count() == 1


def test_one_variable_in_place_of_two():
    first, second = tf.Variable(1.0), tf.Variable(2.0)
    multiply = treadle.tensorflow.function(lambda a, b: a * b).get_concrete_function(first, second)
    assert multiply(second, second) == 4
    add = treadle.tensorflow.function(lambda a, b: a.assign_add(1) + b.assign_add(10))
    with pytest.raises(ValueError, match="assigns a variable that it is given twice"):
        add.get_concrete_function(first, second)(first, first)
    add.get_concrete_function(first, first)(first, first)
    assert first == 12


def test_input_signature():
    class Scaler:
        def __init__(self, factor):
            self.factor = tf.Variable(factor)

        @treadle.tensorflow.function(input_signature=[tf.TensorSpec([None, 4]), tf.TensorSpec([])], jit_compile=True)
        def scale(self, x, offset=1.0):
            return x * self.factor + offset

    first, second = Scaler(2.0), Scaler(3.0)
    assert_allclose(first.scale(X), X * 2 + 1, atol=1e-6)
    assert_allclose(first.scale(X[:2].tolist(), offset=5), X[:2] * 2 + 5, atol=1e-6)
    assert first.scale.experimental_get_tracing_count() == 1
    assert_allclose(second.scale(X), X * 3 + 1, atol=1e-6)
    with pytest.raises(TypeError, match=r"shape=\(None, 4\)"):
        first.scale(X.T)


def test_reduce_retracing():
    shapes = []

    @treadle.tensorflow.function(reduce_retracing=True)
    def total(x):
        shapes.append(x.shape)
        return tf.reduce_sum(x, 0)

    for x in (X, X[:2], X[:1], X, X.T):
        assert_allclose(total(x), x.sum(0), atol=1e-6)
    assert shapes == [(3, 4), (None, 4), (None, None)]


def test_other_options():
    def halve(x):
        return x / 2 if x > 0 else x

    assert treadle.tensorflow.function(halve, jit_compile=False)(np.float32(3)) == 1.5
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError):
        treadle.tensorflow.function(halve, autograph=False)(np.float32(3))
    with pytest.raises(TypeError, match="jit_compil"):
        treadle.tensorflow.function(halve, jit_compil=True)
    with pytest.raises(ValueError, match="cannot go with op_by_op"):
        treadle.tensorflow.function(halve, jit_compile=True, op_by_op=True)


def test_concrete_function():
    @treadle.tensorflow.function
    def add(total, x, power):
        tf.debugging.assert_less(x, 9.0, "too large")
        return {"total": total.assign_add(tf.reduce_sum(x**power))}

    total = tf.Variable(1.0)
    concrete = add.get_concrete_function(total, tf.TensorSpec([None, 4]), power=2)
    assert concrete.structured_outputs["total"].shape == ()
    assert_allclose(concrete(total, tf.constant(X), 2)["total"], 1 + (X**2).sum(), rtol=1e-6)
    with pytest.raises(treadle.Error, match="too large"):
        concrete(total, tf.constant(X + 9), 2)
    assert_allclose(total, 1 + (X**2).sum(), rtol=1e-6)


@pytest.mark.parametrize(
    ("make_argument", "cause"),
    [(int, "Python arguments"), (np.int32, "depends on the value"), (lambda size: np.ones(size, np.int32), "shapes")],
)
def test_repeated_compiling_gets_one_warning(make_argument, cause):
    count = treadle.tensorflow.function(lambda sizes: tf.range(tf.reduce_sum(sizes)))
    with pytest.warns(RuntimeWarning, match=f"was compiled in 5 of its last 7 calls, .*{cause}") as caught:
        lengths = [len(count(make_argument(size))) for size in (1, 2, 2, 2, 3, 4, 5, 6)]
    assert (lengths, len(caught)) == ([1, 2, 2, 2, 3, 4, 5, 6], 1)


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16, tf.int64])
def test_variables_keep_tensorflows_rules(dtype):
    """Whoever writes next, a value that has been read does not change, and the other side sees the new one."""

    def run(decorate):
        variable, seen = tf.Variable(tf.cast(X * 20, dtype)), []
        add, read = decorate(lambda: variable.assign_add(tf.ones_like(variable))), decorate(lambda: variable * 2)
        changes = [
            lambda: variable.assign_sub(tf.ones_like(variable) * 3),
            lambda: variable.scatter_add(tf.IndexedSlices(tf.ones([1, 4], dtype), tf.constant([1]))),
            lambda: variable[0].assign(variable[2]),
        ]
        for change in changes:
            for step in (add, change, read, change, read, add, add, variable.read_value, change):
                result = step()
                seen.append(None if step is change else result)
        return np.float32([tensor.numpy() for tensor in [*seen, variable] if tensor is not None])

    assert_allclose(run(treadle.tensorflow.function), run(tf.function), rtol=1e-6)


def test_variables_are_not_copied(monkeypatch):
    variable, client = tf.Variable(tf.ones([1000])), treadle.Client()
    variable.sparse_read([0])
    double = treadle.tensorflow.function(lambda: variable.assign(variable * 2), client=client)
    double()
    # These are the ways in and out for a value that the two sides do not share already.
    monkeypatch.delattr(treadle.Client, "put")
    monkeypatch.delattr(treadle.Array, "__array__")
    assert [double().numpy()[-1] for _ in range(3)] == [4, 8, 16]


def test_result_does_not_follow_its_argument():
    variable, x = tf.Variable(X), X * 2
    result = treadle.tensorflow.function(lambda x: (variable.assign(x), x), op_by_op=True)(x)
    x += 1
    assert_allclose([*result, variable, treadle.tensorflow.function(lambda: variable + 0)()], [X * 2] * 4)


def test_results_of_every_type():
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 half float32 double bfloat16 complex64 complex128"

    def cast(x):
        return [tf.cast(part, name) for name in names.split() for part in (x, x[1, 2], x[:0])]

    for ours, theirs in zip(treadle.tensorflow.function(cast)(abs(X) * 9), cast(abs(X) * 9), strict=True):
        assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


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
        with pytest.raises(treadle.Error, match=r"SavedModel has no signatures|a checkpoint\. Load it"):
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
