"""ONNX from Python and from the tools."""

import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import treadle
from onnx_models import assert_close, load, normal, parse
from treadle.onnx import Backend, InferenceSession

ROOT = Path(__file__).parents[3]
# The matrix is large enough to be a packed weight.
LAYER = """layer (float[batch, 101] x, float[53] bias) => (float[batch, 53] y, int64[?] best) {
  product = MatMul(x, w)
  y = Add(product, bias)
  best = ArgMax <axis = 1, keepdims = 0> (y)
}"""
W, BIAS = normal(101, 53), normal(53)


@pytest.fixture(scope="module")
def session():
    return load(LAYER, w=W, bias=BIAS)


def test_interface(session):
    assert session.get_inputs() == [("x", "tensor(float)", ["batch", 101])]
    assert [argument.name for argument in session.get_overridable_initializers()] == ["bias"]
    assert session.get_outputs() == [("y", "tensor(float)", ["batch", 53]), ("best", "tensor(int64)", [None])]
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_runs_at_any_batch_size_from_several_threads(session):
    def run(batch):
        x = normal(batch, 101)
        y, best = session.run(None, {"x": x})
        assert_close(y, x.astype(float) @ W + BIAS)
        np.testing.assert_array_equal(best, y.argmax(1))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, [0, 1, 7, 7, 1]))


def test_outputs_by_name_and_a_replaced_default(session):
    x = normal(1, 101)
    best, y = session.run(["best", "y"], {"x": x.tolist(), "bias": -BIAS})
    assert_close(y, x.astype(float) @ W - BIAS)
    assert best == y.argmax()
    y += 1


def test_a_wrong_name_lists_the_right_ones(session):
    with pytest.raises(ValueError, match=r"no output 'z'; its outputs are \['y', 'best'\]"):
        session.run(["z"], {"x": normal(1, 101)})
    with pytest.raises(TypeError, match=r"expected the feeds \['x'\], but got \['X'\]"):
        session.run(None, {"X": normal(1, 101)})


@pytest.mark.parametrize("x", [normal(1, 100), normal(101), normal(1, 101).astype(float)])
def test_a_wrong_shape_or_type_names_the_input(session, x):
    with pytest.raises(treadle.Error, match=r"expected(.|\n)*\bx\b"):
        session.run(None, {"x": x})


def test_options_of_onnx_runtime():
    model = parse("negate (float[2] x) => (float[2] y) { y = Neg(x) }").SerializeToString()
    options = types.SimpleNamespace(intra_op_num_threads=1)
    with pytest.warns(UserWarning, match="Treadle has no TensorrtExecutionProvider"):
        session = InferenceSession(model, options, providers=["TensorrtExecutionProvider", "CPUExecutionProvider"])
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [-1, -2]
    options.intra_op_num_threads = -1
    with pytest.raises(treadle.Error, match="threads"):
        InferenceSession(model, options)


def test_a_session_needs_neither_onnx_nor_jax(python, tmp_path):
    onnx.save(parse(LAYER, w=W, bias=BIAS), tmp_path / "model.onnx")
    done = python(f"""
        import sys, numpy, treadle.onnx
        treadle.onnx.InferenceSession("{tmp_path}/model.onnx").run(None, {{"x": numpy.ones((1, 101), "f")}})
        assert not {{"onnx", "jax"}} & sys.modules.keys()""")
    assert done.returncode == 0, done.stderr


def test_backend():
    x = normal(3, 101)
    assert Backend.supports_device("CPU")
    assert not Backend.supports_device("TPU")
    assert_close(Backend.run_model(parse(LAYER, w=W, bias=BIAS), x)["y"], x.astype(float) @ W + BIAS)
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert_close(Backend.run_node(node, [x, np.float32(0.3)])[0], np.minimum(x, 0.3))


@pytest.mark.parametrize("mode", [[], ["--op-by-op"]], ids=["whole", "op-by-op"])
def test_treadle_run(build_folder, tmp_path, mode):
    onnx.save(parse(LAYER, w=W, bias=BIAS), tmp_path / "model.onnx")
    np.savez(tmp_path / "x.npz", x=normal(3, 101))
    command = [build_folder / "bin/treadle-run", "model.onnx", "--inputs", "x.npz", "--outputs", "y.npz", *mode]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "y.npz")["y"], normal(3, 101).astype(float) @ W + BIAS)


def test_an_output_that_is_listed_twice(build_folder, tmp_path):
    model, x = parse("g (float[3] x) => (y, y, z, x, z) { y = Neg(x)  z = Abs(x) }"), normal(3)
    assert [argument.name for argument in InferenceSession(model.SerializeToString()).get_outputs()] == list("yyzxz")
    assert_close(np.array(Backend.run_model(model, x)), [-x, -x, abs(x), x, abs(x)])
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "x.npz", x=x)
    command = [build_folder / "bin/treadle-run", "model.onnx", "--inputs", "x.npz", "--outputs", "y.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert np.load(tmp_path / "y.npz").files == list("yzx")


def test_the_table_of_ops_is_current(build_folder):
    table = subprocess.check_output([build_folder / "bin/treadle-compile", "--list-ops=onnx"], text=True)
    assert "MatMul" in table
    assert (ROOT / "docs/onnx.md").read_text().endswith(table)


def test_sample_of_the_node_tests():
    command = [sys.executable, ROOT / "tools/conformance/onnx_cases.py", "--every", "7", "--at-least", "304"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
