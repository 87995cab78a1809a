"""Runs the other tests here again, at several thread counts and for older CPUs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import DIGESTS_VARIABLE

CONFIGURATIONS = {
    "1 thread": {"TREADLE_THREADS": "1"},
    "2 threads": {"TREADLE_THREADS": "2"},
    "5 threads": {"TREADLE_THREADS": "5", "TREADLE_QUICK_COMPILE": "1"},
    "haswell": {"TREADLE_TARGET_CPU": "haswell"},
    "x86-64": {"TREADLE_TARGET_CPU": "x86-64"},
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each configuration, its finished process and the file of its digests."""
    folder = tmp_path_factory.mktemp("digests")

    def run_suite(name):
        here = Path(__file__)
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-p",
            "no:cacheprovider",
            here.parent,
            "--ignore",
            here,
        ]
        # Most programs here are so small that their code would not be optimised.
        env = (
            os.environ | {"TREADLE_QUICK_COMPILE": "0"} | CONFIGURATIONS[name] | {DIGESTS_VARIABLE: str(folder / name)}
        )
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False), folder / name

    with ThreadPoolExecutor(len(CONFIGURATIONS)) as pool:
        return dict(zip(CONFIGURATIONS, pool.map(run_suite, CONFIGURATIONS), strict=True))


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_suite_passes(outcomes, name):
    process, _ = outcomes[name]
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("name", ["2 threads", "5 threads"])
def test_same_bits_as_one_thread(outcomes, name):
    expected = outcomes["1 thread"][1].read_text().splitlines()
    assert expected
    assert outcomes[name][1].read_text().splitlines() == expected
