"""Runs the examples in docs/examples as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def run_example(name, *args, **variables):
    command = [sys.executable, EXAMPLES / name, *args]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def generate_tokens(platform):
    output = run_example("gpt2.py", "--platform", platform)
    if output.startswith("skipped:"):
        pytest.skip(output)
    assert f"ms on {platform.title()}Device" in output
    return re.search(r"^tokens: (.*)", output, re.MULTILINE)[1].split()


def test_quickstart():
    output = run_example("quickstart.py")
    for expected in ["on TreadleDevice", "compile time:", "run time:", "agrees with NumPy"]:
        assert expected in output
    assert float(re.search(r"accuracy: +([\d.]+)%", output)[1]) > 95


def test_gpt2_gives_the_tokens_that_xla_does():
    tokens = generate_tokens("treadle")
    assert len(tokens) == 40
    assert tokens == generate_tokens("cpu")


def test_gpt2_without_its_weights(tmp_path):
    output = run_example("gpt2.py", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert output.startswith("skipped: cannot get openai-community/gpt2")
