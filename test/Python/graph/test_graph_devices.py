"""Graphs whose nodes name devices, or carry shardings."""

import numpy as np
import pytest

import treadle
from graphs import const, func, function, graph, node, placeholder

X, W1, W2 = np.random.default_rng(0).integers(-3, 4, (3, 5, 5)).astype(np.float32)


def core(number):
    return f"/job:worker/device:TPU_REPLICATED_CORE:{number}"


PIPELINE = graph(
    placeholder("x"),
    const("w1", W1, np.float32),
    const("w2", W2, np.float32),
    node("first", "MatMul", "x", "w1", device=core(0)),
    node("active", "Relu", "first", device=core(0)),
    node("y", "MatMul", "active", "w2", device=core(1)),
)


def run(source, fetches, devices, **feeds):
    return treadle.Graph(source, fetches, devices=devices, client=treadle.Client(cpu_devices=devices))(feeds)


def test_two_stage_pipeline(tool):
    result = tool("treadle-run", PIPELINE, "--fetch", "y", "--devices", "2", "--outputs", "y.npz", feeds={"x": X})
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load("y.npz")["y"], np.maximum(X @ W1, 0) @ W2)


@pytest.mark.parametrize(("partition", "has", "lacks"), [("0", "send", "receive"), ("1", "receive", "send")])
def test_each_stage_has_one_product(tool, partition, has, lacks):
    options = "--fetch", "y", "--devices", "2", "--partition", partition, "--emit", "shard", "-o", "-"
    text = tool("treadle-compile", PIPELINE, *options, feeds={"x": X}).stdout
    assert [text.count(f"treadle.{op} ") for op in ("contract", has, lacks)] == [1, 1, 0]


def test_G11_too_few_devices_names_the_node(tool):
    result = tool("treadle-run", PIPELINE, "--fetch", "y", feeds={"x": X})
    assert result.returncode == 1
    assert "expected a sharding over 1 device, but it names device 1" in result.stderr
    assert "'y'" in result.stderr or " y" in result.stderr


def test_a_loop_that_spans_two_devices():
    source = graph(
        placeholder("x"),
        const("zero", 0),
        node("y", "StatelessWhile", "zero", "x", cond=func("more"), body=func("step")),
        function("more", "i x", "less:z:0", const("three", 3), node("less", "Less", "i", "three:output:0")),
        function(
            "step",
            "i x",
            "next:z:0 square:product:0",
            const("one", 1),
            node("next", "AddV2", "i", "one:output:0"),
            node("sign", "Sign", "x", device=core(0)),
            node("square", "MatMul", "sign:y:0", "sign:y:0", device=core(1)),
        ),
    )
    expected = X
    for _ in range(3):
        expected = np.sign(expected) @ np.sign(expected)
    np.testing.assert_array_equal(run(source, "y:1", 2, x=X), expected)


def test_XlaSharding_with_uneven_tiles(tool):
    source = graph(
        placeholder("x"),
        const("w", W1, np.float32),
        node("tiled", "XlaSharding", "x", sharding="{devices=[2,2]0,1,2,3}"),
        node("rows", "XlaSharding", "w", sharding="{devices=[2,1,2]0,2,1,3 last_tile_dim_replicate}"),
        node("y", "MatMul", "tiled", "rows"),
    )
    np.testing.assert_array_equal(run(source, "y", 4, x=X), X @ W1)
    options = "--fetch", "y", "--devices", "4", "--emit", "shard", "-o", "-"
    assert "(tensor<3x3xf32>, tensor<3x5xf32>)" in tool("treadle-compile", source, *options, feeds={"x": X}).stdout


def test_op_by_op_shardings_have_no_effect():
    source = graph(
        placeholder("x"),
        node("tiled", "XlaSharding", "x", sharding="{devices=[2,2]0,1,2,3}"),
        node("pinned", "Neg", "tiled", _XlaSharding="{maximal device=3}"),
        node("y", "Relu", "pinned", device=core(2)),
    )
    np.testing.assert_array_equal(treadle.Graph(source, "y", op_by_op=True)({"x": X}), np.maximum(-X, 0))
