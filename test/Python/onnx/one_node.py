"""Runs models of one node, and has the formulas in NumPy that several of their tests share."""

import itertools

import numpy as np
from onnx import helper, numpy_helper

import treadle.onnx


def make_model(op, inputs, opset, outputs, fed, attributes):
    domain, _, op = op.rpartition(".")
    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    given = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = {name: x for name, x in given.items() if fed is None or int(name[1:]) in fed}
    results = [f"y{position}" for position in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, "node", domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for k, x in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in given.items() if name not in feeds],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString(), feeds


def run(op, *inputs, opset=21, outputs=1, fed=(0,), **attributes):
    """An input that is None is left out. Those at the positions in `fed` are fed, and the others are initializers."""
    model, feeds = make_model(op, inputs, opset, outputs, fed, attributes)
    results = treadle.onnx.InferenceSession(model).run(None, feeds)
    return results[0] if outputs == 1 else results


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def wide(x):
    return np.asarray(x, np.float64)


def check(actual, expected, tolerance=1e-5):
    """The tolerance is a fraction of the largest expected value."""
    assert (actual.dtype, actual.shape) == (np.float32, expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def convolve(x, w, pads, strides, dilations, group=1):
    rank = x.ndim - 2
    x = np.pad(wide(x), [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    sizes = (np.array(x.shape[2:]) - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    y = 0
    for tap in itertools.product(*map(range, w.shape[2:])):
        steps = zip(tap, dilations, strides, sizes, strict=True)
        part = x[..., *(slice(t * d, t * d + (size - 1) * s + 1, s) for t, d, s, size in steps)]
        weights = wide(w[..., *tap]).reshape(group, -1, w.shape[1])
        y = y + np.einsum("bgcp,gfc->bgfp", part.reshape(len(x), group, w.shape[1], -1), weights)
    return y.reshape(len(x), len(w), *sizes)
