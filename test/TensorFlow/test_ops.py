"""Ops, and their gradients, give what TensorFlow's CPU kernels do."""

import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.python.framework import op_def_registry

import treadle.tensorflow

random = np.random.default_rng(0)
raw, nn, image, math, linalg = tf.raw_ops, tf.nn, tf.image, tf.math, tf.linalg


def normal(*shape, dtype=np.float32):
    return random.normal(size=shape).astype(dtype)


V, M, T, IMAGE, VOLUME = normal(6), normal(4, 6), normal(3, 4, 6), normal(2, 9, 8, 4), normal(2, 5, 6, 4, 2)
SQUARE = normal(2, 4, 4) + 3 * np.eye(4, dtype=np.float32)
Z = M + 1j * normal(4, 6)
IDS = np.array([0, 0, 2, 3], np.int32)


def check(function, *arguments, op_by_op=False):
    ours = treadle.tensorflow.function(function, op_by_op=op_by_op)(*arguments)
    for got, expected in zip(tf.nest.flatten(ours), tf.nest.flatten(tf.function(function)(*arguments)), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        assert_allclose(got.numpy(), expected.numpy(), rtol=2e-4, atol=2e-5)


def with_gradients(function):
    def both(*arguments):
        with tf.GradientTape() as tape:
            tape.watch(arguments)
            result = function(*arguments)
            loss = tf.reduce_sum(tf.sin(result))
        return result, [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, arguments)]

    return both


def batch_norm(training):
    return lambda x, scale: tf.compat.v1.nn.fused_batch_norm(
        x, scale, -scale, V[:4], V[:4] ** 2, 0.01, is_training=training
    )[0]


def scanned(x):
    return tf.scan(lambda total, row: tf.tanh(total * row + 1), x)


def nested_control(x):
    def body(i, total):
        return i + 1, tf.cond(i % 2 == 0, lambda: total * x[i], lambda: total + tf.sin(x[i]))

    return tf.while_loop(lambda i, _: i < 4, body, (0, x[0]), maximum_iterations=4)[1]


def counted_loop(x):
    for _ in tf.range(3):
        x = tf.tanh(x) * x
    return x


DIFFERENTIABLE = {
    "activations": (lambda x: nn.elu(x) + nn.selu(x) + nn.softplus(x) + nn.softsign(x) + nn.relu6(9 * x), M),
    "more activations": (lambda x: nn.leaky_relu(x) + nn.silu(x) + nn.gelu(x) + nn.log_softmax(x), M),
    "roots": (lambda x: tf.sqrt(abs(x)) + math.rsqrt(x * x + 1) + math.reciprocal(x * x + 2), M),
    "guarded": (lambda x, y: math.xlogy(x, y * y) + math.xdivy(x, y + 9) + math.multiply_no_nan(x, y), M, V),
    "strided convolution": (lambda x, w: nn.conv2d(x, w, [2, 3], "SAME"), IMAGE, normal(3, 2, 4, 5)),
    "padded convolution": (
        lambda x, w: nn.conv2d(x, w, 2, [[0, 0], [2, 1], [0, 3], [0, 0]]),
        IMAGE,
        normal(3, 3, 4, 2),
    ),
    "dilated convolution": (lambda x, w: nn.convolution(x, w, padding="SAME", dilations=2), IMAGE, normal(3, 3, 4, 2)),
    "depthwise": (lambda x, w: nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "VALID"), IMAGE, normal(3, 3, 4, 2)),
    "volume convolution": (lambda x, w: nn.conv3d(x, w, [1, 2, 1, 2, 1], "SAME"), VOLUME, normal(2, 3, 2, 2, 3)),
    "max pool": (lambda x: nn.max_pool2d(x, 3, 2, "SAME"), IMAGE),
    "average pool": (lambda x: nn.avg_pool2d(x, [3, 2], [2, 3], "SAME"), IMAGE),
    "volume pools": (lambda x: nn.avg_pool3d(x, 2, 2, "VALID") + nn.max_pool3d(x, 2, 2, "VALID"), VOLUME),
    "training norm": (batch_norm(True), IMAGE, V[:4]),
    "inference norm": (batch_norm(False), IMAGE, V[:4]),
    "bilinear": (lambda x: image.resize(x, [5, 13]), IMAGE),
    "bicubic": (lambda x: image.resize(x, [14, 5], "bicubic"), IMAGE),
    "nearest": (lambda x: image.resize(x, [20, 3], "nearest"), IMAGE),
    **{
        method: (lambda x, method=method: image.resize(x, [4, 13], method, antialias=True), IMAGE)
        for method in ("lanczos3", "gaussian", "mitchellcubic")
    },
    "response norm": (lambda x: nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75), IMAGE),
    "simulated quantisation": (
        lambda x, top: (
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -abs(V), abs(top), 4)
            + tf.quantization.fake_quant_with_min_max_args(x, -1, 0.7)
        ),
        M,
        V[::-1] + 0.1,
    ),
    "incomplete gamma": (lambda a, x: math.igamma(abs(a) * 9, abs(x) * 9), M, V),
    "quantile": (lambda x: math.ndtri(tf.sigmoid(3 * x)), M),
    "second gradient of a pool": (lambda x: with_gradients(lambda x: nn.max_pool2d(x, 3, 2, "SAME"))(x)[1][0], IMAGE),
    "sparse product": (
        lambda x, y: tf.sparse.sparse_dense_matmul(tf.SparseTensor([[0, 1], [0, 3], [2, 1]], x[:3], [5, 4]), y),
        V,
        M,
    ),
    "subscripts": (lambda x: x[::-2, None, ..., -2:0:-3] + x[1, -1, :2], T),
    "mirror": (lambda x: tf.pad(x, [[1, 2], [3, 0]], "REFLECT") + tf.pad(x, [[3, 0], [1, 2]], "SYMMETRIC"), M),
    "joins": (lambda x, y: tf.concat([x, tf.tile(y[None], [2, 1])], 0)[1:] + tf.unstack(x)[2], M, V),
    "batched gather": (lambda x: tf.gather(x, [[0, 5], [1, 1], [2, 3]], axis=2, batch_dims=1), T),
    "scatters": (lambda x, y: tf.tensor_scatter_nd_add(x, [[1], [1]], [y, -y * y]) + tf.gather_nd(x, [[2]]), M, V),
    "segments": (lambda x: math.unsorted_segment_max(x, IDS[::-1] % 3, 3)[::2] + math.segment_mean(x, IDS)[:2], M),
    "reductions": (lambda x: tf.reduce_prod(x, 0) + tf.reduce_max(x, 0) + math.reduce_logsumexp(x, [0, 2])[:, None], T),
    "scans": (lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True) + math.cumprod(x, 2), T),
    "einsum": (lambda x, y: tf.einsum("...ij,kj->...ki", x, y) + tf.einsum("ii->", y[:, :4]), T, M),
    "broadcast product": (lambda x, y: tf.matmul(x[:, None], y[None], adjoint_b=True), T, T[:2]),
    "cross entropy": (lambda x: nn.softmax_cross_entropy_with_logits(nn.softmax(M), x), M),
    "diagonals": (lambda x: linalg.diag(linalg.diag_part(x, k=1), k=-1) + linalg.band_part(x, 1, 0), SQUARE),
    "solve": (lambda a, b: linalg.solve(a, b) + linalg.inv(a) @ b * linalg.slogdet(a)[1][0], SQUARE, T[:2]),
    "cholesky": (lambda a: linalg.cholesky(a @ linalg.adjoint(a)), SQUARE),
    "scan": (scanned, M),
    "map": (lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x), M),
    "branches": (lambda x: tf.cond(x[0, 0] > 0, lambda: tf.exp(x) * x, lambda: tf.sin(x * x)), M),
    "branches in a loop": (nested_control, M),
    "loop without a bound": (counted_loop, M),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_value_and_gradients(name):
    function, *arguments = DIFFERENTIABLE[name]
    check(with_gradients(function), *arguments)


def growing_array(x):
    items = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    for i in tf.range(4):
        items = items.write(i, x[i] * 2)
    return items.stack()


OTHERS = {
    "integer division": (
        lambda x, y: [x // y, x % y, tf.truncatediv(x, y)],
        np.int32([7, -7, 7, -7]),
        np.int32([2, 2, -2, -2]),
    ),
    "grouped convolution": (lambda x, w: nn.conv2d(x, w, 1, "SAME"), IMAGE, normal(3, 3, 2, 6)),
    "dilation": (lambda x, w: nn.dilation2d(x, w, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]), IMAGE, normal(2, 3, 4)),
    "crop": (lambda x: image.crop_and_resize(x, [[0.1, -0.2, 0.8, 0.7], [1, 0, 0, 1]], [1, 0], [4, 3]), IMAGE),
    "run-time index": (lambda x, i: [x[i], x[:, -i, 1:3], tf.slice(x, [i, 0, i], [1, 2, 3])], T, np.int32(1)),
    "slice update": (
        lambda x: raw.TensorStridedSliceUpdate(input=x, begin=[3], end=[0], strides=[-2], value=V * [[1.0], [2.0]]),
        M,
    ),
    "sorts": (lambda x: [tf.sort(x), tf.argsort(x, 0, "DESCENDING"), tf.argmin(x, 1)], T),
    "unsorted top": (lambda x: [math.top_k(x, k, sorted=False) for k in (1, 2, 7, 8, 39, 40)], normal(2, 3, 40)),
    "searches": (lambda x: [tf.searchsorted(tf.sort(x), x, side) for side in ("left", "right")], M),
    "buckets": (lambda x: raw.Bucketize(input=x, boundaries=[-1, 0, 0.5]), M),
    "counts": (lambda x: raw.DenseBincount(input=x, size=4, weights=tf.zeros(0)), IDS.reshape(2, 2)),
    "sparse": (
        lambda x: [
            tf.sparse.segment_sqrt_n(x, [3, 0, 1], [0, 0, 2]),
            tf.sparse.to_dense(tf.sparse.from_dense(x * (M > 0))),
        ],
        M,
    ),
    "masks": (lambda x: [tf.boolean_mask(x, x[:, 0] > 0), *tf.unique_with_counts(tf.round(x[0]))], M),
    "special": (lambda x: [math.igamma(x * 30, x[::-1] * 30), math.betainc(x * 9, x[::-1] * 9, x / 9)], abs(V)),
    "complex": (
        lambda z: [
            abs(z),
            math.angle(z),
            math.conj(z) * tf.exp(z),
            z @ linalg.adjoint(z),
            tf.matmul(z, z, adjoint_a=True),
        ],
        Z,
    ),
    "fourier": (lambda z, x: [tf.signal.ifft2d(z), tf.signal.rfft(x, [8]), tf.signal.irfft2d(z, [3, 7])], Z, T),
    "spectra": (
        lambda a: [linalg.eigvalsh(a + linalg.adjoint(a)), linalg.svd(a, compute_uv=False), tf.matmul(*linalg.qr(a))],
        SQUARE,
    ),
    "next float": (lambda x, y: tf.bitcast(math.nextafter(x, y), tf.int32) - tf.bitcast(x, tf.int32), M, V),
    "warps": (
        lambda x, t: [
            raw.ImageProjectiveTransformV3(
                images=x, transforms=t, output_shape=[7, 11], fill_value=0.3, interpolation=method, fill_mode=mode
            )
            for method in ("NEAREST", "BILINEAR")
            for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
        ],
        IMAGE,
        normal(2, 8) * np.float32([2, 1, 9, 1, 2, 9, 0.02, 0.02]),
    ),
    "gradient of a gamma sample": (lambda a, x: raw.RandomGammaGrad(alpha=a, sample=x), abs(M) * 5, abs(M[::-1]) * 5),
    "array that grows": (growing_array, M),
}


@pytest.mark.parametrize("name", OTHERS)
def test_value(name):
    check(*OTHERS[name])


def test_loop_whose_shapes_change():
    def grow(x):
        return tf.while_loop(
            lambda x: tf.reduce_sum(x * x) < 100, lambda x: [tf.concat([x, x + 1], 0)], [x], [tf.TensorShape([None])]
        )

    check(grow, V, op_by_op=True)
    check(grow, V)


@pytest.mark.parametrize("name", ["scan", "branches", "loop without a bound"])
def test_control_flow_op_by_op(name):
    function, *arguments = DIFFERENTIABLE[name]
    check(with_gradients(function), *arguments, op_by_op=True)


@pytest.mark.parametrize("name", ["branches", "loop without a bound"])
def test_graph_that_was_not_traced_for_xla(name):
    function, x = DIFFERENTIABLE[name]
    concrete = tf.function(with_gradients(function)).get_concrete_function(x)
    graph = treadle.Graph(concrete.graph.as_graph_def().SerializeToString(), [y.name for y in concrete.outputs])
    assert_allclose(graph(x), tf.nest.flatten(concrete(x)), rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("seed", [np.int32([1, -2]), np.int64([2**40, 7])])
def test_random_bits_are_exact(seed):
    def draw(seed):
        uniform = tf.random.stateless_uniform
        floats = [uniform([5, 3], seed, dtype=dtype) for dtype in (tf.float16, tf.bfloat16, tf.float32, tf.float64)]
        bounded = [uniform([7], seed, -5, 1000, dtype) for dtype in (tf.int32, tf.int64)]
        whole = [uniform([7], seed, None, None, dtype) for dtype in (tf.uint32, tf.int64)]
        return [*floats, *bounded, *whole, raw.StatelessRandomUniform(shape=[9], seed=seed)]

    for ours, theirs in zip(treadle.tensorflow.function(draw)(seed), draw(seed), strict=True):
        assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
@pytest.mark.parametrize("draw", [tf.random.stateless_normal, tf.random.stateless_truncated_normal])
def test_normal_numbers(draw, dtype):
    check(lambda seed: draw([101, 3], seed, dtype=dtype), np.int32([3, 4]))


def test_truncated_normal_numbers_follow_their_distribution():
    """TensorFlow's kernel rejects samples, and its bridge inverts the distribution, so the numbers differ."""
    least, most = np.float32([-1, 1.5, -30]), np.float32([2, np.inf, -9])
    draw = treadle.tensorflow.function(tf.random.stateless_parameterized_truncated_normal)
    for samples, low, high in zip(
        draw([5000, 3], np.int32([1, 2]), 0.5, 2.0, least, most).numpy().T, least, most, strict=True
    ):
        assert (
            scipy.stats.kstest(samples, scipy.stats.truncnorm((low - 0.5) / 2, (high - 0.5) / 2, 0.5, 2).cdf).pvalue
            > 1e-3
        )


def test_dynamic_slices_of_xla():
    def move(x, starts):
        return xla.dynamic_update_slice(x, xla.dynamic_slice(x, starts, [2, 3]), starts[::-1])

    for starts in np.int32([[1, 2], [5, 0]]):
        assert_array_equal(treadle.tensorflow.function(move)(M, starts), tf.function(move, jit_compile=True)(M, starts))


RATES = {"lr": 0.1, "rho": 0.9, "momentum": 0.5, "epsilon": 1e-3, "beta1": 0.9, "beta2": 0.99, "beta1_power": 0.5}
RATES |= {"l1": 0.05, "l2": 0.1, "l2_shrinkage": 0.2, "lr_power": -0.6}


@pytest.mark.parametrize("name", "AdaMax Adadelta Adagrad AdagradV2 CenteredRMSProp Ftrl FtrlV2 RMSProp".split())
def test_optimizer_op(name):
    op = getattr(raw, f"ResourceApply{name}")
    names = [argument.name for argument in op_def_registry.get(f"ResourceApply{name}").input_arg]

    def run(decorate):
        slots = [name for name in names if name not in (*RATES, "grad")]
        variables = {name: tf.Variable(abs(M) * 0.3 + position) for position, name in enumerate(slots)}
        arguments = {name: RATES[name] if name in RATES else variables[name].handle for name in names if name != "grad"}
        step = decorate(lambda gradient: [op(grad=gradient, **arguments), None][1])
        for gradient in (M, M[::-1]):
            step(gradient)
        return [variable.numpy() for variable in variables.values()]

    assert_allclose(run(treadle.tensorflow.function), run(tf.function), rtol=1e-4, atol=1e-5, equal_nan=False)


def test_seeded_ops_continue_their_sequences():
    def run(decorate):
        tf.random.set_seed(-7)

        @decorate
        def draw():
            floats = [tf.random.uniform([5]), tf.random.normal([5]), tf.random.truncated_normal([5])]
            return [*floats, tf.random.uniform([5], 2, 99, tf.int64), nn.dropout(V[:5], 0.5)]

        return [np.float32([tensor.numpy() for tensor in draw()]) for _ in range(3)]

    assert_allclose(run(treadle.tensorflow.function), run(tf.function), rtol=1e-5, atol=1e-6)


def test_variable_ops():
    def run(decorate):
        variables = w, m, v = [tf.Variable(abs(M) * scale) for scale in (1, 2, 3)]

        @decorate
        def step(g):
            w.scatter_add(tf.IndexedSlices(g[:3], [1, 3, 1]))
            w.scatter_nd_update([[0, 1]], [5.0])
            w[1:3, ::2].assign(g[:2, :3])
            raw.ResourceApplyMomentum(var=w.handle, accum=m.handle, lr=0.1, grad=g, momentum=0.9, use_nesterov=True)
            raw.ResourceApplyKerasMomentum(var=w.handle, accum=m.handle, lr=0.1, grad=g, momentum=0.9)
            rates = {"beta1_power": 0.5, "beta2_power": 0.6, "lr": 0.1, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-3}
            raw.ResourceApplyAdam(var=w.handle, m=m.handle, v=v.handle, grad=g, **rates)
            for i in tf.range(3):
                if g[i, 0] > 0:
                    m.assign_add(w * g[i])
            return w.sparse_read([2, 0])

        return [step(M), step(-M), *variables]

    for op_by_op in (False, True):
        for ours, theirs in zip(run(treadle.tensorflow.function(op_by_op=op_by_op)), run(tf.function), strict=True):
            assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-4, atol=1e-5)
