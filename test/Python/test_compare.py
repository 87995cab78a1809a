"""Shows that the comparison can fail. This file is also a suite of misbehaving workloads."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from check import check
from sweep import find_difference

HERE = Path(__file__).parent
BENCH = HERE.parents[1] / "tools" / "bench"
X = np.linspace(1, 2, 100_000, dtype=np.float32)


def on_tested_side() -> bool:
    """The peer goes first, and leaves a mark."""
    mark = Path(os.environ["MARKS"], sys.argv[2])
    seen = mark.exists()
    mark.touch()
    return seen


WORKLOADS = {
    "good": lambda: (lambda unused, x: x * 2, (X[:3], X)),
    "perturbed": lambda: (jnp.sin, (X * 1.001 if on_tested_side() else X,)),
    "nan": lambda: (jnp.log, (-X,)),
    "crash": lambda: os._exit(9) if on_tested_side() else (jnp.sin, (X,)),
}


def with_element(x: np.ndarray, value: float) -> np.ndarray:
    x = x.copy()
    x[-1] = value
    return x


@pytest.fixture(autouse=True)
def importable_as_a_suite(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)


def test_rounding_passes() -> None:
    assert check([np.nextafter(X, 3)], [X])[1] is None


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([X * 1.0002], [X]),
        ([with_element(X, 2.001)], [X]),
        ([with_element(X, np.nan)], [X]),
        ([with_element(X, np.nan)], [with_element(X, np.nan)]),
        ([with_element(X, np.inf)], [X]),
        ([X, X * 2e-9], [X, X * 1e-9]),
        ([X * 1e-9], [X * 0]),
        ([np.array([2**62 + 1])], [np.array([2**62])]),
        ([X.astype(np.float64) + 1e-8], [X.astype(np.float64)]),
        ([(X * 1.1).astype(jnp.bfloat16)], [X.astype(jnp.bfloat16)]),
        ([X.astype(np.float64)], [X]),
        ([X[None]], [X]),
        ([X], [X, X]),
    ],
)
def test_differences_fail(got: list[np.ndarray], want: list[np.ndarray]) -> None:
    assert check(got, want)[1]


def test_failed_rows_stay_in_the_table(tmp_path: Path) -> None:
    report = tmp_path / "report.json"
    options = ["--suite", "test_compare", "--platform", "cpu", "--rounds", "1", "--only", ",".join(WORKLOADS)]
    done = subprocess.run(
        [sys.executable, BENCH / "compare.py", *options, "--json", report],
        env=os.environ | {"MARKS": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    rows = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1
    assert rows["good"].endswith("ok") and rows["geomean"].endswith("1 of 4 ok")
    assert "WRONG" in rows["perturbed"] and "WRONG" in rows["nan"] and "status 9" in rows["crash"]
    assert json.loads(report.read_text())["geomeans"]["run_ms"] is None


def test_export_keeps_unused_arguments(tmp_path: Path) -> None:
    subprocess.run([sys.executable, BENCH / "export.py", "good", tmp_path, "--suite", "test_compare"], check=True)
    assert "%arg0: tensor<3xf32>, %arg1: tensor<100000xf32>" in (tmp_path / "good.mlir").read_text()
    assert np.array_equal(np.load(tmp_path / "good.inputs.npz")["arr_1"], X)
    assert np.array_equal(np.load(tmp_path / "good.expected.npz")["arr_0"], X * 2)


def test_sweep_at_other_sizes():
    command = [
        sys.executable,
        BENCH / "sweep.py",
        "--only",
        "loop_viterbi,image_flip",
        "--seed",
        "5",
        "--seconds",
        "0.01",
    ]
    assert "2 of 2 cases agree" in subprocess.check_output(command, text=True)


def test_sweep_finds_a_difference():
    assert find_difference([X], [np.nextafter(X, 3)], 0, 2e-4) is None
    assert "1 of 100000 differ" in find_difference([X], [with_element(X, 1.9)], 0, 2e-4)


def test_a_row_of_the_libraries_suite():
    command = [
        sys.executable,
        BENCH / "compare.py",
        "--suite",
        "libraries",
        "--only",
        "sparse_bcoo_cg",
        "--rounds",
        "1",
    ]
    assert "1 of 1 ok" in subprocess.check_output(command, text=True)
