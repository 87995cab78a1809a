import os
from pathlib import Path

import pytest

EMULATOR = Path(__file__).parents[3] / "build/emulator"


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
def on_gpu(python, emulated):
    """Runs code, which can call `count`, on the emulated GPU, expects it to succeed, and gives its stderr."""
    prelude = """
        import ctypes, jax, jax.numpy as jnp, numpy as np, pytest
        count = lambda name: ctypes.CDLL("libcuda.so.1").treadleEmulatorCount(name.encode())
    """

    def run(code, **variables):
        process = python(prelude + code, **emulated | variables)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stderr

    return run
