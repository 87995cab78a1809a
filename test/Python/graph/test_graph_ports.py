"""A graph that lists its inputs and outputs needs no fetches, and keeps their names."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle
from treadle._arrays import _DTYPES

# The names would all mean something else as those of tensors.
MODEL = b"""graph.graph {
  %a:2 = graph.node "Placeholder" "a" {dtype = f32} -> 1
  %b:2 = graph.node "Placeholder" "b" {dtype = f32} -> 1
  %c:2 = graph.node "Placeholder" "c" {dtype = i32} -> 1
  %d:2 = graph.node "Sub" "d" (%a#0, %b#0) -> 1
  graph.input "x:1" %b#0 as tensor<?x?x3xf32> sizes ["batch", "", ""]
  graph.input "unused" %c#0 as tensor<*xi32>
  graph.input "b" %a#0
  graph.output "^d" %d#0 as tensor<?x?x3xf32>
  graph.output "b" %b#0
}"""
X = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
FEEDS = {"b": X[::-1] / 3, "unused": np.int32(1), "x:1": X}


def check_results(results):
    assert list(results) == ["^d", "b"]
    assert_array_equal(results["^d"], FEEDS["b"] - X)
    assert_array_equal(results["b"], X)


def test_the_interface_is_listed():
    graph = treadle.Graph(MODEL)
    assert graph.feeds == ("x:1", "unused", "b")
    assert graph.inputs == (
        ("x:1", np.float32, ("batch", None, 3), "tensor<?x?x3xf32>", False),
        ("unused", np.int32, None, "tensor<*xi32>", False),
        ("b", None, None, "", False),
    )
    assert [(port.name, port.shape) for port in graph.outputs] == [("^d", (None, None, 3)), ("b", None)]


def test_calls(load):
    graph = load(MODEL, ())
    check_results(graph(FEEDS))
    check_results(graph(*reversed(FEEDS.values())))
    assert_array_equal(load(MODEL, "^d")(FEEDS), FEEDS["b"] - X)
    assert_array_equal(load(MODEL, ["b"], feeds=["x:1"])(X), [X])


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(treadle.Error, match=r"cannot fetch 'y'.*Its outputs are '\^d', 'b'"):
        treadle.Graph(MODEL, "y")
    with pytest.raises(treadle.Error, match=r"cannot feed 'y'.*Its inputs are 'x:1', 'unused', 'b'"):
        treadle.Graph(MODEL, feeds=["y"])
    with pytest.raises(TypeError, match=r"expected the feeds \['x:1', 'unused', 'b'\], but got \['y'\]"):
        treadle.Graph(MODEL)({"y": X})


@pytest.mark.parametrize("feeds", [FEEDS, dict(zip(["arr_2", "arr_1", "arr_0"], FEEDS.values(), strict=True))])
def test_tools(tool, feeds):
    assert tool("treadle-run", MODEL, "--outputs", "y.npz", feeds=feeds).stderr == ""
    check_results(np.load("y.npz"))
    assert tool("treadle-compile", MODEL, "--emit", "shared", "-o", "model.so", feeds=feeds).stderr == ""
    assert tool("treadle-run", "model.so", "--outputs", "compiled.npz", feeds=FEEDS).stderr == ""
    check_results(np.load("compiled.npz"))
    assert_array_equal(treadle.Client().load("./model.so")(*reversed(FEEDS.values()))[0], FEEDS["b"] - X)


def test_tools_say_what_is_missing(tool):
    assert "missing a feed for 'x:1'" in tool("treadle-run", MODEL, feeds={"b": X}).stderr
    message = "inputs.npz: expected an array for each of 'x:1', 'unused', 'b', but got 1"
    assert message in tool("treadle-run", MODEL, feeds={"arr_0": X}).stderr
    assert "only a SavedModel has entries" in tool("treadle-run", MODEL, "--entry", "main").stderr


@pytest.mark.parametrize("dtype", _DTYPES.values(), ids=str)
def test_every_element_type(load, dtype):
    source = b"""graph.graph {
      %x:2 = graph.node "Placeholder" "x" -> 1
      %y:2 = graph.node "Snapshot" "y" (%x#0) -> 1
    }"""
    x = np.array([1, 1, 0 if "e8m0" not in dtype.name else 2]).astype(dtype)
    y = load(source, "y")(x)
    assert (y.dtype, y.tobytes()) == (dtype, x.tobytes())
