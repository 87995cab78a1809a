"""Real models and training steps give TensorFlow's answers, whole and op by op."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose
from tensorflow.python.compiler.xla.experimental import xla_sharding
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import keras_models
import treadle
import treadle.tensorflow
from keras_models import example, transformer_encoder

X = np.arange(-10, 14, dtype=np.float32).reshape(4, 6) / 7


@pytest.fixture(autouse=True)
def seed():
    keras.utils.set_random_seed(0)


def assert_close(ours, theirs, tolerance=1e-4):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    # Where terms cancel, the error follows the size of a typical element.
    assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).sum() / max(theirs.size, 1))


def check_frozen(function, inputs, uses=(), lower_control_flow=False, tolerance=1e-4):
    spec = tf.TensorSpec((None, *inputs[0].shape[1:]), inputs[0].dtype)
    concrete = tf.function(lambda x: function(x)).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=lower_control_flow)
    definition = frozen.graph.as_graph_def()
    assert set(uses) <= {node.op for node in definition.node}
    expected = [concrete(tf.constant(x)).numpy() for x in inputs]
    for op_by_op in (False, True):
        graph = treadle.Graph(definition.SerializeToString(), frozen.outputs[0].name, op_by_op=op_by_op)
        for x, theirs in zip(inputs, expected, strict=True):
            assert_close(graph(x), theirs, tolerance)


@pytest.fixture(params=["frozen", "saved"])
def check_model(request, tmp_path):
    """Compares a model's frozen graph, or else its SavedModel, with TensorFlow."""

    def check_saved(model, inputs, uses=(), tolerance=1e-4):
        model.export(tmp_path, verbose=False)
        expected = [model(x).numpy() for x in inputs]
        for op_by_op in (False, True):
            graph = treadle.Graph(tmp_path, op_by_op=op_by_op)
            for x, theirs in zip(inputs, expected, strict=True):
                assert_close(graph(x)["output_0"], theirs, tolerance)

    return check_frozen if request.param == "frozen" else check_saved


@pytest.mark.parametrize(
    "name", "ResNet50 MobileNetV2 EfficientNetB0 DenseNet121 InceptionV3 MobileNetV3Small ConvNeXtTiny".split()
)
def test_application(check_model, name):
    model = keras_models.application(name, side=128)
    check_model(model, [example(model, 2)], tolerance=1e-3)


def test_transformer_encoder(check_model):
    model = transformer_encoder(length=16, width=64)
    check_model(model, [example(model, 1), example(model, 3)], uses=["Einsum"])


def test_u_net(check_model):
    image = keras.Input((32, 32, 3))
    top = layers.LeakyReLU()(layers.Conv2D(8, 3, padding="same")(image))
    middle = layers.Conv2D(16, 3, padding="same", dilation_rate=2, activation="relu")(layers.MaxPooling2D()(top))
    bottom = layers.UpSampling2D()(layers.Conv2D(16, 3, strides=2, padding="same")(middle))
    up = layers.Conv2DTranspose(8, 3, strides=2, padding="same")(layers.Concatenate()([bottom, middle]))
    smooth = layers.UpSampling2D(interpolation="bilinear")(middle)
    model = keras.Model(image, layers.Conv2D(2, 1)(layers.Concatenate()([up, smooth, top])))
    check_model(model, [example(model, 2)], uses=["Conv2DBackpropInput", "ResizeBilinear", "SpaceToBatchND"])


@pytest.mark.parametrize(
    "layer",
    [lambda: layers.LSTM(16), lambda: layers.Bidirectional(layers.GRU(16, return_sequences=True))],
    ids=["lstm", "bidirectional-gru"],
)
def test_recurrent(check_model, layer):
    model = keras.Sequential([keras.Input((12, 8)), layer(), layers.Dense(4)])
    check_model(model, [example(model, 3)], uses=["While"])


def test_lstm_of_switches_and_merges():
    model = keras.Sequential([keras.Input((12, 8)), layers.LSTM(16), layers.Dense(4)])
    check_frozen(model, [example(model, 3)], ["NextIteration"], lower_control_flow=True)


@pytest.mark.parametrize("lowered", [False, True])
def test_cond(lowered):
    weights = tf.Variable(X.T)

    def choose(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: x @ weights, lambda: tf.tanh(x[:, :4]))

    check_frozen(choose, [X, -X], ["Merge" if lowered else "If"], lowered)


def check_function(function, *calls):
    for op_by_op in (False, True):
        compiled = treadle.tensorflow.function(function, op_by_op=op_by_op)
        for arguments in calls:
            assert_close(compiled(*arguments).numpy(), tf.function(function)(*arguments).numpy())


def test_switch_case_with_a_nested_call():
    weights = tf.Variable(X.T)
    top = tf.function(lambda x: tf.cast(tf.math.top_k(x, 4).indices, tf.float32))

    def choose(index, x):
        return tf.switch_case(index, [lambda: x @ weights, lambda: top(x), lambda: x[:, 2:]])

    check_function(choose, *((np.int32(index), X) for index in (0, 1, 2, 7, -1)))


def test_device_annotations():
    def placed(x):
        with tf.device("/cpu:1"):
            y = tf.tanh(x) * 2
        with tf.device("/device:GPU:0"):
            y = y @ tf.transpose(x)
        with tf.device("/job:localhost/replica:0/task:0/device:CPU:0"):
            return y + 1

    check_function(placed, (X,))


def test_sharding_annotations():
    def sharded(x):
        left, right = xla_sharding.split(x, 0, 4, use_sharding_op=True), xla_sharding.replicate(tf.tanh(x))
        product = xla_sharding.mesh_split(left * right, np.array([[0, 1], [2, 3]]), [1, -1], use_sharding_op=True)
        first, second = tf.split(xla_sharding.assign_device(product + 1, 1), 2)
        return xla_sharding.split(first, 1, 4) - second

    # TensorFlow has no CPU kernel for these outside XLA.
    first, second = np.split(X * np.tanh(X) + 1, 2)
    for options in ({"devices": 4, "client": treadle.Client(cpu_devices=4)}, {"op_by_op": True}):
        assert_close(treadle.tensorflow.function(sharded, **options)(X).numpy(), first - second)
    with pytest.raises(treadle.Error, match="expected a sharding over 1 device, but it names device 3"):
        treadle.tensorflow.function(sharded)(X)


def mlp():
    return keras.Sequential([keras.Input((20,)), layers.Dense(32, "relu"), layers.Dense(16, "tanh"), layers.Dense(10)])


def cnn():
    return keras.Sequential(
        [
            keras.Input((16, 16, 3)),
            layers.Conv2D(8, 3, padding="same", use_bias=False),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
            layers.DepthwiseConv2D(3, depth_multiplier=2, activation="tanh"),
            layers.Conv2D(8, 3, strides=2, padding="same"),
            layers.AveragePooling2D(2, padding="same"),
            layers.Flatten(),
            layers.Dropout(0.3, seed=1),
            layers.Dense(10),
        ]
    )


def lstm():
    return keras.Sequential([keras.Input((6, 5)), layers.LSTM(8), layers.Dense(10)])


def train(build, optimizer, decorate):
    """Gives five losses, and then every variable."""
    keras.utils.set_random_seed(0)
    model, optimizer = build(), optimizer()
    loss_function = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @decorate
    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = loss_function(labels, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    x, labels = example(model, 8), np.arange(8, dtype=np.int32)
    losses = np.array([step(x, labels) for _ in range(5)])
    return losses, [variable.numpy() for variable in model.variables + optimizer.variables]


def sgd():
    return keras.optimizers.SGD(0.1)


def adam():
    # A larger epsilon keeps gradients that are only rounding errors from becoming whole steps.
    return keras.optimizers.Adam(epsilon=1e-4)


@pytest.mark.parametrize(
    ("build", "optimizer"),
    [(mlp, sgd), (cnn, adam), (lambda: transformer_encoder(length=8, width=32, dropout=0.1), adam), (lstm, sgd)],
    ids=["mlp", "cnn", "transformer", "lstm"],
)
def test_training_step(build, optimizer):
    their_losses, theirs = train(build, optimizer, tf.function)
    assert their_losses[-1] < their_losses[0]
    for op_by_op in (False, True):
        our_losses, ours = train(build, optimizer, treadle.tensorflow.function(op_by_op=op_by_op))
        assert_close(our_losses, their_losses)
        for our_variable, their_variable in zip(ours, theirs, strict=True):
            assert_allclose(our_variable, their_variable, rtol=1e-3, atol=1e-5)
