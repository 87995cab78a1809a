"""Converts a program to linalg, and then lowers and runs it with nothing but MLIR's own tools."""

import re
import subprocess
from pathlib import Path

import numpy as np

BUILD = Path(__file__).parents[3] / "build"
LLVM = Path(re.search(r"^MLIR_DIR:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]).parents[2]

LOWERING = [
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map "
    "allow-return-allocs-from-loops",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
]
# The C library is more accurate than upstream's formulas, but its pass fails on the ops that it lacks.
FLOAT_MATH = ["--math-expand-ops=ops=rsqrt", "--convert-math-to-libm"]
TO_LLVM = ["--convert-to-llvm", "--reconcile-unrealized-casts"]
ELEMENTS = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}


class Refused(Exception):
    """The conversion has named an op that upstream cannot express."""


def pipe(data, *command):
    done = subprocess.run(command, input=data, capture_output=True, timeout=120)
    if done.returncode == 1 and b"has no upstream form" in done.stderr:
        raise Refused(re.search("error: (.*)", done.stderr.decode())[1])
    if done.returncode != 0:
        raise RuntimeError(f"{command[0].name}: exit {done.returncode}: {done.stderr.decode()[:2000]}")
    return done.stdout


def spell_type(array, kind="tensor"):
    name = array.dtype.name
    element = ELEMENTS.get(name, ("f" if re.fullmatch(r"float\d\d", name) else "i") + str(8 * array.itemsize))
    return f"{kind}<{''.join(f'{size}x' for size in array.shape)}{element}>"


def spell_elements(array):
    if array.size == 0:
        return ""
    return str(array.tolist()).lower() if array.dtype == bool else f'"0x{array.tobytes().hex()}"'


def write_driver(inputs, like):
    """A function that calls `main`, and writes the bytes of its results to standard output."""
    lines = [f"%x{i} = arith.constant dense<{spell_elements(x)}> : {spell_type(x)}" for i, x in enumerate(inputs)]
    lines.append(
        f"%y:{len(like)} = func.call @main({', '.join(f'%x{i}' for i in range(len(inputs)))})"
        f" : ({', '.join(map(spell_type, inputs))}) -> ({', '.join(map(spell_type, like))})"
    )
    lines.append("%out = arith.constant 1 : i32")
    for i, y in enumerate(like):
        tensor, memref = spell_type(y), spell_type(y, "memref")
        lines += [
            f"%m{i} = memref.alloc() : {memref}",
            f"bufferization.materialize_in_destination %y#{i} in writable %m{i} : ({tensor}, {memref}) -> ()",
            f"%p{i} = memref.extract_aligned_pointer_as_index %m{i} : {memref} -> index",
            f"%n{i} = arith.constant {y.nbytes} : index",
            f"func.call @write(%out, %p{i}, %n{i}) : (i32, index, index) -> index",
        ]
    body = "\n".join(lines)
    return f"func.func private @write(i32, index, index) -> index\nfunc.func @driver() {{\n{body}\nreturn\n}}\n"


def run(program, inputs, like):
    """The results of StableHLO or the treadle dialect, which must have the shapes and types of the arrays `like`."""
    passes = ["--convert-stablehlo-to-treadle", "--convert-treadle-to-linalg"]
    module = pipe(program.encode(), BUILD / "bin/treadle-opt", *passes).decode()
    module = module.rstrip().removesuffix("}") + write_driver(inputs, like) + "}"
    intrinsics = ["--convert-math-to-llvm"] if re.search(r"math\.(absi|copysign|ctlz|ctpop)", module) else []
    lowered = pipe(module.encode(), LLVM / "bin/mlir-opt", *LOWERING, *intrinsics, *FLOAT_MATH, *TO_LLVM)
    support = f"--shared-libs={LLVM}/lib/libmlir_c_runner_utils.so"
    data = pipe(lowered, LLVM / "bin/mlir-runner", "-e", "driver", "--entry-point-result=void", support)
    ends = np.cumsum([y.nbytes for y in like])
    assert len(data) == ends[-1]
    return [
        np.frombuffer(data[end - y.nbytes : end], y.dtype).reshape(y.shape) for y, end in zip(like, ends, strict=True)
    ]
