"""Several devices in one process, through each of the users' doors."""

import os
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

import treadle

PRELUDE = """
import jax, jax.numpy as jnp, numpy as np, pytest
from jax import lax
from sharded import *
"""

# Neither size divides evenly.
PRODUCT = """
sdy.mesh @mesh = <["x"=2, "y"=2]>
func.func @main(%a: tensor<5x3xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}, {"y"}]>}, %b: tensor<3x2xf32>)
    -> tensor<5x2xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<5x3xf32>, tensor<3x2xf32>) -> tensor<5x2xf32>
  return %c : tensor<5x2xf32>
}
"""
A, B = np.arange(15, dtype=np.float32).reshape(5, 3), np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def on_devices(python):
    def run(code, count, **variables):
        variables |= {"PYTHONPATH": str(Path(__file__).parent), "TREADLE_CPU_DEVICES": str(count)}
        process = python(PRELUDE + textwrap.dedent(code), TREADLE_THREADS="2", **variables)
        assert process.returncode == 0, process.stdout + process.stderr

    return run


def test_more_devices_than_threads(on_devices):
    on_devices("check_collectives(1); check_collectives(301); check_training(); check_overlap()", 8)


def test_explicit_meshes_constrain_the_bodies_of_ops_too(on_devices):
    code = """
        jax.set_mesh(jax.make_mesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Explicit,)))
        x = jax.device_put(np.array([[3, 9, 1], [8, 2, 5]]), P("d"))
        assert jnp.argmax(x, 0).tolist() == [1, 0, 1]
        assert x.at[:, np.array([0, 0])].add(1, out_sharding=P("d")).tolist() == [[5, 9, 1], [10, 2, 5]]
        jax.set_mesh(jax.make_mesh((2, 2), ("d", "e"), axis_types=(jax.sharding.AxisType.Explicit,) * 2))
        add_up = jax.shard_map(lambda x: lax.psum(x, "e"), in_specs=P("e"), out_specs=P(None))
        assert jax.vmap(add_up)(jax.device_put(np.array([[1, 2], [3, 4]]), P("d", "e"))).tolist() == [[3], [7]]
    """
    on_devices(code, 4)


def test_callbacks_run_once_or_on_each_device(on_devices):
    code = """
        x, seen = put(np.arange(4, dtype=np.float32), P("d")), []
        doubled = jax.jit(lambda x: jax.pure_callback(lambda x: seen.append(x.shape) or x * 2, x, x + 1) + x)(x)
        assert (doubled.tolist(), seen) == ([2, 5, 8, 11], [(4,)])

        seen.clear()
        on_each(lambda x: jax.debug.callback(lambda x: seen.append(float(x)), x))(x)
        jax.effects_barrier()
        assert sorted(seen) == [0, 1, 2, 3]

        seen.clear()
        on_each(lambda x: jax.experimental.io_callback(lambda x: seen.append(float(x)), None, x, ordered=True))(x)
        jax.effects_barrier()
        assert sorted(seen) == [0, 1, 2, 3]

        def refuse_two(x):
            assert x != 2, "two is refused"
            return x

        scalar = jax.ShapeDtypeStruct((), np.float32)
        for shard in on_each(lambda x: jax.pure_callback(refuse_two, scalar, x))(x).addressable_shards:
            with pytest.raises(Exception, match="two is refused"):
                shard.data.block_until_ready()
        assert x.sum() == 6
    """
    on_devices(code, 4)


def test_executables_describe_and_store_their_shards(on_devices):
    code = """
        from jax.experimental import serialize_executable

        x = put(np.ones((8, 100), np.float32), P("d"))
        compiled = jax.jit(lambda x: (x.T + 1, x.sum(0))).lower(x).compile()
        assert [sharding.spec for sharding in compiled.output_shardings] == [P(None, "d"), P()]
        memory = compiled.memory_analysis()
        assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (800, 1200)
        assert "all_reduce" in compiled.as_text()
        loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
        assert_shards(loaded(x)[1], np.full(100, 8))

        reversed_mesh = Mesh(np.array(jax.devices()[:0:-1]), "d")
        y = jax.device_put(np.arange(6), NamedSharding(reversed_mesh, P("d")))
        assert_shards(jnp.cumsum(y), np.cumsum(np.arange(6)))
        assert jax.pmap(lambda x: lax.psum(x, "i"), "i")(np.arange(4)).tolist() == [6] * 4

        on_host = jax.device_put(x, x.sharding.with_memory_kind("pinned_host"))
        assert on_host.sharding.memory_kind == "pinned_host"
        assert_shards(jax.device_put(on_host, x.sharding) + 1, np.full((8, 100), 2))
    """
    on_devices(code, 4)


def test_the_python_api_takes_whole_arrays():
    client = treadle.Client(cpu_devices=4)
    program = client.compile(PRODUCT, devices=4)
    assert program.argument_types[0].shape == (5, 3)
    np.testing.assert_array_equal(program(A, B, device=2)[0], A @ B)
    with pytest.raises(treadle.Error, match="need 5 devices, but there are 4"):
        client.compile(PRODUCT, devices=5)


def test_the_tools_take_whole_arrays(build_folder, tmp_path):
    def run(command):
        tool, *arguments = command.split()
        environment = {name: value for name, value in os.environ.items() if name != "TREADLE_CPU_DEVICES"}
        return subprocess.run(
            [build_folder / "bin" / tool, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    (tmp_path / "product.mlir").write_text(PRODUCT)
    np.savez(tmp_path / "in.npz", A, B)
    assert run("treadle-compile product.mlir --devices 4 --emit shared -o product.so").stderr == ""
    for program in "product.mlir", "product.so":
        assert run(f"treadle-run {program} --devices 4 --inputs in.npz --outputs {program}.npz").stderr == ""
        np.testing.assert_array_equal(np.load(tmp_path / f"{program}.npz")["arr_0"], A @ B)
    for arguments, message in [
        ("product.mlir --devices 2", "product.mlir:"),
        ("product.mlir --devices 0", "--devices: expected at least 1"),
        ("product.so", "need 4 devices, but there are 1"),
        ("product.so --devices 8", "compiled for 4 device(s), but --devices is 8"),
    ]:
        process = run(f"treadle-run {arguments} --inputs in.npz")
        assert (process.returncode, message in process.stderr) == (1, True), process.stderr
