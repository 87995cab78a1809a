"""What the shared libraries depend on and export."""

import re
import subprocess

import treadle

COMPILER = re.compile("mlir|llvm", re.IGNORECASE)


def first_words(*command):
    return [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()]


def test_runtime_links_neither_mlir_nor_llvm(build_folder):
    runtime = build_folder / "lib/libTreadleRuntime.so"
    for listing in (["ldd"], ["nm", "--portability"]):
        assert [name for name in first_words(*listing, runtime) if COMPILER.search(name)] == []
        assert any(map(COMPILER.search, first_words(*listing, treadle.plugin_path())))
    assert not re.search("protobuf|python", " ".join(first_words("ldd", runtime)))


def test_plugin_exports_only_its_own_symbols():
    names = first_words("nm", "--portability", "--dynamic", "--defined-only", treadle.plugin_path())
    assert [name for name in names if "treadle" not in name] == ["GetPjrtApi"]


def test_the_library_of_fft_and_lapack_is_opened_only_for_them(python):
    code = """
    import jax, jax.numpy as jnp
    is_open = lambda: "libTreadleLibrary" in open("/proc/self/maps").read()
    kept = jax.jit(lambda x: jax.lax.dce_sink(x * 2, prevent_mlir_dce=True) or x + 1)
    print(kept(1), is_open(), jnp.fft.fft(jnp.ones(4))[0].real, is_open())
    """
    process = python(code)
    assert process.stdout == "2 False 4.0 True\n", process.stderr
