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


def divide(data: str | None, model: str | None) -> Workload:
    fn, (*state, tokens) = transformer_train()
    mesh = jax.make_mesh((jax.device_count(),), ("devices",), (AxisType.Auto,))
    shardings = jax.tree.map_with_path(lambda path, x: NamedSharding(mesh, choose_axes(path, x, None, model)), state)
    return fn, (*jax.device_put(state, shardings), jax.device_put(tokens, NamedSharding(mesh, PartitionSpec(data))))


WORKLOADS = {"data_parallel": lambda: divide("devices", None), "tensor_parallel": lambda: divide(None, "devices")}
