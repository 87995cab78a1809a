"""Sharded programs that check their own results, on whatever devices and processes JAX has."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal


def join():
    """Joins the other processes that `mpirun` has started on this machine."""
    address = f"127.0.0.1:{os.environ['COORDINATOR_PORT']}"
    count, index = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("SIZE", "RANK"))
    jax.distributed.initialize(
        address, count, index, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    return index


def get_mesh():
    return Mesh(np.array(jax.devices()), "d")


def put(value, spec):
    return jax.make_array_from_callback(value.shape, NamedSharding(get_mesh(), spec), lambda index: value[index])


def on_each(function):
    """Each device gets one row, and gives one."""

    def rows(*parts):
        return jax.tree.map(lambda part: part[None], function(*(part[0] for part in parts)))

    return jax.jit(jax.shard_map(rows, mesh=get_mesh(), in_specs=P("d"), out_specs=P("d"), check_vma=False))


def assert_shards(array, expected, check=assert_array_equal, **tolerances):
    assert array.shape == expected.shape
    for shard in array.addressable_shards:
        check(np.asarray(shard.data), expected[shard.index], **tolerances)


def check_collectives(run):
    """Each device has `run` elements for each other one."""
    count = jax.device_count()
    x = np.random.default_rng(0).integers(-20, 20, (count, count * run)).astype(np.float32)
    spoiled = np.where(x == 3, np.nan, x)

    def everywhere(row):
        return np.broadcast_to(row, (count, *row.shape))

    def talk(x, spoiled):
        return {
            "sum": lax.psum(x, "d"),
            "narrow sum": lax.psum(x.astype(jnp.bfloat16), "d").astype(np.float32),
            "complex sum": lax.psum(x * (1 + 2j), "d"),
            "uneven": lax.psum(x, "d", axis_index_groups=[[count - 1], range(count - 1)]),
            "minimum": lax.pmin(x.astype(np.int8), "d"),
            "maximum": lax.pmax(spoiled, "d"),
            "scatter": lax.psum_scatter(x, "d", tiled=True),
            "gather": lax.all_gather(x.astype(np.int8), "d"),
            "transpose": lax.all_to_all(x, "d", 0, 0, tiled=True),
            "shift": lax.ppermute(x, "d", [(i, i + 1) for i in range(count - 1)]),
            "index": lax.axis_index("d"),
        }

    expected = {
        "sum": everywhere(x.sum(0)),
        "narrow sum": everywhere(x.sum(0)),
        "complex sum": everywhere(x.sum(0) * (1 + 2j)),
        "uneven": np.concatenate([everywhere(x[:-1].sum(0))[:-1], x[-1:]]),
        "minimum": everywhere(x.min(0)),
        "maximum": everywhere(spoiled.max(0)),
        "scatter": x.sum(0).reshape(count, run),
        "gather": everywhere(x),
        "transpose": x.reshape(count, count, run).swapaxes(0, 1).reshape(x.shape),
        "shift": np.concatenate([np.zeros_like(x[:1]), x[:-1]]),
        "index": np.arange(count),
    }
    for name, result in on_each(talk)(put(x, P("d")), put(spoiled, P("d"))).items():
        assert_shards(result, expected[name], err_msg=name)


def check_overlap():
    """Collectives of several kinds are under way while kernels run, in a loop and outside it."""
    count = jax.device_count()
    x = np.random.default_rng(2).normal(size=(count, count * 4099)).astype(np.float32)

    def talk(x):
        total = lax.psum(jnp.sin(x), "d")
        turned = lax.ppermute(jnp.cos(x), "d", [(i, (i + 1) % count) for i in range(count)])
        own = lax.optimization_barrier(jnp.tanh(x))
        part = lax.psum_scatter(own * turned, "d", tiled=True)
        other = lax.optimization_barrier(jnp.exp(-own))
        return (total + other + lax.all_gather(part, "d", tiled=True)) / count

    def expect(x):
        own = np.tanh(x)
        return (np.sin(x).sum(0) + np.exp(-own) + (own * np.roll(np.cos(x), 1, 0)).sum(0)) / count

    function = on_each(lambda x: lax.fori_loop(0, 2, lambda _, x: talk(x), talk(x)))
    compiled = function.lower(put(x, P("d"))).compile()
    assert compiled.as_text().count("treadle.finish_collective") >= 4
    assert_shards(compiled(put(x, P("d"))), expect(expect(expect(x.astype(np.float64)))), assert_allclose, atol=2e-5)


def check_training():
    """Trains a perceptron data-parallel and tensor-parallel, and then on one device of one process."""
    random = np.random.default_rng(1)
    x, first, second = (random.normal(0, 0.4, shape).astype(np.float32) for shape in [(32, 8), (8, 16), (16, 4)])
    y = np.sin(3 * x[:, :4])

    @jax.jit(donate_argnums=0)
    def step(weights, x, y):
        loss, slopes = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(x @ w[0]) @ w[1] - y) ** 2))(weights)
        return [weight - 0.5 * slope for weight, slope in zip(weights, slopes, strict=True)], loss

    def train(first, second, x, y):
        weights, losses = [first, second], []
        for _ in range(20):
            weights, loss = step(weights, x, y)
            losses.append(float(loss))
        return weights, losses

    weights, losses = train(*jax.device_put((first, second, x, y), jax.local_devices()[0]))
    assert losses[-1] < losses[0] / 4
    for specs in [(P(), P(), P("d"), P("d")), (P(None, "d"), P("d"), P(), P())]:
        sharded_weights, sharded_losses = train(*map(put, (first, second, x, y), specs))
        assert_allclose(sharded_losses, losses, rtol=1e-4)
        for sharded, whole, spec in zip(sharded_weights, weights, specs[:2], strict=True):
            assert sharded.sharding.is_equivalent_to(NamedSharding(get_mesh(), spec), 2)
            assert_shards(sharded, np.asarray(whole), assert_allclose, atol=1e-5)
