"""Executables that are compiled ahead of time, and the embedding guide's examples."""

import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import treadle

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs/examples/embedding"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
X = np.linspace(0, 3, 100)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def build(build_folder, tmp_path, monkeypatch):
    """Compiles a function in a folder of its own, which becomes the current one."""
    monkeypatch.chdir(tmp_path)

    def compile(function, *options):
        with jax.enable_x64():
            Path("program").write_bytes(jax.export.export(jax.jit(function))(X).mlir_module_serialized)
        return subprocess.run(
            [build_folder / "bin/treadle-compile", "program", *options], capture_output=True, text=True
        )

    return compile


def link(prefix, *arguments):
    library = prefix / "lib"
    flags = ["-std=c99", *STRICT, "-I.", f"-I{prefix}/include", f"-L{library}", f"-Wl,-rpath,{library}"]
    run("clang-22", *flags, *arguments, "-lTreadleRuntime", "-o", "main")


def test_examples(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = "0.0474 0.9526\n"
    run(sys.executable, EXAMPLES / "export.py")
    run(prefix / "bin/treadle-compile", "model.mlirbc", "--emit", "shared", "-o", "model.so")
    link(prefix, EXAMPLES / "call.c", "./model.so")
    assert run("./main") == expected
    assert not re.search("llvm|mlir|python", run("ldd", "main").replace(str(tmp_path), ""), re.IGNORECASE)
    assert run(sys.executable, EXAMPLES / "run.py") == expected * 2

    run(
        "cmake",
        "-S",
        EXAMPLES,
        "-B",
        "build",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_CXX_COMPILER=clang++-22",
    )
    run("cmake", "--build", "build")
    assert run("build/compile", "model.mlirbc") == expected


def test_example_that_adds_a_graph_op(prefix, tmp_path):
    options = ["-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++-22"]
    run("cmake", "-S", ROOT / "docs/examples/graph_op", "-B", tmp_path, *options)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "repeat") == "42\n"


TWO_PROGRAMS = r"""
#include "first.h"
#include "libsecond-v2.h"
#include <stdio.h>

static void report(TreadleStatus *status) {
  if (status)
    puts(treadleStatusGetMessage(status));
  treadleStatusDestroy(status);
}

int main(void) {
  TreadlePlatform *platform;
  TreadleProgram *first, *second;
  double x[100], y[100], sum;
  for (int i = 0; i < 100; ++i)
    x[i] = i / 33.0;
  report(treadlePlatformCreate("cpu", NULL, &platform));
  report(treadleProgramLoad(platform, &first_executable, &first));
  report(treadleProgramLoad(platform, &libsecond_v2_executable, &second));
  report(treadleProgramLoad(platform, NULL, &second));
  treadlePlatformDestroy(platform);
  report(first_call(first, x, NULL));
  report(first_call(first, x, y));
  report(libsecond_v2_call(second, y, &sum));
  treadleProgramDestroy(first);
  treadleProgramDestroy(second);
  printf("%.6f\n", sum);
}
"""


@pytest.mark.parametrize(("emit", "suffix", "libraries"), [("object", "o", ["-lm"]), ("shared", "so", [])])
def test_two_executables_in_one_program(build, prefix, emit, suffix, libraries):
    files = [f"./first.{suffix}", f"./libsecond-v2.{suffix}"]
    for function, file in zip([jnp.sin, jnp.sum], files, strict=True):
        assert build(function, "--emit", emit, "-o", file).stderr == ""
    Path("main.c").write_text(TWO_PROGRAMS)
    link(prefix, "main.c", *files, *libraries)
    assert run("./main") == f"'executable' is null\nresult 0 is null\n{np.sin(X).sum():.6f}\n"


def test_treadle_run_and_python_load_a_shared_object(build, build_folder):
    client = treadle.Client()
    build(jnp.sin, "--emit", "shared", "-o", "model.so", "--target-cpu", "x86-64")
    np.savez("in.npz", X)
    run(build_folder / "bin/treadle-run", "model.so", "--inputs", "in.npz", "--outputs", "out.npz")
    assert_allclose(np.load("out.npz")["arr_0"], np.sin(X))

    sine = client.load("model.so")
    build(jnp.cos, "--emit", "shared", "-o", "model.so")
    assert_allclose(client.load("model.so")(X)[0], np.cos(X))
    assert_allclose(sine(X)[0], np.sin(X))


def test_bad_executables_are_refused(build, build_folder):
    def refusal(contents):
        Path("bad.so").write_bytes(contents)
        with pytest.raises(treadle.Error, match=r"bad\.so: ") as error:
            treadle.Client().load("bad.so")
        return str(error.value)

    build(jnp.sin, "--emit", "shared", "-o", "model.so")
    whole = Path("model.so").read_bytes()
    for size in [0, 4, 63, 64, 500, *range(4096, len(whole), 4096), len(whole) - 1]:
        assert "truncated" in refusal(whole[:size])
    result = subprocess.run([build_folder / "bin/treadle-run", "bad.so"], capture_output=True, text=True)
    assert (result.returncode, "truncated" in result.stderr) == (1, True)

    address = int(re.search(r"(\w+) . treadle_executable", run("nm", "model.so"))[1], 16)
    *_, (offset, start) = re.findall(r"LOAD +0x(\w+) 0x(\w+)", run("readelf", "-lW", "model.so"))
    newer = bytearray(whole)
    struct.pack_into("q", newer, address - int(start, 16) + int(offset, 16), 4)
    assert "ABI version 1 to 3, but got version 4" in refusal(newer)

    build(jnp.sin, "-o", "model.o")
    assert "has to be linked first" in refusal(Path("model.o").read_bytes())

    # No CPU has both AVX-512 and Bulldozer's extensions.
    other = "skylake-avx512" if " xop" in Path("/proc/cpuinfo").read_text() else "bdver4"
    build(jnp.sin, "--emit", "shared", "-o", "model.so", "--target-cpu", other)
    assert f"compiled for {other}, but this CPU lacks" in refusal(Path("model.so").read_bytes())


def test_mistakes_lose_no_file(build, monkeypatch):
    Path("model.h").write_text("mine")
    assert "will not overwrite" in build(jnp.sin, "-o", "model.o").stderr
    assert "C identifier" in build(jnp.sin, "-o", "other.o", "--name", "a*/b").stderr
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.devnull)
        assert "needs the linker" in build(jnp.sin, "--emit", "shared", "-o", "other.so").stderr
    assert sorted(path.name for path in Path().iterdir()) == ["model.h", "program"]
    assert build(jnp.sin, "-o", "model.o", "--header", "generated.h").returncode == 0
    assert Path("model.h").read_text() == "mine"
    assert "in_x: f64[100]" in Path("generated.h").read_text()


def test_stripped_runtime_is_small(build_folder, tmp_path):
    stripped = shutil.copy(build_folder / "lib/libTreadleRuntime.so", tmp_path)
    run("strip", stripped)
    assert Path(stripped).stat().st_size < 2_000_000


def test_the_header_of_a_divided_program_has_whole_arrays(build_folder, tmp_path):
    program = ROOT / "docs/examples/sharded.mlir"
    run(build_folder / "bin/treadle-compile", program, "--devices", "2", "-o", tmp_path / "model.o")
    shapes = re.findall(r": f32\[(.*)\]", (tmp_path / "model.h").read_text())
    assert shapes == ["8,64", "64,256", "256,64", "8,64"]


def test_a_refused_library_that_stays_loaded_hides_no_later_one(build):
    build(jnp.sin, "--emit", "shared", "-o", "model.so")
    run("clang-22", "-shared", "-Wl,-z,nodelete", "-xc", "-", "-o", "other.so", input="int other;")
    client = treadle.Client()
    with pytest.raises(treadle.Error, match="no symbol"):
        client.load("other.so")
    assert_allclose(client.load("model.so")(X)[0], np.sin(X))


CALLS_C = r"""
#include "model.h"
#include "treadle/CAPI/Calls.h"
#include <stdio.h>

static TreadleStatus *scale(void *unit, const TreadleCall *call) {
  const double *x = call->buffers[0], *factor = call->site->attributes[0].data;
  double *y = call->buffers[1];
  if (x[0] < 0)
    return treadleStatusCreate(3, "the first element is negative");
  for (int64_t i = 0; i < call->site->resultTypes[0].dimensions[0]; ++i)
    y[i] = x[i] * *factor * *(double *)unit;
  return NULL;
}

static void report(TreadleStatus *status) {
  puts(status ? treadleStatusGetMessage(status) : "ok");
  treadleStatusDestroy(status);
}

int main(void) {
  static double unit = 10, x[100] = {-1}, y[100];
  TreadlePlatform *platform;
  TreadleProgram *program;
  treadlePlatformCreate("cpu", NULL, &platform);
  report(treadleProgramLoad(platform, &model_executable, &program));
  report(treadleRegisterCall("scale", scale, &unit));
  report(treadleRegisterCall("scale", scale, &unit));
  report(treadleProgramLoad(platform, &model_executable, &program));
  report(model_call(program, x, y));
  x[0] = 2;
  report(model_call(program, x, y));
  printf("%g\n", y[0]);
}
"""


def test_a_compiled_library_calls_a_function_of_its_host(build_folder, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.mlir").write_text("""func.func @main(%x: tensor<100xf64>) -> tensor<100xf64> {
      %y = stablehlo.custom_call @scale(%x) {api_version = 4 : i32, backend_config = {factor = 1.5 : f64}}
        : (tensor<100xf64>) -> tensor<100xf64>
      return %y : tensor<100xf64>
    }""")
    run(build_folder / "bin/treadle-compile", "model.mlir", "--emit", "shared", "-o", "model.so")
    Path("main.c").write_text(CALLS_C)
    link(prefix, "main.c", "./model.so")
    assert run("./main").splitlines() == [
        "model.mlir:2:12: 'scale': no such function is registered",
        "ok",
        "'scale' is already registered for 'cpu'",
        "ok",
        "model.mlir:2:12: 'scale': the first element is negative",
        "ok",
        "30",
    ]
