"""Input that is past a limit or damaged is refused within 2 GB, and users' names stay text."""

import io
import json
import random
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle

FETCH = ["--fetch", "x"]


@pytest.fixture
def tool(build_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREADLE_THREADS", "1")

    def run(name, *arguments):
        command = ["prlimit", f"--as={2 * 10**9}", build_folder / "bin" / name, *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)

    return run


def assert_refused(done, message):
    assert done.returncode == 1, done.stderr
    assert message in done.stderr


def aliases(sigil, first, step, count):
    """Defines SIGIL + "a0" to SIGIL + "aCOUNT", each as `step` with the one before in place of "@"."""
    steps = [f"{sigil}a{i + 1} = {step.replace('@', f'{sigil}a{i}')}\n" for i in range(count)]
    return f"{sigil}a0 = {first}\n{''.join(steps)}"


def node(attribute):
    return f'node {{name: "x" op: "Const" attr {{key: "value" value {{{attribute}}}}}}}'


def main(type, body=""):
    return f"func.func @main(%x: {type}) {{ {body} return }}\n"


def calls(count, last):
    """A chain of functions, from @f0 to the one whose body is `last`."""
    bodies = [*(f"call @f{i + 1}() : () -> ()" for i in range(count)), last]
    return "".join(f"func.func private @f{i}() {{ {body} return }}\n" for i, body in enumerate(bodies))


CALL = "call @f0() : () -> ()"
PROGRAMS = {
    "rank": (main(f"tensor<{'1x' * 65}f32>"), "a rank of at most 64, but got 65"),
    "elements": (main(f"tensor<{2**32}x{2**32}xf32>"), "fewer than 2^48 elements"),
    "brackets": (main("tuple<" * 10**5), "nested more than 200 deep"),
    "deep type": (aliases("!", "i1", "tuple<@>", 10**5) + main("!a100000"), "more than 2000 deep"),
    "wide type": (aliases("!", "i1", "tuple<@, @>", 60) + main("!a60"), "more than 2^20 parts"),
    "wide attribute": (aliases("#", "1", "[@, @]", 60) + "module attributes {a.b = #a60} {}", "more than 2^24 parts"),
    "deep location": (aliases("#", "loc(unknown)", 'loc("f"(@))', 10**5) + "module {} loc(#a100000)", "2000 deep"),
    "affine": (f"#map = affine_map<(d0) -> ({'-' * 10**6}d0)>", "has more than 10000 characters"),
    "affine after a comment": (f"#map = affine_map // >\n<(d0) -> ({'-' * 10**6}d0)>", "more than 10000 characters"),
    "brackets after a comment": ("#a = // \r" + "[" * 10**5, "nested more than 200 deep"),
    "brackets after comparisons": ("#a = " + "[affine_set<(d0) : (d0 >= 0)>, " * 10**5, "nested more than 200 deep"),
    "brackets after no comment": ("#a = [#mhlo<//>, " + "[" * 10**5, "cannot have brackets or quotes"),
    "tuples": (
        aliases("!", "tensor<i1>", "tuple<@, @>", 18)
        + main("!a18", '"stablehlo.async_done"(%x) : (!a18) -> !a18\n' * 999),
        "adds more than 2097152 ops and values",
    ),
    "splats in a list": (
        aliases("#", "dense<0> : tensor<99999xi64>", "[@, @]", 20)
        + main("tensor<f32>", "stablehlo.reverse %x, dims = #a20 : tensor<f32>"),
        "at most 256 entries",
    ),
    "callers": (main("tensor<f32>", CALL) + calls(50_000, '"stablehlo.nothing"() : () -> ()'), "is not supported"),
    "inlined calls": (
        main("tensor<f32>", CALL) + calls(200, "stablehlo.create_token : tensor<?xi1>"),
        "inlined calls are nested more than 200 deep",
    ),
    "zeros": ("\0" * 99, "but got a zero byte"),
}
GRAPHS = {
    "rank": (node(f"tensor {{dtype: DT_FLOAT tensor_shape {{{'dim {size: 1}' * 65}}}}}"), "rank of at most 64"),
    "rank of a shape": (node(f"shape {{{'dim {size: 1}' * 65}}}"), "rank of at most 64"),
    "elements": (node(f"tensor {{dtype: DT_FLOAT tensor_shape {{{f'dim {{size: {2**32}}}' * 2}}}}}"), "2^48 elements"),
    "messages": (node("func {attr {value {" * 10**5), "too deep"),
    "unknown fields": ("node {unknown: " + "[" * 10**6, "too deep"),
    "rank of a result": (
        node("tensor {dtype: DT_INT32 tensor_shape {dim {size: 65}} int_val: 1}").replace('"x"', '"ones"')
        + 'node {name: "x" op: "Empty" input: "ones" attr {key: "dtype" value {type: DT_FLOAT}}}',
        "rank of at most 64, but got 65\n  in x (Empty)",
    ),
    "wide integers": (
        """graph.graph {
          %c:2 = graph.node "Const" "c" {value = dense<1> : tensor<2xi32>} -> 1
          %x:2 = graph.node "Shape" "x" (%c#0) {out_type = i128} -> 1
        }""",
        "tensors of i128 are not supported",
    ),
    "dialect": ("graph.graph {" * 10**5, "nested more than 200 deep"),
}


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [(*case, []) for case in PROGRAMS.values()] + [(*case, FETCH) for case in GRAPHS.values()],
    ids=[*PROGRAMS, *(f"graph {name}" for name in GRAPHS)],
)
def test_text_past_a_limit(tool, text, message, options):
    Path("program").write_text(text)
    assert_refused(tool("treadle-run", "program", *options), message)


def test_the_highest_rank_runs():
    type = f"tensor<{'1x' * 63}2xf32>"
    program = f"func.func @main(%x: {type}) -> {type} {{ %y = treadle.neg %x : {type} return %y : {type} }}"
    x = np.ones([1] * 63 + [2], np.float32)
    assert treadle.Client().compile(program)(x)[0].ravel().tolist() == [-1, -1]


@pytest.mark.parametrize("command", [["treadle-run"], ["treadle-opt"], ["treadle-compile", "-o", "out"]])
def test_files_past_a_limit(tool, command):
    with Path("huge").open("wb") as file:
        file.truncate(2**31)
    assert_refused(tool(*command, "huge"), "must be smaller than 2 GiB")
    assert_refused(tool(*command, "/dev/zero"), "more than 256 MiB must be in a regular file")


def test_bytecode_past_a_limit(tool):
    from jaxlib.mlir import ir

    with ir.Context(), ir.Location.unknown():
        module = ir.Module.create()
        block = module.body
        for _ in range(201):
            block = (
                ir.Operation.create("builtin.module", regions=1, ip=ir.InsertionPoint(block)).regions[0].blocks.append()
            )
        with Path("program").open("wb") as file:
            module.operation.write_bytecode(file)
    assert_refused(tool("treadle-run", "program"), "regions are nested more than 200 deep")


def test_running_out_of_memory_is_no_crash(tool):
    empty_node = b"\n\0"
    Path("graph.pb").write_bytes(empty_node * 30_000_000)
    assert_refused(tool("treadle-run", "graph.pb", *FETCH), "out of memory")


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [
        ((1,) * 65, None, "a rank of at most 64, but got 65"),
        ((2**32, 2**32), None, "overflows 64 bits"),
        ((2**28,), 2**30 + 128, "at most 1032 times its own size"),
    ],
)
def test_arrays_past_a_limit(tool, shape, size, message):
    Path("program").write_text(main("tensor<f32>"))
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr_0.npy", header.getvalue() + bytes(4))
    if size:
        data = bytearray(Path("in.npz").read_bytes())
        struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, size)
        Path("in.npz").write_bytes(data)
    assert_refused(tool("treadle-run", "program", "--inputs", "in.npz"), message)


def test_damaged_bytecode_is_an_error_or_a_program():
    """This runs in the process, so a crash or a hang fails it."""
    export = jax.export.export(jax.jit(lambda x: jax.lax.while_loop(jnp.any, lambda y: y[::-1] - 1, x).sum()))
    portable = export(np.ones(3, np.float32)).mlir_module_serialized
    own = (Path(__file__).parents[1] / "Stored/program-1.mlirbc").read_bytes()
    client, generator, errors = treadle.Client(), random.Random(0), ""
    for whole in (portable, own):
        # Strings come last, and damage to them is seldom a fault.
        for at in range(4, whole.index(b"builtin")):
            for byte in (0, generator.randrange(1, 64, 2)):
                try:
                    client.compile(whole[:at] + bytes([byte]) + whole[at + 1 :])
                except treadle.Error as error:
                    errors += str(error)
    for guard in ("it counts", "contains itself", "an operand is not defined", "a region lacks values"):
        assert guard in errors


NAME = 'a"b\n*/ ../\x1b[2J\\'
NAMED_GRAPH = r"""
node {name: "x" op: "Placeholder"}
node {name: "a\"b\n*/ ../\033[2J\\" op: "OP" input: "x"}
"""


def test_names_stay_text(tool, tmp_path):
    Path("graph.pb").write_text(NAMED_GRAPH.replace("OP", "Neg"))
    np.savez("in.npz", x=np.float32([1, 2]))
    request = ["graph.pb", "--inputs", "in.npz", "--fetch", NAME]

    assert tool("treadle-run", *request).stdout == r"a\"b\n*/ ../\033[2J\\: f32[2]" + "\n[-1, -2]\n"
    assert tool("treadle-run", *request, "--outputs", "out.npz").returncode == 0
    assert np.load("out.npz")[NAME].tolist() == [-1, -2]

    # Only a kernel of some size has a line of its own.
    np.savez("in.npz", x=np.ones(10**5, np.float32))
    assert tool("treadle-run", *request, "--profile", "trace.json").returncode == 0
    assert "*/ ../" in str(json.loads(Path("trace.json").read_text()))
    report = tool("treadle-compile", *request, "--explain").stdout
    assert "*/ ../" in report
    assert "\x1b" not in report

    output = 'b"\n*.o'
    assert tool("treadle-compile", *request, "-o", output, "--dump", "dumps").stderr == ""
    header = Path(output).with_suffix(".h")
    assert "b____call(" in header.read_text()
    assert "../" not in header.read_text()
    symbols = subprocess.check_output(["nm", "--just-symbols", output], text=True)
    assert re.fullmatch(r"[\w.\n]+", symbols)
    assert tool("treadle-opt", "dumps/0000-graph/01-import.mlir").returncode == 0

    Path("graph.pb").write_text(NAMED_GRAPH.replace("OP", "MatMul"))
    for mode in [], ["--op-by-op"]:
        done = tool("treadle-run", *request, *mode)
        assert_refused(done, r'in a"b\0A*/ ../\1B[2J')
        assert "\x1b" not in done.stderr
    Path("graph.pb").write_text(NAMED_GRAPH.replace("OP", r"Odd\n"))
    assert_refused(tool("treadle-run", "graph.pb"), r'a"b\0A*/ ../\1B[2J\:0 (Odd\0A)')


def test_a_program_name_chooses_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_DUMP", str(tmp_path / "dumps"))
    source = tmp_path / '..\n"x".mlir'
    source.write_text("func.func @main() { return }")
    treadle.Client().compile(source)
    assert [folder.name[4:] for folder in (tmp_path / "dumps").iterdir()] == ["-____x_"]
