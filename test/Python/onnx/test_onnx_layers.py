"""The old versions of the layers, ONNX Runtime's fused ones, and sizes that the node tests do not reach."""

import numpy as np
import pytest
import scipy.special

import treadle
from one_node import check, convolve, normal, run, sigmoid, softmax, wide


def standardize(x, axes=-1, epsilon=1e-5):
    x = x - x.mean(axes, keepdims=True)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_merges_the_later_axes_before_opset_13(opset):
    x = normal(3, 5, 7)
    axes = (1, 2) if opset < 13 else 1
    check(run("Softmax", x, opset=opset, axis=1), softmax(wide(x), axes))
    check(run("LogSoftmax", x, opset=opset, axis=1), np.log(softmax(wide(x), axes)))
    check(run("Hardmax", x, opset=opset, axis=1), wide(x == x.max(axes, keepdims=True)))


@pytest.mark.parametrize("opset", [18, 21])
def test_group_norm_has_a_scale_for_each_group_before_opset_21(opset):
    x, count = normal(2, 6, 5, 7), 3 if opset < 21 else 6
    scale, bias = normal(count), normal(count, seed=1)
    y = standardize(wide(x).reshape(2, 3, -1)).reshape(2, count, -1) * scale[:, None] + bias[:, None]
    check(run("GroupNormalization", x, scale, bias, opset=opset, num_groups=3), y.reshape(x.shape))


def test_batch_norm_of_opset_11():
    x, (scale, bias, mean, deviation) = normal(2, 5, 7), normal(4, 5, 1)
    inputs = [one[:, 0] for one in (scale, bias, mean, deviation**2)]
    check(
        run("BatchNormalization", x, *inputs, opset=11),
        (wide(x) - mean) / np.sqrt(wide(deviation**2) + 1e-5) * scale + bias,
    )


@pytest.mark.parametrize(
    ("image", "filter", "pads", "strides", "dilations", "group"),
    [
        ((1, 32, 211), (32, 32, 7), [9, 9], [1], [3], 1),
        ((2, 37, 211), (1, 37, 7), [3, 3], [1], [1], 1),
        ((2, 7, 211), (1, 7, 5), [3, 3], [1], [2], 1),
        ((2, 24, 53), (24, 1, 3), [9, 9], [1], [9], 24),
        ((1, 3, 37, 41), (64, 3, 7, 7), [3, 3, 3, 3], [2, 2], [1, 1], 1),
        ((2, 34, 13, 11), (38, 17, 3, 2), [0, 2, 1, 0], [1, 2], [2, 1], 2),
        ((1, 5, 7, 5, 11), (19, 5, 2, 3, 3), [1, 0, 1, 0, 1, 1], [1, 1, 2], [1, 1, 1], 1),
    ],
)
def test_conv(image, filter, pads, strides, dilations, group):
    x, w, bias = normal(*image), normal(*filter), normal(filter[0])
    window = {"pads": pads, "strides": strides, "dilations": dilations, "group": group}
    check(run("Conv", x, w, bias, opset=11, **window), convolve(x, w, **window) + bias.reshape(-1, *[1] * len(strides)))


@pytest.mark.parametrize(
    ("channels", "features", "taps", "stride", "padding", "group"),
    [(64, 32, 16, 8, 4, 1), (67, 37, 15, 4, 3, 1), (22, 1, 20, 5, 0, 1), (37, 1, 3, 2, 1, 37), (38, 23, 7, 3, 2, 2)],
)
def test_conv_transpose(channels, features, taps, stride, padding, group):
    x, w = normal(2, channels, 101), normal(channels, features, taps)
    y = np.zeros((2, group, features, 100 * stride + taps + 1))
    for tap in range(taps):
        parts = wide(x).reshape(2, group, -1, 101), wide(w[..., tap]).reshape(group, -1, features)
        y[..., tap : tap + 100 * stride + 1 : stride] += np.einsum("bgcp,gcf->bgfp", *parts)
    window = {"pads": [padding] * 2, "strides": [stride], "output_padding": [1], "group": group}
    check(
        run("ConvTranspose", x, w, opset=11, **window),
        y.reshape(2, group * features, -1)[..., padding : -padding or None],
    )


@pytest.mark.parametrize(
    ("auto_pad", "stride", "before"),
    [("SAME_UPPER", 3, 1), ("SAME_LOWER", 3, 0), ("SAME_UPPER", 5, 2), ("SAME_LOWER", 5, 1)],
)
def test_conv_transpose_splits_negative_padding(auto_pad, stride, before):
    x, w = normal(1, 3, 7), normal(3, 5, 2)
    y = np.zeros((1, 5, 7, stride))
    y[..., before : before + 2] = np.einsum("bcp,cft->bfpt", wide(x), w)
    check(run("ConvTranspose", x, w, auto_pad=auto_pad, strides=[stride]), y.reshape(1, 5, -1))


@pytest.mark.parametrize(
    ("base", "exponent", "value"),
    [
        (np.int32, np.int64, 2**32),
        (np.int32, np.uint32, 2**31 + 1),
        (np.int64, np.uint64, 2**63 + 1),
        (np.int64, np.int8, 5),
    ],
)
def test_integer_power_keeps_its_exponent(base, exponent, value):
    x = np.array([0, 1, -1, 2, -3], base)
    expected = np.array([pow(int(one), value, 2**64) for one in x], np.uint64).astype(base)
    np.testing.assert_array_equal(run("Pow", x, exponent(value), fed=None), expected, strict=True)


def test_ceil_mode_adds_no_window_to_valid_padding():
    x = normal(1, 1, 7)
    y = run("MaxPool", x, kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1)
    check(y, x[..., :6].reshape(1, 1, 3, 2).max(-1))


def test_an_empty_sequence_keeps_its_initial_state():
    x, w, r, initial = normal(3, 2, 5), normal(1, 7, 5), normal(1, 7, 7), normal(1, 2, 7)
    y, last = run("RNN", x, w, r, None, np.array([0, 3], np.int32), initial, outputs=2, hidden_size=7)
    np.testing.assert_array_equal(y[:, :, 0], 0)
    np.testing.assert_array_equal(last[:, 0], initial[:, 0])


def test_resize_follows_a_scale_that_keeps_the_size():
    x = normal(5)
    y = run("Resize", x, None, np.array([1.125], np.float32), mode="linear")
    check(y, np.interp((np.arange(5) + 0.5) / 1.125 - 0.5, np.arange(5), wide(x)))


def test_resize_and_upsample_of_old_opsets():
    x, scales = normal(1, 2, 5, 7), np.array([1, 1, 2, 3], np.float32)
    repeated = x.repeat(2, 2).repeat(3, 3)
    np.testing.assert_array_equal(run("Upsample", x, scales, opset=9), repeated)
    np.testing.assert_array_equal(run("Resize", x, scales, opset=10), repeated)
    rows = np.apply_along_axis(lambda row: np.interp((np.arange(21) + 0.5) / 3 - 0.5, np.arange(7), row), 3, wide(x))
    empty, sizes = np.zeros(0, np.float32), np.array([1, 2, 5, 21])
    check(run("Resize", x, empty, empty, sizes, opset=11, mode="linear"), rows)


def test_lstm_in_both_directions_with_lengths():
    width, lengths = 19, np.array([13, 4, 9], np.int32)
    x, w, r, bias = (
        normal(13, 3, 23),
        normal(2, 4 * width, 23) / 4,
        normal(2, 4 * width, width) / 4,
        normal(2, 8 * width),
    )
    y, cells = np.zeros((13, 2, 3, width)), np.zeros((2, 3, width))
    for way, item in np.ndindex(2, 3):
        hidden, cell = np.zeros((2, width))
        for time in range(lengths[item])[:: 1 - 2 * way]:
            gates = w[way] @ wide(x[time, item]) + r[way] @ hidden + wide(bias[way]).reshape(2, -1).sum(0)
            admitted, shown, kept, candidate = gates.reshape(4, -1)
            cells[way, item] = cell = sigmoid(kept) * cell + sigmoid(admitted) * np.tanh(candidate)
            y[time, way, item] = hidden = sigmoid(shown) * np.tanh(cell)
    results = run(
        "LSTM", x, w, r, bias, lengths, opset=11, outputs=3, fed=(0, 4), direction="bidirectional", hidden_size=width
    )
    check(results[0], y)
    check(results[2], cells)


@pytest.mark.parametrize("resets_last", [0, 1])
def test_gru(resets_last):
    x, w, r, bias = normal(7, 2, 5), normal(3, 11, 5) / 2, normal(3, 11, 11) / 3, normal(2, 3, 1, 11)
    hidden, y = np.zeros((2, 11)), []
    for step in wide(x):
        own, recurred = step @ w.mT + bias[0], hidden @ r.mT + bias[1]
        update, reset = sigmoid(own + recurred)[:2]
        candidate = np.tanh(own[2] + (reset * recurred[2] if resets_last else (reset * hidden) @ r[2].T + bias[1, 2]))
        y.append(hidden := (1 - update) * candidate + update * hidden)
    weights = w.reshape(1, 33, 5), r.reshape(1, 33, 11), bias.reshape(1, -1)
    check(run("GRU", x, *weights, opset=11, hidden_size=11, linear_before_reset=resets_last), np.array(y)[:, None])


def test_stft_of_a_signal_without_an_axis_of_parts():
    x, window = normal(2, 211), normal(20)
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(wide(x), 20, 1)[:, ::5] * window)
    check(run("STFT", x, np.int64(5), window, np.int64(20)), np.stack([spectra.real, spectra.imag], -1))


def test_stft_keeps_the_weak_bins_of_a_constant():
    """A model takes their phases as atan(imaginary / real), which must not be 0 / 0."""
    window = np.float32(0.5) - np.cos(np.arange(20, dtype=np.float32) * np.float32(np.pi / 10)) / 2
    x = np.full((1, 20), 0.37, np.float32)
    y = run("STFT", x, np.int64(5), window, np.int64(20))[0, 0]
    np.testing.assert_allclose(y[:, 0] + 1j * y[:, 1], np.fft.rfft(wide(x[0]) * window), rtol=1e-5, atol=1e-14)


def test_log_softmax_of_ties_and_of_a_clear_winner():
    x = np.array([[0.3, 0.3, -1.1], [19.7, 0.2, -np.inf]], np.float32)
    np.testing.assert_allclose(run("LogSoftmax", x), scipy.special.log_softmax(wide(x), -1), rtol=1e-5)


def test_average_pool_never_counts_what_ceil_mode_adds():
    """This follows ONNX Runtime and PyTorch."""
    x = normal(1, 1, 6)
    y = run("AveragePool", x, kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1)
    padded = np.pad(wide(x[0, 0]), 1)
    check(y, np.array([[[padded[start : start + 3].mean() for start in (0, 2, 4, 6)]]]))


def test_fused_activations():
    x, bias = normal(3, 5, 37), normal(37)
    y = wide(x) + bias
    check(run("com.microsoft.Gelu", x), x * scipy.special.ndtr(wide(x)))
    check(run("com.microsoft.BiasGelu", x, bias), y * scipy.special.ndtr(y))
    check(run("com.microsoft.FastGelu", x, bias), y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))))
    check(run("com.microsoft.QuickGelu", x, alpha=1.5), x * sigmoid(1.5 * wide(x)))


def test_fused_matmul():
    a, b = normal(7, 3, 11), normal(3, 13, 11)
    y = run("com.microsoft.FusedMatMul", a, b, alpha=0.375, transBatchA=1, transB=1)
    check(y, 0.375 * np.einsum("mbk,bnk->bmn", wide(a), b))


def test_skip_layer_norms():
    x, skip, (scale, offset, bias) = normal(2, 5, 37), normal(2, 5, 37, seed=1), normal(3, 37)
    total = wide(x) + skip + bias
    results = run("com.microsoft.SkipLayerNormalization", x, skip, scale, offset, bias, outputs=4, epsilon=0.25)
    check(results[0], standardize(total, epsilon=0.25) * scale + offset)
    check(results[3], total)
    y = total / np.sqrt((total**2).mean(-1, keepdims=True) + 0.25) * scale
    check(run("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, scale, bias, epsilon=0.25), y)


def test_embed_layer_norm():
    ids, mask = np.array([[3, 0, 10], [7, 7, 1]], np.int32), np.array([[1, 1, 1], [1, 1, 0]], np.int32)
    words, places, segments, (scale, offset) = normal(11, 13), normal(5, 13), normal(2, 13), normal(2, 13, seed=1)
    inputs = ids, ids % 2, words, places, segments, scale, offset, mask
    y, counts = run("com.microsoft.EmbedLayerNormalization", *inputs, outputs=2)
    check(y, standardize(wide(words[ids]) + places[:3] + segments[ids % 2], epsilon=1e-12) * scale + offset)
    np.testing.assert_array_equal(counts, [3, 2])


def split_heads(x, heads):
    return wide(x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def attend(queries, keys, values, is_seen):
    keys, values = (x.repeat(queries.shape[1] // x.shape[1], 1) for x in (keys, values))
    y = softmax(np.where(is_seen, queries @ keys.mT / np.sqrt(keys.shape[-1]), -np.inf)) @ values
    return y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1)


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("mask_rank", [1, 2])
def test_attention_with_its_projection(mask_rank, is_causal):
    x, w, bias, lengths = normal(2, 7, 13), normal(13, 45) / 3, normal(45), np.array([7, 4], np.int32)
    mask = np.arange(7) < lengths[:, None]
    parts = [split_heads(part, 3) for part in np.split(wide(x) @ w + bias, 3, -1)]
    given = lengths if mask_rank == 1 else mask.astype(np.int32)
    y = run("com.microsoft.Attention", x, w, bias, given, fed=(0, 3), num_heads=3, unidirectional=is_causal)
    check(y, attend(*parts, mask[:, None, None] & np.tri(7, k=0 if is_causal else 7, dtype=bool)))


def test_multi_head_attention_with_a_cache():
    (q, k, v), bias, past = normal(3, 2, 5, 21), normal(3, 21), normal(2, 2, 3, 4, 7)
    parts = [split_heads(wide(x) + own, 3) for x, own in zip((q, k, v), bias, strict=True)]
    keys, values = np.concatenate([past, parts[1:]], 3)
    inputs = q, k, v, bias.ravel(), None, None, *past
    results = run("com.microsoft.MultiHeadAttention", *inputs, outputs=3, fed=None, num_heads=3, unidirectional=1)
    for actual, expected in zip(
        results, (attend(parts[0], keys, values, np.tri(5, 9, 4, bool)), keys, values), strict=True
    ):
        check(actual, expected)


def rotate(x, angles):
    first, second = np.split(x, 2, -1)
    return np.concatenate(
        [first * np.cos(angles) - second * np.sin(angles), first * np.sin(angles) + second * np.cos(angles)], -1
    )


def test_rotary_embedding_from_an_offset():
    x, angles = normal(2, 5, 48), normal(11, 8)
    y = run("com.microsoft.RotaryEmbedding", x, np.array([3]), np.cos(angles), np.sin(angles), fed=(0, 1))
    check(y, rotate(split_heads(x, 3), wide(angles[3:8])).swapaxes(1, 2).reshape(x.shape))


@pytest.mark.parametrize(("past", "length"), [(0, 7), (6, 1), (4, 3)])
def test_group_query_attention(past, length):
    q, (k, v), cache, angles = normal(1, length, 64), normal(2, 1, length, 32), normal(2, 1, 2, past, 16), normal(11, 8)
    queries, fresh = (rotate(split_heads(x, heads), wide(angles[past:7])) for x, heads in ((q, 4), (k, 2)))
    keys, values = np.concatenate([cache, [fresh, split_heads(v, 2)]], 3)
    inputs = q, k, v, *cache, np.array([6], np.int32), np.int32(7), np.cos(angles), np.sin(angles)
    results = run(
        "com.microsoft.GroupQueryAttention", *inputs, outputs=3, fed=range(7), num_heads=4, kv_num_heads=2, do_rotary=1
    )
    for actual, expected in zip(
        results, (attend(queries, keys, values, np.tri(length, 7, past, bool)), keys, values), strict=True
    ):
        check(actual, expected)


IMAGE = normal(1, 4, 5, 5)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Conv", [IMAGE, normal(2, 3, 3, 3)], {}, "does not fit 4 channels in 1 groups"),
        ("Conv", [IMAGE, normal(2, 4, 3, 3)], {"group": 0}, "in 0 groups"),
        ("Conv", [IMAGE, normal(2, 4, 3, 3)], {"strides": [0, 1]}, "'strides' to have 2 entries from 1"),
        ("Conv", [normal(5), normal(3)], {}, "rank"),
        ("ConvTranspose", [IMAGE, normal(4, 2, 3, 3)], {"group": 3}, "in 3 groups"),
        ("MaxPool", [IMAGE], {"kernel_shape": [9, 9]}, "does not fit an image"),
        ("MaxUnpool", [IMAGE, np.full(IMAGE.shape, 400)], {"kernel_shape": [2, 2]}, r"indices in \[0, 144\)"),
        ("Resize", [IMAGE, None, np.array([1, 1, -2, 2], np.float32)], {}, "cannot scale axis 2"),
        ("Resize", [IMAGE, None, np.ones(3, np.float32)], {}, "for each of 4 axes"),
        ("GroupNormalization", [IMAGE, normal(4), normal(4)], {"num_groups": 3}, "4 channels into 3 groups"),
        ("RNN", [normal(2, 1, 3), normal(1, 4, 3), normal(1, 4, 4)], {"activations": ["Sine"]}, "activation 'Sine'"),
        ("NegativeLogLikelihoodLoss", [normal(2, 3), np.array([0, 3])], {}, r"labels in \[0, 3\)"),
        ("com.microsoft.Attention", [normal(1, 2, 4), normal(4, 12)], {"num_heads": 2, "do_rotary": 1}, "do_rotary"),
    ],
)
def test_bad_nodes(op, inputs, attributes, message):
    with pytest.raises(treadle.Error, match=message):
        run(op, *inputs, fed=None, **attributes)
