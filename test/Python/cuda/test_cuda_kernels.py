"""The kernels around contractions, and what cuBLASLt is given, counted under emulation."""

import os
import re
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

FOLDER = str(Path(__file__).parent)


@pytest.mark.hardware
@pytest.mark.parametrize(
    ("dtype", "precision", "tolerance"), [("bfloat16", None, 0.1), ("float32", "high", 5e-3), ("float32", None, 2e-5)]
)
def test_main_loops_have_no_bank_conflict(on_gpu, dtype, precision, tolerance):
    """Nor have these kernels any elsewhere. The first batch gives the largest blocks."""
    strategy = "matmul-mma" if precision or dtype == "bfloat16" else "matmul-fma"
    code = f"""
        import runpy
        programs = runpy.run_path({FOLDER!r} + "/kernels.py")["on_tensor_cores"]
        largest = {{name: program for name, program in programs(132, 128, 128, 0).items() if name == "matmul"}}
        rng = np.random.default_rng(0)
        for name, (f, shapes) in [*largest.items(), *programs(2, 200, 128, 136).items()]:
            arguments = [rng.standard_normal(shape).astype(jnp.{dtype}) for shape in shapes]
            with jax.default_matmul_precision({precision!r}), pytest.MonkeyPatch.context() as patch:
                patch.setenv("TREADLE_STRATEGY", {strategy!r})
                got = jax.block_until_ready(jax.jit(f)(*arguments))
            assert count("bank conflicts") == 0, (name, count("bank conflicts"))
            with jax.default_device(jax.devices("treadle")[0]):
                want = jax.jit(f)(*map(np.float32, arguments))
            for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
                np.testing.assert_allclose(np.float32(a), b, {tolerance}, {tolerance} * np.std(np.asarray(b)) * 2)
    """
    on_gpu(code)


@pytest.mark.parametrize("instruction", [None, rb"bar\.sync\s+0;", rb"cp\.async\.wait_group\s+\d;"])
def test_a_matmul_without_its_barriers_or_its_waits_fails(emulated, build_folder, tmp_path, instruction):
    a, b = np.random.default_rng(0).normal(size=(2, 96, 96)).astype(np.float32)
    np.savez(tmp_path / "x.npz", a, b)
    command = [build_folder / "bin/treadle-compile", "-", "--platform=cuda", "--emit=shared", "-o", "k.so"]
    subprocess.run(command, input=jax.jit(jax.lax.dot).lower(a, b).as_text(), cwd=tmp_path, text=True, check=True)
    if instruction:
        library, count = re.subn(instruction, lambda found: b" " * len(found[0]), (tmp_path / "k.so").read_bytes())
        assert count > 0
        (tmp_path / "k.so").write_bytes(library)
    command = [build_folder / "bin/treadle-run", "./k.so", "--platform=cuda", "--inputs=x.npz", "--outputs=y.npz"]
    done = subprocess.run(command, env=os.environ | emulated, cwd=tmp_path, capture_output=True, text=True)
    if instruction and b"bar" in instruction:
        assert "shared memory with no barrier between" in done.stderr
    elif instruction:
        assert np.isnan(np.load(tmp_path / "y.npz")["arr_0"]).all()
    else:
        np.testing.assert_allclose(np.load(tmp_path / "y.npz")["arr_0"], np.float64(a) @ b, atol=1e-4)


@pytest.mark.parametrize("has_library", [pytest.param(True, marks=pytest.mark.hardware), False])
def test_library_epilogues(on_gpu, has_library):
    code = f"""
        import treadle
        rng = np.random.default_rng(0)

        def gelu(xp, x, cubic=0.044715):
            return x * 0.5 * (1 + xp.tanh((2 / np.pi) ** 0.5 * (x + cubic * x * x * x)))

        layers = [
            (lambda xp, y, b: y + b, np.float32, 1),
            (lambda xp, y, b: gelu(xp, b + y), np.float16, 1),
            (lambda xp, y, b: gelu(np, y + b) if xp is np else jax.nn.gelu(y + b), jnp.bfloat16, 1),
            (lambda xp, y, b: gelu(xp, y), np.float16, 1),
            # The library takes only the matmul of these, and perhaps the bias.
            (lambda xp, y, b: gelu(xp, y + b), np.float32, 2),
            (lambda xp, y, b: gelu(xp, y + b, cubic=0.05), np.float16, 2),
            (lambda xp, y, b: gelu(xp, y + b) * (y + b), np.float16, 2),
            (lambda xp, y, b: y + b[:, None], np.float32, 2),
            (lambda xp, y, b: xp.maximum(y + b, 0), np.float32, 2),
        ]
        layers = layers if {has_library} else layers[:2]
        for finish, dtype, kernels in layers:
            x, w, b = (rng.normal(size=shape).astype(dtype) for shape in [(263, 251), (251, 263), 263])
            w, x[5, 7] = w / dtype(16), np.nan
            f = jax.jit(lambda x, w, b: finish(jnp, x @ w, b))
            assert treadle.explain(f, x, w, b).startswith(f"Kernels: {{kernels}}."), treadle.explain(f, x, w, b)
            tolerance = 16 * float(jnp.finfo(dtype).eps) if dtype == np.float32 else 4 * float(jnp.finfo(dtype).eps)
            want = finish(np, np.float64(x) @ np.float64(w), np.float64(b))
            np.testing.assert_allclose(np.float64(f(x, w, b)), want, tolerance, 2 * tolerance)
        assert count("library products") == len(layers) * {has_library}
    """
    on_gpu(code, TREADLE_EMULATOR_CUBLAS=str(int(has_library)))


@pytest.mark.hardware
def test_library_shapes(on_gpu):
    on_gpu("""
        rng = np.random.default_rng(0)
        cases = [
            ("mk,kn->mn", dict(m=2, k=2053, n=4099), 1),
            ("mk,kn->mn", dict(m=4099, k=2053, n=3), 1),
            ("amhk,anhk->ahmn", dict(a=3, h=5, m=227, k=67, n=229), 3),
            ("amhk,anhk->ahmn", dict(a=5, h=2, m=227, k=67, n=229), 2),
            ("amhk,anhk->ahmn", dict(a=2, h=3, m=257, k=67, n=263), 0),  # Each call would be too small.
        ]
        for formula, sizes, calls in cases:
            shapes = [[sizes[c] for c in names] for names in formula.split("-")[0].split(",")]
            a, b = (rng.standard_normal(shape, np.float32) for shape in shapes)
            before = count("library products")
            got = np.asarray(jax.jit(jnp.einsum, static_argnums=0)(formula, a, b))
            np.testing.assert_allclose(got, np.einsum(formula, np.float64(a), b, optimize=True), atol=5e-4)
            assert count("library products") - before == calls, (formula, sizes)
    """)


@pytest.mark.parametrize("variable", [None, "1"])
@pytest.mark.hardware
def test_the_switches_for_tf32(on_gpu, variable):
    code = f"""
        import treadle
        for size in 67, 263:  # The larger product is cuBLASLt's.
            a, b = np.random.default_rng(0).normal(size=(2, size, size)).astype(np.float32)
            want, magnitude = a.astype(float) @ b, np.abs(a).astype(float) @ np.abs(b)

            def is_tf32(got):
                error = np.max(np.abs(np.asarray(got) - want) / magnitude)
                assert error < 2**-9
                return error > 2**-20

            for precision, expected in (None, {bool(variable)}), ("tensorfloat32", True), ("highest", False):
                with jax.default_matmul_precision(precision):
                    # The library is free to be more precise.
                    assert is_tf32(jnp.matmul(a, b)) in (expected, expected and size == 67), (size, precision)
        a, b = a[:67], b[:, :67]
        want, magnitude, text = want[:67, :67], magnitude[:67, :67], jax.jit(jnp.matmul).lower(a, b).as_text()
        for tf32 in False, True:
            assert is_tf32(treadle.Client("cuda").compile(text, tf32=tf32)(a, b)[0]) == (tf32 or {bool(variable)})
    """
    on_gpu(code, TREADLE_TF32=variable)


@pytest.mark.parametrize(("gpu", "target"), [("80", "sm_80"), ("88", "sm_87"), ("120", "sm_90")])
def test_code_is_for_the_gpu_that_is_there(on_gpu, tmp_path, gpu, target):
    code = """
        x = np.random.default_rng(0).normal(size=37).astype(jnp.bfloat16)
        np.testing.assert_array_equal(jax.jit(lambda x: x * x - x)(x), x * x - x)
    """
    on_gpu(code, TREADLE_EMULATOR_SM=gpu, TREADLE_DUMP=str(tmp_path))
    assert any(f'gpu = "{target}"' in file.read_text() for file in tmp_path.rglob("*kernels*"))


def test_a_sort_keeps_its_padding_out_whatever_the_comparator(on_gpu):
    on_gpu("""
        import treadle
        program = treadle.Client("cuda").compile('''
          func.func @main(%x: tensor<3x131xf32>) -> tensor<3x131xf32> {
            %y = treadle.sort (%x) dimension 1 : (tensor<3x131xf32>) -> tensor<3x131xf32>
                comparator(%a: tensor<f32>, %b: tensor<f32>) {
              %before = treadle.compare ne %a, %b : tensor<f32>
              treadle.yield %before : tensor<i1>
            }
            return %y : tensor<3x131xf32>
          }''')
        x = np.random.default_rng(0).normal(size=(3, 131)).astype(np.float32)
        np.testing.assert_array_equal(np.sort(program(x)[0]), np.sort(x))
    """)
