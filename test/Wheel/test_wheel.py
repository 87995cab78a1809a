"""The wheel in dist/, in a new environment that knows nothing of the checkout. Run by `tools/dev test wheel`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """
func.func @main(%x: tensor<7xf32>) -> tensor<4xcomplex<f32>> {
  %y = stablehlo.fft %x, type = RFFT, length = [7] : (tensor<7xf32>) -> tensor<4xcomplex<f32>>
  return %y : tensor<4xcomplex<f32>>
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = ROOT.glob("dist/treadle-*.whl")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", wheel], check=True)
    return folder


@pytest.fixture
def run(folder):
    def run(program, *arguments):
        environment = {"PATH": os.defpath, "HOME": str(folder), "JAX_PLATFORMS": "treadle", "PYTHONWARNINGS": "error"}
        command = [folder / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_jax_program(run):
    code = """if True:
        import pathlib, jax, numpy as np
        x = jax.random.normal(jax.random.key(0), (31, 31))
        assert "treadle" in x.device.client.platform_version
        np.testing.assert_allclose(jax.numpy.fft.fft(x), np.fft.fft(np.float64(x)), atol=1e-4)
        np.testing.assert_allclose(jax.numpy.linalg.svdvals(x), np.linalg.svdvals(np.float64(x)), atol=1e-4)
        print(pathlib.Path("/proc/self/maps").read_text())
    """
    files = {Path(line.split(maxsplit=5)[5]) for line in run("python", "-c", code).splitlines() if " /" in line}
    # This machine has the toolchain, which would hide a library that the wheel lacks.
    ours = [file for file in files if any(name in file.name for name in ("Treadle", "MLIR", "LLVM", "absl", "sleef"))]
    assert ours
    assert [file for file in ours if "site-packages" not in file.parts] == []


def test_notices(folder):
    (notices,) = folder.glob("venv/lib/*/site-packages/treadle/licenses")
    for name in "libabsl-dev", "libllvm22", "libsleef-dev", "nlohmann-json3-dev", "zlib1g-dev":
        assert "Copyright" in (notices / f"{name}.txt").read_text()


def test_quickstart(run, folder):
    run("python", shutil.copy(ROOT / "docs/examples/quickstart.py", folder))


def test_tools(run, folder):
    (folder / "fft.mlir").write_text(PROGRAM)
    x = np.linspace(-1, 2, 7, dtype=np.float32)
    np.savez(folder / "x.npz", x)
    assert "stablehlo.fft" in run("treadle-opt", "fft.mlir")
    run("treadle-compile", "fft.mlir", "--emit", "shared", "-o", "fft.so")
    for program in ("fft.mlir", "fft.so"):
        run("treadle-run", program, "--inputs", "x.npz", "--outputs", f"{program}.npz")
        np.testing.assert_allclose(np.load(folder / f"{program}.npz")["arr_0"], np.fft.rfft(np.float64(x)), atol=1e-5)


def test_onnx(run, folder):
    text = '<ir_version: 10, opset_import: ["" : 21]> g (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }'
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    code = "import treadle.onnx; print(*treadle.onnx.InferenceSession('model.onnx').run(None, {'x': [1, 0, 2]}))"
    assert run("python", "-c", code) == "[[0 2]]\n"


def test_the_packed_hardware_check(folder):
    """It has all that its parts import, and needs nothing of the checkout but the emulator."""
    if not (ROOT / "build/emulator").exists():
        pytest.skip("Treadle was built without the CUDA Toolkit")
    archive = ROOT / "dist/check-gpu.tar.gz"
    assert archive.stat().st_size < 60e6
    shutil.unpack_archive(archive, folder, filter="data")
    packed, python = folder / "check-gpu", folder / "venv/bin/python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", f"pytest=={pytest.__version__}", "scipy"], check=True)
    environment = {"PATH": os.defpath, "PYTHON": str(python), "LD_LIBRARY_PATH": str(ROOT / "build/emulator")}
    command = ["tools/check-gpu", "--wheel", *packed.glob("dist/*.whl"), "--seconds=20", "runtime"]
    subprocess.run(command, cwd=packed, env=environment, timeout=120)
    report = (packed / "gpu-report.txt").read_text()
    assert "==== device: passed" in report
    assert "PASSED" in report
    assert "ERROR" not in report
    for command in (
        ["-m", "pytest", "--collect-only", "-q", "test/Python/execution"],
        ["tools/bench/compare.py", "--help"],
    ):
        subprocess.run([python, *command], cwd=packed, env=environment, check=True, capture_output=True)
