"""Feeds, functions, control flow, lists and variables, whole and op by op."""

import re
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treadle
from graphs import Raw, const, func, function, graph, node, placeholder, shape, text

f32, i32 = np.float32, np.int32
X = np.arange(6, dtype=f32).reshape(3, 2)


def test_any_tensor_can_be_fed_and_the_rest_is_pruned(load):
    source = graph(
        node("y", "AddV2", "halves", "halves:1"),
        node("halves", "Unpack", "unknown", num=2),
        node("unknown", "NoSuchOp", "x"),
        placeholder("x"),
    )
    assert_array_equal(load(source, "y", feeds=["unknown"])(X[:2]), X[0] + X[1])
    assert_array_equal(load(source, "y", feeds=["halves:1", "halves:0"])({"halves": X, "halves:1": X}), 2 * X)


def test_shapes_are_evaluated_for_each_new_batch(load):
    flatten = load(
        graph(
            placeholder("x", shape=shape(-1, 2)),
            node("shape", "Shape", "x"),
            const("zero", [0]),
            node("count", "Prod", "shape", "zero", keep_dims=True),
            node("y", "Reshape", "x", "count"),
        ),
        "y",
    )
    for x in (X, X[:1], X[:0], X):
        assert_array_equal(flatten(x), x.ravel())


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        ("dtype: DT_INT32 int_val: [1, 2]", i32([1, 2, 2])),
        ("dtype: DT_INT8 int_val: [-1, 2, 3, 4]", np.int8([-1, 2, 3])),
        ("dtype: DT_DOUBLE", np.zeros(3)),
        ("dtype: DT_HALF half_val: 15872", np.float16([1.5] * 3)),
        ("dtype: DT_BOOL bool_val: [true, false]", np.array([True, False, False])),
        ("dtype: DT_COMPLEX64 scomplex_val: [1, 2, 3, 4]", np.complex64([1 + 2j, 3 + 4j, 3 + 4j])),
        (r'dtype: DT_UINT8 int_val: 9 tensor_content: "\001\002\377"', np.uint8([1, 2, 255])),
    ],
)
def test_constants(load, tensor, expected):
    source = graph(node("c", "Const", value=Raw(f"tensor {{{tensor} tensor_shape {{dim {{size: 3}}}}}}")))
    assert_array_equal(load(source, "c")(), expected, strict=True)


def test_functions_name_their_outputs_and_bind_attributes(load):
    source = graph(
        placeholder("x"),
        node("call", "PartitionedCall", "x", f=func("top<2>", T=np.int64)),
        node("direct", "top<2>", "x", T=np.float64),
        function(
            "top<2>",
            "x",
            "cast:y:0 top:values:0",
            node("cast", "Cast", "top:indices:0", DstT=Raw('placeholder: "T"')),
            node("top", "TopKV2", "x", "k:output:0"),
            const("k", 2),
        ),
    )
    indices, values, floats = load(source, ["call", "call:1", "direct"])(f32([3, 9, 5]))
    assert_array_equal(indices, np.int64([1, 2]), strict=True)
    assert_array_equal(values, [9, 5])
    assert_array_equal(floats, np.float64([1, 2]), strict=True)


UNARY = [function(op.lower(), "x", "y:y:0", node("y", op, "x")) for op in ("Neg", "Square", "Exp")]


def test_if_and_case(load):
    branches = [func("neg"), func("square"), func("exp")]
    source = graph(
        placeholder("index", i32),
        placeholder("x"),
        node("if", "If", "index", "x", then_branch=branches[0], else_branch=branches[1]),
        node("case", "Case", "index", "x", branches=branches),
        *UNARY,
    )
    run = load(source, ["if", "case"])
    for index, expected in {0: (X * X, -X), 1: (-X, X * X), 5: (-X, np.exp(X)), -1: (-X, np.exp(X))}.items():
        assert_allclose(run(i32(index), X), expected, rtol=1e-6)


def counting(name, state, results, *nodes, runs=()):
    """The two functions of a loop whose first values are a counter and its limit."""
    step = [const("one", 1), node("next", "AddV2", "i", "one:output:0")]
    return (
        function(f"{name}_cond", f"i n {state}", "less:z:0", node("less", "Less", "i", "n")),
        function(f"{name}_body", f"i n {state}", f"next:z:0 n {results}", *step, *nodes, runs=runs),
    )


def loop(name, *inputs):
    return node(name, "While", "zero", "n", *inputs, cond=func(f"{name}_cond"), body=func(f"{name}_body"))


def test_list_gets_its_shape_from_the_first_write_in_a_loop(load):
    source = graph(
        placeholder("x"),
        const("zero", 0),
        placeholder("n", i32),
        const("unknown", -1),
        node("rows", "TensorListFromTensor", "x", "unknown"),
        node("empty", "TensorListReserve", "unknown", "n", element_dtype=f32),
        loop("map", "rows", "empty"),
        node("y", "TensorListStack", "map:3", "unknown"),
        *counting(
            "map",
            "rows out",
            "rows set:output_handle:0",
            const("unknown", -1),
            node("row", "TensorListGetItem", "rows", "i", "unknown:output:0"),
            node("square", "Square", "row:item:0"),
            node("set", "TensorListSetItem", "out", "i", "square:y:0"),
        ),
    )
    assert_array_equal(load(source, "y")(X, i32(3)), X * X)
    assert treadle.Graph(source, "y")(X[:0], i32(0)).shape == (0, 2)


@pytest.mark.parametrize(("type", "length"), [(np.complex64, 2), (np.int8, 2**24)])
def test_new_list_holds_zeros(type, length):
    source = graph(
        const("scalar", []),
        const("length", length),
        const("one", 1),
        node("list", "TensorListReserve", "scalar", "length", element_dtype=type),
        node("y", "TensorListGetItem", "list", "one", "scalar"),
    )
    assert_array_equal(treadle.Graph(source, "y")(), type(0), strict=True)


def pushes(bound):
    return graph(
        placeholder("n", i32),
        const("zero", 0),
        const("bound", bound),
        const("unknown", -1),
        node("empty", "EmptyTensorList", "unknown", "bound", element_dtype=i32),
        loop("fill", "empty"),
        node("pop", "TensorListPopBack", "fill:2", "unknown"),
        node("length", "TensorListLength", "pop"),
        *counting("fill", "out", "push:output_handle:0", node("push", "TensorListPushBack", "out", "i")),
    )


@pytest.mark.parametrize("bound", [4, -1])
def test_list_as_a_stack(load, bound):
    run = load(pushes(bound), ["pop:1", "length"])
    assert run(i32(4)) == [3, 3]
    assert run(i32(2)) == [1, 1]


def test_full_list_is_an_error(load):
    with pytest.raises(treadle.Error, match=r"the list is full\s+in \S*push \(TensorListPushBack\)"):
        load(pushes(4), "length")(i32(5))


def test_control_edges_order_reads_and_writes(load):
    source = graph(
        node("after", "ReadVariableOp", "v", "^add"),
        node("add", "AssignAddVariableOp", "v", "x", "^before"),
        node("before", "ReadVariableOp", "v"),
        placeholder("v", "resource"),
        placeholder("x"),
    )
    step = load(source, ["after", "before"], variables={"v": X})
    assert_array_equal(step(X), [2 * X, X])
    assert_array_equal(step(X), [3 * X, 2 * X])
    assert_array_equal(step.variables["v:0"], 3 * X)


def test_variable_written_in_a_branch_in_a_loop(load):
    source = graph(
        node("v", "VarHandleOp", dtype=i32, shape=shape()),
        placeholder("n", i32),
        const("zero", 0),
        node("init", "AssignVariableOp", "v", "zero"),
        loop("sum", "v", "^init"),
        *counting(
            "sum",
            "v",
            "v",
            node("odd", "BitwiseAnd", "i", "one:output:0"),
            node("maybe", "If", "odd:z:0", "v", "i", then_branch=func("add"), else_branch=func("skip")),
            runs=["maybe"],
        ),
        function("add", "v x", "", node("add", "AssignAddVariableOp", "v", "x"), runs=["add"]),
        function("skip", "v x", ""),
    )
    run = load(source, "^sum")
    assert run(i32(8)) == []
    assert run.variables == {"v:0": 1 + 3 + 5 + 7}


def frame(name, limit, carried):
    """The Switch and Merge form of a loop. `carried` gives each value's first and next tensor; `i` counts."""
    nodes = [node(f"{name}/n", "Enter", limit, frame_name=name, is_constant=True)]
    for value, (first, following) in carried.items():
        nodes += [
            node(f"{name}/{value}/enter", "Enter", first, frame_name=name),
            node(f"{name}/{value}/merge", "Merge", f"{name}/{value}/enter", f"{name}/{value}/next"),
            node(f"{name}/{value}/switch", "Switch", f"{name}/{value}/merge", f"{name}/cond"),
            node(f"{name}/{value}", "Identity", f"{name}/{value}/switch:1"),
            node(f"{name}/{value}/next", "NextIteration", following),
            node(f"{name}/{value}/exit", "Exit", f"{name}/{value}/switch"),
        ]
    return [
        *nodes,
        node(f"{name}/less", "Less", f"{name}/i/merge", f"{name}/n"),
        node(f"{name}/cond", "LoopCond", f"{name}/less"),
        const(f"{name}/one", 1, i32, f"^{name}/i"),
        node(f"{name}/more", "AddV2", f"{name}/i", f"{name}/one"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_switch_and_merge_nest(load, order):
    nodes = [
        placeholder("n", i32),
        const("zero", 0),
        *frame("outer", "n", {"i": ("zero", "outer/more"), "sum": ("zero", "inner/sum/exit")}),
        const("start", 0, i32, "^outer/i"),
        *frame("inner", "outer/i", {"i": ("start", "inner/more"), "sum": ("outer/sum", "merge")}),
        node("big", "Greater", "inner/i", "inner/one"),
        node("sum", "Switch", "inner/sum", "big"),
        node("i", "Switch", "inner/i", "big"),
        node("add", "AddV2", "sum:1", "i:1"),
        node("merge", "Merge", "sum", "add"),
    ]
    run = load(graph(*nodes[::order]), "outer/sum/exit")
    for n in (0, 6):
        assert run(i32(n)) == sum(j for i in range(n) for j in range(i) if j > 1)


def test_copies_of_nested_loops_are_bounded():
    """Both the condition and the body of each loop need the next one."""
    nodes = [const("zero", 0)]
    for level in range(40):
        inner = f"{level + 1}/i/exit" if level < 39 else "zero"
        nodes += [
            line.replace(f'input: "{level}/n"', f'input: "{inner}"')
            for line in frame(str(level), "zero", {"i": ("zero", inner)})
        ]
    with pytest.raises(treadle.Error, match="copies too many nodes"):
        treadle.Graph(graph(*nodes), "0/i/exit")()


def test_only_the_live_branch_runs(load):
    source = graph(
        placeholder("p", bool),
        placeholder("x"),
        node("switch", "Switch", "x", "p"),
        node("pivot", "Identity", "switch"),
        const("false", False, bool, "^pivot"),
        text("words", "the false branch ran", "^pivot"),
        node("check", "Assert", "false", "words"),
        node("checked", "Identity", "pivot", "^check"),
        node("negated", "Neg", "switch:1"),
        node("merge", "Merge", "checked", "negated"),
    )
    run = load(source, ["merge", "merge:1"])
    value, index = run(True, X)
    assert_array_equal(value, -X)
    assert index == 1
    with pytest.raises(treadle.Error, match=r"the false branch ran\s+in check \(Assert\)"):
        run(False, X)


@pytest.mark.parametrize("seed", [0, 5])
def test_random_ops_move_on_and_follow_their_seeds(load, seed):
    source = graph(const("shape", [1000]), node("y", "RandomUniform", "shape", dtype=f32, seed=seed))
    first, second = load(source, "y"), load(source, "y")
    draws = [first(), first(), second()]
    assert_allclose(np.mean(draws, 1), 0.5, atol=0.06)
    assert not np.array_equal(draws[0], draws[1])
    assert np.array_equal(draws[0], draws[2]) == (seed != 0)


def test_a_seeded_op_continues_through_new_shapes(load):
    source = graph(placeholder("shape", np.int32), node("y", "RandomUniform", "shape", dtype=f32, seed=7))
    steady, varying = load(source, "y"), load(source, "y")
    assert np.array_equal(steady(np.int32([6])), varying(np.int32([6])))
    assert np.array_equal(steady(np.int32([6])), varying(np.int32([2, 3])).ravel())


def test_shapes_that_depend_on_data(load):
    source = graph(
        placeholder("x"),
        const("two", 2, f32),
        node("big", "Greater", "x", "two"),
        node("where", "Where", "big"),
        node("y", "GatherNd", "x", "where"),
    )
    run = load(source, "y")
    for x in (X, 2 * X, 0 * X):
        assert_array_equal(run(x), x[x > 2])


def test_G15_constants_are_needed_through_calls_branches_and_invariants():
    source = graph(
        placeholder("x"),
        placeholder("n", i32),
        placeholder("sizes", i32),
        const("zero", 0),
        node("both", "IdentityN", "x", "sizes"),
        loop("repeat", "both:1", "both"),
        *counting(
            "repeat",
            "sizes x",
            "same:output:0 if:output:0",
            node("same", "Identity", "sizes"),
            node("if", "If", "i", "x", "sizes", then_branch=func("count"), else_branch=func("count")),
        ),
        function(
            "count",
            "x sizes",
            "add:z:0",
            node("shape", "Shape", "x"),
            const("one", 1, f32),
            node("ones", "Fill", "sizes", "one:output:0"),
            node("spread", "BroadcastTo", "ones:output:0", "shape:output:0"),
            node("add", "AddV2", "x", "spread:output:0"),
        ),
    )
    run = treadle.Graph(source, "repeat:3")
    assert_array_equal(run(X, i32(4), i32([1, 2])), X + 4)
    with pytest.raises(treadle.Error, match=r"do not broadcast\s+in repeat/if/spread \(BroadcastTo\)"):
        run(X, i32(4), i32([5]))


def test_G15_a_value_that_changes_in_a_loop_is_no_constant(load, tool):
    source = graph(
        placeholder("n", i32),
        const("zero", 0),
        loop("sum", "zero"),
        *counting(
            "sum",
            "total",
            "add:z:0",
            const("zero", 0),
            node("range", "Range", "zero:output:0", "i", "one:output:0"),
            node("sum", "Sum", "range:output:0", "zero:output:0"),
            node("add", "AddV2", "total", "sum:output:0"),
        ),
    )
    assert load(source, "sum:2")(i32(5)) == sum(sum(range(i)) for i in range(5))
    # One program cannot be cut.
    done = tool("treadle-compile", source, "--fetch", "sum:2", "-o", "sum.o", feeds={"n": i32(5)})
    assert re.search(r"input 1 must be known .* changes in a loop\s+in sum/range \(Range\)", done.stderr)


# A Range of a float feed cuts the graph.
BEFORE_A_CUT = (
    node("v", "VarHandleOp", dtype=f32, shape=shape()),
    placeholder("x"),
    const("zero", 0, f32),
    const("one", 1, f32),
    node("set", "AssignVariableOp", "v", "x"),
    node("alias", "Identity", "v", "^set"),
    node("old", "ReadVariableOp", "alias"),
    node("first", "Range", "zero", "old", "one"),
)


def test_a_cut_keeps_an_order_that_passes_through_a_constant(load):
    source = graph(
        *BEFORE_A_CUT,
        node("add", "AssignAddVariableOp", "v", "one", "^first"),
        const("ten", 10, f32, "^add"),
        node("new", "ReadVariableOp", "v", "^ten"),
        node("second", "Range", "zero", "new", "one"),
        node("sum", "AddV2", "ten", "x"),
    )
    assert [len(np.atleast_1d(y)) for y in load(source, ["first", "second", "sum"])(f32(3))] == [3, 4, 1]


def test_a_variable_crosses_a_cut_by_two_edges(load):
    add = node("add", "AssignAddVariableOp", "alias", "one", "^first")
    run = load(graph(*BEFORE_A_CUT, add, node("new", "ReadVariableOp", "v", "^add")), ["first", "new"])
    assert run(f32(2.5))[1] == run.variables["v:0"] == 3.5


def test_ctrl_c_ends_an_endless_loop(load):
    same = function("same", "p", "p")
    run = load(
        graph(
            placeholder("p", bool),
            node("y", "While", "p", cond=func("same"), body=func("again")),
            same,
            function("again", "p", "y:z:0", node("y", "Equal", "p", "p")),
        ),
        "y",
    )
    assert not run(False)
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run(True)
    assert not run(False)


def test_graph_in_memory_ignores_a_folder_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "graph/checkpoint").mkdir(parents=True)
    assert treadle.Graph(graph(const("y", 7)), "y")() == 7


def test_calls_check_their_arguments():
    run = treadle.Graph(graph(placeholder("x"), node("y", "Neg", "x")), "y")
    assert run.feeds == ("x:0",)
    with pytest.raises(TypeError, match="expected an array for each of"):
        run(X, X)
    with pytest.raises(TypeError, match="expected the feeds"):
        run({"z": X})


def test_changing_a_result_changes_no_feed_and_no_constant(load):
    run = load(graph(placeholder("x"), node("y", "Identity", "x"), const("c", [1, 2], f32)), ["y", "c"])
    x = X.copy()
    for result in run(x):
        result += 1
    assert_array_equal(x, X)
    assert_array_equal(run(x)[1], [1, 2])
