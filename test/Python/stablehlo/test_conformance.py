"""StableHLO's own test programs and artifacts."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import stablehlo_cases


def test_programs_pass_as_bytecode_and_as_text(build_folder, conformance_data):
    def run(way):
        command = [sys.executable, stablehlo_cases.__file__, "--data", conformance_data, *way]
        return subprocess.run(command, env=os.environ | {"TREADLE_THREADS": "1"}, capture_output=True, text=True)

    as_text = f"'{build_folder}/bin/treadle-run' {{program}} --inputs {{inputs}} --outputs {{outputs}}"
    with ThreadPoolExecutor() as pool:
        for done in pool.map(run, [["--platform", "treadle"], ["--command", as_text]]):
            assert done.returncode == 0, done.stdout + done.stderr


def test_artifacts_of_every_version_parse(build_folder, conformance_data):
    artifacts = dict(stablehlo_cases.read_artifacts(conformance_data))
    assert artifacts
    for name, data in artifacts.items():
        done = subprocess.run([build_folder / "bin/treadle-opt"], input=data, capture_output=True)
        assert done.returncode == 0, (name, done.stderr)
        assert b'"vhlo.add_v1"' in done.stdout
