"""Creates the PJRT client of each platform."""

import atexit
import os
import re
import warnings
from typing import Any

import jax
from jax._src import xla_bridge
from jax._src.lib import _profiler
from jaxlib import xla_client

import treadle
from treadle._capi import library
from treadle._jax import buffer_callbacks, ffi, lowering, signals
from treadle._jax.patching import PLATFORMS

_SUPPORTED_VERSIONS = ("0.10.2", "0.11", "0.12")


def _check_version() -> None:
    if not any(f"{jax.__version__}.".startswith(f"{version}.") for version in _SUPPORTED_VERSIONS):
        supported = f"{_SUPPORTED_VERSIONS[0]} to {_SUPPORTED_VERSIONS[-1]}"
        warnings.warn(f"Treadle supports JAX {supported}, but this is JAX {jax.__version__}", stacklevel=1)


def _find_device_count() -> int | None:
    """Returns what XLA's settings ask for. TREADLE_CPU_DEVICES, which the runtime reads, ranks between the two."""
    if (count := xla_bridge.num_cpu_devices.value) >= 0:
        return int(count)
    flags = re.findall(r"--xla_force_host_platform_device_count=['\"]?([^\s'\"]*)", os.environ.get("XLA_FLAGS", ""))
    if not flags or os.environ.get("TREADLE_CPU_DEVICES"):
        return None
    if not flags[-1].isdecimal():
        raise ValueError(f"--xla_force_host_platform_device_count must be a whole number, but is '{flags[-1]}'")
    return int(flags[-1])


def _replaces_xla() -> bool:
    """Tells whether the user has listed the platforms to start, and left out XLA's "cpu"."""
    listed = jax.config.values["jax_platforms"]
    return bool(listed) and "cpu" not in listed.split(",")


def create(platform: str) -> xla_client.Client:
    _check_version()
    if not xla_client.pjrt_plugin_loaded(platform):
        # Load the library before JAX does, in a way that keeps TensorFlow's symbols out of it.
        library()
        plugin = xla_client.load_pjrt_plugin_dynamically(platform, str(treadle.plugin_path()))
        # The plugin's profiler records every platform, so a second would double each event.
        if sum(map(xla_client.pjrt_plugin_loaded, PLATFORMS)) == 1:
            _profiler.register_plugin_profiler(plugin)
    signals.watch_interrupts()
    # This comes before JAX's own handler, which waits for processes that may be waiting for this one.
    atexit.register(library().treadleJaxLeaveProcesses)

    is_cpu = platform == "treadle" and _replaces_xla()
    ffi.connect(replaces_xla=is_cpu)
    buffer_callbacks.connect()
    options: dict[str, Any] = {"name": "cpu" if is_cpu else platform}
    if platform == "treadle" and (count := _find_device_count()) is not None:
        options["cpu_device_count"] = count
    client = xla_bridge.make_pjrt_c_api_client(platform, options)
    if is_cpu:
        # JAX holds the lock of this table while it starts platforms, and adds the client as "treadle" next.
        xla_bridge._backends["cpu"] = client
        lowering.register_as_cpu()
    return client
