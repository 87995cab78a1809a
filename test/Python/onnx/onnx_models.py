"""Builds ONNX models for the tests."""

import numpy as np
import onnx

from treadle.onnx import InferenceSession


def parse(text, opset=21, **initializers):
    """Takes ONNX's own syntax, without the header."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]>\n{text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in initializers.items())
    return model


def load(text, opset=21, **initializers):
    return InferenceSession(parse(text, opset, **initializers).SerializeToString())


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)
