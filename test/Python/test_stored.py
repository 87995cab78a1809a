"""The samples in test/Stored, which every later Treadle must open. They are never written again.

Each is numbered by its format's version. `treadle-opt --emit-bytecode` wrote the bytecode from the text beside it, and
`treadle-compile --emit shared --target-cpu x86-64` the executable. One that is named after a stage is what
`treadle-compile --emit` printed after that stage.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treadle
from stored_programs import check_collectives, check_library, open_sample

STORED = Path(__file__).parents[1] / "Stored"


@pytest.mark.parametrize("name", [f"program-{n}.{end}" for n in (1, 2) for end in ("mlir", "mlirbc", "so")])
def test_program_runs(name):
    program = open_sample(treadle.Client(), STORED / name)
    x, ids = np.arange(16, dtype=np.float32).reshape(4, 4), np.int32([3, 1])
    sums, sines = program(x, ids)
    assert_allclose(sums, (x @ x.T).sum(1))
    assert_allclose(sines, np.sin(x[ids]), atol=1e-6)


@pytest.mark.parametrize("name", ["interface-2.mlir", "interface-2.mlirbc", "interface-3.so"])
def test_names_sizes_and_weights(name, tmp_path):
    random = np.random.default_rng(0)
    w, x, y = (random.standard_normal(shape, np.float32) for shape in [(19, 64), (7, 19), (7, 64)])
    np.savez(tmp_path / "w.npz", w=w)
    program = open_sample(treadle.Client(), STORED / name).bind(tmp_path / "w.npz")
    assert (program.least_argument_shapes, program.argument_types[0].shape) == (((2, 19), (2, 64)), (37, 19))
    results = program.call_by_name({"x": x, "y": y})
    assert list(results) == ["result['rows']", "result['sums']"]
    assert_allclose(results["result['rows']"], np.float64(x) @ w + y, atol=1e-5)
    assert_allclose(results["result['sums']"], (np.float64(x) @ w + y).sum(0), atol=1e-4)
    with pytest.raises(treadle.Error, match=r"'y'.*to be 7.*but got 6"):
        program(x, y[1:])


@pytest.mark.parametrize("name", ["ports-3.mlir", "ports-3.mlirbc"])
def test_inputs_and_outputs_of_a_graph(name):
    graph, x = treadle.Graph(STORED / name), np.float32([[0.1, -2, 3]])
    assert [(port.name, port.shape) for port in graph.inputs] == [("rows", ("batch", 3))]
    assert graph({"rows": x})["negated"].tolist() == (-x).tolist()


def list_samples(program, stages):
    return [
        f"{program}-1.so",
        *(f"{program}-{stage}-1.{end}" for stage in stages.split() for end in ("mlir", "mlirbc")),
    ]


@pytest.mark.parametrize("name", list_samples("library", "import shard simplify layout fuse schedule buffers"))
def test_library_calls_from_every_stage(name):
    check_library(open_sample(treadle.Client(), STORED / name))


@pytest.mark.parametrize("name", list_samples("collectives", "import shard simplify buffers"))
def test_collectives_from_every_stage(name):
    check_collectives(open_sample(treadle.Client(cpu_devices=2), STORED / name, devices=2))


@pytest.mark.parametrize("name", ["barrier-1.mlir", "barrier-1.mlirbc"])
def test_barrier_as_an_external_call(name):
    assert treadle.Client().compile(STORED / name)(np.float32([1, 2, 3]))[0].tolist() == [1, 4, 9]


def test_every_op_means_the_same_in_both_forms(build_folder):
    command = [build_folder / "bin/treadle-opt"]
    text, bytecode = (subprocess.check_output([*command, STORED / f"ops-1.{end}"]) for end in ("mlir", "mlirbc"))
    assert text == bytecode
    assert len(set(re.findall(rb"(?:treadle|graph)\.\w+ ", text))) > 80


def test_a_later_version_is_refused():
    whole = (STORED / "program-1.mlirbc").read_bytes()
    # The section of a dialect's version: its kind, its size and the number.
    assert whole.count(b"\x07\x03\x03") >= 1
    with pytest.raises(
        treadle.Error, match="has version 100 of the dialect 'treadle', but this Treadle reads only up to"
    ):
        treadle.Client().compile(whole.replace(b"\x07\x03\x03", b"\x07\x03\xc9", 1))
