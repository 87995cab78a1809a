"""The runners in tools/conformance tell right from wrong, on tiny cases in the layouts of their sources."""

import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

RUNNERS = Path(__file__).parents[2] / "tools/conformance"

PROGRAM = """
func.func public @main() -> tensor<2xf32> {
  %0 = call @inputs() : () -> tensor<2xf32>
  %1 = call @expected() : () -> tensor<2xf32>
  %2 = stablehlo.negate %0 : tensor<2xf32>
  stablehlo.custom_call @check.expect_close(%2, %1) {has_side_effect = true} : (tensor<2xf32>, tensor<2xf32>) -> ()
  return %2 : tensor<2xf32>
}
func.func private @inputs() -> tensor<2xf32> {
  %0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %0 : tensor<2xf32>
}
func.func private @expected() -> tensor<2xf32> {
  %0 = stablehlo.constant dense<[-1.0, LAST]> : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""
GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "scope/y" op: "OP" input: "x" }
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def pack(folder, archive):
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name)


def run(runner, data, *options):
    return subprocess.run([sys.executable, RUNNERS / runner, "--data", data, *options], capture_output=True, text=True)


@pytest.mark.parametrize("source", ["checkout", "archive"])
def test_stablehlo_cases(source, tmp_path, build_folder):
    folder = tmp_path / ("stablehlo/stablehlo/testdata" if source == "checkout" else "loose")
    write(folder, {"right.mlir": PROGRAM.replace("LAST", "-2.0"), "wrong.mlir": PROGRAM.replace("LAST", "-2.001")})
    way = ["--platform", "treadle"]
    if source == "archive":
        pack(folder, tmp_path / "stablehlo-testdata.tar.xz")
        way = ["--command", f"'{build_folder}/bin/treadle-run' {{program}} --inputs {{inputs}} --outputs {{outputs}}"]
    done = run("stablehlo_cases.py", tmp_path, *way)
    assert done.returncode == 1
    assert done.stdout.startswith("FAIL wrong: at (1,): got -2.0")
    assert done.stdout.endswith("1 passed, 1 failed\n")


@pytest.mark.parametrize("source", ["checkout", "archive"])
def test_graphdef_cases(source, tmp_path, build_folder):
    for name, op in {"refused": "NoSuchOp", "right": "Neg", "wrong": "Abs"}.items():
        graph = GRAPH.replace("OP", op)
        if source == "checkout":
            files = {"frozen_model.pb": graph, "frozen_graph.pbtxt": graph, "dtypes": "scope____y.0 float32\n"}
            files |= {"x.placeholder.csv": "1.0\n2.0\n", "x.placeholder.shape": "1\n2\n"}
            files |= {"scope/y.prediction.csv": "-1.0\n-2.0\n", "scope/y.prediction.shape": "1\n2\n"}
            write(tmp_path / "dl4j-test-resources/src/main/resources/tf_graphs/examples/tiny" / name, files)
        else:
            folder = tmp_path / f"loose/tiny__{name}"
            write(folder, {"graph.pb": graph})
            np.savez(folder / "inputs.npz", **{"x:0": np.float32([[1, 2]])})
            np.savez(folder / "expected.npz", **{"scope/y:0": np.float32([[-1, -2]])})
            pack(folder.parent, tmp_path / "graphdef-cases.tar.xz")
    command = (
        f"'{build_folder}/bin/treadle-run' {{program}} --inputs {{inputs}} --fetch {{fetch}} --outputs {{outputs}}"
    )
    done = run("graphdef_cases.py", tmp_path, "--command", command)
    assert done.returncode == 1
    assert "fault tiny__wrong: wrong or missing: ['scope/y:0']" in done.stdout
    assert done.stdout.endswith("1 passed, 1 failed, 1 refused\n")


def test_jax_suite(tmp_path):
    tests = """
import jax
def test_both(): assert jax.numpy.arange(4).sum() == 6
def test_only_xla(): assert jax.default_backend() == "cpu"
def test_neither(): assert False
"""
    write(tmp_path, {"jax/tests/tiny_test.py": tests})
    assert "--record first" in run("jax_suite.py", tmp_path, "--files=tiny").stderr
    assert run("jax_suite.py", tmp_path, "--files=tiny", "--record").returncode == 0
    done = run("jax_suite.py", tmp_path, "--files=tiny")
    assert done.returncode == 1
    assert done.stdout == "MISS tiny_test.py::tiny_test::test_only_xla\ntiny: 1 of 2\n1 passed, 1 failed\n"


@pytest.mark.parametrize(
    "runner", ["stablehlo_cases.py --platform=cpu", "graphdef_cases.py --command=true", "jax_suite.py"]
)
def test_missing_data_is_named(runner, tmp_path):
    script, *options = runner.split()
    done = run(script, tmp_path, *options)
    assert done.returncode == 1
    assert str(tmp_path) in done.stderr and "Traceback" not in done.stderr
