"""textbook.py FOLDER: writes the StableHLO of well-known sharded programs, which are never run."""

import os
import sys
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec


def write(name, function, sizes, *arguments):
    """Each argument is a list of (shape, axes) pairs."""
    mesh = AbstractMesh(sizes, ("x", "y")[: len(sizes)], (AxisType.Auto,) * len(sizes))
    described = [
        [jax.ShapeDtypeStruct(shape, "f4", sharding=NamedSharding(mesh, PartitionSpec(*axes))) for shape, axes in pairs]
        for pairs in arguments
    ]
    lowered = jax.jit(function).trace(*described).lower(lowering_platforms=("cpu",))
    Path(sys.argv[1], f"{name}.mlir").write_text(lowered.as_text())


def block(inputs, weights):
    (x,), (*qkv, out, up, down) = inputs, weights
    normal = jax.nn.standardize(x)
    q, k, v = ((normal @ w).reshape(4, 32, 8, 16) for w in qkv)
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ out
    return x + jax.nn.gelu(jax.nn.standardize(x) @ up) @ down


def block_gradient(inputs, weights):
    return jax.grad(lambda x: block(x, weights).sum() ** 2)(inputs)


def train(batch, weights):
    def loss(weights):
        x, y = batch
        for w in weights:
            x = jnp.tanh(x @ w)
        return jnp.mean((x - y) ** 2)

    return [w - 0.1 * g for w, g in zip(weights, jax.grad(loss)(weights), strict=True)]


def stencil(grids):
    def step(_, u):
        p = jnp.pad(u, 1)
        return (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4

    return jax.lax.fori_loop(0, 100, step, grids[0])


def periodic(grids):
    return jnp.roll(grids[0], 1, 0) + jnp.roll(grids[0], -1, 0)


def noise(keys):
    return keys[0] + jax.random.normal(jax.random.key(0), keys[0].shape)


columns, rows = (None, "x"), ("x", None)
layers = [((128, 128), columns)] * 3 + [((128, 128), rows), ((128, 512), columns), ((512, 128), rows)]
write("block", block, (4,), [((4, 32, 128), ())], layers)
write("block_gradient", block_gradient, (4,), [((4, 32, 128), ())], layers)
write("train", train, (64,), [((4096, 1024), rows)] * 2, [((1024, 1024), rows)] * 24)
write("stencil", stencil, (4, 2), [((256, 256), ("x", "y"))])
write("periodic", periodic, (4,), [((256, 256), rows)])
write("noise", noise, (4,), [((256, 256), rows)])
