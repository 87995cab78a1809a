"""The Python API, and through it the C API."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle

X = np.arange(6, dtype=np.float32).reshape(2, 3)

DOUBLE_FEED = """
func.func @main() {
  %x = treadle.external_call "treadle.infeed" () {has_effects} : () -> tensor<2x3xf32>
  %y = treadle.add %x, %x : tensor<2x3xf32>
  treadle.external_call "treadle.outfeed" (%y) {has_effects} : (tensor<2x3xf32>) -> ()
  return
}
"""


@pytest.fixture
def client():
    return treadle.Client(cpu_devices=2)


def export(function, *arguments, **options):
    with jax.enable_x64():
        return jax.export.export(jax.jit(function, **options))(*arguments).mlir_module_serialized


def endless(x):
    return jax.lax.while_loop(lambda x: x[0, 0] >= 0, lambda x: x * 0.5, x)


def address(array):
    return np.asarray(array).ctypes.data


def test_call(client):
    program = client.compile(export(lambda x, s: (x * s, x.sum(1)), X, np.float32(0)))
    assert program.argument_types == (((2, 3), np.float32), ((), np.float32))
    assert program.result_types == (((2, 3), np.float32), ((2,), np.float32))
    for x in [X, np.asfortranarray(X), X.astype(">f4"), client.put(X), client.put(X, 1), jnp.asarray(X)]:
        scaled, sums = program(x, 2)
        assert_array_equal(scaled, X * 2, strict=True)
        assert_array_equal(sums, X.sum(1), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "float64", "complex64", "int4"])
def test_round_trip(client, dtype):
    dense = X.astype(jnp.dtype(dtype))
    for array in [dense, dense.T, dense[:, ::-1], dense[:0], dense[1, 1]]:
        for copy in [True, None]:
            assert_array_equal(np.asarray(client.put(array, copy=copy).to_device(1)), array, strict=True)


def test_numpy_and_dlpack_share_memory(client):
    class Foreign:
        __dlpack__, __dlpack_device__ = X.__dlpack__, X.__dlpack_device__

    assert address(client.put(X, copy=False)) == address(X) != address(client.put(X))
    assert address(client.put(Foreign(), copy=False)) == address(X)
    array = client.put(X)
    view = np.from_dlpack(array)
    assert address(view) == address(array)
    del array
    client.put(np.zeros_like(X))
    assert_array_equal(view, X)
    with pytest.raises(ValueError, match="C order"):
        client.put(X.T, copy=False)


def test_complex_numbers_need_only_the_alignment_of_their_parts(client):
    z = np.random.default_rng(0).normal(size=203).astype(np.float32)[1:].view(np.complex64)
    assert address(client.put(z, copy=False)) % 8 == 4
    flipped, spectrum = client.compile(export(lambda z: (z[::-1], jnp.fft.fft(z)), z))(z)
    assert_array_equal(flipped, z[::-1])
    np.testing.assert_allclose(spectrum, np.fft.fft(np.complex128(z)), atol=1e-4)


def test_lent_memory_lasts_until_its_readers_finish(client):
    lent = X.copy()
    alive = weakref.ref(lent)
    blocker = client.compile(DOUBLE_FEED).launch()
    (result,), done = client.compile(export(lambda x: x + 1, X)).launch(client.put(lent, copy=False))
    del lent
    gc.collect()
    assert alive() is not None
    blocker.done.cancel()
    assert_array_equal(result, X + 1)
    done.wait()
    client.put(X, copy=False)
    assert alive() is None


def test_donation(client):
    program = client.compile(export(lambda x: x + 1, X, donate_argnums=0))
    x = client.put(X)
    before = address(x)
    (y,) = program.launch(x, donate=[0]).results
    assert address(y) == before
    assert_array_equal(y, X + 1)
    with pytest.raises(treadle.Error, match="has been donated"):
        program(x)
    with pytest.raises(treadle.Error, match="another library"):
        program.launch(client.put(X, copy=False), donate=[0])
    assert_array_equal(program(X)[0], X + 1)
    assert X[0, 0] == 0


def test_feeds_while_another_thread_waits(client):
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(client.compile(DOUBLE_FEED), device=1)
        with pytest.raises(TimeoutError):
            client.outfeed(treadle.ArrayType((2, 3), np.float32), device=1, timeout=0.01)
        client.infeed(np.asfortranarray(X), device=1)
        assert_array_equal(client.outfeed(treadle.ArrayType((2, 3), np.float32), device=1)[0], 2 * X)
        assert run.result() == []


def test_waiting_can_time_out_and_be_cancelled(client):
    (result,), done = client.compile(export(endless, X)).launch(X)
    with pytest.raises(TimeoutError):
        done.wait(0.01)
    assert not result.event.is_ready()
    threading.Timer(0.01, done.cancel).start()
    with pytest.raises(treadle.Error, match="cancelled") as error:
        np.asarray(result)
    assert error.value.code == "CANCELLED"


def test_ctrl_c_cancels_a_call(python, tmp_path):
    (tmp_path / "endless").write_bytes(export(endless, X))
    code = f"""
    import os, pathlib, signal, sys, threading, numpy as np, treadle
    program = treadle.Client().compile(pathlib.Path({str(tmp_path / "endless")!r}))
    x = treadle.Client().put(np.ones(3), copy=False)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        program(np.ones((2, 3), np.float32))
    except KeyboardInterrupt:
        print(program(-np.ones((2, 3), np.float32))[0].sum(), "jax" in sys.modules)
    """
    result = python(code)
    assert (result.stdout, result.stderr) == ("-6.0 False\n", "")


def test_integers_do_not_wrap(client):
    source = export(lambda x: x + 1, X)
    program, array = client.compile(source), client.put(X)
    for mistake, name in [
        (lambda: treadle.Client(threads=2**32), "threads"),
        (lambda: treadle.Client(cpu_devices=2**32), "cpu_devices"),
        (lambda: treadle.Client(memory_limit=2**64), "memory_limit"),
        (lambda: treadle.Client(memory_limit=-1), "memory_limit"),
        (lambda: client.compile(source, devices=2**32 + 1), "devices"),
        (lambda: treadle.Graph(b"", devices=2**32 + 1), "devices"),
        (lambda: client.put(X, 2**32), "device"),
        (lambda: client.infeed(X, device=2**32), "device"),
        (lambda: client.outfeed(device=2**32, timeout=0), "device"),
        (lambda: array.to_device(-(2**32)), "device"),
        (lambda: program(array, device=2**32), "device"),
    ]:
        with pytest.raises(ValueError, match=f"^{name} is out of range"):
            mistake()


def test_mistakes_are_exceptions(client):
    program = client.compile(export(lambda x: x + 1, X))
    for mistake, message in [
        (lambda: treadle.Client("abacus"), "unknown platform 'abacus'"),
        (lambda: treadle.Client(threads=-1), "number of threads"),
        (lambda: client.compile("func.func @main() {\n  oops\n}"), "program:2:3: error"),
        (lambda: client.compile(DOUBLE_FEED.replace("treadle.infeed", "inbox")), "program:3:8: 'inbox': no such"),
        (lambda: client.load(__file__), "not a shared object"),
        (lambda: program(), "expected 1, but got 0"),
        (lambda: program(X.T), r"argument 0 .* expected f32\[2,3\], but got f32\[3,2\]"),
        (lambda: program(client.put(X, 1), device=0), "argument 0 .* on cpu:0, but it is on device 1"),
        (lambda: client.put(X, 2), "there is no device 2"),
        (lambda: treadle.Client(memory_limit=1000).put(np.zeros(1000)), "8000 bytes .* limit of 1000"),
    ]:
        with pytest.raises(treadle.Error, match=message):
            mistake()
    with pytest.raises(TypeError, match="element type"):
        client.put(np.array(["text"]))
    with pytest.raises(ValueError, match="null character"):
        client.load(f"{__file__}\0.so")
    assert_array_equal(program(X)[0], X + 1)
