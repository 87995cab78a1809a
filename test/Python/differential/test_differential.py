"""A short stretch of the comparison with XLA."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("seed", "variables"),
    [(0, {}), (1000, {"TREADLE_THREADS": "3", "TREADLE_TARGET_CPU": "x86-64"}), (2000, {"TREADLE_CPU_DEVICES": "4"})],
)
def test_random_programs(seed, variables):
    script = Path(__file__).with_name("differential.py")
    command = [sys.executable, script, f"--seed={seed}", "--count=12", "--timeout=300"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    # Where XLA is wrong, Treadle has agreed with NumPy.
    assert sum(map(int, re.findall(r"'(?:agree|XLA is wrong)': (\d+)", done.stdout))) == 12
