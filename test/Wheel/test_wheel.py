"""The wheel in dist/, in new environments that know nothing of the checkout. Run by `tools/dev test wheel`.

With TREADLE_TEST_SLOW set, the front ends are also tried on what pip builds from the repository's URL.
"""

import os
import re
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
def wheel():
    (wheel,) = ROOT.glob("dist/treadle-*.whl")
    return wheel


@pytest.fixture(scope="module", params=["wheel", "git"] if "TREADLE_TEST_SLOW" in os.environ else ["wheel"])
def package(request, wheel, tmp_path_factory):
    if request.param == "git":
        folder = tmp_path_factory.mktemp("git")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, f"git+file://{ROOT}"], check=True
        )
        (wheel,) = folder.iterdir()
    return wheel


def install(folder, python, *requirements):
    """Gives a function that runs a program of the new environment."""
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", "--no-compile", *requirements], check=True)

    def run(program, *arguments, warnings="error"):
        environment = {"PATH": os.defpath, "HOME": str(folder), "JAX_PLATFORMS": "treadle", "PYTHONWARNINGS": warnings}
        command = [folder / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture(scope="module")
def folder(package, tmp_path_factory):
    return tmp_path_factory.mktemp("wheel")


@pytest.fixture(scope="module")
def run(package, folder):
    return install(folder, sys.executable, f"{package}[jax]")


def test_name_and_size(wheel):
    assert re.fullmatch(r"treadle-0\.2\.0-py3-none-manylinux_\S+_x86_64\.whl", wheel.name)
    assert wheel.stat().st_size < 50e6


def test_oldest_jax(package, tmp_path):
    run = install(tmp_path, ROOT / ".venv/bin/python", f"{package}[jax]", "jax==0.10.2")
    run("python", shutil.copy(ROOT / "docs/examples/quickstart.py", tmp_path))


def test_pytorch(package, tmp_path):
    """PyPI has no PyTorch for CPUs, so the new environment gets links to the packages of conda-forge's."""
    run = install(tmp_path, ROOT / ".venv-pytorch/bin/python", package)
    (own,), (theirs,) = (
        tmp_path.glob("venv/lib/*/site-packages"),
        ROOT.glob(".venv-pytorch/lib/python3.11/site-packages"),
    )
    for path in theirs.iterdir():
        if "treadle" not in path.name and path.suffix != ".pth" and not (own / path.name).exists():
            (own / path.name).symlink_to(path)
    code = """if True:
        import importlib.util, torch
        assert not importlib.util.find_spec("jax")
        model, x = torch.nn.Sequential(torch.nn.Linear(7, 5), torch.nn.GELU()), torch.randn(3, 7)
        torch.testing.assert_close(torch.compile(model, backend="treadle", options={"fallback": False})(x), model(x))
    """
    run("python", "-c", code, warnings="")


def test_saved_model(run):
    code = f"""if True:
        import numpy as np, treadle
        graph = treadle.Graph("{ROOT}/test/Python/graph/saved_models/modern")
        print(graph({{"ids": np.zeros((1, 3), np.int32), "age": np.zeros(1, np.float32)}})["cls"])
    """
    # With an age of 0, the scores are those of the bias.
    assert run("python", "-c", code) == f"[{np.sin(np.arange(1, 602) ** 2).argmax()}]\n"


def test_newest_jax(run, package, wheel):
    code = """if True:
        import pathlib, jax, numpy as np
        x = jax.random.normal(jax.random.key(0), (31, 31))
        assert "treadle" in x.device.client.platform_version
        np.testing.assert_allclose(jax.numpy.fft.fft(x), np.fft.fft(np.float64(x)), atol=1e-4)
        np.testing.assert_allclose(jax.numpy.linalg.svdvals(x), np.linalg.svdvals(np.float64(x)), atol=1e-4)
        print(pathlib.Path("/proc/self/maps").read_text())
    """
    files = {Path(line.split(maxsplit=5)[5]) for line in run("python", "-c", code).splitlines() if " /" in line}
    # This machine has the toolchain, which would hide a library that the wheel lacks. pip's build bundles none.
    names = ("Treadle", "MLIR", "LLVM", "absl", "sleef") if package == wheel else ("Treadle",)
    ours = [file for file in files if any(name in file.name for name in names)]
    assert ours
    assert [file for file in ours if "site-packages" not in file.parts] == []


@pytest.mark.usefixtures("run")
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


@pytest.mark.usefixtures("run")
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
