"""Sizes that depend on data, in a graph that is compiled once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treadle
from graphs import const, graph, node, placeholder, shape

f32, i32 = np.float32, np.int32
RANDOM = np.random.default_rng(0)
W = RANDOM.standard_normal((5, 3), f32)

# As `tf.boolean_mask(x @ W, labels > 0)` writes it. No compiler could know the product.
MASKED = (
    placeholder("x", shape=shape(13, 5)),
    placeholder("labels", i32, shape=shape(13)),
    const("zero", 0),
    const("one", 1),
    const("w", W, f32),
    node("logits", "MatMul", "x", "w"),
    node("mask", "Greater", "labels", "zero"),
    node("where", "Where", "mask"),
    node("rows", "Squeeze", "where", squeeze_dims=[1]),
    node("kept", "GatherV2", "logits", "rows", "zero"),
)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


USES = {
    "itself": ([node("y", "Identity", "kept")], lambda kept, labels: kept),
    "elementwise": (
        [node("most", "Sum", "kept", "zero"), node("more", "Mul", "kept", "most"), node("y", "Tanh", "more")],
        lambda kept, labels: np.tanh(kept * kept.sum(0)),
    ),
    "loss": (
        [
            node("own", "GatherV2", "labels", "rows", "zero"),
            node("losses", "SparseSoftmaxCrossEntropyWithLogits", "kept", "own"),
            node("y", "Mean", "losses", "zero"),
        ],
        lambda kept, labels: -np.log(softmax(kept)[np.arange(len(kept)), labels]).sum() / len(kept),
    ),
    "gram": ([node("y", "MatMul", "kept", "kept", transpose_a=True)], lambda kept, labels: kept.T @ kept),
    "flat": (
        [const("all", [-1]), node("both", "ConcatV2", "kept", "kept", "one"), node("y", "Reshape", "both", "all")],
        lambda kept, labels: np.hstack([kept, kept]).ravel(),
    ),
    "filled": (
        [node("shape", "Shape", "kept"), node("ones", "Fill", "shape", "one"), node("y", "Cumsum", "ones", "zero")],
        lambda kept, labels: np.ones(kept.shape).cumsum(0),
    ),
    "scattered": (
        [const("shape", [13, 3], np.int64), node("y", "ScatterNd", "where", "kept", "shape")],
        None,
    ),
    "unique": (
        [node("own", "GatherV2", "labels", "rows", "zero"), node("y", "Unique", "own")],
        lambda kept, labels: labels[np.sort(np.unique(labels, return_index=True)[1])],
    ),
}


@pytest.mark.parametrize("use", USES)
def test_one_library_serves_every_mask(tool, use):
    nodes, compute = USES[use]
    done = tool("treadle-compile", graph(*MASKED, *nodes), "--fetch", "y", "--emit", "shared", "-o", "masked.so")
    assert (done.returncode, done.stderr) == (0, "")
    program = treadle.Client().load("masked.so")
    for labels in np.ones(13, i32), i32([0] * 12 + [2]), RANDOM.integers(3, size=13, dtype=i32), np.zeros(13, i32):
        x = RANDOM.standard_normal((13, 5), f32)
        logits, mask = np.float64(x) @ W, labels > 0
        x[~mask] = np.nan
        with np.errstate(invalid="ignore"):
            expected = compute(logits[mask], labels[mask]) if compute else logits * mask[:, None]
        feeds = {"x:0": x, "labels:0": labels}
        (actual,) = program(*(feeds[name] for name in program.argument_names))
        assert actual.shape == expected.shape
        assert_allclose(actual, expected, atol=1e-5)


def test_where_and_unique(load):
    nodes = placeholder("x"), const("all", [-1]), node("flat", "Reshape", "x", "all")
    run = load(graph(*nodes, node("w", "Where", "x"), node("u", "UniqueWithCounts", "flat")), ["w", "u", "u:1", "u:2"])
    x = f32([[0.1, 0, np.nan, 0.7], [-0.0, 0.7, np.nan, 0.1], [0.1, 0, 0, 3]])
    where, values, members, counts = run(x)
    assert_array_equal(where, np.argwhere(x), strict=True)
    assert_array_equal(values, f32([0.1, 0, np.nan, 0.7, np.nan, 3]), strict=True)
    assert_array_equal(members, [0, 1, 2, 3, 1, 3, 4, 0, 0, 1, 1, 5])
    assert_array_equal(counts, [3, 4, 1, 2, 1, 1])
    assert [result.shape for result in run(np.zeros((3, 4), f32))] == [(0, 2), (1,), (12,), (1,)]


def test_an_op_without_a_rule_has_the_mask_compiled_in(load):
    run = load(graph(*MASKED, const("two", [2, 1]), node("y", "Tile", "kept", "two")), "y")
    x = RANDOM.standard_normal((13, 5), f32)
    for labels in RANDOM.integers(2, size=(2, 13), dtype=i32):
        assert_allclose(run({"x": x, "labels": labels}), np.tile((np.float64(x) @ W)[labels > 0], (2, 1)), atol=1e-5)


def test_sizes_that_do_not_broadcast_fail_the_run():
    run = treadle.Graph(graph(*MASKED, node("y", "AddV2", "kept", "logits")), "y")
    x = RANDOM.standard_normal((13, 5), f32)
    assert_allclose(run({"x": x, "labels": np.eye(13, dtype=i32)[4]}), (x + np.float64(x[4])) @ W, atol=1e-5)
    with pytest.raises(treadle.Error, match="cannot broadcast a size of 2 to 13"):
        run({"x": x, "labels": i32([1, 1] + [0] * 11)})


def test_a_long_chain_of_broadcasts():
    """Only a run shows that the three lengths are equal, or that one is 1."""
    nodes = [placeholder("x", shape=shape(7)), const("zero", 0), node("y0", "Sum", "x", "zero")]
    for i in range(3):
        nodes += placeholder(f"m{i}", i32, shape=shape(7)), node(f"w{i}", "Where", f"m{i}")
        nodes.append(node(f"x{i}", "GatherNd", "x", f"w{i}"))
    nodes += [node(f"y{i + 1}", "Sub", f"x{i % 3}", f"y{i}") for i in range(41)]
    run = treadle.Graph(graph(*nodes), "y41")
    x = RANDOM.standard_normal(7, f32)
    for counts in (3, 3, 3), (1, 5, 1), (4, 1, 4), (1, 1, 0):
        masks = [RANDOM.permutation(7) < count for count in counts]
        expected = np.float64(x).sum()
        for i in range(41):
            expected = x[masks[i % 3]] - expected
        actual = run({"x": x, **{f"m{i}": i32(mask) for i, mask in enumerate(masks)}})
        assert actual.shape == expected.shape
        assert_allclose(actual, expected, atol=1e-5)


def test_a_dynamic_size_within_each_segment():
    run = treadle.Graph(graph(*MASKED, const("two", 2), node("y", "UnsortedSegmentSum", "kept", "one", "two")), "y")
    x, labels = RANDOM.standard_normal((13, 5), f32), np.arange(13, dtype=i32) % 3
    kept = (np.float64(x) @ W)[labels > 0]
    assert_allclose(run({"x": x, "labels": labels}), [0 * kept, kept], atol=1e-5)


def test_no_element_has_no_argmax():
    run = treadle.Graph(graph(*MASKED, node("y", "ArgMax", "kept", "zero")), "y")
    x, labels = RANDOM.standard_normal((13, 5), f32), np.arange(13, dtype=i32) % 3
    assert_array_equal(run({"x": x, "labels": labels}), (np.float64(x) @ W)[labels > 0].argmax(0))
    with pytest.raises(treadle.Error, match="the axis to reduce is empty"):
        run({"x": x, "labels": 0 * labels})
