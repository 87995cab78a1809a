"""Programs beyond plain arithmetic that jit_compile=True runs: sizes that depend on data, sampling and StableHLO."""

import jax
import keras
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf
from numpy.testing import assert_allclose

import treadle
import treadle.tensorflow

pytestmark = pytest.mark.filterwarnings("error:.*(runs on TensorFlow|was compiled in)")

random = np.random.default_rng(0)
IMAGES, LOGITS = (random.normal(size=size).astype(np.float32) for size in [(6, 2, 5, 5, 2), (6, 7, 3)])
# These keep no row, one row, every row, and then some.
LABELS = np.int32([[0] * 7, [0, 0, 2, 0, 0, 0, 0], [1, 2, 1, 1, 2, 2, 1], *random.integers(3, size=(3, 7))])


def compare(function, *batches):
    """Calls it on each row of the batches. There are enough rows that compiling for each would warn."""
    results = []
    for decorate in (treadle.tensorflow.function, tf.function):
        tf.random.set_seed(5)
        decorated = decorate(function, autograph=False)
        results.append(tf.nest.flatten([decorated(*arguments) for arguments in zip(*batches, strict=True)]))
    for ours, theirs in zip(*results, strict=True):
        assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-4, atol=1e-5, strict=True)


def test_mask_of_a_models_output():
    model = keras.Sequential([keras.Input((5, 5, 2)), keras.layers.Conv2D(3, 3)])

    def keep_large(x):
        y = model(x)
        return tf.boolean_mask(y, y > 0.3)

    compare(keep_large, IMAGES)


def cross_entropy(logits, labels):
    return tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


MASKED_LOSSES = {
    "cross entropy": cross_entropy,
    "mean": lambda logits, labels: tf.reduce_mean(tf.square(logits - tf.one_hot(labels, 3))),
    "Keras's": lambda logits, labels: keras.losses.SparseCategoricalCrossentropy(from_logits=True)(labels, logits),
    "slices": lambda logits, labels: tf.reduce_sum(tf.concat([logits[1:, 0], logits[::2, 1] ** 2], 0)),
    "broadcast": lambda logits, labels: tf.reduce_sum(tf.sin(logits * logits[:1] + tf.reduce_max(logits, 1)[:, None])),
}


@pytest.mark.parametrize("name", MASKED_LOSSES)
def test_masked_loss_and_its_gradient(name):
    def step(logits, labels):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            loss = MASKED_LOSSES[name](tf.boolean_mask(logits, labels > 0), tf.boolean_mask(labels, labels > 0))
        return loss, tf.convert_to_tensor(tape.gradient(loss, logits))

    compare(step, LOGITS, LABELS)


def test_a_masked_condition_is_false_when_it_is_empty():
    up, down = (tf.function(f).get_concrete_function(LOGITS[0]) for f in (tf.exp, tf.negative))

    def choose(x, labels):
        kept = tf.boolean_mask(labels, labels > 0)
        return tf.raw_ops.StatelessIf(cond=kept, input=[x], Tout=[x.dtype], then_branch=up, else_branch=down)

    compare(choose, LOGITS[:2], LABELS[:2])


def test_one_row_of_labels_for_all_the_masked_rows():
    def loss(x, labels):
        kept = tf.boolean_mask(x, labels > 0)
        return tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=kept, labels=tf.nn.softmax(x[:1]))

    compare(loss, LOGITS[1:4], LABELS[1:4])


def test_random_crop_and_its_gradient():
    def crop(x, seed):
        start = tf.cast(tf.random.stateless_uniform([], seed, 0, 5), tf.int32)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(x[start : start + 3, 1])
        return y, tape.gradient(y, x)

    compare(crop, LOGITS, np.arange(12, dtype=np.int32).reshape(6, 2))


def test_window_that_may_pass_the_end_is_cut_short():
    def crop(x, start):
        start = tf.clip_by_value(start, 0, 5)
        return x[start : start + 3]

    compare(crop, LOGITS[:3], np.int32([1, 4, 9]))


SAMPLES = {
    "categorical": lambda x, _: [tf.random.categorical(x[:1], 9), tf.random.categorical(x[:1], 3, tf.int32)],
    "stateless categorical": lambda x, seed: tf.random.stateless_categorical(x[:1], 9, seed),
    "shuffle": lambda x, seed: [tf.random.shuffle(x), tf.random.experimental.stateless_shuffle(x, seed)],
    "gamma": lambda x, seed: [tf.random.gamma([3], x * x + 0.1), tf.random.stateless_gamma([2, 7, 3], seed, abs(x))],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_are_tensorflows(name):
    compare(SAMPLES[name], LOGITS, LABELS[:, 1:3])


def test_samples_move_on_in_a_loop_whose_shapes_change():
    def generate(logits):
        def append(tokens):
            return [tf.concat([tokens, tf.random.categorical(logits[:1], 2, tf.int32)[0]], 0)]

        return tf.while_loop(lambda tokens: tf.size(tokens) < 9, append, [tf.constant([0])], [tf.TensorShape([None])])

    compare(generate, LOGITS[:2])


def test_categorical_rows_follow_their_distributions():
    """TensorFlow's own numbers depend on how it divides the rows between threads."""
    classes = treadle.tensorflow.function(tf.random.categorical)(LOGITS[0], 20000, seed=1).numpy()
    shares = (classes[..., None] == np.arange(3)).mean(1)
    assert_allclose(shares, tf.nn.softmax(LOGITS[0]), atol=4 * np.sqrt(0.25 / 20000))


def test_random_integers_need_a_range():
    draw = treadle.tensorflow.function(lambda end: tf.random.stateless_uniform([3], [1, 2], 5, end, tf.int32))
    assert draw(np.int32(6)).numpy().tolist() == [5, 5, 5]
    with pytest.raises(treadle.Error, match="expected a minimum below the maximum"):
        draw(np.int32(5))


def test_generator():
    def run(decorate):
        generator = tf.random.Generator.from_seed(3)
        draw = decorate(lambda: [generator.normal([5]), generator.uniform([3]), generator.make_seeds(2)])
        return tf.nest.flatten([draw(), draw(), generator.state])

    for ours, theirs in zip(run(treadle.tensorflow.function), run(tf.function), strict=True):
        assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-5)


@pytest.mark.parametrize("shapes", [None, ["b, 3"]])
def test_jax2tf_and_its_gradient(shapes):
    converted = jax2tf.convert(
        lambda x: jax.lax.fori_loop(0, 3, lambda _, y: jax.numpy.tanh(y @ x.T @ x / x.shape[0]), x),
        polymorphic_shapes=shapes,
        native_serialization_platforms=["cpu"],
    )

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = converted(x * 2)
        return y, tape.gradient(y, x)

    compare(step, LOGITS)


def test_jax2tf_for_another_platform():
    def run(platforms, *disabled):
        options = {"native_serialization_platforms": platforms, "native_serialization_disabled_checks": disabled}
        return treadle.tensorflow.function(jax2tf.convert(jax.numpy.tanh, **options), autograph=False)(LOGITS)

    with pytest.raises(treadle.Error, match="expected a module for cpu or cuda, but it is only for tpu"):
        run(["tpu"])
    for result in run(["tpu", "cpu"]), run(["tpu"], jax2tf.DisabledSafetyCheck.platform()):
        assert_allclose(result, np.tanh(np.float64(LOGITS)), rtol=1e-5)
