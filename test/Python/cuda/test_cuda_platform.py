"""The CUDA platform, under emulation: its errors, and how it uses the driver."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"LD_LIBRARY_PATH": None}, "no NVIDIA driver was found"),
        ({"TREADLE_EMULATOR_DEVICES": "0"}, "the NVIDIA driver finds no GPU"),
        ({"TREADLE_EMULATOR_DRIVER": "11080"}, "CUDA 12.1 or later, but this one is for 11.8"),
        ({"TREADLE_EMULATOR_SM": "75"}, "sm_80 or later, but the Emulated GPU is sm_75"),
        ({"TREADLE_EMULATOR_POOLS": "0"}, "the driver has no memory pools"),
    ],
)
def test_an_unusable_machine_leaves_the_other_platforms_working(on_gpu, variables, message):
    if "LD_LIBRARY_PATH" in variables and Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a driver")
    code = f"""
        with pytest.raises(RuntimeError, match={message!r}):
            jax.devices("treadle_cuda")
        for platform in "cpu", "treadle":
            assert jax.device_put(2, jax.devices(platform)[0]) + 1 == 3
    """
    on_gpu(code, JAX_PLATFORMS=None, **variables)


def test_each_platform_has_its_own_fingerprint(on_gpu):
    on_gpu("""
        def fingerprint(platform):
            with jax.default_device(jax.devices(platform)[0]):
                return jax.jit(jnp.negative).lower(np.ones(3)).compile().runtime_executable().fingerprint
        assert len({fingerprint(platform) for platform in ("treadle", "treadle_cuda")}) == 2
    """)


def test_running_out_of_memory(on_gpu):
    code = """
        with pytest.raises(Exception, match="RESOURCE_EXHAUSTED.*67108864 bytes"):
            (jnp.ones(2**24) + 1).block_until_ready()
        assert jnp.ones(4).sum() == 4
    """
    on_gpu(code, TREADLE_EMULATOR_MEMORY=str(2**25))


def open_stored(path):
    """Code that makes `program` of a stored sample."""
    return f"""
        import pathlib, sys, treadle
        sys.path.append({str(Path(__file__).parents[1])!r})
        from stored_programs import check_library, open_sample
        program = open_sample(treadle.Client("cuda"), pathlib.Path({str(path)!r}))
    """


def test_a_failed_launch_reaches_whoever_waits(on_gpu, tmp_path):
    library = (Path(__file__).parents[2] / "Stored/library-cuda-1.so").read_bytes()
    assert b"ld.param" in library
    (tmp_path / "damaged.so").write_bytes(library.replace(b"ld.param", b"xx.param"))
    on_gpu(f"""{open_stored(tmp_path / "damaged.so")}
        with pytest.raises(Exception, match="CUDA_ERROR_INVALID_PTX"):
            check_library(program)
    """)


@pytest.mark.hardware
def test_repeated_launches_become_graphs(on_gpu):
    on_gpu("""
        @jax.jit
        def f(x):
            for _ in range(5):
                x = jnp.cumsum(x[::-1]) % 7
            return x

        x = want = np.arange(9, dtype=np.int32)
        for _ in range(5):
            want = np.cumsum(want[::-1]) % 7
        placed = jax.device_put(x)
        for _ in range(10):
            np.testing.assert_array_equal(f(placed), want)
        launches = count("kernel launches")
        np.testing.assert_array_equal(f(placed), want)
        assert count("kernel launches") == launches and count("graph launches") > 0

        # A counted loop runs without a word from the GPU, and mostly as graphs.
        launches, reads = count("kernel launches"), count("copies to the host")
        total = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda i, x: x + i, x))(placed).block_until_ready()
        assert count("copies to the host") == reads and count("kernel launches") - launches < 400
        np.testing.assert_array_equal(total, x + 499500)
    """)


@pytest.mark.parametrize("has_library", [pytest.param(True, marks=pytest.mark.hardware), False])
def test_large_products(on_gpu, has_library):
    code = f"""
        jax.config.update("jax_enable_x64", True)
        rng = np.random.default_rng(0)
        cases = [
            ("mk,kn->mn", np.float32), ("km,kn->mn", jnp.bfloat16), ("mk,nk->mn", np.float64),
            ("bkm,bnk->bmn", np.float16), ("mbk,kbn->bmn", np.float32),
        ]
        cases = cases if {has_library} else cases[:2]
        for formula, dtype in cases:
            sizes = dict(b=2, m=272 if "b" not in formula else 136, k=200, n=312)
            a, b = (rng.integers(-1, 2, [sizes[c] for c in names]) for names in formula[:formula.index("-")].split(","))
            got = jax.jit(jnp.einsum, static_argnums=0)(formula, a.astype(dtype), b.astype(dtype))
            np.testing.assert_array_equal(np.asarray(got, float), np.einsum(formula, a, b, optimize=True))
        assert count("library products") == (len(cases) if {has_library} else 0)
    """
    on_gpu(code, TREADLE_EMULATOR_CUBLAS=str(int(has_library)))


@pytest.mark.hardware
def test_callbacks_donation_and_library_calls(on_gpu):
    on_gpu("""
        doubled = jax.jit(lambda x: jax.pure_callback(lambda y: np.asarray(y) * 2, x, x + 1) + 1)(jnp.arange(3.0))
        np.testing.assert_array_equal(doubled, [3, 5, 7])

        x = jnp.zeros(1000)
        address = x.unsafe_buffer_pointer()
        y = jax.jit(lambda x: x.at[3].set(1), donate_argnums=0)(x)
        assert x.is_deleted() and y.unsafe_buffer_pointer() == address and y.sum() == 1

        matrix = np.array([[4, 1], [1, 3]], np.float32)
        np.testing.assert_allclose(jnp.linalg.cholesky(matrix), np.linalg.cholesky(matrix), rtol=1e-6)
    """)


@pytest.mark.hardware
def test_callback_uploads_while_the_caller_waits_to_download(on_gpu):
    on_gpu("""
        import threading
        queued = threading.Event()

        def callback(x):
            queued.wait()
            return jax.device_put(np.asarray(x) * 2, jax.devices("treadle_cuda")[0])

        result = jax.jit(lambda x: jax.pure_callback(callback, x, x))(jnp.arange(3.0))
        result.copy_to_host_async()
        queued.set()
        np.testing.assert_array_equal(result, [0, 2, 4])
    """)


@pytest.mark.hardware
def test_models_match_the_cpu(on_gpu):
    on_gpu(f"""
        import runpy
        for name, (f, arguments) in runpy.run_path({str(Path(__file__).with_name("models.py"))!r})["MODELS"].items():
            gpu, cpu = (jax.jit(f)(*jax.device_put(arguments, jax.devices(p)[0])) for p in ("treadle_cuda", "treadle"))
            for got, want in zip(jax.tree.leaves(gpu), jax.tree.leaves(cpu), strict=True):
                np.testing.assert_allclose(got, want, 2e-5, 2e-5 * np.abs(np.asarray(want)).mean(), err_msg=name)
    """)


def test_stress(emulated):
    command = [sys.executable, Path(__file__).with_name("stress.py"), "60"]
    subprocess.run(command, env=os.environ | emulated | {"TREADLE_EMULATOR_DEVICES": "2"}, check=True, timeout=600)


def test_a_hardware_check_that_is_stopped_keeps_what_it_found(emulated, tmp_path):
    command = [sys.executable, Path(__file__).parents[3] / "tools/check_gpu.py", "--seconds=15", "runtime", "bench-f32"]
    process = subprocess.run(command, env=os.environ | emulated, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert (tmp_path / "gpu-report.txt").read_text() == process.stdout
    for text in "Emulated GPU", "with cuBLASLt", "==== device: passed", "[runtime] ", "==== bench-f32: NOT STARTED":
        assert text in process.stdout


def test_ahead_of_time(emulated, build_folder, tmp_path):
    (tmp_path / "program.mlir").write_text("""
        func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
          %c = treadle.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
          %y = treadle.mul %x, %c : tensor<3xf32>
          return %y : tensor<3xf32>
        }""")
    np.savez(tmp_path / "x.npz", np.float32([5, 6, 7]))

    def run(tool, *arguments):
        command = [build_folder / "bin" / tool, *arguments]
        return subprocess.run(command, env=os.environ | emulated, cwd=tmp_path, capture_output=True, text=True)

    assert run("treadle-compile", "program.mlir", "--platform=cuda", "--emit=shared", "-o", "gpu.so").returncode == 0
    assert run("treadle-run", "./gpu.so", "--platform=cuda", "--inputs=x.npz", "--outputs=y.npz").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["arr_0"], [5, 12, 21])
    refused = run("treadle-run", "./gpu.so", "--platform=cpu", "--inputs=x.npz")
    assert refused.returncode == 1
    assert "cuda" in refused.stderr


def test_execution_suite(execution_suite, emulated):
    process = execution_suite("--sample", **emulated, TREADLE_TEST_PLATFORM="treadle_cuda")
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("end", ["mlir", "mlirbc", "so"])
def test_stored_sample_for_a_gpu(on_gpu, end):
    on_gpu(f"""{open_stored(Path(__file__).parents[2] / f"Stored/library-cuda-1.{end}")}
        check_library(program)
        assert count("library products") == 1
    """)
