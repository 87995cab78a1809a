"""What the generator of random shardings lacks: random bits, library calls, other types and gradients."""

import os
import subprocess
import sys
from pathlib import Path


def test_sharded_programs_agree_with_one_device():
    command = [sys.executable, Path(__file__).with_name("jax_programs.py")]
    done = subprocess.run(
        command, env=os.environ | {"TREADLE_CPU_DEVICES": "8"}, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("agrees") == 13
