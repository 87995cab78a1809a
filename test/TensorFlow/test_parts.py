"""Keras's layers, optimisers, losses and metrics give TensorFlow's results, each as one program."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_cases import AUGMENTATIONS, IMAGE, LAYERS, LOSSES, METRICS, OPTIMIZERS, SERIES, TOKENS, get_arguments
from numpy.testing import assert_allclose

import treadle.tensorflow

# In these a size follows from the data or from a random number, with no bound. XLA compiles for each batch, or fails.
UNBOUNDED = ("CategoryEncoding", "RandomElasticTransform")


def compare(make_step, *calls, atol=2e-5, compiles_once=True):
    """``make_step`` returns a function, and another that lists the variables."""
    results = []
    for decorate in (tf.function, treadle.tensorflow.function):
        keras.utils.set_random_seed(0)
        step, get_variables = make_step()
        step = decorate(step, autograph=False)
        tensors = tf.nest.flatten([[step(*arguments) for arguments in calls], get_variables()])
        results.append([np.asarray(tensor) for tensor in tensors])
    assert count_compilations(step) == 1 or not compiles_once
    for theirs, ours in zip(*results, strict=True):
        assert_allclose(ours, theirs, rtol=2e-4, atol=atol, strict=True)


def count_compilations(function):
    programs = {program for traces in function._traces.values() for program in traces.by_shapes.values()}
    return sum(program.count_compilations() for program in programs)


def differentiate(compute, get_sources):
    with tf.GradientTape() as tape:
        tape.watch(tf.nest.flatten(get_sources()[0]))
        result = compute()
        total = tf.reduce_sum(tf.sin(tf.cast(result, tf.float32)))
    gradients = tape.gradient(total, tf.nest.flatten(get_sources()))
    return result, [tf.convert_to_tensor(gradient) for gradient in gradients if gradient is not None]


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    build, *arguments = LAYERS[name]

    def make_step():
        layer = build()
        layer(*tf.nest.map_structure(tf.constant, arguments))

        def step(*inputs):
            floats = [x for x in tf.nest.flatten(inputs) if x.dtype.is_floating]
            return differentiate(lambda: layer(*inputs, training=True), lambda: (floats, layer.trainable_variables))

        return step, lambda: layer.variables

    compare(
        make_step,
        arguments,
        tf.nest.map_structure(lambda x: x[::-1].copy(), arguments),
        atol=1e-4,
        compiles_once=name not in UNBOUNDED,
    )


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_augmentation(name):
    def make_step():
        layer = AUGMENTATIONS[name]()
        layer.build(IMAGE.shape)
        return lambda x: layer(x, training=True), list

    compare(make_step, [IMAGE], [255 - IMAGE], atol=255 * 2e-5, compiles_once=name not in UNBOUNDED)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_with_dense_and_sparse_gradients(name):
    def make_step():
        model = keras.Sequential(
            [keras.Input((5,), dtype="int32"), keras.layers.Embedding(11, 4), keras.layers.Dense(5)]
        )
        optimizer = OPTIMIZERS[name]()

        def step(tokens):
            with tf.GradientTape() as tape:
                loss = optimizer.scale_loss(tf.reduce_mean(tf.square(model(tokens) - SERIES[:, :5])))
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
            return loss

        return step, lambda: model.variables + optimizer.variables

    compare(make_step, [TOKENS], [TOKENS % 3], [10 - TOKENS])


@pytest.mark.parametrize("name", LOSSES)
def test_loss(name):
    def make_step():
        loss = LOSSES[name]()
        return lambda labels, scores: differentiate(lambda: loss(labels, scores), lambda: [scores]), list

    labels, scores = get_arguments(name)
    compare(make_step, (labels, scores), (labels[::-1], scores))


@pytest.mark.parametrize("name", METRICS)
def test_metric(name):
    def make_step():
        metric = METRICS[name]()
        return lambda labels, scores: metric(labels, scores), lambda: metric.variables

    labels, scores = get_arguments(name)
    compare(make_step, (labels, scores), (labels[::-1], scores))
