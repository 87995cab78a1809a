import ast
import ctypes
import os
import textwrap
from pathlib import Path

import pytest

EMULATOR = Path(__file__).parents[3] / "build/emulator"
# `tools/check-gpu` runs the tests that are marked `hardware` on the machine's own driver.
ON_HARDWARE = os.environ.get("TREADLE_TEST_PLATFORM") == "treadle_cuda"


class DropCounts(ast.NodeTransformer):
    """Only the emulator counts, so the statements that read its counters are left out on hardware."""

    def visit(self, node):
        if isinstance(node, ast.Assert | ast.Assign):
            counts = any(isinstance(part, ast.Name) and part.id == "count" for part in ast.walk(node))
            return ast.Pass() if counts else node
        return self.generic_visit(node)


def count_gpus():
    driver, number = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    assert driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.byref(number)) == 0
    return number.value


@pytest.fixture
def emulated():
    """The environment of `tools/dev emulate`."""
    if not EMULATOR.exists():
        pytest.skip("Treadle was built without the CUDA Toolkit")
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(EMULATOR), os.environ.get("LD_LIBRARY_PATH")])),
        "JAX_PLATFORMS": "treadle_cuda,treadle",
    }


@pytest.fixture
def on_gpu(python, request):
    """Runs code, which can call `count`, on the emulated GPU, expects it to succeed, and gives its stderr."""
    prelude = """
        import ctypes, jax, jax.numpy as jnp, numpy as np, pytest
        count = lambda name: ctypes.CDLL("libcuda.so.1").treadleEmulatorCount(name.encode())
    """

    def run(code, variables):
        process = python(code, **variables)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stderr

    def run_on_hardware(code, **variables):
        needed = int(variables.get("TREADLE_EMULATOR_DEVICES", 1))
        if count_gpus() < needed:
            pytest.skip(f"this takes {needed} GPUs")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0,1").split(",")[:needed]
        variables |= {"JAX_PLATFORMS": "treadle_cuda,treadle", "CUDA_VISIBLE_DEVICES": ",".join(visible)}
        errors = run(ast.unparse(DropCounts().visit(ast.parse(textwrap.dedent(prelude + code)))), variables)
        # Without the counters, only a warning shows that a library was not used.
        assert "treadle: warning:" not in errors, errors
        return errors

    if ON_HARDWARE:
        return run_on_hardware
    emulated = request.getfixturevalue("emulated")
    return lambda code, **variables: run(prelude + code, emulated | variables)
