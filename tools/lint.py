"""Checks the format and style of the given files, or of all that git does not ignore. Run by ``tools/dev lint``."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import standalone

ROOT = Path(__file__).resolve().parents[1]

Command = list[str | Path]


class Batch(NamedTuple):
    sources: list[Path]
    flags: tuple[str, ...]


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


def compiled_sources() -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Each source of the build, and its flags."""
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        unit, flags = Path(entry["file"]), tuple(shlex.split(entry["command"].partition(" -o ")[0])[1:])
        batched = re.findall(r'#include "(.*)"', unit.read_text()) if unit.parent.name == "Unity" else [unit]
        yield from ((Path(source).resolve(), flags) for source in batched)


def tidy_batches(files: list[Path]) -> list[Batch]:
    """Sources that are compiled alike. Headers are checked with the sources that include them."""
    batches = defaultdict(list)
    for source, flags in compiled_sources():
        if source in files:
            # LLVM and MLIR have many names in common.
            batches[source.parent, flags, "\nusing namespace llvm;" in source.read_text()].append(source)
    left_out = {file for file in files if file.suffix in (".c", ".cpp")}.difference(*batches.values())
    found = [Batch(sources, flags) for (_, flags, _), sources in batches.items()]
    return sorted([*found, *(Batch([source], ()) for source in left_out)], key=lambda batch: -len(batch.sources))


def tidy(batch: Batch) -> bool:
    """Most of clang-tidy's time goes on upstream headers, so it reads a folder as one file."""
    first, *others = batch.sources
    if first.is_relative_to(ROOT / "docs") or first.is_relative_to(ROOT / "test/CAPI"):
        return tidy_example(first)
    # What this build leaves out is the runtime's, with or without the CUDA Toolkit.
    flags = batch.flags or ("-std=c++20", "-Iinclude", "-Ilib")
    return report(run(["clang-tidy-22", "--quiet", first, "--", *flags, *(f"--include={path}" for path in others)]))


def tidy_example(source: Path) -> bool:
    """The build leaves it out, so the headers that it includes have to be generated."""
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    llvm = Path(re.findall(r"^MLIR_DIR:\w+=(.*)", cache, re.MULTILINE)[0]).parents[2]
    with tempfile.TemporaryDirectory() as folder:
        steps: list[Command] = []
        if source.parent.name == "chat":
            steps.append([sys.executable, ROOT / "test/Python/tiny_llama.py"])
            steps.append([sys.executable, source.with_name("export_chat.py"), "--model=.", "--context=2"])
            options = ["--shape=tokens=1..2", "--weights=weights.safetensors", "-o", "model.o"]
            steps.append([ROOT / "build/bin/treadle-compile", "model.mlirbc", *options])
        elif '"model.h"' in source.read_text():
            steps.append([sys.executable, source.with_name("export.py")])
            steps.append([ROOT / "build/bin/treadle-compile", "model.mlirbc", "-o", "model.o"])
        if '"classify.h"' in source.read_text():
            steps.append([sys.executable, source.with_name("export_ranges.py")])
            options = ["--shape", "x=1..64x3", "--weights", "weights.npz", "-o", "classify.o"]
            steps.append([ROOT / "build/bin/treadle-compile", "classify.mlirbc", *options])
        for part in re.findall(r'#include "([\w-]+)\.inc"', source.read_text()):
            tablegen: Command = [llvm / "bin/mlir-tblgen", f"-I{ROOT}/include", f"-I{llvm}/include"]
            steps.append([*tablegen, source.with_suffix(".td"), f"-gen-{part}", "-o", f"{part}.inc"])
        for step in steps:
            subprocess.run(step, cwd=folder, check=True)
        flags = ["-Iinclude", *(f"-isystem{path}" for path in (folder, "build/include", llvm / "include"))]
        standard = "-std=gnu99" if source.suffix == ".c" else "-std=c++20"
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
    # Huge pages make Clang about a tenth faster.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # Both are queued before either is waited for, so that no core idles while mypy runs.
        others, tidied = pool.map(run, commands(files)), pool.map(tidy, tidy_batches(files))
        outcomes = [*map(report, others), *tidied]
        outcomes += map(report, standalone.check(files, dict(compiled_sources()), pool))
    if not all(outcomes):
        sys.exit(f"lint: {outcomes.count(False)} of {len(outcomes)} checks failed")
    print(f"lint: {len(outcomes)} checks passed")


if __name__ == "__main__":
    main(sys.argv[1:])
