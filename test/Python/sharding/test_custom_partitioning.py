"""What asks for the compiler's shardings. The checks need a process with eight devices."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("platforms", ["treadle", "treadle,cpu"])
def test_on_eight_devices(platforms):
    command = [sys.executable, Path(__file__).with_name("custom_partitioning.py")]
    variables = os.environ | {"TREADLE_CPU_DEVICES": "8", "JAX_PLATFORMS": platforms}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("passed") == 11
