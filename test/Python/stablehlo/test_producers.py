"""Programs as JAX's exports, TensorFlow, torch-mlir and XLA save them."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import treadle

X = np.random.default_rng(0).normal(size=(5, 5)).astype(np.float32)


def export(function, *platforms, argument=X):
    return jax.export.export(jax.jit(function), platforms=platforms or None)(argument)


def add_by_platform(x):
    branches = {"cpu": 1, "cuda": 2, "tpu": 3, "treadle": 4, "default": 5}
    return jax.lax.platform_dependent(x, **{name: lambda x, n=n: x + n for name, n in branches.items()})


def test_a_serialised_export_is_a_program_everywhere(run_program, build_folder, tmp_path):
    saved = export(lambda x: jnp.tanh(x @ x)).serialize(vjp_order=1)
    expected = np.tanh(np.float64(X) @ X)
    assert_allclose(run_program(saved, X)[0], expected, atol=1e-6)
    client, file = treadle.Client(), tmp_path / "program.mlir"
    subprocess.run(
        [build_folder / "bin/treadle-compile", file, "--emit", "shared", "-o", tmp_path / "a.so"], check=True
    )
    for program in client.compile(saved), client.compile(file), client.load(tmp_path / "a.so"):
        assert_allclose(program(X)[0], expected, atol=1e-6)
    command = [build_folder / "bin/treadle-opt", "--treadle-stage-import", file]
    assert "treadle.tanh" in subprocess.check_output(command, text=True)


def test_a_damaged_export_is_an_error_or_a_program():
    whole, client = bytes(export(add_by_platform, "cpu", "tpu").serialize()), treadle.Client()
    module_end = whole.index(b"ML\xefR") + 100
    for size in range(100, module_end, 37):
        with pytest.raises(treadle.Error, match=f"this jax.export of {size} bytes is truncated or damaged"):
            client.compile(whole[:size])
    errors = ""
    for at in range(module_end - 100):
        try:
            client.compile(whole[:at] + b"\xf4" + whole[at + 1 : module_end])
        except treadle.Error as error:
            errors += str(error)
    assert "truncated or damaged" in errors


@pytest.mark.parametrize(
    ("platforms", "added"),
    [(("cuda", "cpu"), 1), (("cpu", "tpu", "treadle"), 4), (("cuda", "tpu"), 3), (("rocm", "cuda"), 5)],
)
@pytest.mark.parametrize("x64", [False, True])
def test_the_platform_that_suits_is_kept(run_program, platforms, added, x64):
    with jax.enable_x64(x64):
        saved = export(add_by_platform, *platforms).serialize()
    assert_array_equal(run_program(saved, X)[0], X + added)


def test_other_platforms_may_call_what_treadle_lacks(run_program):
    """The inner export numbers the platforms differently, and is called from a loop."""
    inner = export(lambda x: add_by_platform(jnp.linalg.qr(x)[1] ** 2), "cpu", "tpu", "cuda")
    outer = export(lambda x: jax.lax.map(inner.call, x), "cuda", "cpu", argument=np.stack([X, X.T]))
    assert "cusolver" in outer.mlir_module()
    expected = np.linalg.qr(np.float64([X, X.T]))[1] ** 2 + 1
    assert_allclose(run_program(outer.serialize(), np.stack([X, X.T]))[0], expected, atol=1e-5)


def test_several_platforms_with_symbolic_sizes(run_program):
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 5"), np.float32)
    saved = export(lambda x: add_by_platform(x) * x.shape[0], "tpu", "cpu", argument=argument).serialize()
    assert_array_equal(run_program(saved, X[:3])[0], (X[:3] + 1) * 3)


def test_the_index_has_no_position_and_no_name():
    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 5"), np.float32)
    saved = export(add_by_platform, "tpu", "cpu", argument=argument).serialize()
    for key in 0, "x":
        assert_array_equal(treadle.Client().compile(saved, shapes={key: "3x5"})(X[:3])[0], X[:3] + 1)


def test_a_gpu_takes_the_branch_of_cuda_unless_that_needs_cusolver(build_folder):
    def import_for_cuda(function):
        command = [build_folder / "bin/treadle-compile", "-", "--platform", "cuda", "--emit", "import", "-o", "-"]
        return subprocess.check_output(command, input=export(function, "cpu", "cuda").serialize()).decode()

    def choose(x):
        return jax.lax.platform_dependent(x, cpu=jnp.sin, cuda=jnp.tanh)

    for function, kept, dropped in (choose, "tanh", "sin"), (lambda x: jnp.linalg.qr(choose(x))[0], "sin", "tanh"):
        text = import_for_cuda(function)
        assert (f"treadle.{kept}" in text, f"treadle.{dropped}" in text) == (True, False)


def test_a_module_alone_runs_only_if_its_platforms_agree(run_program, refusal):
    same = export(lambda x: jax.jit(jnp.negative)(x), "cpu", "cuda")
    for saved in same.mlir_module_serialized, same.mlir_module():
        assert_array_equal(run_program(saved, X)[0], -X)
    error = refusal(export(add_by_platform, "cpu", "cuda").mlir_module_serialized, X)
    assert "test_producers.py" in error
    assert "save exported.serialize() instead" in error


def test_ops_of_torch_mlir_and_tensorflow(run_program):
    program = """
    func.func @main(%x: tensor<5x5xf32>) -> (tensor<5x5xf32>, tensor<2xi64>) {
      %half = arith.constant dense<0.5> : tensor<5x5xf32>
      %list = arith.constant dense_resource<list> : tensor<2xi64>
      %0 = stablehlo.multiply %x, %half : tensor<5x5xf32>
      %1 = mhlo.copy %0 : tensor<5x5xf32>
      %2 = mhlo.erf %1 : tensor<5x5xf32>
      %3 = "mhlo.sinh"(%2) : (tensor<5x5xf32>) -> tensor<5x5xf32>
      return %3, %list : tensor<5x5xf32>, tensor<2xi64>
    }
    {-# dialect_resources: {builtin: {list: "0x0800000003000000000000000700000000000000"}} #-}
    """
    y, numbers = run_program(program, X)
    assert_allclose(y, np.sinh(scipy.special.erf(np.float64(X) / 2)), rtol=1e-6)
    assert numbers.tolist() == [3, 7]


def test_a_resource_has_a_byte_for_each_boolean(run_program):
    program = """
    func.func @main() -> tensor<3xi1> {
      %mask = stablehlo.constant dense_resource<mask> : tensor<3xi1>
      return %mask : tensor<3xi1>
    }
    {-# dialect_resources: {builtin: {mask: "0x01000000010001"}} #-}
    """
    assert run_program(program)[0].tolist() == [True, False, True]


def test_other_ops_of_those_dialects_are_refused(refusal):
    start = "func.func @main(%x: tensor<f32>) { %y = stablehlo.abs %x : tensor<f32>\n"
    assert ":2:6: error: custom op 'mhlo.add' is not" in refusal(start + "%z = mhlo.add %x, %x : tensor<f32> return }")
    assert ":2:6: error: unsupported type 'i64'" in refusal(start + "%z = arith.constant 1 : i64 return }")
    types = "(tensor<2xf32>) -> (tensor<1xf32>, tensor<1xi32>)"
    for op in "mhlo.topk(%v, k = 1, largest = false)", '"mhlo.topk"(%v) <{k = 1, largest = false}>':
        program = f"func.func @main(%v: tensor<2xf32>) {{ %z:2 = {op} : {types} return }}"
        assert "is not supported with 'largest = false'" in refusal(program)


def convert_hlo(folder, contents):
    (folder / "model.hlo").write_bytes(contents)
    command = [sys.executable, "-m", "treadle.from_hlo", "model.hlo", "model.mlir"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("form", ["text", "module", "dump"])
def test_hlo_is_recognised_and_converted(run_program, refusal, tmp_path, form):
    def function(x):
        return jax.lax.top_k(jax.lax.erf(x @ x) + jnp.cosh(x), 2)[0], jax.lax.fori_loop(0, 3, lambda _, y: y * x, x)

    computation = jax.jit(function).lower(X).compiler_ir("hlo")
    module = computation.as_serialized_hlo_module_proto()
    assert 1 << 7 <= len(module) < 1 << 14
    saved = {
        "text": ("\ufeff" + computation.as_hlo_text().replace("\n", "\r\n")).encode(),
        "module": module,
        "dump": bytes([0x0A, len(module) & 0x7F | 0x80, len(module) >> 7]) + module,
    }[form]
    assert "this is XLA's HLO. To convert it, run: python -m treadle.from_hlo INPUT OUTPUT.mlir" in refusal(saved, X)
    assert convert_hlo(tmp_path, saved).stderr == ""
    top, power = run_program((tmp_path / "model.mlir").read_text(), X)
    x = np.float64(X)
    assert_allclose(top, -np.sort(-scipy.special.erf(x @ x) - np.cosh(x))[:, :2], atol=2e-6)
    assert_allclose(power, x**4, rtol=1e-6)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"HloModule m\nENTRY e {\n ROOT c = f32[99] constant({...})\n}", "line 3 leaves out the elements"),
        (b"HloModule m\nENTRY e { ROOT c = f32[] frobnicate() }", "frobnicate"),
        (b"\n\3abc\xff\xff", "model.hlo: error: "),
    ],
    ids=["omitted", "unknown", "damaged"],
)
def test_hlo_that_cannot_be_converted(tmp_path, contents, message):
    done = convert_hlo(tmp_path, contents)
    assert (done.returncode, (tmp_path / "model.mlir").exists()) == (1, False)
    assert message in done.stderr
