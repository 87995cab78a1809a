"""Products of bytes at sizes that reach the matmul kernels, and ONNX Runtime's quantised ops."""

import numpy as np
import pytest

from one_node import check, convolve, integers, normal, run, sigmoid, wide

SIGNS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8), (np.int8, np.uint8)]


def scales(*shape):
    return (np.abs(normal(*shape)) + 0.5) / np.float32(100)


def requantize(x):
    """What DynamicQuantizeLinear makes of an array, as real numbers."""
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = (high - low) / 255 or 1
    zero = np.rint(-low / scale)
    return (np.clip(np.rint(x / scale) + zero, 0, 255) - zero) * scale


def check_levels(actual, reals, scale, zero):
    """Each result is the nearest level, up to the rounding of f32."""
    assert (actual.dtype, actual.shape) == (zero.dtype, reals.shape)
    assert len(np.unique(actual)) > 3
    assert (
        np.abs(actual - np.clip(reals / scale + zero, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max)).max() < 0.501
    )


@pytest.mark.parametrize(("left", "right"), SIGNS)
@pytest.mark.parametrize(("depth", "columns", "fed"), [(131, 67, None), (128, 96, (0, 2))])
def test_matmul_integer(left, right, depth, columns, fed):
    a, b, a_zero, b_zeros = (
        integers(left, 2, 29, depth),
        integers(right, depth, columns),
        left(101),
        integers(right, columns),
    )
    y = run("MatMulInteger", a, b, a_zero, b_zeros, opset=11, fed=fed)
    assert y.dtype == np.int32
    np.testing.assert_array_equal(y, (wide(a) - a_zero) @ (wide(b) - b_zeros))


@pytest.mark.parametrize(("left", "right"), SIGNS)
@pytest.mark.parametrize("group", [1, 2])
def test_conv_integer(left, right, group):
    x, w = integers(left, 2, 34, 53), integers(right, 64, 34 // group, 5)
    window = {"pads": [4, 3], "strides": [group], "dilations": [2], "group": group}
    y = run("ConvInteger", x, w, left(101), right(7), opset=11, fed=(0, 2), **window)
    assert y.dtype == np.int32
    np.testing.assert_array_equal(y, convolve(wide(x) - 101, wide(w) - 7, **window))


def test_linear_conv_with_a_scale_for_each_feature():
    x, w, bias = (
        integers(np.uint8, 1, 7, 13, 11),
        integers(np.int8, 19, 7, 3, 3),
        integers(np.int16, 19).astype(np.int32),
    )
    window = {"pads": [1, 1, 1, 1], "strides": [1, 2], "dilations": [1, 1]}
    x_scale, w_scales, result = np.float32(0.03), scales(19), (np.float32(0.4), np.uint8(120))
    y = run("QLinearConv", x, x_scale, np.uint8(131), w, w_scales, np.zeros(19, np.int8), *result, bias, **window)
    sums = convolve(wide(x) - 131, w, **window) + bias[:, None, None]
    check_levels(y, sums * x_scale * w_scales[:, None, None], *result)


def test_products_that_give_floats():
    x, a, b = normal(3, 11, 67), integers(np.uint8, 33, 67), integers(np.uint8, 67, 37)
    b_scales, b_zeros, bias, a_scale = scales(37), integers(np.uint8, 37), normal(37), np.float32(0.03)
    weights, reals = (wide(b) - b_zeros) * b_scales, (wide(a) - 131) * a_scale
    check(
        run("com.microsoft.DynamicQuantizeMatMul", x, b, b_scales, b_zeros, bias), requantize(wide(x)) @ weights + bias
    )
    y = run("com.microsoft.MatMulIntegerToFloat", a, b, a_scale, b_scales, np.uint8(131), b_zeros, bias)
    check(y, reals @ weights + bias)
    offsets = integers(np.int16, 37).astype(np.int32)
    y = run("com.microsoft.QGemm", a, a_scale, np.uint8(131), b.T, b_scales, b_zeros, offsets, alpha=0.5, transB=1)
    check(y, (reals @ weights + offsets * wide(a_scale) * b_scales) / 2)


def test_linear_elementwise_ops_and_pooling():
    a, b = integers(np.uint8, 2, 7, 5, 3), integers(np.uint8, 7, 1, 3)
    left, right = (a, np.float32(0.03), np.uint8(131)), (b, np.float32(0.02), np.uint8(90))
    x, y = ((wide(values) - zero) * scale for values, scale, zero in (left, right))
    result = np.float32(0.05), np.uint8(110)
    check_levels(run("com.microsoft.QLinearAdd", *left, *right, *result), x + y, *result)
    check_levels(run("com.microsoft.QLinearMul", *left, *right, *result), x * y, *result)
    check_levels(run("com.microsoft.QLinearGlobalAveragePool", *left, *result), x.mean((2, 3), keepdims=True), *result)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("rows", "depth"), [(1, 256), (13, 83)])
def test_matmul_of_4_bits(rows, depth, has_zeros):
    def unpack(packed):
        return wide(np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1))

    blocks = -(-depth // 32)
    x, codes, factors = normal(rows, depth), integers(np.uint8, 67, blocks, 16), scales(67, blocks)
    zeros = integers(np.uint8, 67, (blocks + 1) // 2)
    weights = (unpack(codes) - (unpack(zeros)[:, :blocks, None] if has_zeros else 8)) * factors[..., None]
    y = run(
        "com.microsoft.MatMulNBits",
        x,
        codes,
        factors,
        zeros if has_zeros else None,
        K=depth,
        N=67,
        bits=4,
        block_size=32,
    )
    check(y, x @ weights.reshape(67, -1)[:, :depth].T)


def test_dynamically_quantized_lstm():
    x, w, r, bias = (
        normal(5, 1, 13),
        integers(np.int8, 2, 13, 44) // 2,
        integers(np.int8, 2, 11, 44) // 2,
        normal(2, 88),
    )
    w_scales, r_scales, zeros = scales(2), scales(2) / 2, np.zeros(2, np.int8)
    y = np.zeros((5, 2, 1, 11))
    for way in range(2):
        hidden, cell = np.zeros((2, 1, 11))
        inputs = requantize(wide(x)) @ w[way] * w_scales[way] + wide(bias[way]).reshape(2, -1).sum(0)
        for time in range(5)[:: 1 - 2 * way]:
            admitted, shown, kept, candidate = np.split(
                inputs[time] + requantize(hidden) @ r[way] * r_scales[way], 4, -1
            )
            cell = sigmoid(kept) * cell + sigmoid(admitted) * np.tanh(candidate)
            y[time, way] = hidden = sigmoid(shown) * np.tanh(cell)
    operands = x, w, r, bias, *[None] * 4, w_scales, zeros, r_scales, zeros
    check(run("com.microsoft.DynamicQuantizeLSTM", *operands, direction="bidirectional", hidden_size=11), y)
