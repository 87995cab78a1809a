"""The guide shows what the passes really give."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_worked_example(build_folder):
    shown = re.findall(r"```text\n(.*?)```", (ROOT / "docs/sharding.md").read_text(), re.DOTALL)
    command = [build_folder / "bin/treadle-opt", "docs/examples/sharded.mlir"]
    for names, excerpt in zip(["propagate-shardings", "partition", "fuse plan-buffers"], shown, strict=True):
        command += [f"--treadle-{name}" for name in names.split()]
        printed = subprocess.check_output(command, cwd=ROOT, text=True)
        for piece in re.split(r"\.\.\.|\n", excerpt):
            assert piece.strip() in printed
