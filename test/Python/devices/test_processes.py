"""JAX in two processes under `mpirun`, which talk only within this machine."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PATHS = f"{Path(__file__).parent}:{Path(__file__).parents[3] / 'tools/bench'}"
PRELUDE = """
import os, signal, time, jax, numpy as np, pytest
from jax import lax
from sharded import *
"""
SUMMING = """
    index = join()
    add_up, ones = on_each(lambda x: lax.psum(x, "d")), put(np.ones(2, np.float32), P("d"))
    assert_shards(add_up(ones), np.full(2, 2))
"""


@pytest.fixture
def run(mpi_variables):
    def run(code, *, launches=True, **variables):
        environment = os.environ | mpi_variables | variables | {"PYTHONPATH": PATHS}
        command = [*["mpirun", "-n", "2"] * launches, sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(code)]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def expect_success(run):
    def check(code, **variables):
        process = run(code + "\n    print('finished')", **variables)
        assert (process.returncode, process.stdout.count("finished")) == (0, 2), process.stdout + process.stderr

    return check


def test_training_matches_one_process(expect_success):
    expect_success("""
    index = join()
    assert [device.process_index for device in jax.devices()] == [0, 1]
    assert [device.id for device in jax.local_devices()] == [index]
    check_training()
    check_overlap()
    check_collectives(3)
    """)


def test_collectives_with_two_devices_in_each_process(expect_success):
    expect_success(
        "\n    join(); check_collectives(1); check_collectives(5003); check_overlap()", TREADLE_CPU_DEVICES="2"
    )


def test_a_late_process_is_awaited_only_when_the_result_is_needed(expect_success):
    code = """
    import scaling
    function = on_each(lambda x: (lax.all_gather(x, "d"), jnp.exp(x))).lower(ones).compile()
    add_up(ones).block_until_ready()
    calls = scaling.get_events(scaling.trace(lambda: time.sleep(2 * index) or function(ones)), "call")
    assert index == 1 or max(calls, key=lambda call: call["dur"])["name"].startswith("treadle.finish_collective")
    """
    expect_success(SUMMING + code)


def test_a_failure_ends_a_collective_that_is_under_way(expect_success):
    code = """
    def check(x):
        if index == 1:
            time.sleep(0.5)
            raise ValueError("spoilt")
        return x

    def body(x):
        x = jax.pure_callback(check, jax.ShapeDtypeStruct((), x.dtype), x)
        return lax.all_gather(x, "d"), jnp.exp(x)

    function = on_each(body).lower(ones).compile()
    assert "finish_collective" in function.as_text()
    with pytest.raises(Exception, match="spoilt"):
        jax.block_until_ready(function(ones))
    assert_shards(add_up(ones), np.full(2, 2))
    jax.distributed.shutdown()
    """
    expect_success(SUMMING + code)


def test_device_put_between_processes(expect_success):
    code = """
    index, x = join(), np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32)
    ours, theirs = jax.devices()[:2], jax.devices()[2:]
    for spec, value in (P("d"), x), (P(), x > 0), (P("d"), x + 1j), (P(), np.int8(7)), (P(None, "d"), x[:0, :4]):
        source, target = (NamedSharding(Mesh(devices, "d"), spec) for devices in (ours, theirs[::-1]))
        array = jax.make_array_from_callback(value.shape, source, lambda part: value[part], dtype=value.dtype)
        moved = jax.device_put(array, target)
        assert (moved.sharding, moved.dtype, len(moved.addressable_shards)) == (target, value.dtype, 2 * index)
        assert_shards(moved, np.asarray(value))
        assert_shards(jax.device_put(moved, source), np.asarray(value))
    with pytest.raises(ValueError, match="as many devices on both sides"):
        jax.device_put(array, theirs[0])
    one = jax.device_put(jax.device_put(x, jax.sharding.make_single_device_sharding(ours[1])), theirs[0])
    assert (one.devices(), len(one.addressable_shards)) == ({theirs[0]}, index)
    assert_shards(one, x)

    weak = jax.device_put(1.5, jax.sharding.make_single_device_sharding(ours[0]))
    assert (jax.device_put(weak, theirs[0], donate=True).weak_type, weak.is_deleted()) == (True, True)
    source, target = (NamedSharding(Mesh(pair, "d"), P("d")) for pair in ([ours[0], theirs[0]], [theirs[1], ours[1]]))
    assert_shards(jax.device_put(jax.make_array_from_callback(x.shape, source, lambda part: x[part]), target), x)
    """
    expect_success(code, TREADLE_CPU_DEVICES="2")


@pytest.mark.parametrize(("variable", "name"), [("SLURM_STEP_ID", "Slurm's srun"), ("MPI_LOCALRANKID", "MPICH")])
def test_another_launcher_is_refused_by_name(run, variable, name):
    code = """
    from jaxlib import xla_client
    jax.devices()
    xla_client.make_c_api_client("treadle", {"node_id": 0, "num_nodes": 2})
    """
    assert name in run(code, launches=False, **{variable: "0"}).stderr


def test_another_mpi_is_refused_by_name(run, tmp_path):
    other = tmp_path / "libothermpi.so"
    subprocess.run(["clang-22", "-shared", "-xc", "-", "-o", other], input=b"void PMPI_Init(void) {}", check=True)
    process = run(f"import ctypes; ctypes.CDLL({str(other)!r}, os.RTLD_GLOBAL); join(); jax.devices()")
    assert process.returncode != 0
    assert f"this process has loaded {other}" in process.stderr


def test_a_failure_reaches_the_other_process_and_later_calls_work(expect_success):
    code = """
    def check(x):
        if index == 1:
            raise ValueError("spoilt")
        return x

    failing = on_each(lambda x: lax.psum(jax.pure_callback(check, jax.ShapeDtypeStruct((), x.dtype), x), "d"))
    with pytest.raises(Exception, match="(?s)process 1: .*spoilt" if index == 0 else "spoilt"):
        failing(ones).block_until_ready()
    assert_shards(add_up(ones), np.full(2, 2))
    with pytest.raises(Exception, match="a different collective"):
        on_each(lambda x: (lax.pmin, lax.pmax)[index](x, "d"))(ones).block_until_ready()
    assert_shards(add_up(ones), np.full(2, 2))
    # At exit, JAX would raise the callback's error again and not get to this.
    jax.distributed.shutdown()
    """
    expect_success(SUMMING + code)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise ValueError('gone')", "process 1 has ended"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
    ],
)
def test_when_a_process_ends_the_other_fails(run, ending, message):
    process = run(f"""{SUMMING}
    if index == 1:
        {ending}
    add_up(ones).block_until_ready()
    print("finished")
    """)
    assert process.returncode != 0
    assert message in process.stdout + process.stderr
    assert "finished" not in process.stdout


def test_a_process_that_never_launches_is_given_up(expect_success):
    code = """
    index, ones = join(), put(np.ones(2, np.float32), P("d"))
    if index == 0:
        with pytest.raises(Exception, match="waited 0.2 s for another process"):
            ones.sum().block_until_ready()
    jax.distributed.shutdown()
    """
    expect_success(code, TREADLE_PEER_TIMEOUT="0.2")


def test_mpi_is_loaded_only_for_several_processes(run):
    code = """
    from jaxlib import xla_client
    assert jax.numpy.ones(3).sum() == 3
    with pytest.raises(Exception, match="started by Open MPI's mpirun"):
        xla_client.make_c_api_client("treadle", {"node_id": 0, "num_nodes": 2})
    assert "libmpi" not in open("/proc/self/maps").read()
    """
    process = run(code, launches=False)
    assert process.returncode == 0, process.stderr


def test_a_callback_on_one_process_waits_for_no_other(expect_success):
    code = """
    if index == 0:
        signal.alarm(60)
        assert jax.jit(lambda x: jax.pure_callback(np.negative, x, x))(np.float32(2)) == -2
        signal.alarm(0)
    assert_shards(add_up(ones), np.full(2, 2))
    """
    expect_success(SUMMING + code)


def test_a_forked_child_is_refused_and_leaves_for_nobody(expect_success):
    code = """
    if index == 0:
        if (child := os.fork()) == 0:
            import ctypes
            signal.alarm(60)
            with pytest.raises(Exception, match="fork"):
                add_up(ones).block_until_ready()
            ctypes.CDLL(None).exit(0)
        assert os.waitpid(child, 0)[1] == 0
    assert_shards(add_up(ones), np.full(2, 2))
    """
    expect_success(SUMMING + code)
