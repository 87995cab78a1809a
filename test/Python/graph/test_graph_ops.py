"""Ops against NumPy and SciPy. test/TensorFlow compares many more with TensorFlow itself."""

import numpy as np
import pytest
import scipy.signal
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import treadle
from graphs import single

random = np.random.default_rng(0)
f32, i32 = np.float32, np.int32
M, T, IMAGE = (random.normal(size=size).astype(f32) for size in [(4, 6), (3, 4, 6), (1, 5, 6, 2)])
FILTER = random.normal(size=(3, 3, 2, 1)).astype(f32)
SQUARE = M[:, :4] + 3 * np.eye(4, dtype=f32)
N, D = i32([7, -7, 7, -7]), i32([2, 2, -2, -2])
POOL = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
CONVOLUTION = {"strides": [1, 1, 1, 1], "padding": "VALID"}
CORRELATED = scipy.signal.correlate(IMAGE[0], FILTER[..., 0], "valid")[None]


def pooled(combine):
    return combine(
        np.pad(IMAGE, [(0, 0), (0, 1), (0, 0), (0, 0)], constant_values=np.nan).reshape(1, 3, 2, 3, 2, 2), (2, 4)
    )


def scattered():
    result = np.zeros((3, 6), f32)
    np.add.at(result, [2, 0, 2], M[:3])
    return result


# The op, its inputs, its attributes and its outputs.
CASES = [
    ("FloorDiv", [N, D], {}, N // D),
    ("FloorMod", [N, D], {}, N % D),
    ("Div", [i32([1]), i32([0])], {}, i32([-1])),
    ("AddN", [N] * 20, {}, 20 * N),
    ("DivNoNan", [M, f32(0)], {}, 0 * M),
    ("SquaredDifference", [T, M[:, :1]], {}, (T - M[:, :1]) ** 2),
    ("Select", [N > 0, M, -M], {}, np.where((N > 0)[:, None], M, -M)),
    ("Bitcast", [M], {"type": np.uint8}, M.view(np.uint8).reshape(4, 6, 4)),
    ("Softplus", [M * 50], {}, np.logaddexp(M * 50, 0)),
    ("Softmax", [T * 50], {}, scipy.special.softmax(T * 50, -1)),
    ("Igamma", [abs(M) * 9, abs(M[0]) * 9], {}, scipy.special.gammainc(abs(M) * 9, abs(M[0]) * 9)),
    ("Betainc", [abs(M), f32(2), f32(0.3)], {}, scipy.special.betainc(abs(M), f32(2), f32(0.3))),
    ("Mean", [T, i32([0, -1])], {"keep_dims": True}, T.mean((0, 2), keepdims=True)),
    ("Max", [M[:0], i32(0)], {}, np.full(6, -np.inf, f32)),
    ("ArgMin", [T, i32(1)], {}, T.argmin(1)),
    ("ArgMax", [f32([np.nan, 1, 3, np.nan]), i32(0)], {}, np.int64(2)),
    ("ArgMin", [f32([np.nan, 1, 3, np.nan]), i32(0)], {}, np.int64(1)),
    ("Cumsum", [N, i32(0)], {"exclusive": True, "reverse": True}, i32([-7, 0, -7, 0])),
    ("TopKV2", [N, i32(3)], {}, [i32([7, 7, -7]), i32([0, 2, 1])]),
    ("Range", [i32(9), i32(0), i32(-4)], {}, i32([9, 5, 1])),
    ("Range", [np.int64(2**60), np.int64(2**60 + 5), np.int64(2)], {}, 2**60 + np.int64([0, 2, 4])),
    ("Bucketize", [f32([np.nan, 1, 0])], {"boundaries": [1.0, 2.0]}, i32(np.digitize([np.nan, 1, 0], [1, 2]))),
    ("Bucketize", [i32([2**24 + 3, 2**24 + 1])], {"boundaries": [2.0**24 + 2, 2.0**24 + 4]}, i32([2, 0])),
    ("UpperBound", [f32([[1, 2]]), f32([[np.nan, 1]])], {}, i32([np.searchsorted([1, 2], [np.nan, 1], "right")])),
    ("OneHot", [i32([2, -1]), i32(3), f32(5), f32(1)], {"axis": 0}, f32([[1, 1], [1, 1], [5, 1]])),
    ("Tile", [M, i32([2, 3])], {}, np.tile(M, (2, 3))),
    ("BroadcastGradientArgs", [i32([2, 3, 1]), i32([3, 5])], {}, [i32([2]), i32([0])]),
    ("SpaceToBatchND", [M[:1], i32([4]), i32([[1, 1]])], {}, np.pad(M[0], 1).reshape(2, 4).T),
    (
        "StridedSlice",
        [T, i32([-1, 0, 0, 4]), i32([0, 0, 0, 0]), i32([1, 1, 1, -3])],
        {"shrink_axis_mask": 1, "new_axis_mask": 2, "ellipsis_mask": 4, "end_mask": 8},
        T[-1, None, ..., 4::-3],
    ),
    ("StridedSliceGrad", [i32([6]), i32([4]), i32([0]), i32([-2]), D[1:3]], {}, i32([0, 0, -2, 0, 2, 0])),
    ("SplitV", [M, i32([1, -1]), i32(1)], {"num_split": 2}, [M[:, :1], M[:, 1:]]),
    ("MirrorPad", [M, i32([[1, 2], [3, 0]])], {"mode": "REFLECT"}, np.pad(M, [[1, 2], [3, 0]], "reflect")),
    ("Roll", [M, i32([-1, 8]), i32([0, 1])], {}, np.roll(M, (-1, 8), (0, 1))),
    ("GatherV2", [M, i32([[5], [0], [1], [1]]), i32(1)], {"batch_dims": 1}, M[range(4), [5, 0, 1, 1]][:, None]),
    ("GatherV2", [M, i32([-1, 9]), i32(0)], {}, M[[0, 3]]),
    ("GatherNd", [T, i32([[2, 1], [0, 3]])], {}, T[[2, 0], [1, 3]]),
    ("GatherNd", [N, i32([[1], [4], [-1]])], {"bad_indices_policy": "IGNORE"}, i32([-7, 0, 0])),
    ("GatherNd", [N, i32([[3], [0]])], {"bad_indices_policy": "ERROR"}, i32([-7, 7])),
    ("TensorScatterAdd", [N, i32([[4], [1]]), D[:2]], {"bad_indices_policy": "IGNORE"}, i32([7, -5, 7, -7])),
    ("SegmentMax", [f32([-np.inf, 1]), i32([0, 2])], {}, f32([-np.inf, 0, 1])),
    ("UnsortedSegmentMax", [f32([-np.inf, 1]), i32([0, 1]), i32(2)], {}, f32([np.finfo(f32).min, 1])),
    ("SparseSegmentMean", [np.float16([30]), i32([0] * 3001), i32([0] * 3001)], {}, np.float16([30])),
    ("UnsortedSegmentSum", [M, i32([2, 0, 2, -1]), i32(3)], {}, scattered()),
    ("Where", [M > 0], {}, np.argwhere(M > 0)),
    ("UniqueWithCounts", [i32([4, 1, 4, 2])], {}, [i32([4, 1, 2]), i32([0, 1, 0, 2]), i32([2, 1, 1])]),
    ("BatchMatMulV2", [T, M], {"adj_y": True}, T @ M.T),
    ("Einsum", [T, M], {"equation": "...Ij,Kj->K...I"}, np.einsum("...Ij,Kj->K...I", T, M)),
    ("MatrixSolve", [SQUARE, M], {"adjoint": True}, np.linalg.solve(SQUARE.T, M)),
    ("MatrixDeterminant", [SQUARE[::-1]], {}, np.linalg.det(SQUARE[::-1])),
    ("RFFT", [M, i32([8])], {}, np.fft.rfft(M, 8)),
    ("Conv2D", [IMAGE, FILTER], CONVOLUTION, CORRELATED),
    (
        "Conv2DBackpropInput",
        [i32(IMAGE.shape), FILTER, CORRELATED],
        CONVOLUTION,
        scipy.signal.convolve(CORRELATED[0], FILTER[..., 0])[None],
    ),
    (
        "Conv2DBackpropFilter",
        [IMAGE, i32(FILTER.shape), CORRELATED],
        CONVOLUTION,
        scipy.signal.correlate(IMAGE[0], CORRELATED[0], "valid")[..., None],
    ),
    ("MaxPool", [IMAGE], POOL, pooled(np.nanmax)),
    ("MaxPool", [f32([np.nan, 1, 3, 0]).reshape(1, 2, 2, 1)], POOL, f32([[[[3]]]])),
    ("MaxPool", [IMAGE], POOL | {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2]}, IMAGE.max(3, keepdims=True)),
    ("AvgPool", [IMAGE], POOL, pooled(np.nanmean)),
    (
        "ResizeBilinear",
        [f32([0, 4]).reshape(1, 1, 2, 1), i32([1, 4])],
        {"half_pixel_centers": True},
        f32([0, 1, 3, 4]).reshape(1, 1, 4, 1),
    ),
    (
        "FusedBatchNorm",
        [IMAGE, f32([2, 2]), f32([1, 1]), f32([]), f32([])],
        {},
        2 * (IMAGE - IMAGE.mean((0, 1, 2))) / np.sqrt(IMAGE.var((0, 1, 2)) + 1e-4) + 1,
    ),
    # Philox's known answer for a key and a counter of zero, from Salmon et al.'s Random123.
    (
        "StatelessRandomUniformFullIntV2",
        [i32([4]), np.uint64([0]), np.uint64([0, 0]), i32(1)],
        {"dtype": np.uint32},
        np.uint32([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "expected"), CASES, ids=[case[0] for case in CASES])
def test_op(op, inputs, attributes, expected):
    expected = expected if isinstance(expected, list) else [expected]
    source, feeds = single(op, *inputs, **attributes)
    results = treadle.Graph(source, [f"y:{output}" for output in range(len(expected))])(feeds)
    for result, wanted in zip(results, expected, strict=True):
        if result.dtype.kind in "fc":
            assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)
        else:
            assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize(("op", "rest"), [("GatherNd", []), ("TensorScatterAdd", [D[:1]])])
@pytest.mark.parametrize("index", [-1, 4])
def test_bad_index_is_an_error_on_request(op, rest, index):
    source, feeds = single(op, N, i32([[index]]), *rest, bad_indices_policy="ERROR")
    with pytest.raises(treadle.Error, match="an index is out of range"):
        treadle.Graph(source, "y")(feeds)
