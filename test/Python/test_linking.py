"""The ways to link the runtime that docs/embedding.md gives. test_docs.py runs the lines of its sample."""

import os
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

STORED = Path(__file__).parents[1] / "Stored"
SYSTEM = {"linux-vdso", "ld-linux-x86-64", "libc", "libm", "libstdc++", "libgcc_s"}
X = np.linspace(0.3, 2.9, 101, dtype=np.float32)

# With an argument, it loads that file. Otherwise it runs the model that it is linked with.
MAIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <treadle/CAPI/Runtime.h>

extern const TreadleExecutable model_executable __attribute__((weak));

static void check(TreadleStatus *status) {
  if (status)
    exit(fputs(treadleStatusGetMessage(status), stderr) >= 0);
}

int main(int argc, char **argv) {
  TreadlePlatform *platform;
  TreadleProgram *program;
  static float x[101], y[101], z[101];
  static int32_t indices[2] = {3, 1};
  const void *arguments[] = {x, indices};
  void *results[] = {y, z};
  int count = argc > 2 ? atoi(argv[2]) : 1;
  fread(x, 1, sizeof(x), stdin);
  check(treadlePlatformCreate("cpu", NULL, &platform));
  check(argc > 1 && *argv[1] ? treadleProgramLoadFile(platform, argv[1], &program)
                             : treadleProgramLoad(platform, &model_executable, &program));
  check(treadleProgramCall(program, count, arguments, count, results));
  fwrite(results[count - 1], 1, sizeof(y), stdout);
}
"""


def shell(line):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def list_libraries(file):
    return set(re.findall(r"^\s*(?:\S*/)?([\w+-]+)\.so", shell(f"ldd {file}"), re.MULTILINE))


def run(*command):
    done = subprocess.run(command, input=X.tobytes(), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return np.frombuffer(done.stdout, np.float32)


def compile_model(function):
    Path("model").write_bytes(jax.export.export(jax.jit(function))(X).mlir_module_serialized)
    shell("treadle-compile model --emit object -o model.o && treadle-compile model --emit shared -o model.so")


def use_sleef(x):
    return jnp.tan(x / 2) + x**x + jnp.cbrt(x)


def check_sleef(result):
    x = np.float64(X)
    assert_allclose(result, np.tan(x / 2) + x**x + np.cbrt(x), rtol=1e-6)


@pytest.fixture(autouse=True)
def folder(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{prefix}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PREFIX", str(prefix))
    monkeypatch.setenv("PKG_CONFIG_PATH", f"{prefix}/lib/pkgconfig")
    Path("main.c").write_text(MAIN)
    shell("cc -c main.c $(pkg-config --cflags treadle-runtime)")


ARCHIVE = "$PREFIX/lib/libTreadleRuntime.a -lstdc++ -lm"
SHARED = "$(pkg-config --libs treadle-runtime) -lm -Wl,-rpath,$PREFIX/lib"


def test_the_shared_runtime_is_one_versioned_file(prefix):
    runtime = prefix / "lib/libTreadleRuntime.so.0"
    assert list_libraries(runtime) <= SYSTEM
    assert "soname: [libTreadleRuntime.so.0]" in shell(f"readelf -d {runtime}")
    assert list_libraries(prefix / "lib/libTreadleLibrary.so") - SYSTEM <= {
        *("libTreadleRuntime", "libgfortran", "libquadmath")
    }
    for listing in f"--dynamic {runtime}", "--extern-only $PREFIX/lib/libTreadleRuntime.a":
        names = shell(f"nm --just-symbols --defined-only {listing}").split()
        assert "treadleProgramLoad" in names
        assert [name for name in names if not re.search("(?i)treadle|^Sleef_", name)] == []


def test_a_model_links_in_every_way():
    compile_model(use_sleef)
    assert "Sleef_" in shell("nm --undefined-only model.o")
    assert list_libraries("./model.so") <= SYSTEM
    for libraries, others in [
        (f"model.o {SHARED}", {"libTreadleRuntime"}),
        (f"model.o {ARCHIVE}", set()),
        (f"-Wl,--no-as-needed ./model.so {ARCHIVE}", {"model"}),
    ]:
        shell(f"cc main.o {libraries}")
        assert list_libraries("a.out") - SYSTEM == others
        check_sleef(run("./a.out"))
    shell("cc -static main.o model.o $(pkg-config --static --libs treadle-runtime)")
    assert "no dynamic section" in shell("readelf -d a.out")
    check_sleef(run("./a.out"))


@pytest.mark.parametrize("libraries", [ARCHIVE, SHARED], ids=["archive", "shared"])
def test_new_and_stored_files_load(libraries):
    compile_model(use_sleef)
    shell(f"cc main.o {libraries}")
    check_sleef(run("./a.out", "model.so"))
    sines = run("./a.out", STORED / "program-1.so", "2")[:8].reshape(2, 4)
    assert_allclose(sines, np.sin(np.float64(X[:16]).reshape(4, 4)[[3, 1]]), atol=1e-6)


def test_a_stored_file_links_as_the_changelog_says():
    shell(f"cc main.o -Wl,--no-as-needed {STORED}/program-1.so {SHARED} -Wl,--disable-new-dtags")
    assert shell("ldd a.out").count("libTreadleRuntime.so.0 =>") == 1
    assert "not found" not in shell("ldd -r a.out")


def test_the_archive_of_fft_and_lapack():
    compile_model(lambda x: jnp.fft.fft(x).real + jnp.linalg.cholesky(jnp.diag(x)).sum(0))
    shell(f"cc main.o model.o {ARCHIVE}")
    assert b"need libTreadleLibrary.a" in subprocess.run("./a.out", input=b"", capture_output=True).stderr
    # This is what -lgfortran finds, and needs no Fortran compiler.
    shell(f"cc main.o model.o -u treadleRegisterLibrary $PREFIX/lib/libTreadleLibrary.a {ARCHIVE} -l:libgfortran.so.5")
    assert_allclose(run("./a.out"), np.fft.fft(np.float64(X)).real + np.sqrt(X), atol=1e-4)


def test_cmake_finds_the_archive_without_abseil():
    compile_model(use_sleef)
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(User C)
        find_package(Treadle REQUIRED COMPONENTS StaticRuntime)
        add_executable(user main.c model.o)
        target_link_libraries(user Treadle::StaticRuntime)
    """)
    shell("cmake -GNinja . -DCMAKE_PREFIX_PATH=$PREFIX -DCMAKE_DISABLE_FIND_PACKAGE_absl=ON && ninja")
    assert list_libraries("user") <= SYSTEM
    check_sleef(run("./user"))


def test_the_compiler_links_from_c():
    Path("compile.c").write_text(r"""
        #include <stdio.h>
        #include <treadle/CAPI/Compiler.h>
        int main(void) {
          TreadleProgram *program;
          TreadlePlatform *platform;
          treadlePlatformCreate("cpu", NULL, &platform);
          TreadleStatus *status = treadleCompile(platform, "abacus", 6, NULL, &program);
          puts(treadleStatusGetMessage(status));
        }
    """)
    line = "cc compile.c $(pkg-config --cflags --libs treadle) -Wl,-rpath,$PREFIX/lib && ./a.out"
    assert "custom op 'abacus' is unknown" in shell(line)


def test_the_notices_of_what_is_inside_are_installed(prefix):
    for name in "libabsl-dev", "libopenblas-serial-dev", "libsleef-dev", "nlohmann-json3-dev", "zlib1g-dev":
        assert "Copyright" in (prefix / f"share/doc/treadle/licenses/{name}.txt").read_text()
