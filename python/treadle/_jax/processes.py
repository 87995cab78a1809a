"""What JAX lacks for several processes: a coordinator under Open MPI 5, and copies between them."""

import ctypes
import functools
import socket
from typing import Any

import jax
import numpy as np
from jax._src import dispatch
from jax._src.array import ArrayImpl
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding, make_single_device_sharding

from treadle._capi import library
from treadle._jax.patching import is_treadle, patch

# A host's name has at most 255 bytes.
_ADDRESS_BYTES = 272


def agree_on_coordinator(port: str | None) -> str:
    """Returns the name of the first process's host, and a port that is free there."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        own = f"{socket.gethostname()}:{port or probe.getsockname()[1]}"
        address = ctypes.create_string_buffer(own.encode(), _ADDRESS_BYTES)
        library().treadleJaxBroadcast(address, _ADDRESS_BYTES // 8)
    return address.value.decode()


@functools.lru_cache(256)
def _build_permute(devices: tuple[Any, ...], pairs: tuple[tuple[int, int], ...]) -> tuple[Any, Sharding]:
    sharding = NamedSharding(Mesh(np.array(devices), "devices"), PartitionSpec("devices"))
    permute = jax.shard_map(
        lambda block: jax.lax.ppermute(block, "devices", pairs),
        mesh=sharding.mesh,
        in_specs=sharding.spec,
        out_specs=sharding.spec,
    )
    return jax.jit(permute), sharding


def _copy(array: jax.Array, target: Sharding) -> jax.Array:
    """Sends each shard to the target's device in the same place, by a permute on all those devices."""
    sources, targets = array.sharding._device_assignment, target._device_assignment
    devices = tuple(sorted({*sources, *targets}, key=lambda device: device.id))
    pairs = tuple((devices.index(old), devices.index(new)) for old, new in zip(sources, targets, strict=True))
    permute, sharding = _build_permute(devices, pairs)
    shape = array.sharding.shard_shape(array.shape)
    shards = []
    if sharding.addressable_devices:
        with jax.set_mesh(None):
            own = {shard.device: shard.data for shard in array.addressable_shards}
            blocks = [
                jax.device_put(own[device][None], make_single_device_sharding(device))
                if device in own
                else jax.numpy.zeros((1, *shape), array.dtype, device=device)
                for device in devices
                if device in sharding.addressable_devices
            ]
            moved = permute(jax.make_array_from_single_device_arrays((len(devices), *shape), sharding, blocks))
            shards = [
                jax.device_put(
                    shard.data.reshape(shape), make_single_device_sharding(shard.device, memory_kind=target.memory_kind)
                )
                for shard in moved.addressable_shards
                if shard.device in targets
            ]
    copy = jax.make_array_from_single_device_arrays(array.shape, target, shards, dtype=array.dtype)
    return ArrayImpl(copy.aval.update(weak_type=array.weak_type), target, shards, committed=True)


def _crosses_processes(array: Any, target: Any) -> bool:
    if not (isinstance(array, jax.Array) and isinstance(target, Sharding) and array.committed):
        return False
    old: Any = array.sharding._device_assignment
    new: Any = target._device_assignment
    return (
        is_treadle(old[0].client)
        and old[0].client is new[0].client
        # JAX itself reorders the same devices.
        and set(old) != set(new)
        and [device.process_index for device in old] != [device.process_index for device in new]
        and len({device.process_index for device in (*old, *new)}) > 1
    )


def register() -> None:
    @patch(dispatch, "_device_put_sharding_impl")
    def put(original: Any, array: Any, aval: Any, device: Any, copy: Any) -> Any:
        if jax.distributed.is_initialized():
            target = make_single_device_sharding(device) if isinstance(device, jax.Device) else device
            if _crosses_processes(array, target):
                if array.sharding.num_devices != target.num_devices or (
                    array.sharding._to_xla_hlo_sharding(array.ndim) != target._to_xla_hlo_sharding(array.ndim)
                ):
                    raise ValueError(
                        "device_put between processes needs as many devices on both sides, and the same shards, "
                        f"but got {array.sharding} and {target}"
                    )
                moved = _copy(array, target)
                if copy == dispatch.ArrayCopySemantics.DONATE_INPUT:
                    array.delete()
                return moved
        return original(array, aval, device, copy)
