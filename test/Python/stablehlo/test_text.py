"""StableHLO text as JAX prints it and as editors save it, and text that is wrong."""

import io
import re
import subprocess

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

X = np.arange(24, dtype=np.float32).reshape(4, 6) % 7 - 3
DOUBLE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""


def every_syntax(x):
    """Each op that has a syntax of its own, and each kind of attribute."""
    mesh = Mesh(jax.devices()[:1], "d")
    rows = PartitionSpec("d")
    x = lax.with_sharding_constraint(lax.optimization_barrier(x), NamedSharding(mesh, rows))
    return [
        jax.shard_map(lambda x: lax.psum(x, "d"), mesh=mesh, in_specs=rows, out_specs=PartitionSpec())(x),
        lax.pad(x[::2, 1:], 1.0, [(1, 0, 1), (-1, 2, 0)]).T[::-1],
        jnp.einsum("ij,ij->i", x, x, precision="highest"),
        jnp.dot(x, x.T, precision=lax.DotAlgorithmPreset.F32_F32_F32),
        lax.conv_general_dilated(
            x[None], x.T[:2, :, None], [2], [(1, 0)], [2], dimension_numbers=("NCH", "OIH", "NCH")
        ),
        *lax.top_k(x, 2),
        x.argmax(1),
        x.max(0),
        jnp.cumsum(jnp.sort(x), 1),
        x.at[jnp.array([3, 3])].add(x[jnp.array([0, 1])]),
        lax.fori_loop(0, 3, lambda i, y: lax.cond(i == 1, lambda: y * 2, lambda: y + y[i]), x),
        lax.reduce_precision(x * 5, 5, 1),
        jnp.where(x > 0, lax.complex(x, -x), 0).conj(),
        jnp.nextafter(x, 9) > x,
    ]


def expected():
    padded = np.ones((4, 6), np.float32)
    padded[1::2, :4] = X[::2, 2:]
    dilated = np.zeros((4, 12), np.float32)
    dilated[:, 1::2] = X
    order = np.argsort(-X, stable=True)[:, :2]
    looped = (X + X[0]) * 2
    rounded = np.sign(X) * np.array([0, 4, 8, 16])[abs(X).astype(int)]
    return [
        *(X, padded.T[::-1], (X * X).sum(1), X @ X.T, (X.T[:2] @ dilated[:, ::2])[None]),
        *(np.take_along_axis(X, order, 1), order, X.argmax(1), X.max(0), np.sort(X).cumsum(1)),
        *(np.vstack([X[:3], X[3] + X[0] + X[1]]), looped + looped[2], rounded, np.where(X > 0, X + 1j * X, 0)),
        X != 0,
    ]


@pytest.mark.parametrize("form", ["pretty", "located", "generic"])
def test_what_jax_prints(run_program, form):
    lowered = jax.jit(every_syntax).lower(X)
    if form == "generic":
        text = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    else:
        text = lowered.as_text(debug_info=form == "located")
    for got, want in zip(run_program(text, X), expected(), strict=True):
        np.testing.assert_array_equal(got, want)


def test_text_saved_on_windows(run_program, refusal, build_folder, tmp_path):
    saved = "\ufeff" + DOUBLE.replace("\n", "\r\n")
    np.testing.assert_array_equal(run_program(saved, np.float32([1, 2])), [[2, 4]])
    for tool in (["treadle-opt", "--treadle-stage-import"], ["treadle-compile", "--emit", "import", "-o", "-"]):
        command = [build_folder / "bin" / tool[0], tmp_path / "program.mlir", *tool[1:]]
        assert "treadle.add" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "expected UTF-8 text, but got UTF-16" in refusal(DOUBLE.encode("utf-16"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stablehlo.frobnicate %x : tensor<2xf32>", "'stablehlo.frobnicate' is not supported"),
        ("stablehlo.add %x : tensor<2xf32>", "expected 2 operands, but got 1"),
        ("stablehlo.add %x, %y : tensor<2xf32>", "undeclared SSA value"),
        ("stablehlo.and %x, %x : tensor<2xf32>", "must be tensor of booleans or integers"),
        ("stablehlo.reverse %x, axes = [0] : tensor<2xf32>", "has no attribute 'axes'"),
        ("stablehlo.reverse %x, dims = [1] : tensor<2xf32>", "dimensions"),
        ("stablehlo.reverse %x, dims = 0 : tensor<2xf32>", "to be a list of integers"),
        ("stablehlo.slice %x [0:3] : (tensor<2xf32>) -> tensor<2xf32>", "limit"),
        ("stablehlo.compare LESS, %x, %x : tensor<2xf32>", "expected the name of a case"),
        (
            "stablehlo.uniform_dequantize %x : tensor<2xf32>",
            "'stablehlo.uniform_dequantize' op expected a quantised operand",
        ),
        ("stablehlo.dynamic_reshape %x, %x : tensor<2xf32>", "expected a size for each of 1 dimensions"),
        ("stablehlo.compare LT, %x, %x, SIGNED : tensor<2xf32>", "comparison type that does not suit"),
        ("stablehlo.cholesky %x : tensor<2xf32>", "expected square matrices"),
        ("stablehlo.constant dense_resource<__elided__> : tensor<2xf32>", "to have the bytes of"),
        ("stablehlo.constant dense<" + "[" * 100_000, "nested more than 200 deep"),
    ],
    ids=lambda text: text[:24],
)
def test_wrong_text_is_refused_with_its_place(refusal, line, message):
    error = refusal(DOUBLE.replace("stablehlo.add %x, %x : tensor<2xf32>", line), np.float32([1, 2]))
    assert re.search(r"program\.mlir:2:\d+: error: ", error)
    assert message in error


def test_a_target_that_nobody_registered_is_refused_with_its_place(refusal):
    line = "stablehlo.custom_call @mine(%x) : (tensor<2xf32>) -> tensor<2xf32>"
    error = refusal(DOUBLE.replace("stablehlo.add %x, %x : tensor<2xf32>", line), np.float32([1, 2]))
    assert re.search(r"program\.mlir:2:\d+: 'mine': no such function is registered", error)


def test_functions_must_agree_with_their_declarations(refusal):
    wrong = refusal(DOUBLE.replace("-> tensor<2xf32>", "-> tensor<3xf32>"))
    assert "program.mlir:3:3: error: expected the function to return (tensor<3xf32>)" in wrong
    assert 'program.mlir:5:1: error: function "main" is defined twice' in refusal(DOUBLE * 2)


def test_a_reduction_may_not_narrow(refusal):
    program = """func.func @main(%x: tensor<2xf32>, %zero: tensor<i32>) -> tensor<i32> {
      %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
          : (tensor<2xf32>, tensor<i32>) -> tensor<i32>
      return %0 : tensor<i32>
    }"""
    assert "expected results of the kind of (tensor<2xf32>)" in refusal(program)


@pytest.mark.parametrize("name", ["E2M3FN", "E3M2FN"])
def test_floats_of_six_bits(run_program, name):
    x = np.arange(64, dtype=np.uint8).view(getattr(ml_dtypes, f"float6_{name.lower()}"))
    (got,) = run_program(DOUBLE.replace("2xf32", f"64xf6{name}").replace("add", "multiply"), x)
    assert got.tobytes() == (x * x).tobytes()


def test_arrays_of_complex_and_small_types(run_program):
    z, nibbles, small = (X + 2j).astype(np.complex64), X.astype(jnp.int4), X.astype(jnp.float8_e5m2)
    text = jax.jit(lambda *xs: [x + x for x in xs]).lower(z, nibbles, small).as_text()
    got = run_program(text, np.asfortranarray(z.astype(">c8")), nibbles, small)
    assert [x.tobytes() for x in got] == [(x + x).tobytes() for x in (z, nibbles, small)]


@pytest.mark.parametrize("count", [101, 104, 1031])
def test_long_boolean_constants(run_program, count):
    mask = np.random.default_rng(0).random(count) < 0.5
    text = jax.export.export(jax.jit(lambda x: x ^ mask))(mask).mlir_module()
    assert 'dense<"0x' in text
    np.testing.assert_array_equal(run_program(text, mask[::-1].copy())[0], mask ^ mask[::-1])


def test_plain_bytecode_is_refused_as_such(refusal):
    stream = io.BytesIO()
    jax.jit(lambda x: x.T + 1).lower(np.ones((2, 3), np.float32)).compiler_ir().operation.write_bytecode(stream)
    assert "plain MLIR bytecode of the dialect 'stablehlo'" in refusal(stream.getvalue())


def test_our_own_attributes_are_refused(refusal):
    program = "func.func @main(%x: tensor<f32>) { %y = stablehlo.abs %x {treadle.fast} : tensor<f32> return }"
    assert "'treadle.fast'" in refusal(program, np.float32(1))


def test_exp2_log2_and_fma(run_program):
    program = """
    func.func @main(%x: T, %y: T) -> (T, T, T) {
      %0 = stablehlo.exp2 %x : T
      %1 = stablehlo.log2 %y : T
      %2 = stablehlo.negate %y : T
      %3 = stablehlo.fma %x, %x, %2 : T
      return %0, %1, %3 : T, T, T
    }""".replace("T", "tensor<1031xf32>")
    x = np.random.default_rng(0).uniform(-120, 120, 1031).astype(np.float32)
    powers, logarithms, errors = run_program(program, x, x * x)
    np.testing.assert_allclose(powers, np.exp2(np.float64(x)), rtol=4e-7)
    np.testing.assert_allclose(logarithms, np.log2(np.float64(x * x)), rtol=4e-7)
    np.testing.assert_array_equal(errors, np.float64(x) ** 2 - x * x)
