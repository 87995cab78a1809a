"""Choosing the platform, and leaving the process."""

import jax
import pytest


def test_has_one_device():
    (device,) = jax.devices()
    assert (device.platform, device.device_kind, device.id, device.process_index) == ("cpu", "cpu", 0, 0)
    # Orbax finds the devices of a checkpoint by their `str`, which must therefore be the same as on XLA.
    assert (repr(device), str(device)) == ("TreadleDevice(id=0)", "cpu:0")
    assert device.default_memory().kind == "device"
    assert device.default_memory().addressable_by_devices() == [device]


def test_default_platform_is_unchanged(python):
    result = python(
        """
        import jax, numpy as np
        on_xla = jax.numpy.arange(3)
        on_treadle = jax.device_put(on_xla, jax.devices("treadle")[0]) + 1
        back = jax.device_put(on_treadle, jax.devices()[0])
        print(on_xla.device.platform, on_treadle.device.platform, back.device.platform, back)
        """,
        JAX_PLATFORMS=None,
    )
    assert result.stdout == "cpu treadle cpu [1 2 3]\n", result.stderr


@pytest.mark.parametrize(("platforms", "loaded"), [("cpu", False), ("treadle", True)])
def test_plugin_is_loaded_only_if_it_can_be_used(python, platforms, loaded):
    code = "import jax; jax.devices(); print('libTreadle.so' in open('/proc/self/maps').read())"
    result = python(code, JAX_PLATFORMS=platforms)
    assert (result.stdout, result.stderr) == (f"{loaded}\n", "")


def test_bad_thread_count_is_an_exception(python):
    result = python("import jax; jax.devices()", TREADLE_THREADS="many")
    assert result.returncode == 1
    assert "TREADLE_THREADS must be a whole number from 1 to 1024, but is 'many'" in result.stderr


ENDLESS_LOOP = """
import jax, jax.extend, os, signal, threading
endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, lambda x: x * 0.5 + 1, x))
pending = endless(endless(1.0))
assert not pending.is_ready()
"""

INTERRUPT = """
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    pending.block_until_ready()
except KeyboardInterrupt:
    pass
"""

DESTROY_CLIENT = """
del pending, endless
jax.extend.backend.clear_backends()
assert jax.numpy.add(1, 2) == 3
"""


@pytest.mark.parametrize("ending", ["", INTERRUPT, DESTROY_CLIENT], ids=["exit", "interrupt", "new_client"])
def test_endless_loop_does_not_keep_the_process_alive(python, ending):
    result = python(ENDLESS_LOOP + ending)
    assert (result.returncode, result.stderr) == (0, "")
