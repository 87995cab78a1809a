"""Checks that each C++ file compiles without the build's unity batches and precompiled header. Part of the linter.

Parsing MLIR's headers for every file would take a quarter of an hour. So files are grouped by which of the large
headers they include for themselves, and each group shares a precompiled header of just those. A file of a small group
borrows from a group that includes fewer.
"""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMPILER = "clang++-22"
LARGE_HEADERS = (
    "mlir/IR/Builders.h",
    "mlir/IR/OpImplementation.h",
    "mlir/Pass/Pass.h",
    "mlir/Dialect/Func/IR/FuncOps.h",
    "mlir/Dialect/Arith/IR/Arith.h",
    "mlir/Dialect/LLVMIR/LLVMDialect.h",
    "mlir/Dialect/GPU/IR/GPUDialect.h",
    "treadle/Dialect/Treadle/IR/Ops.h",
    "gtest/gtest.h",
    "absl/status/statusor.h",
)
# In a smaller group, precompiling would take longer than it saves.
MIN_GROUP = 5

Flags = tuple[str, ...]
Outcome = subprocess.CompletedProcess[str]


def compile_file(file: Path, *flags: str | Path) -> Outcome:
    language = "c++-header" if file.suffix == ".h" else "c++"
    command = [COMPILER, "-std=c++20", "-w", *flags, "-x", language, file]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def keep_preprocessor_flags(flags: Flags) -> Flags:
    pairs = zip(flags, ("", *flags), strict=False)
    return tuple(flag for flag, before in pairs if flag.startswith(("-D", "-I", "-isystem")) or before == "-isystem")


def find_large_headers(file: Path, flags: Flags) -> Flags:
    included = compile_file(file, *flags, "-M").stdout
    return tuple(header for header in LARGE_HEADERS if f"/{header}" in included)


def find_flags(files: list[Path], build_flags: dict[Path, Flags]) -> Iterator[tuple[Path, Flags]]:
    """A header gets the flags of the compiler's sources, which find every other header, and those of its folder."""
    of_folder = {source.parent: flags for source, flags in build_flags.items()}
    for file in files:
        if file.suffix == ".cpp" and file in build_flags:
            yield file, keep_preprocessor_flags(build_flags[file])
        elif file.suffix == ".h" and (file.is_relative_to(ROOT / "include") or is_built(file.parent, build_flags)):
            yield file, keep_preprocessor_flags(of_folder[ROOT / "lib/Compiler"] + of_folder.get(file.parent, ()))


def is_built(folder: Path, build_flags: dict[Path, Flags]) -> bool:
    """Without the CUDA Toolkit, the build leaves out the sources that need it, and their headers cannot compile."""
    sources = list(folder.glob("*.cpp"))
    return 2 * sum(source in build_flags for source in sources) >= len(sources)


def find_first_includes(sources: Iterable[Path]) -> set[Path]:
    """A header that a source includes before all else is checked with that source."""
    found = (re.search(r'^#include ["<](.*)[">]', source.read_text(), re.MULTILINE) for source in sources)
    return {ROOT / folder / first[1] for first in found if first for folder in ("include", "lib")}


def check(files: list[Path], build_flags: dict[Path, Flags], pool: Executor) -> Iterator[Outcome]:
    """Takes the files to check, and the flags of each source of the build."""
    flags_of = dict(find_flags(files, build_flags))
    for header in find_first_includes(file for file in flags_of if file.suffix == ".cpp"):
        flags_of.pop(header, None)
    headers_of = dict(zip(flags_of, pool.map(find_large_headers, flags_of, flags_of.values()), strict=True))
    groups = [headers for headers, count in Counter(headers_of.values()).items() if headers and count >= MIN_GROUP]
    with tempfile.TemporaryDirectory() as folder:

        def precompile(headers: Flags) -> Flags:
            source = Path(folder, f"{groups.index(headers)}.h")
            source.write_text("".join(f'#include "{header}"\n' for header in headers))
            member = next(file for file in flags_of if headers_of[file] == headers)
            paths = [flag for flag in flags_of[member] if not flag.startswith("-D")]
            # The build checks the bodies of these headers' functions.
            options = "-Xclang", "-skip-function-bodies", "-fpch-instantiate-templates"
            done = compile_file(source, *paths, *options, "-o", f"{source}.pch")
            return ("-include-pch", f"{source}.pch") if done.returncode == 0 else ()

        def check_file(file: Path) -> Outcome:
            usable = [headers for headers in precompiled if set(headers) <= set(headers_of[file])]
            return compile_file(file, *flags_of[file], *precompiled[max(usable, key=len)], "-fsyntax-only")

        precompiled = {(): (), **dict(zip(groups, pool.map(precompile, groups), strict=True))}
        yield from pool.map(check_file, flags_of)
