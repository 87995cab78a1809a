"""treadle-run, on good and bad input."""

import io
import re
import signal
import subprocess
import zipfile

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


class Tool:
    """Runs treadle-run in a folder of its own."""

    def __init__(self, build_folder, folder):
        self.command = [build_folder / "bin/treadle-run"]
        self.folder = folder

    def export(self, function, *arguments):
        with jax.enable_x64():
            exported = jax.export.export(jax.jit(function, keep_unused=True))(*arguments)
        (self.folder / "program").write_bytes(exported.mlir_module_serialized)
        np.savez(self.folder / "in.npz", *arguments)

    def run(self, line):
        return subprocess.run(self.command + line.split(), cwd=self.folder, capture_output=True, text=True, timeout=120)

    def output(self, line):
        result = self.run(line)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def results(self):
        assert self.output("program --inputs in.npz --outputs out.npz") == ""
        with np.load(self.folder / "out.npz") as archive:
            return [archive[f"arr_{i}"] for i in range(len(archive))]

    def refuses(self, pattern, line="program --inputs in.npz"):
        (self.folder / "out.npz").write_text("earlier")
        before = sorted(self.folder.iterdir())
        result = self.run(f"--outputs out.npz {line}")
        assert (result.returncode, result.stdout) == (1, "")
        assert re.search(pattern, result.stderr), result.stderr
        assert (self.folder / "out.npz").read_text() == "earlier"
        assert sorted(self.folder.iterdir()) == before

    def write_member(self, contents):
        with zipfile.ZipFile(self.folder / "in.npz", "w") as archive:
            archive.writestr("arr_0.npy", contents)


@pytest.fixture
def tool(build_folder, tmp_path):
    tool = Tool(build_folder, tmp_path)
    tool.export(lambda x: x + 1, MATRIX)
    return tool


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + MATRIX.tobytes()


def test_every_type_and_awkward_shape_round_trips(tool):
    types = [bool, jnp.bfloat16, *"bhiqBHIQefd"]
    arrays = [MATRIX.astype(dtype) for dtype in types] + [np.array(2.5), np.zeros((3, 0), np.int8)]
    tool.export(lambda *arrays: arrays[::-1], *arrays)
    for actual, expected in zip(tool.results(), arrays[::-1], strict=True):
        assert_array_equal(actual, expected.view("V2") if expected.dtype == jnp.bfloat16 else expected, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_storage_does_not_change_the_result(tool, save):
    clean = np.arange(2 * 3 * 5, dtype=np.float64).reshape(2, 3, 5)
    swapped = clean.astype(">f8")
    tool.export(lambda *arrays: [array + 1 for array in arrays], clean, clean, clean)
    save(tool.folder / "in.npz", arr_2=swapped, arr_0=np.asfortranarray(clean), arr_1=np.asfortranarray(swapped))
    assert_array_equal(tool.results(), [clean + 1] * 3)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_reads_zip64_and_later_npy_versions(tool, monkeypatch, version):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    tool.write_member(npy(MATRIX, version))
    assert b"PK\6\6" in (tool.folder / "in.npz").read_bytes()
    assert_array_equal(tool.results(), [MATRIX + 1])


def test_program_may_have_no_arguments_and_no_results(tool):
    tool.export(lambda: ())
    assert tool.results() == []
    assert tool.output("program") == ""


def test_prints_results(tool):
    halves = np.array([0.5, -np.inf])
    arrays = MATRIX / 10, np.array(True), halves.astype(np.float16), halves.astype(jnp.bfloat16), np.arange(2000)
    tool.export(lambda *arrays: arrays, *arrays)
    assert tool.output("program --inputs in.npz --platform cpu --threads 3").splitlines() == [
        *("arr_0: f32[2,3]", "[[0, 0.1, 0.2],", " [0.3, 0.4, 0.5]]"),
        *("arr_1: bool[]", "true"),
        *("arr_2: f16[2]", "[0.5, -inf]"),
        *("arr_3: bf16[2]", "[0.5, -inf]"),
        *("arr_4: i64[2000]", "[0, 1, 2, ..., 1997, 1998, 1999]"),
    ]


def test_benchmark_prints_times(tool):
    report = tool.output("program --inputs in.npz --outputs out.npz --benchmark")
    assert re.findall(r"^([a-z ]+): [0-9.]+ ms", report, re.MULTILINE) == ["compile", "first run", "run"]


def test_help_shows_only_our_options(tool):
    options = re.findall(r"^ +--([\w-]+)", tool.output("--help"), re.MULTILINE)
    expected = """inputs weights shape entry fetch op-by-op outputs platform devices threads strategy tf32 check
    benchmark profile help version"""
    assert options == expected.split()


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("", "expected one program, but got 0"),
        ("program --frobnicate", "--frobnicate"),
        ("absent", "absent: No such file"),
        ("program --inputs absent.npz", "absent.npz: No such file"),
        ("program --inputs program", "program: not an npz file"),
        ("program", "no --inputs: .* expected 1, but got 0"),
        ("program --inputs in.npz --inputs in.npz", "--inputs: expected one file, but got two"),
        ("program --threads 0", "threads must be .* but is '0'"),
        ("program --threads x", "--threads: .* but got 'x'"),
        ("program --platform abacus", "unknown platform 'abacus'"),
        ("program --inputs in.npz --outputs absent/out.npz", "cannot write absent/out.npz: .*No such file"),
        ("program --inputs in.npz --outputs .", r"cannot write \.: not a regular file"),
    ],
)
def test_refuses_bad_command_lines(tool, line, pattern):
    tool.refuses(pattern, line)


@pytest.mark.parametrize(
    ("arrays", "pattern"),
    [
        ({"arr_0": MATRIX, "arr_1": MATRIX}, "in.npz: .* expected 1, but got 2"),
        ({"arr_0": MATRIX.T}, r"in.npz: argument 0 .* expected f32\[2,3\], but got f32\[3,2\]"),
        ({"arr_0": MATRIX.astype(float)}, r"expected f32\[2,3\], but got f64\[2,3\]"),
        ({"arr_0": MATRIX.astype("U3")}, "in.npz: arr_0: .* element type is '<U3'"),
        ({"arr_0": np.array([None])}, r"element type is '\|O'"),
        ({"arr_0": np.zeros(2, "i4,f4")}, "plain element type"),
        ({"y": MATRIX}, "in.npz: expected an array 'x' or 'arr_0', but got 'y'"),
    ],
)
def test_refuses_arrays_that_do_not_fit(tool, arrays, pattern):
    np.savez(tool.folder / "in.npz", **arrays)
    tool.refuses(pattern)


HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}"

MALFORMED_MEMBERS = {
    r"expected 24 bytes of data for f32\[2,3\], but got 20": npy(MATRIX)[:-4],
    r"expected 24 bytes of data for f32\[2,3\], but got 25": npy(MATRIX) + b"\0",
    "truncated": npy(MATRIX)[:40],
    "not a NumPy array": b"some other text",
    "expected version .* but got 9": b"\x93NUMPY\x09\0",
    "expected a header of at most": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "expected 12000000000000 bytes": npy_with_header(HEADER.replace("2,", "1000000000000,")),
    "the size .* overflows": npy_with_header(HEADER.replace("2,", f"{2**62},")),
    ".* has a negative dimension": npy_with_header(HEADER.replace("2,", "-2,")),
    "expected 64-bit integers": npy_with_header(HEADER.replace("2,", "two,")),
    "expected a tuple": npy_with_header(HEADER[:-2]),
    "expected True or False": npy_with_header(HEADER.replace("False", "0")),
}


def test_refuses_malformed_arrays(tool):
    for pattern, contents in MALFORMED_MEMBERS.items():
        tool.write_member(contents)
        tool.refuses(f"in.npz: arr_0: {pattern}")


def test_refuses_damaged_archives(tool):
    path = tool.folder / "in.npz"
    whole = path.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        tool.refuses("in.npz: not an npz file, or a truncated one")
    path.write_bytes(whole.replace(MATRIX.tobytes(), (MATRIX + 1).tobytes()))
    tool.refuses("in.npz: arr_0: CRC error")


def test_refuses_truncated_programs(tool):
    path = tool.folder / "program"
    whole = path.read_bytes()
    for size in range(0, len(whole), len(whole) // 20):
        path.write_bytes(whole[:size])
        tool.refuses("treadle-run: program")


@pytest.mark.parametrize("feed", ["infeed", "outfeed"])
def test_a_feed_that_nothing_serves_is_an_error(tool, feed):
    call = f'treadle.external_call "treadle.{feed}" () {{has_effects}} : () -> ()'
    (tool.folder / "program").write_text(f"func.func @main() {{\n{call}\nreturn\n}}")
    tool.refuses(f"program:2:1: 'treadle.{feed}': .* for the host", "program")


def test_interrupt_ends_an_endless_loop(tool):
    tool.export(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x), np.float32(1))
    command = [*tool.command, *["program", "--inputs", "in.npz", "--outputs", "out.npz"]]
    with subprocess.Popen(command, cwd=tool.folder) as process:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=1)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == -signal.SIGINT
        finally:
            process.kill()
    assert sorted(path.name for path in tool.folder.iterdir()) == ["in.npz", "program"]
