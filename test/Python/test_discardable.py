"""No result may depend on a discardable attribute of an op, as any pass may drop one."""

import re
import subprocess
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "Stored"


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize(("program", "devices"), [("library", 1), ("collectives", 2)])
def test_ops_have_only_properties(build_folder, program, devices, platform):
    """The generic syntax has an op's properties in `<{...}>`, and its discardable attributes after them."""
    for stage in ("simplify", "layout", "fuse", "schedule", "buffers"):
        options = ["--platform", platform, "--devices", str(devices), "--emit", stage]
        text = subprocess.check_output(
            [build_folder / "bin/treadle-compile", STORED / f"{program}-import-1.mlir", *options]
        )
        command = [build_folder / "bin/treadle-opt", "--mlir-print-op-generic"]
        generic = subprocess.check_output(command, input=text).decode()
        depths = [len(indent) for indent in re.findall(r"^( *).*[)>] \{[\w.]+\b.*\} : \(", generic, re.MULTILINE)]
        # Until buffers are planned, verified attributes of the module and of `main` describe the program's interface.
        assert all(depth <= 2 for depth in depths), stage
        assert bool(depths) == (stage != "buffers"), stage
