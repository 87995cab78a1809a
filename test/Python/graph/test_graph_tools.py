"""Graphs through treadle-run and treadle-compile, and what they refuse."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphdef_cases
from graphs import Raw, const, func, function, graph, node, placeholder, shape

ROOT = Path(__file__).parents[3]
X = np.float32([1, 2, 3])
NEGATE = graph(placeholder("x", shape=shape(-1)), node("y", "Neg", "x"))
DENSE = graph(
    placeholder("x", shape=shape(1, 3)),
    const("weights", [[1, 0], [0, 1], [1, 1]], np.float32),
    node("logits", "MatMul", "x", "weights"),
    node("y", "Softmax", "logits"),
)


def field(number, *parts):
    data = b"".join(parts)
    return bytes([number << 3 | 2, len(data)]) + data


def binary_node(name, op, *inputs):
    return field(1, field(1, name), field(2, op), *(field(3, edge) for edge in inputs), field(7, b"unknown"))


@pytest.mark.parametrize(
    "source",
    [
        NEGATE,
        b"\xef\xbb\xbf# A comment\r\n" + NEGATE.replace(b"\n", b"\r\n") + b" debug_info {files: 'a.py'}",
        binary_node(b"y", b"Neg", b"x") + binary_node(b"x", b"Placeholder"),
    ],
    ids=["text", "windows", "binary"],
)
def test_formats(tool, source):
    assert tool("treadle-run", source, "--fetch", "y:0,x", "--outputs", "out.npz", feeds={"x:0": X}).returncode == 0
    assert {name: list(array) for name, array in np.load("out.npz").items()} == {"y:0": [-1, -2, -3], "x": [1, 2, 3]}


def test_graph_dialect_round_trips_and_runs(tool):
    source = graph(
        placeholder("x", shape=shape(-1), device="/cpu:0", _XlaSharding=b"\x08\x01\x1a\x01\x01\x22\x01\x00"),
        node("y", "PartitionedCall", "x", "^x", f=func("f", T=np.float32), odd=[b"\xff", ""]),
        function("f", "a", "b:y:0", node("b", "Neg", "a", T=Raw('placeholder: "T"'))),
    )
    tool("treadle-compile", source, "--emit", "graph", "-o", "graph.mlir")
    text = Path("graph.mlir").read_text()
    assert all(part in text for part in ['"PartitionedCall" "y"', "after (", 'on "/cpu:0"', r'odd = ["\FF", ""]'])
    assert tool("treadle-opt", "graph.mlir").stdout.strip() == text.strip()
    assert tool("treadle-run", "graph.mlir", "--fetch", "y", feeds={"x": X}).stdout.startswith("y: f32[3]\n[-1")


@pytest.mark.parametrize("command", [["treadle-run"], ["treadle-compile", "-o", "-"]])
def test_likely_inputs_and_outputs(tool, command):
    source = NEGATE.replace(b"library", (placeholder("unused") + node("train", "NoOp", "^x") + "library").encode())
    result = tool(command[0], source, *command[1:])
    assert result.returncode == 1
    assert result.stderr.endswith("Likely inputs:\n  x:0 f32[?]\nLikely outputs:\n  y:0 (Neg)\n  ^train (NoOp)\n")


def test_G16_results_are_the_fetches_and_then_the_written_variables(tool):
    source = graph(
        *(placeholder(name, "resource") for name in "abc"),
        node("fresh", "VarHandleOp"),
        placeholder("sizes", np.int32),
        node("read", "ReadVariableOp", "b"),
        node("y", "Reshape", "read", "sizes"),
        *(node(f"set_{name}", "AssignVariableOp", name, "read") for name in ("a", "c", "fresh")),
    )
    feeds = {"c": X[:1], "sizes": np.int32([3, 1]), "b": X, "a": X[:2]}
    fetch = ["--fetch", "^set_fresh,^set_a,y,^set_c"]
    tool("treadle-run", source, *fetch, "--outputs", "out.npz", feeds=feeds)
    assert list(np.load("out.npz")) == ["y", "c:0", "a:0", "fresh:0"]
    result = tool("treadle-compile", source, *fetch, "--emit", "import", "-o", "-", feeds=feeds)
    signature = re.sub(r"%arg\d: |tensor|xf32| {treadle.name = .*?}", "", result.stdout)
    assert "@main(<1>, <3>, <2>) -> (<3x1>, <3>, <3>, <3>)" in signature
    assert "'sizes:0' decides a shape" in result.stderr


def test_G5_tags_reach_the_kernels_and_errors(tool):
    huge = graph(placeholder("x"), const("sizes", [2**22] * 3), node("y", "BroadcastTo", "x", "sizes"))
    assert "in y (BroadcastTo)" in tool("treadle-run", huge, "--fetch", "y", feeds={"x": X[0]}).stderr
    result = tool("treadle-compile", DENSE, "--fetch", "y", "--emit", "graph", "-o", "graph.mlir")
    passes = ["--convert-graph-to-treadle", *(f"--treadle-stage-{name}" for name in ("simplify", "layout", "fuse"))]
    result = tool("treadle-opt", "graph.mlir", *passes, "--mlir-print-debuginfo", "--mlir-print-local-scope")
    fused = result.stdout[result.stdout.index("treadle.fusion") :]
    assert re.search(r'treadle.exp .* loc\("y \(Softmax\)"', fused)
    assert re.search(r'treadle.mul .* loc\("logits \(MatMul\)"', fused)


def test_shared_object_runs_from_c(tool, build_folder):
    assert tool("treadle-compile", DENSE, "--fetch", "y", "--emit", "shared", "-o", "model.so").returncode == 0
    library = build_folder / "lib"
    flags = ["-I.", f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lTreadleRuntime"]
    subprocess.run(["clang-22", ROOT / "docs/examples/embedding/call.c", "./model.so", *flags], check=True)
    printed = subprocess.run(["./a.out"], capture_output=True, text=True, check=True).stdout
    assert_allclose(np.float32(printed.split()), np.exp([4, 5]) / np.exp([4, 5]).sum(), atol=1e-4)


@pytest.mark.parametrize("mode", [[], ["--op-by-op"]], ids=["whole", "op-by-op"])
def test_on_an_emulated_gpu(tool, build_folder, monkeypatch, mode):
    if not (build_folder / "emulator").exists():
        pytest.skip("the emulated driver was not built")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build_folder / "emulator"))
    source = DENSE.replace(b'input: "weights" device: ""', b'input: "weights" device: "/cpu:0"')
    options = ["--fetch", "y", "--platform", "cuda", "--outputs", "out.npz", *mode]
    result = tool("treadle-run", source, *options, feeds={"x": X[None]})
    assert result.returncode == 0, result.stderr
    assert_allclose(np.load("out.npz")["y"][0], np.exp([4, 5]) / np.exp([4, 5]).sum(), rtol=1e-5)


def test_nodes_run_across_devices(tool, monkeypatch):
    monkeypatch.setenv("TREADLE_CPU_DEVICES", "3")
    devices = ["/cpu:2", "/job:a/device:CPU:1", "/device:GPU:0", "/cpu:7", ""] * 4
    nodes = [node(f"x{i + 1}", "AddV2", f"x{i}", "x0", device=device) for i, device in enumerate(devices)]
    options = ["--fetch", "x20,x1", "--op-by-op", "--outputs", "out.npz"]
    assert tool("treadle-run", graph(placeholder("x0"), *nodes), *options, feeds={"x0": X}).returncode == 0
    assert_array_equal(list(np.load("out.npz").values()), [21 * X, 2 * X])


def tensor(text):
    return node("y", "Const", value=Raw(f"tensor {{dtype: DT_FLOAT {text}}}"))


REFUSED = {
    "unsupported": (
        [node("a", "Foo", "x"), node("b", "Bar", "a"), node("y", "Foo", "b")],
        r"unsupported ops: Foo \(node 'a' and 1 more\), Bar \(node 'b'\)",
    ),
    "missing attribute": ([node("y", "Cast", "x")], r"missing attribute 'DstT'.*\s+in y \(Cast\)"),
    "mistyped attribute": ([node("y", "LeakyRelu", "x", alpha="big")], r"'alpha' to be a float\s+in y "),
    "wrong T": ([node("y", "Neg", "x", T=np.int32)], r"attribute 'T' says.*\s+in y "),
    "too many inputs": ([node("y", "Neg", "x", "x")], r"expected 1 inputs, but got 2\s+in y "),
    "dangling input": ([node("y", "Neg", "z")], r"'z' is not an output of any node\s+in y "),
    "missing output": ([node("z", "Neg", "x"), node("y", "Neg", "z:1")], r"output 1 is wanted.*\s+in z "),
    "huge output": ([node("y", "Neg", "x:4000000000")], r"not an output of any node\s+in y "),
    "cycle": ([node("y", "Neg", "z"), node("z", "AddV2", "x", "y")], r"depends on itself.*\s+in [yz] "),
    "same name": ([node("y", "Neg", "x")] * 2, "two nodes are named 'y'"),
    "device": ([node("y", "Neg", "x", device="CPU:0")], r"but got 'CPU:0'\s+in y "),
    "unknown fetch": ([], "cannot fetch 'y': the graph has no such tensor"),
    "missing feed": ([placeholder("z"), node("y", "AddV2", "x", "z")], "missing a feed for 'z:0'"),
    "shape conflict": ([const("z", [1, 2], np.float32), node("y", "Mul", "x", "z")], r"not broadcast\s+in y "),
    "declared shape": ([node("y", "EnsureShape", "x", shape=shape(-1, 2))], r"tensor<\?x2xf32>.*\s+in y "),
    "short content": ([tensor('tensor_shape {dim {size: 2}} tensor_content: "abc"')], r"8 bytes.*\s+in y "),
    "endless constant": ([tensor("tensor_shape {dim {size: 4611686018427387904}}")], r"2\^48 elements\s+in y "),
    "ranges of rank 2": (
        [const("m", [[1]]), node("y", "RaggedRange", "m", "m", "m")],
        r"scalars or vectors\s+in y ",
    ),
    "no value": ([node("v", "VarHandleOp"), node("y", "ReadVariableOp", "v")], r"has no value.*\s+in y "),
    "dead fetch": ([const("p", True, bool), node("y", "Switch", "x", "p")], r"only one branch.*\s+in y "),
    "no function": ([node("y", "PartitionedCall", "x", f=func("f"))], r"function.*\s+in y "),
    "recursion": ([node("y", "f", "x"), function("f", "a", "b:result0:0", node("b", "f", "a"))], "nest more than 100"),
}


@pytest.mark.parametrize("mode", [[], ["--op-by-op"]], ids=["whole", "op-by-op"])
@pytest.mark.parametrize("name", REFUSED)
def test_refused(tool, name, mode):
    nodes, message = REFUSED[name]
    result = tool("treadle-run", graph(placeholder("x"), *nodes), "--fetch", "y", *mode, feeds={"x": X})
    assert result.returncode == 1
    assert re.search(message, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"node {name: 'x'\nop: }", "line 2, column 5"),
        (binary_node(b"y", b"Neg", b"x")[:-3], "truncated, corrupt"),
        (b"node {" + b"unknown {" * 100_000, "too deep"),
        (b"\x08\x01" + field(2, field(2, binary_node(b"y", b"NoOp"))), "the SavedModel has no signatures"),
        (b'model_checkpoint_path: "step-1"', "this is a checkpoint. Load it in TensorFlow"),
    ],
    ids=["syntax", "truncated", "nested", "saved model", "checkpoint"],
)
def test_files_that_are_not_graphs(tool, source, message):
    result = tool("treadle-run", source, "--fetch", "y")
    assert result.returncode == 1
    assert message in result.stderr


def test_feed_must_fit_its_placeholder(tool):
    for x in (X[None], np.int32(X)):
        result = tool("treadle-run", NEGATE, "--fetch", "y", feeds={"x": x})
        assert re.search(r"expected tensor<\?xf32>, but got .*\s+in x ", result.stderr)
    assert "the shape of 'x:0'" in tool("treadle-compile", NEGATE, "--fetch", "y", "-o", "-").stderr


def limited(build_folder, limit, *options):
    """Runs treadle-run with a `ulimit`."""
    command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", build_folder / "bin/treadle-run", "--threads", "1"]
    return subprocess.run([*command, *options], capture_output=True, text=True, timeout=300)


def test_long_chain_needs_no_deep_stack(build_folder, tmp_path):
    links = [node(f"x{i + 1}", "Neg" if i % 1000 == 0 else "Identity", f"x{i}") for i in range(100_000)]
    (tmp_path / "chain.pbtxt").write_bytes(graph(*links[::-1], const("x0", 5)))
    assert limited(build_folder, "-s 512", tmp_path / "chain.pbtxt", "--fetch", "x100000").stdout.split()[-1] == "5"


@pytest.mark.parametrize("values", ["", "float_val: [1, 2]"])
def test_G1_terabyte_constant_takes_no_memory(build_folder, tmp_path, values):
    slices = [const("at", [2**37], np.int64), const("one", [1], np.int64), node("z", "Slice", "y", "at", "one")]
    (tmp_path / "big.pbtxt").write_bytes(graph(tensor(f"tensor_shape {{dim {{size: {2**38}}}}} {values}"), *slices))
    result = limited(build_folder, "-d 1000000", tmp_path / "big.pbtxt", "--fetch", "z")
    assert re.findall(r"\d", result.stdout.split()[-1])[0] == ("2" if values else "0")
    assert limited(build_folder, "-d 1000000", tmp_path / "big.pbtxt", "--fetch", "y").returncode == 1


@pytest.mark.parametrize(("mode", "every", "passes"), [("", 7, 248), ("--op-by-op", 41, 43)])
def test_sample_of_third_party_graphs(build_folder, conformance_data, mode, every, passes):
    command = f"{build_folder}/bin/treadle-run {{program}} --inputs {{inputs}} --fetch {{fetch}} --outputs {{outputs}}"
    options = ["--command", f"{command} {mode}", "--every", str(every), "--at-least", str(passes)]
    result = subprocess.run(
        [sys.executable, graphdef_cases.__file__, "--data", conformance_data, *options], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def test_guide_lists_the_registry(tool):
    assert (ROOT / "docs/tensorflow.md").read_text().endswith(tool("treadle-compile", "--list-ops").stdout)


def test_long_entry_point_is_cut_into_sections(tool):
    nodes = [placeholder("x0", shape=shape())]
    for i in range(400):
        nodes += [
            const(f"step{i}", i % 3, np.float32),
            node(f"large{i}", "Greater", f"x{i}", f"step{i}"),
            node(f"switch{i}", "Switch", f"x{i}", f"large{i}"),
            node(f"down{i}", "Sub", f"switch{i}:1", f"step{i}"),
            node(f"x{i + 1}", "Merge", f"switch{i}", f"down{i}"),
        ]
    assert (
        "@section_0"
        in tool("treadle-compile", graph(*nodes), "--fetch", "x400", "--emit", "describe", "-o", "-").stdout
    )
    tool("treadle-run", "graph.pb", "--fetch", "x400", "--outputs", "out.npz", feeds={"x0": np.float32(1000)})
    assert np.load("out.npz")["x400"] == 1000 - sum(i % 3 for i in range(400))


def test_library_with_a_shape_weights_and_names(tool):
    source = graph(placeholder("x", shape=shape(-1)), placeholder("layer/scale"), node("y", "Mul", "x", "layer/scale"))
    np.savez("w.npz", **{"layer/scale": X / 7})
    options = "--fetch", "y:0", "--weights", "w.npz"
    assert tool("treadle-compile", source, *options, "--shape", "x=3", "--emit", "shared", "-o", "g.so").stderr == ""
    assert "const float *in_x,\n    float *out_y)" in Path("g.h").read_text()
    for program, given in (source, options), ("g.so", options[2:]):
        assert tool("treadle-run", program, *given, "--outputs", "out.npz", feeds={"x": X}).stderr == ""
        assert_array_equal(np.load("out.npz")["y:0"], X * (X / 7))
    assert (
        "'x:0' is given a range" in tool("treadle-compile", source, *options, "--shape", "x=1..3", "-o", "g.o").stderr
    )
