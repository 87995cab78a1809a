"""Each component of the installed package, with only what it depends on. test_docs.py builds the example compiler."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NO_ABSEIL = "-DCMAKE_DISABLE_FIND_PACKAGE_absl=ON"
NO_MLIR = "-DTreadle_MLIR_LIBRARY="


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def configure(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def configure(lines, option):
        Path("CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.25)\nproject(User C)\n{lines}")
        command = ["cmake", "-GNinja", ".", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER=clang-22", option]
        return subprocess.run(command, capture_output=True, text=True)

    return configure


def test_dialect_needs_only_mlir_and_has_a_c_api(configure, llvm_folder):
    lines = f"""
        find_package(Treadle 0.1 REQUIRED COMPONENTS Dialect)
        add_executable(user {ROOT}/test/CAPI/dialects.c)
        target_link_libraries(user {llvm_folder}/lib/libMLIRCAPIIR.a Treadle::Dialect -l:libstdc++.so.6)
    """
    assert configure(lines, NO_ABSEIL).stderr == ""
    run("ninja")
    program = "func.func @f(%x: tensor<2xi8>) -> tensor<2xi8> { %y = treadle.reshape %x : tensor<2xi8> -> tensor<2xi8>"
    output = run("./user", program + " return %y : tensor<2xi8> }")
    assert output.startswith("treadlemodule")
    assert "return %arg0" in output
    assert not [name for name in ("absl", "protobuf", "TreadleRuntime") if name in run("ldd", "user")]


def test_runtime_needs_no_mlir(configure):
    Path("user.c").write_text("""
        #include <treadle/CAPI/Runtime.h>
        int main(void) { TreadlePlatform *platform; return treadlePlatformCreate("cpu", 0, &platform) != 0; }
    """)
    lines = """
        find_package(Treadle REQUIRED COMPONENTS Runtime)
        add_executable(user user.c)
        target_link_libraries(user Treadle::Runtime)
    """
    assert configure(lines, NO_MLIR).stderr == ""
    run("ninja")
    run("./user")
    assert not [name for name in ("libMLIR", "libLLVM") if name in run("ldd", "user")]


@pytest.mark.parametrize("option", [NO_ABSEIL, NO_MLIR])
def test_a_missing_dependency_is_named(configure, option):
    done = configure("find_package(Treadle REQUIRED COMPONENTS Client)", option)
    assert "There is no component Client" in done.stderr


def test_installed_tree_does_not_point_back(prefix):
    for file in [*prefix.glob("bin/*"), *prefix.glob("lib/*.so")]:
        assert str(ROOT) not in run("readelf", "-d", file)
    for file in prefix.glob("lib/cmake/Treadle/*"):
        assert str(ROOT) not in file.read_text()
    assert (prefix / "include/treadle/Dialect/Treadle/IR/Dialect.td").exists()
