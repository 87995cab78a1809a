"""Donation, callbacks, the cache, inspection, several devices and Ctrl-C: all that rests on JAX's private API."""

import functools
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError
from jax.experimental import checkify, io_callback, serialize_executable
from numpy.testing import assert_allclose, assert_array_equal

import treadle

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_private_api_is_used_in_one_package():
    package = Path(treadle.__file__).parent
    users = {path.parent.name for path in package.rglob("*.py") if re.search(r"jax\._src|jaxlib", path.read_text())}
    assert users == {"_jax"}


def test_donated_update_is_in_place():
    update = jax.jit(lambda x, i: x.at[i].add(1), donate_argnums=0)
    x = jnp.zeros(100_000, np.float32)
    address = x.unsafe_buffer_pointer()
    y = update(x, 7)
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == address
    assert np.flatnonzero(y).tolist() == [7]
    assert update.lower(y, 7).compile().memory_analysis().temp_size_in_bytes < 1000
    with pytest.raises((RuntimeError, ValueError), match=r"deleted|donated"):
        update(x, 7)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (b, a),
        lambda a, b: (a + b, a - b),
        lambda a, b: (a @ b, b.T),
        lambda a, b: (a[::-1] + b, a),
        lambda a, b: (b * a.sum(), a / b.max(0)),
        lambda a, b: (a, a),
    ],
)
def test_donation_changes_no_value(function):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 33, 33)).astype(np.float32)
    results = jax.jit(function, donate_argnums=(0, 1), keep_unused=True)(*jax.device_put((a, b)))
    for result, expected in zip(results, function(a, b), strict=True):
        assert_allclose(result, expected, rtol=1e-5)


def test_donation_leaves_a_numpy_view_intact():
    x = jax.device_put(X) + 0
    view = np.asarray(x)
    assert_array_equal(jax.jit(lambda x: x + 1, donate_argnums=0)(x), X + 1)
    assert_array_equal(view, X)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_dlpack_shares_memory(dtype):
    with jax.enable_x64():
        x = jax.device_put(X.astype(dtype))
    address, view = x.unsafe_buffer_pointer(), np.from_dlpack(x)
    assert x.__dlpack_device__() == (1, 0)
    x.delete()
    jax.device_put(X * 0)
    assert view.ctypes.data == address
    assert_array_equal(view, X.astype(dtype), strict=True)


def test_debug_print(capsys):
    @jax.jit
    def count(x):
        jax.debug.print("start")
        return lax.fori_loop(0, 3, lambda i, x: (jax.debug.print("{} {}", i, x, ordered=True), x * 2)[1], x)

    assert count(1.5) == 12
    jax.effects_barrier()
    assert capsys.readouterr().out == "start\n0 1.5\n1 3.0\n2 6.0\n"


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "bfloat16", "float32", "complex64", "float8_e5m2", "int4"])
def test_pure_callback(dtype):
    x, empty = X.astype(jnp.dtype(dtype)), np.zeros((0, 2), np.float32)

    def function(x):
        return jax.pure_callback(lambda x, e: (np.asarray(x).T, e), (x.T, empty), x, empty)

    transposed, nothing = jax.jit(function)(x)
    assert_array_equal(np.asarray(transposed), x.T, strict=True)
    assert nothing.shape == (0, 2)


def test_pure_callback_under_vmap_and_cond():
    def sine(x):
        return lax.cond(x > 2, lambda: jax.pure_callback(np.sin, x, x, vmap_method="sequential"), lambda: x)

    assert_allclose(jax.jit(jax.vmap(sine))(X.ravel()), np.where(X > 2, np.sin(X), X).ravel(), rtol=1e-6)


def test_ordered_callbacks_keep_their_order_across_calls():
    seen = []

    @jax.jit
    def step(i):
        slow = lax.fori_loop(0, 1000, lambda _, x: x + 1, i) - 1000
        io_callback(lambda x: seen.append(int(x)), None, 2 * slow, ordered=True)
        return io_callback(lambda x: (seen.append(int(x)), np.int32(len(seen)))[1], i, 2 * i + 1, ordered=True)

    lengths = [step(np.int32(i)) for i in range(50)]
    jax.effects_barrier()
    assert seen == list(range(100))
    assert [int(length) for length in lengths] == list(range(2, 101, 2))


def test_callback_sees_denormals_and_may_use_the_device():
    on_device = jax.device_put(np.float32(3), jax.devices()[0])

    def host(x):
        return np.float32(np.float32(1e-40) * np.float32(2) > 0) + np.asarray(on_device * 2)

    assert jax.jit(lambda x: jax.pure_callback(host, x, x))(np.float32(0)) == 7


@pytest.mark.parametrize("call", [jax.pure_callback, io_callback, functools.partial(io_callback, ordered=True)])
def test_exception_in_a_callback_reaches_the_caller(call):
    def host(x):
        if x < 0:
            raise ValueError("no negative numbers")
        return x

    # The loop would never end on whatever a failed callback left.
    function = jax.jit(lambda x: lax.while_loop(lambda y: y != 5, lambda y: y, call(host, x, x)))
    with pytest.raises(JaxRuntimeError, match="no negative numbers"):
        function(np.float32(-1)).block_until_ready()
    assert function(np.float32(5)) == 5
    jax.jit(lambda: jax.debug.callback(lambda: None))()
    jax.effects_barrier()


def test_callback_of_the_wrong_shape_is_an_error():
    with pytest.raises(JaxRuntimeError, match="Incorrect output shape"):
        jax.jit(lambda x: jax.pure_callback(lambda x: x[0], x, x))(X).block_until_ready()
    jax.jit(lambda x: jax.pure_callback(lambda x: x, x, x))(X).block_until_ready()


def test_checkify():
    def take(x, i):
        checkify.check(i >= 0, "negative index {}", i)
        return jnp.log(x[i])

    checked = jax.jit(checkify.checkify(take, errors=checkify.all_checks))
    x = np.array([1, -1], np.float32)
    assert checked(x, 0)[0].get() is None
    for index, message in [(-1, "negative index -1"), (1, "nan generated"), (2, "out-of-bounds")]:
        assert message in checked(x, index)[0].get()


def test_check_without_checkify(python):
    code = """
    import jax
    from jax.experimental import checkify
    jax.config.update("jax_experimental_unsafe_xla_runtime_errors", True)
    function = jax.jit(lambda x: (checkify.check(x > 0, "not positive"), x)[1])
    print(function(1))
    function(0).block_until_ready()
    """
    result = python(code)
    assert result.stdout == "1\n"
    assert "not positive" in result.stderr


def test_analyses_and_text():
    a, b = np.ones((64, 32), np.float32), np.ones((32, 48), np.float32)
    compiled = jax.jit(lambda a, b: (jnp.tanh(a @ b), b + 1), donate_argnums=1).lower(a, b).compile()
    memory, result_bytes = compiled.memory_analysis(), 64 * 48 * 4
    assert memory.argument_size_in_bytes == a.nbytes + b.nbytes
    assert memory.output_size_in_bytes == result_bytes + b.nbytes
    assert memory.alias_size_in_bytes == b.nbytes
    assert memory.generated_code_size_in_bytes > 0
    cost = compiled.cost_analysis()
    assert cost["flops"] == 2 * 64 * 32 * 48 + b.size
    assert cost["transcendentals"] == 64 * 48
    assert cost["bytes accessed"] >= a.nbytes + 2 * b.nbytes + result_bytes
    assert re.search(r"treadle\.fusion.*treadle\.contract.*treadle\.tanh", compiled.as_text(), re.DOTALL)

    sorted_twice = jax.jit(lambda a: jnp.sort(jnp.sort(a, 0), 1).sum()).lower(a).compile()
    assert sorted_twice.memory_analysis().temp_size_in_bytes >= a.nbytes


def test_serialised_executable_runs():
    stored = serialize_executable.serialize(jax.jit(lambda x: x * 2).lower(X).compile())
    assert_array_equal(serialize_executable.deserialize_and_load(*stored)(X), X * 2)


CACHED = """
import jax, numpy as np
jax.monitoring.register_event_listener(lambda event, **_: "cache_hits" in event and print("hit"))
print(jax.jit(lambda x: x * 3 + 1)(np.arange(3)))
"""


def test_persistent_cache(python, tmp_path):
    def run(**variables):
        cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        return python(CACHED, **cache, **variables)

    assert run().stdout == "[1 4 7]\n"
    assert run().stdout == "hit\n[1 4 7]\n"

    # The damage is inside JAX's compression, whose own checksum would notice it otherwise.
    from jax._src import compilation_cache

    (entry,) = tmp_path.glob("*-cache")
    stored = bytearray(compilation_cache.decompress_executable(entry.read_bytes()))
    stored[stored.index(b"\x7fELF") + 100] ^= 1
    entry.write_bytes(compilation_cache.compress_executable(bytes(stored)))
    damaged = run()
    assert damaged.stdout == "[1 4 7]\n"
    assert "damaged" in damaged.stderr

    run(TREADLE_TARGET_CPU="x86-64")
    assert len(list(tmp_path.glob("*-cache"))) == 2


def test_several_devices(python):
    code = """
    import jax, numpy as np
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda _, x: x + 1, x), donate_argnums=0)
    x = np.zeros(1000, np.int32)
    for device in jax.devices()[::-1]:
        x = slow(jax.device_put(x, device))
        print(x.device.id, end=" ")
    print(np.unique(x), [device.memory_stats()["num_allocs"] > 0 for device in jax.devices()])
    """
    result = python(code, TREADLE_CPU_DEVICES="3")
    assert result.stdout == "2 1 0 [3000] [True, True, True]\n", result.stderr
    assert "TREADLE_CPU_DEVICES must be a whole number" in python(code, TREADLE_CPU_DEVICES="0").stderr


def test_ctrl_c(python):
    code = """
    import os, signal, threading, time
    import jax, numpy as np
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x))
    nap = jax.jit(lambda x: jax.pure_callback(lambda x, s: (time.sleep(float(s)), x)[1], x, x, x))

    def interrupt(wait, pending):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            wait(pending)
            time.sleep(5 if signal.getsignal(signal.SIGINT) is signal.default_int_handler else 0)
        except KeyboardInterrupt:
            print("interrupted", end=" ")

    for wait in (jax.block_until_ready, np.asarray):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt(wait, endless(1.0))
        print(endless(-1.0))

    short = nap(np.float32(0.25))
    interrupt(jax.block_until_ready, short)
    print(short)

    signal.signal(signal.SIGINT, lambda *_: print("handled", end=" "))
    long = nap(np.float32(1.5))
    interrupt(jax.block_until_ready, long)
    print(long)
    """
    result = python(code)
    assert result.stdout == "interrupted -1.0\ninterrupted -1.0\ninterrupted 0.25\nhandled 1.5\n", result.stderr


def test_another_version_of_jax_gets_a_warning(python):
    result = python("import jax; jax.__version__ = '0.110.0'; jax.devices()")
    assert "Treadle supports JAX 0.10.2 to 0.12, but this is JAX 0.110.0" in result.stderr
