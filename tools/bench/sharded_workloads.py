"""The transformer training step, divided between all of JAX's devices."""

from typing import Any

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from workloads.common import Workload
from workloads.training import transformer_train


def choose_axes(path: Any, array: Any, data: str | None, model: str | None) -> PartitionSpec:
    """`model` cuts a pair's first product by columns, and the second and the vocabulary by rows."""
    name = jax.tree_util.keystr(path)
    if "'qkv'" in name or "'up'" in name:
        return PartitionSpec(*(data, model)[-array.ndim :])
    if array.ndim < 2:
        return PartitionSpec()
    return PartitionSpec(model, data) if "'positions'" not in name else PartitionSpec(None, data)


def place(workload: Workload, batch: str | None, weights: str | None, model: str | None) -> Workload:
    """Each axis is "devices" or None. Every process must have the same arrays."""
    fn, (*state, tokens) = workload
    mesh = jax.make_mesh((jax.device_count(),), ("devices",), (AxisType.Auto,))

    def put(x: Any, axes: PartitionSpec) -> jax.Array:
        return jax.make_array_from_callback(x.shape, NamedSharding(mesh, axes), lambda index: x[index])

    state = jax.tree.map_with_path(lambda path, x: put(x, choose_axes(path, x, weights, model)), state)
    return fn, (*state, put(tokens, PartitionSpec(batch)))


AXES = {
    "data_parallel": ("devices", None, None),
    "fully_sharded": ("devices", "devices", None),
    "tensor_parallel": (None, None, "devices"),
}
WORKLOADS = {name: lambda axes=axes: place(transformer_train(), *axes) for name, axes in AXES.items()}
