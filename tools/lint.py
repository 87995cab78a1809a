"""Checks the format and style of the given files, or of all that git does not ignore. Run by ``tools/dev lint``."""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

Command = list[str | Path]


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def commands(files: list[Path]) -> Iterator[Command]:
    if python := [file for file in files if file.suffix == ".py"]:
        yield [sys.executable, "-m", "ruff", "check", "--quiet", *python]
        yield [sys.executable, "-m", "ruff", "format", "--quiet", "--diff", *python]
        typed_folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["files"]
        if typed := [
            file
            for file in python
            if file.name != "lit.cfg.py" and any(file.is_relative_to(ROOT / name) for name in typed_folders)
        ]:
            yield [sys.executable, "-m", "mypy", *typed]
    if cpp := [file for file in files if file.suffix in (".c", ".cpp", ".h")]:
        yield ["clang-format-22", "--dry-run", "--Werror", *cpp]


def tidy_batches(files: list[Path]) -> list[list[Path]]:
    """Sources that are compiled alike. Headers are checked with the sources that include them."""
    batches = defaultdict(list)
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        if (source := Path(entry["file"])) in files:
            # LLVM and MLIR have many names in common.
            uses_llvm = "\nusing namespace llvm;" in source.read_text()
            batches[source.parent, entry["command"].partition(" -o ")[0], uses_llvm].append(source)
    # For a source that this build leaves out, clang-tidy takes the flags of a neighbour.
    left_out = {file for file in files if file.suffix in (".c", ".cpp")}.difference(*batches.values())
    return sorted([*batches.values(), *([source] for source in left_out)], key=len, reverse=True)


def tidy(sources: list[Path]) -> bool:
    """Most of clang-tidy's time goes on upstream headers, so it reads a batch as one file.

    Names that are private to two files can clash there. The file at fault is then read alone.
    """
    if sources[0].is_relative_to(ROOT / "docs") or sources[0].is_relative_to(ROOT / "test/CAPI"):
        return tidy_example(sources[0])
    included = [f"--extra-arg=--include={source}" for source in sources[1:]]
    result = run(["clang-tidy-22", "--quiet", "-p", ROOT / "build", *included, sources[0]])
    clash = re.search(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-", result.stdout, re.MULTILINE)
    if included and clash:
        alone = Path(clash[1]) if Path(clash[1]) in sources else sources[0]
        print(f"lint: this is slow, as {alone.name} does not compile with its neighbours:\n{clash[0]}", flush=True)
        return tidy([alone]) & tidy([source for source in sources if source != alone])
    return report(result)


def tidy_example(source: Path) -> bool:
    """The build leaves it out, so the headers that it includes have to be generated."""
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    llvm = Path(re.findall(r"^MLIR_DIR:\w+=(.*)", cache, re.MULTILINE)[0]).parents[2]
    with tempfile.TemporaryDirectory() as folder:
        steps: list[Command] = []
        if '"model.h"' in source.read_text():
            steps.append([sys.executable, source.with_name("export.py")])
            steps.append([ROOT / "build/bin/treadle-compile", "model.mlirbc", "-o", "model.o"])
        for part in re.findall(r'#include "([\w-]+)\.inc"', source.read_text()):
            tablegen: Command = [llvm / "bin/mlir-tblgen", f"-I{ROOT}/include", f"-I{llvm}/include"]
            steps.append([*tablegen, source.with_suffix(".td"), f"-gen-{part}", "-o", f"{part}.inc"])
        for step in steps:
            subprocess.run(step, cwd=folder, check=True)
        flags = ["-Iinclude", *(f"-isystem{path}" for path in (folder, "build/include", llvm / "include"))]
        standard = "-std=c99" if source.suffix == ".c" else "-std=c++20"
        return report(run(["clang-tidy-22", "--quiet", source, "--", standard, *flags]))


def run(command: Command) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def report(result: subprocess.CompletedProcess[str]) -> bool:
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main(names: list[str]) -> None:
    files = [Path(name).resolve() for name in names] or project_files()
    for file in files:
        if not file.is_file():
            sys.exit(f"lint: {file} is not a file")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = [*map(report, pool.map(run, commands(files))), *pool.map(tidy, tidy_batches(files))]
    if not all(outcomes):
        sys.exit(f"lint: {outcomes.count(False)} of {len(outcomes)} checks failed")
    print(f"lint: {len(outcomes)} checks passed")


if __name__ == "__main__":
    main(sys.argv[1:])
