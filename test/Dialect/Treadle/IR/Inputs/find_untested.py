"""find_untested.py ODS_FOLDER TEST_FOLDER: fails if an op or a constraint has no test."""

import re
import sys
from pathlib import Path

ods, tests = map(Path, sys.argv[1:])


def find(pattern, files):
    return {match for file in files for match in re.findall(pattern, file.read_text())}


labels = find(r"\((\w+_c\d+)\)", ods.glob("*.td"))
ops = find(r'def \w+Op\s+: (?:Treadle|Exec)_\w+<"(\w+)"', ods.glob("*.td"))
assert labels
assert ops
mismatched = labels ^ find(r"(?:func|kernel|program) @(\w+_c\d+)\(", tests.glob("*-errors.mlir"))
mismatched |= ops ^ find(r"CHECK.*(?:treadle|exec)\.(\w+) (?!=)", [tests / "syntax.mlir"])
if mismatched:
    sys.exit(f"defined but not tested, or tested but not defined: {sorted(mismatched)}")
