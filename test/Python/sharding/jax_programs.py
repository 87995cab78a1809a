"""Runs JAX programs on a 2 x 4 mesh and on one device, and fails if they differ."""

import re

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import treadle

MESH = jax.make_mesh((2, 4), ("x", "y"), (AxisType.Auto,) * 2)
X = np.random.default_rng(0).uniform(0.5, 2, (8, 16, 16)).astype(np.float32)
KEY = jax.random.key(1)


def image_gradients(x):
    def loss(images, kernel):
        y = lax.conv(images, kernel, (1, 1), "SAME")
        return jnp.sum(lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID") ** 2)

    return jax.grad(loss, (0, 1))(jnp.round(x * 8).reshape(2, 4, 16, 16), jnp.round(x[:4, :4, :9]).reshape(4, 4, 3, 3))


def per_shard(x):
    def body(shard):
        turned = lax.ppermute(shard, "y", [(i, (i + 1) % 4) for i in range(4)])
        return jnp.cumsum(turned, 0) * lax.axis_index("y")

    return jax.shard_map(
        body, mesh=MESH, in_specs=PartitionSpec(None, "y"), out_specs=PartitionSpec(None, "y"), axis_names={"y"}
    )(x)


PROGRAMS = {
    "threefry": lambda x: x + jax.random.uniform(KEY, x.shape),
    "philox": lambda x: x + jax.random.uniform(jax.random.key(1, impl="rbg"), x.shape),
    "statistics": lambda x: (jnp.argmax(x, 1), jnp.median(x, 0), jnp.var(x), jnp.any(x > 1.99, (0, 1))),
    "constrained_body": lambda x: lax.reduce(
        x, 0.0, lambda a, b: lax.with_sharding_constraint(a + b, NamedSharding(MESH, PartitionSpec())), [1]
    ),
    "cumulative": lambda x: (
        jnp.cumsum(x, 1),
        lax.cummax(x, 0, reverse=True),
        lax.cumlogsumexp(x, 2),
        lax.cumlogsumexp(x, 1, reverse=True),
        jnp.cumsum(x[:, :13] > 1, 1),
    ),
    "ties": lambda x: (jnp.argmax(jnp.round(x), 0), jnp.argmin(jnp.round(x), 2), jnp.argmax(x), jnp.argmax(x[:7], 0)),
    "top_k": lambda x: lax.top_k(x.reshape(-1), 5),
    "complex": lambda x: (jnp.sum(jnp.fft.fft(x + 1j) * x, 0), jnp.fft.rfft2(x)),
    "solve": lambda x: jnp.linalg.cholesky(x @ x.mT + 100 * jnp.eye(16)),
    "narrow": lambda x: (
        x.astype(jnp.float8_e4m3fn)[::-1, 3],
        lax.reduce_sum(x.astype(jnp.int4), [1]),
        x.astype(jnp.bfloat16).max(1),
    ),
    "scan": lambda x: lax.scan(lambda h, row: (jnp.tanh(h @ row / 16), h.sum(0)), x[0], x),
    "image_gradients": image_gradients,
    "per_shard": per_shard,
}

# For those that cannot run on one device.
REFERENCES = {
    "constrained_body": lambda x: x.sum(1),
    "per_shard": lambda x: jnp.cumsum(jnp.roll(x, 4, 1), 0) * (jnp.arange(16) // 4)[:, None],
}


def main():
    for name, program in PROGRAMS.items():
        expected = jax.tree.leaves(jax.jit(REFERENCES.get(name, program))(X))
        for axes in [("x", "y"), (("y", "x"),), (None, "x", "y")]:
            sharded = jax.device_put(X, NamedSharding(MESH, PartitionSpec(*axes)))
            for got, wanted in zip(jax.tree.leaves(jax.jit(program)(sharded)), expected, strict=True):
                assert len(got.devices()) == 8
                got, wanted = (np.asarray(x).astype(np.complex128) for x in (got, wanted))
                np.testing.assert_allclose(got, wanted, 1e-5, 1e-5 * np.abs(wanted).mean(), err_msg=f"{name} on {axes}")
        print(name, "agrees")
    # Only a total or a candidate of each shard moves.
    row = jax.device_put(X.reshape(-1), NamedSharding(MESH, PartitionSpec(("x", "y"))))
    for program in (jnp.cumsum, lax.cumlogsumexp, jnp.argmax):
        calls = [line for line in treadle.explain(program, row).splitlines() if "treadle.all_" in line]
        assert calls
        assert {size for call in calls for size in re.findall(r"\[([\d,]*)\]", call)} == {"1", "8"}, calls


if __name__ == "__main__":
    main()
