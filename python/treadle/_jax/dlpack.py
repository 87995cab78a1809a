"""Supplies the parts of DLPack that JAX has only for its own platforms."""

from typing import Any

import jax
import numpy as np
from jax._src import array, dlpack, xla_bridge
from jax._src.typing import DLDeviceType
from jaxlib import _jax

from treadle import _dlpack
from treadle._capi import Handle, library
from treadle._jax.patching import Disguise, is_treadle, patch

# What lib/PJRT/BufferEntries.cpp takes in place of a stream.
_COPY_IF_NEEDED, _COPY_ALWAYS = 1, 2


def _enable_copying_import() -> None:
    """jaxlib can ask a plugin only for a view, as its own copy needs a mode that PJRT's C interface refuses."""

    @patch(_jax, "dlpack_managed_tensor_to_buffer")
    def take(original: Any, dlpack: Any, device: Any, stream: Any, copy: Any = None, *rest: Any, **options: Any) -> Any:
        if is_treadle(device.client) and (copy or copy is None):
            stream, copy = _COPY_ALWAYS if copy else _COPY_IF_NEEDED, False
        return original(dlpack, device, stream, copy, *rest, **options)


def _enable_export_beside_xla() -> None:
    """JAX exports DLPack only from its own platforms, so beside XLA, export a view of our memory on XLA's."""

    def is_on_our_cpu(value: Any) -> bool:
        return [device.platform for device in value.sharding.device_set] == ["treadle"]

    @patch(array.ArrayImpl, "__dlpack__")
    def export(original: Any, self: Any, **options: Any) -> Any:
        if is_on_our_cpu(self):
            with jax.enable_x64():
                self = jax.device_put(np.asarray(self), jax.local_devices(backend="cpu")[0], may_alias=True)
        return original(self, **options)

    @patch(array.ArrayImpl, "__dlpack_device__")
    def locate(original: Any, self: Any) -> Any:
        return (DLDeviceType.kDLCPU, 0) if is_on_our_cpu(self) else original(self)


def _enable_gpus() -> None:
    """JAX knows only XLA's platform for a GPU."""

    def find_backend(platform: str) -> Any:
        running = xla_bridge.backends()
        is_ours = "treadle_cuda" in running and ("cuda" not in running or jax.default_backend() == "treadle_cuda")
        return xla_bridge.get_backend("treadle_cuda" if platform == "cuda" and is_ours else platform)

    vars(dlpack)["xla_bridge"] = Disguise(xla_bridge, get_backend=find_backend)

    @patch(_jax, "buffer_to_dlpack_managed_tensor")
    def export(original: Any, buffer: Any, *rest: Any, **options: Any) -> Any:
        (device,) = buffer.devices()
        if device.platform != "treadle_cuda":
            return original(buffer, *rest, **options)
        # After this wait, the consumer may use any stream.
        address, view = buffer.block_until_ready().unsafe_buffer_pointer(), Handle("View")
        library().treadleJaxViewLastBuffer(view.out)
        order = buffer.format.layout.major_to_minor[::-1]
        return _dlpack.export(view, address, device.local_hardware_id, buffer.shape, buffer.dtype, order)

    @patch(array.ArrayImpl, "__dlpack_device__")
    def locate(original: Any, self: Any) -> Any:
        device, *others = self.sharding.device_set
        if others or device.platform != "treadle_cuda":
            return original(self)
        return DLDeviceType.kDLCUDA, device.local_hardware_id


def register() -> None:
    _enable_gpus()
    _enable_copying_import()
    _enable_export_beside_xla()
