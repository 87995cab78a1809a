"""StableHLO's own test programs on the emulated GPU."""

import os
import re
import subprocess
import sys
from collections import Counter

import stablehlo_cases

EVERY = 1 if "TREADLE_TEST_SLOW" in os.environ else 7


def test_programs_pass(emulated, conformance_data):
    command = [
        sys.executable,
        stablehlo_cases.__file__,
        f"--data={conformance_data}",
        "--platform=treadle_cuda",
        f"--every={EVERY}",
    ]
    done = subprocess.run(command, env=os.environ | emulated, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_host_computes_only_ffts_and_factorisations(emulated, build_folder, conformance_data):
    command = [build_folder / "bin/treadle-compile", "-", "--platform=cuda", "--emit=describe", "-o", "-"]
    programs_by_call = Counter()
    for name, text in list(stablehlo_cases.read_programs(conformance_data))[::EVERY]:
        emitted = subprocess.check_output(command, input=stablehlo_cases.lift(text).program, text=True)
        assert set(re.findall(r"llvm.func internal @(\D+?)_?\d*\(", emitted)) <= {"treadle_entry", "while"}, name
        programs_by_call.update(set(re.findall(r'\("treadle\.(\w+)', emitted)))
    print(programs_by_call)
    assert programs_by_call["cuda"] > 0
    assert set(programs_by_call) <= {"cuda", "fft", "ifft", "lapack"}
