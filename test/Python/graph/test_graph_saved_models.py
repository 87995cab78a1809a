"""SavedModels with no TensorFlow installed. saved_models/write.py wrote the two folders."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import treadle
from graphs import const, node, placeholder, saved_model

ROOT = Path(__file__).parents[3]
MODERN, LEGACY = (Path(__file__).with_name("saved_models") / name for name in ("modern", "legacy"))


def waves(*shape):
    return np.float64(np.sin(np.arange(1, 1 + np.prod(shape)) ** 2).reshape(shape).astype(np.float32))


def make_feeds(batch):
    random = np.random.default_rng(batch)
    return {"ids": random.integers(11, size=(batch, 3), dtype=np.int32), "age": random.random(batch, np.float32)}


def check_modern(results, feeds, kernel=None):
    product = waves(11, 7)[feeds["ids"]].mean(1) @ (waves(7, 601) if kernel is None else kernel)
    score = np.tanh(product * feeds["age"][:, None] + waves(601))
    assert list(results) == ["cls", "score"]
    assert_allclose(results["score"], score, atol=2e-6)
    assert_array_equal(results["cls"], score.argmax(1))


def run_legacy(x, scale=0.3):
    return scipy.special.softmax(x @ waves(5, 3) * scale + waves(3), axis=1)


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(MODERN, tmp_path / "model"))


def test_a_signature_keeps_its_names(load):
    graph = load(MODERN, ())
    assert [port[:3] for port in graph.inputs + graph.outputs] == [
        ("age", np.float32, (None,)),
        ("ids", np.int32, (None, 3)),
        ("cls", np.int64, (None,)),
        ("score", np.float32, (None, 601)),
    ]
    for feeds in map(make_feeds, (1, 5, 0, 1)):
        check_modern(graph(feeds), feeds)
    assert graph.variables == {}


def test_variables_can_be_replaced(load):
    graph, feeds, kernel = load(MODERN / "saved_model.pb", ()), make_feeds(2), np.float32(waves(601, 7).T)
    graph.variables["kernel"] = kernel
    check_modern(graph(feeds), feeds, kernel)
    assert sorted(graph.variable_names) == ["kernel:0", "table:0"]
    graph.variables["colonel"] = kernel
    with pytest.raises(TypeError, match=r"expected some of the variables \[.*'kernel:0'.*\], but got \['colonel:0'\]"):
        graph(feeds)
    graph.variables.clear()
    check_modern(graph(feeds), feeds)


def test_a_written_variable_lasts_between_calls(load):
    graph = load(MODERN, "total", entry="count")
    assert [graph(np.int32(step)) for step in (2, 5)] == [42, 47]
    assert graph.variables == {"calls:0": 47}
    assert load(MODERN, "total", entry="count")(np.int32(1)) == 41


def test_tensorflow_1(load):
    graph, x = load(LEGACY, "y"), np.float32(waves(4, 5))
    assert [(port.name, port.has_default) for port in graph.inputs] == [("scale", True), ("x", False)]
    assert_allclose(graph(x), run_legacy(x), atol=1e-6)
    assert_allclose(graph({"x": x, "scale": np.float32(1.5)}), run_legacy(x, 1.5), atol=1e-6)


def test_several_devices():
    feeds = make_feeds(4)
    check_modern(treadle.Graph(MODERN, devices=2, client=treadle.Client(cpu_devices=2))(feeds), feeds)


def test_tools(tool):
    feeds = make_feeds(3)
    for mode in [], ["--op-by-op"]:
        assert tool("treadle-run", f"{MODERN}/", "--outputs", "y.npz", *mode, feeds=feeds).stderr == ""
        check_modern(np.load("y.npz"), feeds)
    shapes = "--shape", "age=3", "--shape", "ids=3x3"
    for compiling, running in ([], []), (["--write-weights", "w.safetensors"], ["--weights", "w.safetensors"]):
        assert tool("treadle-compile", MODERN, *shapes, "--emit", "shared", "-o", "m.so", *compiling).stderr == ""
        assert "*in_age," in Path("m.h").read_text()
        assert tool("treadle-run", "m.so", "--outputs", "compiled.npz", *running, feeds=feeds).stderr == ""
        check_modern(np.load("compiled.npz"), feeds)
    counted = tool("treadle-run", MODERN, "--entry", "count", feeds={"step": np.int32(2)})
    assert counted.stdout.split() == ["total:", "i32[]", "42", "calls:0:", "i32[]", "42"]


def test_on_an_emulated_gpu(tool, build_folder, monkeypatch):
    if not (build_folder / "emulator").exists():
        pytest.skip("the emulated driver was not built")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build_folder / "emulator"))
    feeds = make_feeds(3)
    assert tool("treadle-run", MODERN, "--platform", "cuda", "--outputs", "y.npz", feeds=feeds).stderr == ""
    check_modern(np.load("y.npz"), feeds)


def test_a_weights_file_replaces_variables(tool):
    feeds, kernel = make_feeds(3), np.float32(waves(601, 7).T)
    np.savez("w.npz", kernel=kernel)
    assert tool("treadle-compile", MODERN, "--weights=w.npz", "--emit=shared", "-o", "m.so", feeds=feeds).stderr == ""
    for program in MODERN, "m.so":
        assert tool("treadle-run", program, "--weights", "w.npz", "--outputs", "y.npz", feeds=feeds).stderr == ""
        check_modern(np.load("y.npz"), feeds, kernel)


def test_a_library_leaves_out_an_input_that_has_a_default(tool):
    x = np.float32(waves(4, 5))
    assert tool("treadle-compile", LEGACY, "--shape", "x=4x5", "--emit", "shared", "-o", "m.so").stderr == ""
    assert_allclose(treadle.Client().load("./m.so")(x)[0], run_legacy(x), atol=1e-6)


def test_from_c_at_several_batch_sizes(build_folder, tmp_path):
    library, program = build_folder / "lib", tmp_path / "predict"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lTreadle", "-lTreadleRuntime"]
    subprocess.run(["clang-22", ROOT / "docs/examples/embedding/predict.c", *flags, "-o", program], check=True)
    lines = subprocess.check_output([program, LEGACY], text=True).splitlines()
    for batch, line in zip((1, 3, 9), lines, strict=True):
        x = (np.arange(batch * 5) % 17 / 7 - 1).reshape(batch, 5)
        assert_allclose(np.float32(line.removeprefix("y:").split()), run_legacy(x).ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--entry", "serve"], "a signature 'serve', but it has 'count', 'serving_default', 'spell'"),
        (["--fetch", "probs"], r"cannot fetch 'probs'.*Its outputs are 'cls', 'score'"),
        (["--entry", "count"], r"cannot feed '\w+'.*Its inputs are 'step'"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(tool, options, message):
    assert re.search(message, tool("treadle-run", MODERN, *options, feeds=make_feeds(1)).stderr)


def test_all_unsupported_ops_are_listed():
    with pytest.raises(treadle.Error, match=r"unsupported ops: AsString \(node .*\), StringLength \(node "):
        treadle.Graph(MODERN, entry="spell")


def test_an_input_must_fit_the_signature(load):
    with pytest.raises(treadle.Error, match=r"tensor<\?x3xi32>, but got tensor<2x2xi32>\s+in ids "):
        load(MODERN, ())(np.ones(2, np.float32), np.ones((2, 2), np.int32))


@pytest.mark.parametrize("file", sorted(str(path.relative_to(MODERN)) for path in MODERN.rglob("*.*")))
def test_a_damaged_file_is_named(copy, file):
    whole = (copy / file).read_bytes()
    # A shard may end with a description for Python, which is not read.
    used = min(len(whole), 300) if "data" in file else len(whole)
    damaged = [whole[:size] for size in (0, 2, used // 3, used - 1)]
    if file != "saved_model.pb":
        damaged.append(whole[:100] + bytes([whole[100] ^ 4]) + whole[101:])
    for contents in damaged:
        (copy / file).write_bytes(contents)
        with pytest.raises(treadle.Error, match=f"{re.escape(file)}: .*(truncated|damaged)"):
            treadle.Graph(copy)
    (copy / file).unlink()
    with pytest.raises(treadle.Error, match=re.escape(Path(file).name)):
        treadle.Graph(copy)
    os.mkfifo(copy / file)
    with pytest.raises(treadle.Error, match=f"{re.escape(file)}: not a regular file"):
        treadle.Graph(copy)


def test_the_checkpoint_of_another_model(copy):
    shutil.rmtree(copy / "variables")
    shutil.copytree(LEGACY / "variables", copy / "variables")
    with pytest.raises(treadle.Error, match=r"variables.index: '\w+/.*': the checkpoint has no such tensor"):
        treadle.Graph(copy)


@pytest.mark.parametrize("command", [["treadle-run"], ["treadle-compile", "-o", "-"]])
def test_a_folder_that_is_no_model(tool, command):
    assert "the folder has no saved_model.pb" in tool(command[0], MODERN.parent, *command[1:]).stderr


def test_bytes_have_no_checkpoint():
    with pytest.raises(treadle.Error, match="give the path of that, and not the file's bytes"):
        treadle.Graph((MODERN / "saved_model.pb").read_bytes())


@pytest.fixture
def write(tmp_path):
    """Writes a model as text, with the checkpoint of the one from TensorFlow 1."""

    def run(*nodes, **options):
        shutil.copytree(LEGACY / "variables", tmp_path / "variables", dirs_exist_ok=True)
        (tmp_path / "saved_model.pbtxt").write_bytes(saved_model(*nodes, **options))
        return tmp_path

    return run


def test_any_slice_is_restored(write):
    for text, part in ("", np.s_[:]), ("5 3 1,3:1,2", np.s_[1:4, 1:]), ("5 3 -:2,1", np.s_[:, 2:]):
        folder = write(node("y", "Identity", "v"), restores=("kernel", text))
        assert_array_equal(treadle.Graph(folder)()["y"], waves(5, 3)[part])
    for text in "5 3 4,2:-", "5 4 -:-", "5 3 -":
        with pytest.raises(treadle.Error, match=f"'kernel': it has no slice '{text}'"):
            treadle.Graph(write(node("y", "Identity", "v"), restores=("kernel", text)))


@pytest.mark.parametrize("op", ["Assign", "ScatterAdd"])
def test_a_variable_that_is_computed_on_loading_is_refused(write, op):
    nodes = node("y", "Identity", "v"), const("new", [1, 2, 3], np.float32), node("start", op, "v", "new")
    start = 'collection_def {key: "legacy_init_op" value {node_list {value: "start"}}}'
    with pytest.raises(treadle.Error, match="computes this variable when it is loaded, in 'start'"):
        treadle.Graph(write(*nodes, restores=("bias", ""), extra=start))


def test_attributes_that_were_left_out_have_the_model_s_defaults(write):
    defaults = 'meta_info_def {stripped_op_list {op {name: "LeakyRelu" attr {name: "alpha" default_value {f: 0.75}}}}}'
    graph = treadle.Graph(write(node("y", "LeakyRelu", "v"), restores=("bias", ""), extra=defaults))
    assert_allclose(graph()["y"], np.maximum(waves(3), 0.75 * waves(3)), rtol=1e-6)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        ('name: "z:0"', "'z:0' is not an output of any node"),
        ("coo_sparse {}", "sparse and ragged ones are not supported"),
        ('name: "y:0" tensor_shape {' + "dim {size: 1} " * 65 + "}", "rank"),
        ("unknown {" * 200 + "}" * 200, "too deep"),
    ],
    ids=["no tensor", "sparse", "rank", "depth"],
)
def test_refused_signatures(write, tensor, message):
    with pytest.raises(treadle.Error, match=message):
        treadle.Graph(write(placeholder("y"), output=tensor))
