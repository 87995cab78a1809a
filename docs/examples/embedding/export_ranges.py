"""Writes a classifier that takes any number of rows, and its weights."""

from pathlib import Path

import jax
import numpy as np


def classify(params: dict[str, jax.Array], x: jax.Array) -> dict[str, jax.Array]:
    return {"scores": jax.nn.softmax(x @ params["w"] + params["b"])}


params = {"w": np.array([[1, 0], [0, 2], [0, 0]], np.float32), "b": np.zeros(2, np.float32)}
rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
Path("classify.mlirbc").write_bytes(jax.export.export(jax.jit(classify))(params, rows).mlir_module_serialized)
np.savez("weights.npz", w=params["w"], b=params["b"])
