"""What the node tests leave out: old opsets, functions, control flow, and shapes that depend on data."""

import numpy as np
import onnx
import pytest

import treadle
from onnx_models import assert_close, load, normal, parse

X = normal(3, 5)


def run(text, *arrays, opset=21, **initializers):
    """Gives the results, once they are the same whole and op by op."""
    model = parse(text, opset, **initializers).SerializeToString()
    whole, stepped = (list(treadle.Graph(model, op_by_op=mode)(*arrays).values()) for mode in (False, True))
    for pair in zip(whole, stepped, strict=True):
        assert_close(*pair)
    return whole[0] if len(whole) == 1 else whole


@pytest.mark.parametrize(
    ("opset", "nodes", "expected"),
    [
        (11, "y = ReduceSum <axes = [1], keepdims = 0> (x)", X.astype(float).sum(1)),
        (17, "y = ReduceMax <axes = [-2]> (x)", X.max(0, keepdims=True)),
        (11, "y = Unsqueeze <axes = [0, -1]> (x)", X[None, :, :, None]),
        (11, "wide = Unsqueeze <axes = [1, 3]> (x) y = Squeeze <axes = [3]> (wide)", X[:, None]),
        (11, "first, y = Split <axis = 1, split = [2, 3]> (x)", X[:, 2:]),
        (9, "y = Slice <starts = [1], ends = [-1], axes = [1]> (x)", X[:, 1:-1]),
        (9, "y = Pad <pads = [1, 0, 0, 2], value = 0.5> (x)", np.pad(X, [(1, 0), (0, 2)], constant_values=0.5)),
        (9, "y = Clip <min = -0.5> (x)", np.maximum(X, -0.5)),
        (9, "y, positions = TopK <k = 2> (x)", -np.sort(-X)[:, :2]),
        (10, "y = Dropout <ratio = 0.9> (x)", X),
    ],
)
def test_old_opsets(opset, nodes, expected):
    assert_close(run(f"old (float[3, 5] x) => (y) {{ {nodes} }}", X, opset=opset), expected)


def test_functions_with_attributes_and_defaults():
    text = """outer (float[3, 5] x) => (y) { once = own.Twice <slope = 0.5> (x)  y = own.Leaky(once) }
    <domain: "own", opset_import: ["own" : 1]>
    Twice <slope> (x) => (y) {
      half = own.Leaky <alpha: float = @slope> (x)
      y = own.Leaky <alpha: float = @slope> (half)
    }
    <domain: "own", opset_import: ["" : 21]>
    Leaky <alpha: float = 3.0> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }"""
    assert_close(run(text, X), np.where(X < 0, 0.75 * X, X))


def test_nodes_out_of_order():
    assert_close(run("g (float[3, 5] x) => (y) { y = Exp(less)  less = Neg(x) }", X), np.exp(-X.astype(float)))


def test_identities_are_forwarded():
    text = "g (float[3, 5] x) => (y, z) { y = Identity(later)  z = Identity(x)  later = Neg(z) }"
    for result, expected in zip(run(text, X), [-X, X], strict=True):
        assert_close(result, expected)
    with pytest.raises(treadle.Error, match="depends on itself"):
        run("g (float[3, 5] x) => (y) { y = Identity(y) }", X)


@pytest.mark.parametrize("x", [np.abs(X), -np.abs(X)], ids=["then", "else"])
def test_branches_of_different_shapes(x):
    text = """g (float[3, 5] x) => (y) <float zero = {0}> {
      total = ReduceSum(x)
      positive = Greater(total, zero)
      chosen = If <then_branch = t () => (a) { a = MatMul(x, w) },
                   else_branch = e () => (b) { b = Transpose(x) }> (positive)
      y = Neg(chosen)
    }"""
    w = normal(5, 1009)
    assert_close(run(text, x, w=w), -(x.astype(float) @ w if x.sum() > 0 else x.T))


def test_a_branch_is_checked_only_if_it_is_taken():
    text = """g (float[?, ?] x, bool is_column) => (y) <int64[1] last = {1}> {
      y = If <then_branch = t () => (a) { a = Squeeze(x, last) }, else_branch = e () => (b) { b = Neg(x) }> (is_column)
    }"""
    assert_close(run(text, X, np.False_), -X)
    with pytest.raises(treadle.Error, match="cannot squeeze axis 1"):
        run(text, X, np.True_)


RECURRENCE = """g (float[2, 67] x, int64 trips) => (last, all) <bool always = {1}, float least = {%s}> {
  last, all = Loop <body = step (int64 i, bool go, float[2, 67] h) => (more, next, size) {
    product = MatMul(h, w)
    next = Tanh(product)
    size = ReduceL2 <keepdims = 0> (next)
    more = Greater(size, least)
  }> (trips, always, x)
}"""


# A compiled loop has room for the outputs of 4,096 trips, and the host follows one that may make more.
@pytest.mark.parametrize(("trips", "least"), [(7, 0), (4093, 0.5), (4099, 0.5), (2**63 - 1, 0.5)])
def test_loop_that_may_end_early(trips, least):
    x, w = normal(2, 67), normal(67, 67) / 16
    h, sizes = x.astype(float), []
    while len(sizes) < trips and (not sizes or sizes[-1] > least):
        h = np.tanh(h @ w)
        sizes.append(np.linalg.norm(h))
    last, all = run(RECURRENCE % least, x, np.int64(trips), w=w)
    assert_close(last, h)
    assert_close(all, sizes)


COUNTER = """g (float x, bool start) => (last, all)
    <float three = {3}, float one = {1}, int64 trips = {4096}, int64[1] size = {%d}> {
  last, all = Loop <body = step (int64 i, bool go, float n) => (more, next, float[%d] row) {
    next = Add(n, one)
    more = Less(next, three)
    row = Expand(next, size)
  }> (%s, x)
}"""


# From 2^24 elements in all, there is no room for every trip that the loop might make.
@pytest.mark.parametrize("size", [4093, 4099, 1000003])
def test_loop_without_a_first_condition(size):
    last, all = run(COUNTER % (size, size, 'trips, ""'), np.float32(0.5), np.True_)
    assert last == 3.5
    assert_close(all, np.outer([1.5, 2.5, 3.5], np.ones(size)))


@pytest.mark.parametrize("limit", ['""', "trips"])
def test_loop_of_no_trips(limit):
    last, all = run(COUNTER % (7, 7, f"{limit}, start"), np.float32(0.5), np.False_)
    assert (last, all.shape, all.dtype) == (0.5, (0, 7), np.float32)


@pytest.mark.parametrize(("given", "count"), [("", 3), (', "", start', 3), (", two", 2)])
def test_a_call_may_leave_out_the_limits_of_a_loop(given, count):
    text = f"""g (float x, bool start) => (last, all) <int64 two = {{2}}> {{ last, all = own.Count(x{given}) }}
    <domain: "own", opset_import: ["" : 21]>
    Count (x, trips, start) => (last, all) {{
      last, all = Loop <body = step (int64 i, bool go, float n) => (more, next, copy) {{
        next = Add(n, n)
        most = Constant <value_float = 2.0> ()
        more = Less(next, most)
        copy = Neg(next)
      }}> (trips, start, x)
    }}"""
    last, all = run(text, np.float32(0.3), np.True_)
    assert_close(last, 0.3 * 2**count)
    assert_close(all, [-0.6, -1.2, -2.4][:count])


def test_seeded_numbers_differ_between_the_trips_of_a_loop_that_grows():
    text = """g (float[1] x) => (y) <int64 trips = {4}> {
      y = Loop <body = step (int64 i, bool go, h) => (go, next) {
        sample = RandomUniform <seed = 3.0, shape = [1]> ()
        next = Concat <axis = 0> (h, sample)
      }> (trips, "", x)
    }"""
    first, second = (load(text).run(None, {"x": [2]})[0] for _ in range(2))
    assert len(set(first)) == 5
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("end", "columns"), [(2**31 - 1, [3, 1]), (2**63 - 1, [3, 1]), (2**31 - 2, []), (1, [3])])
def test_slice_backwards_to_an_open_end(end, columns):
    """This follows ONNX Runtime."""
    lists = {"starts": np.int64([3]), "ends": np.int64([end]), "axes": np.int64([1]), "steps": np.int64([-2])}
    assert_close(run("g (float[3, 5] x) => (y) { y = Slice(x, starts, ends, axes, steps) }", X, **lists), X[:, columns])


def test_sequence_map():
    text = """g (float[3, 5] x) => (y) {
      rows = SplitToSequence(x)
      mapped = SequenceMap <body = each (row) => (less) { less = Sub(row, x) }> (rows)
      y = ConcatFromSequence <axis = 0, new_axis = 1> (mapped)
    }"""
    assert_close(run(text, X), X[:, None].astype(float) - X)


def test_half_floats_are_rounded_once():
    text = "g (a, b, c) => (y, z) { y = Gemm <alpha = 0.001> (a, b, c)  less = Neg(a)  z = Sum(a, a, less) }"
    a, b, c = np.float16([[60000, 50000]]), np.float16([[1.7], [2.3]]), np.float16([-200])
    y, z = run(text, a, b, c)
    np.testing.assert_allclose(y, 0.001 * (a.astype(float) @ b) + c, rtol=1e-3)
    np.testing.assert_array_equal(z, a)


def test_loop_whose_state_grows():
    text = """g (float[3, 5] x) => (y) <int64 trips = {3}> {
      y = Loop <body = step (int64 i, bool go, h) => (go, next) {
        less = Neg(h)
        next = Concat <axis = 0> (h, less)
      }> (trips, "", x)
    }"""
    assert_close(run(text, X), np.kron([[1], [-1], [-1], [1], [-1], [1], [1], [-1]], X))


def test_a_body_may_declare_its_trip_and_its_condition_as_vectors():
    text = """g (float[3, 5] x) => (rows, conditions) <int64[1] trips = {3}, bool[1] start = {1}> {
      rows, conditions = Loop <body = step (int64[1] i, bool[1] go) => (go, row, copy) {
        row = Gather(x, i)
        copy = Cast <to = 1> (go)
      }> (trips, start)
    }"""
    rows, conditions = run(text, X)
    assert_close(rows, X[:, None])
    assert_close(conditions, np.ones((3, 1)))


def test_loop_that_fills_a_sequence():
    text = """g (float[3, 5] x) => (y) <int64 trips = {3}> {
      empty = SequenceEmpty()
      rows = Loop <body = step (int64 i, bool go, items) => (go, more) {
        row = Gather(x, i)
        more = SequenceInsert(items, row)
      }> (trips, "", empty)
      y = ConcatFromSequence <axis = 1, new_axis = 1> (rows)
    }"""
    assert_close(run(text, X), X.T)


def test_scan_backwards_along_another_axis():
    text = """g (float[3, 5] x, float[3] start) => (total, sums) {
      total, sums = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1],
        body = step (sum, column) => (next, copy) { next = Add(sum, column)  copy = Identity(next) }> (start, x)
    }"""
    assert_close(run(text, X, normal(3))[1], np.cumsum(X[:, ::-1], 1, float) + normal(3)[:, None])


# As in a speech model, a product decides the length, and a weight is used on both sides of that.
STRETCH = """g (float[n, 101] x) => (y, kept) <float zero = {0}, float one = {1}, int64[1] last = {1}> {
  hidden = MatMul(x, w)
  total = ReduceL1 <keepdims = 0> (hidden)
  root = Sqrt(total)
  steps = Range(zero, root, one)
  column = Unsqueeze(steps, last)
  first = ReduceMean <keepdims = 0> (hidden, zeros)
  spread = Mul(column, first)
  y = MatMul(spread, w)
  positive = Greater(hidden, zero)
  places = NonZero(positive)
  indices = Transpose(places)
  kept = GatherND(hidden, indices)
}"""


def test_a_graph_is_cut_where_a_length_depends_on_data():
    w = normal(101, 101) / 64
    session = load(STRETCH, w=w, zeros=np.zeros(1, np.int64))
    for x in normal(2, 101), 9 * normal(2, 101), normal(7, 101), 0 * normal(2, 101):
        hidden = x.astype(float) @ w
        y, kept = session.run(None, {"x": x})
        assert_close(y, np.outer(np.arange(np.sqrt(np.abs(hidden).sum())), hidden.mean(0)) @ w)
        assert_close(kept, hidden[hidden > 0])


@pytest.mark.parametrize("type", ["double", "int64"])
def test_new_data_of_the_same_count_compiles_nothing(tmp_path, python, type):
    text = f"g ({type}[7] x) => (y) {{ places = NonZero(x)  y = Gather(x, places) }}"
    onnx.save(parse(text), tmp_path / "model.onnx")
    code = f"""
        import os, numpy as np, treadle
        graph = treadle.Graph("{tmp_path}/model.onnx", "y")
        for x in [1, 0, 2, 0, 0, 0, 3], [0, 4, 0, 5, 6, 0, 0], [0, 0, 0, 0, 0, 0, 7]:
            print(graph(np.{type}(x)).astype(float).tolist(), len(os.listdir("{tmp_path}/dump")))"""
    lines = python(code, TREADLE_DUMP=str(tmp_path / "dump")).stdout.splitlines()
    assert lines == ["[[1.0, 2.0, 3.0]] 2", "[[4.0, 5.0, 6.0]] 2", "[[7.0]] 3"]


def test_a_result_of_a_cut_graph_is_not_its_feed():
    session = load("g (float[3, 5] x) => (x, y) { y = NonZero(x) }")
    x = X.copy()
    session.run(None, {"x": x})[0][...] = 0
    np.testing.assert_array_equal(x, X)


def test_an_index_out_of_range_fails_the_run():
    session = load("g (float[3, 5] x, int64[n] i) => (y) { y = Gather(x, i) }")
    assert_close(session.run(None, {"x": X, "i": [-3, 2]})[0], X[[0, 2]])
    for indices in [3, 0], [0, -4]:
        with pytest.raises(treadle.Error, match=r"an index is out of range(.|\n)*y \(onnx.Gather\)"):
            session.run(None, {"x": X, "i": indices})


def test_random_numbers_have_their_distributions():
    text = """g (float[100003] p) => (normal, uniform, heads, dropped, classes)
        <float ratio = {0.25}, bool training = {1}, float[1, 3] logits = {0, 1, -1}> {
      normal = RandomNormalLike <mean = 2.0, scale = 3.0> (p)
      uniform = RandomUniform <low = -1.0, high = 5.0, shape = [100003]> ()
      heads = Bernoulli(p)
      dropped = Dropout(p, ratio, training)
      classes = Multinomial <sample_size = 100003> (logits)
    }"""
    session, feeds = load(text), {"p": np.full(100003, 0.3, np.float32)}
    gaussian, uniform, heads, dropped, classes = session.run(None, feeds)
    np.testing.assert_allclose([gaussian.mean(), gaussian.std(), uniform.mean()], [2, 3, 2], atol=0.07)
    np.testing.assert_allclose([uniform.min(), uniform.max(), heads.mean()], [-1, 5, 0.3], atol=0.01)
    np.testing.assert_allclose([(dropped == 0).mean(), dropped.max()], [0.25, 0.4], atol=0.01)
    weights = np.exp([0, 1, -1])
    np.testing.assert_allclose(np.bincount(classes[0]) / 100003, weights / weights.sum(), atol=0.01)
    assert not np.array_equal(gaussian, session.run(None, feeds)[0])
