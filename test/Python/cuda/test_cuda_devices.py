"""Sharded programs on two emulated GPUs."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def on_two_gpus(on_gpu):
    devices = str(Path(__file__).parents[1] / "devices")
    path = os.pathsep.join(filter(None, [devices, os.environ.get("PYTHONPATH")]))
    return lambda code, **variables: on_gpu(code, TREADLE_EMULATOR_DEVICES="2", PYTHONPATH=path, **variables)


@pytest.mark.hardware
def test_collectives_and_training(on_two_gpus):
    on_two_gpus("""
        from sharded import *
        assert [device.platform for device in jax.devices()] == ["treadle_cuda"] * 2
        check_collectives(37)
        check_training()
        check_overlap()

        x, add_up = put(np.ones((2, 4), np.float32), P("d")), on_each(lambda x: lax.psum(x, "d"))
        before = count("collectives"), count("copies to the host")
        add_up(x).block_until_ready()
        assert (count("collectives") - 1, count("copies to the host")) == before
        assert count("communicators") == 1
    """)


def test_without_nccl_collectives_go_through_the_host(on_two_gpus, emulated, tmp_path):
    (tmp_path / "libnccl.so.2").touch()
    code = """
        from sharded import *
        check_collectives(5)
        check_overlap()
        assert count("collectives") == 0
    """
    on_two_gpus(code, LD_LIBRARY_PATH=f"{tmp_path}:{emulated['LD_LIBRARY_PATH']}")


@pytest.mark.hardware
def test_whole_arrays(on_two_gpus):
    on_two_gpus("""
        import treadle
        program = treadle.Client("cuda").compile('''
          sdy.mesh @mesh = <["x"=2]>
          func.func @main(%x: tensor<2x5xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {"x"}]>}) -> tensor<2x5xf32> {
            %y = stablehlo.reverse %x, dims = [1] : tensor<2x5xf32>
            return %y : tensor<2x5xf32>
          }''', devices=2)
        x = np.arange(10, dtype=np.float32).reshape(2, 5)
        np.testing.assert_array_equal(program(x)[0], x[:, ::-1])
    """)


def test_an_nccl_that_writes_to_its_peers_is_not_used(on_two_gpus):
    code = """
        from sharded import *
        check_collectives(5)
        assert count("collectives") == 0
    """
    assert on_two_gpus(code, TREADLE_EMULATOR_NCCL="22209").count("no NCCL 2.23") == 1


def test_an_nccl_that_does_not_start_is_given_up(on_two_gpus):
    code = """
        from sharded import *
        check_collectives(5)
        assert count("collectives") == 0
    """
    assert on_two_gpus(code, TREADLE_EMULATOR_COMMUNICATORS="0").count("so collectives go through the host") == 1


@pytest.mark.hardware
def test_a_copy_between_gpus_names_both(on_two_gpus):
    on_two_gpus("""
        x = np.arange(37, dtype=np.float32)
        moved = jax.device_put(jax.device_put(x, jax.devices()[0]) + 1, jax.devices()[1])
        np.testing.assert_array_equal(moved * 2, (x + 1) * 2)
        assert count("copies between GPUs") == 1
    """)
