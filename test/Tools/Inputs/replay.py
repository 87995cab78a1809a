"""replay.py FOLDER: prints the stages in a dump, and fails unless replaying each file gives the next."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path


def read(*arguments):
    return subprocess.check_output(["treadle-opt", *arguments], text=True).partition("{-#")[0].strip()


files = sorted(Path(sys.argv[1]).iterdir())
for before, after in pairwise(files):
    assert read("--run-reproducer", before) == read(after), after
print(*(file.stem.partition("-")[2] for file in files))
