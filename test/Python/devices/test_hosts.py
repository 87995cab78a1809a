"""JAX on four hosts that talk by TCP. They are network namespaces, which tools/bench/hosts.py makes."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import hosts

HERE = Path(__file__).parent
LAUNCHERS = {4: "mpirun", 5: HERE.parents[2] / ".openmpi5/bin/mpirun"}
PRELUDE = """
import os, signal, subprocess, time, jax, numpy as np
jax.distributed.initialize()
from jax import lax
from sharded import *
index = jax.process_index()
"""

pytestmark = pytest.mark.skipif(not hosts.is_possible(), reason="this system forbids namespaces or TUN devices")


@pytest.fixture
def start(tmp_path):
    """Starts code on each host, with its output going to the file `log`."""
    started = []

    def start(code, version, delay_ms=0, **variables):
        if not shutil.which(LAUNCHERS[version]):
            pytest.skip("tools/dev installs Open MPI 5 only where there is micromamba")
        (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(code))
        variables |= {"PYTHONPATH": f"{HERE}:{Path(hosts.__file__).parent}", "TMPDIR": str(tmp_path)}
        options = [f"--delay-ms={delay_ms}", f"--mpirun={LAUNCHERS[version]}"]
        command = [sys.executable, hosts.__file__, *options, sys.executable, "-u", "script.py"]
        with (tmp_path / "log").open("w") as log:
            started.append(subprocess.Popen(command, env=os.environ | variables, cwd=tmp_path, stdout=log, stderr=log))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("version", "delay_ms"), [(4, 1), (5, 0)])
def test_steps_match_one_process(start, tmp_path, version, delay_ms):
    code = """
    import socket
    from compare_hosts import NAMES, compile_step
    from workloads.common import Init
    from workloads.language import init_transformer
    from workloads.training import make_train_step

    assert (socket.gethostname(), jax.device_count()) == (f"host{index}", 4)
    check_collectives(5003)
    check_overlap()
    init = Init(7)
    params = init_transformer(init, 104, 20, 32, 2)
    moments = jax.tree.map(lambda p: init.uniform(*p.shape, low=1e-7, high=1e-6), params)
    arguments = params, moments, moments, np.array(100, np.int32), init.integers(8, 21, high=104)
    for name in NAMES:
        assert compile_step((make_train_step(heads=2), arguments), name)[1] is None
    print("finished")
    """
    status, log = start(code, version, delay_ms).wait(240), (tmp_path / "log").read_text()
    assert (status, log.count("finished")) == (0, 4), log


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_ended(lock):
    with lock.open() as file, contextlib.suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


CUT_OFF = "subprocess.run('ip link set eth0 down'.split())"
KILLED = "os.kill(os.getppid(), signal.SIGKILL); os.kill(os.getpid(), signal.SIGKILL)"


@pytest.mark.parametrize(("version", "fault"), [(5, CUT_OFF), (4, KILLED), (5, KILLED), (4, CUT_OFF)])
def test_when_a_host_is_lost_every_other_process_ends(start, tmp_path, version, fault):
    code = f"""
    import fcntl, threading
    lock = open(f"lock{{index}}", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    mean, x = on_each(lambda x: lax.pmean(x, "d")), put(np.ones((4, 1 << 21), np.float32), P("d"))
    x = mean(x).block_until_ready()

    def fail():
        open("failed", "w").close()
        {fault}

    if index == 2:
        threading.Timer(0.3, fail).start()
    while True:
        x = mean(x).block_until_ready()
    """
    launcher = start(code, version, TREADLE_PEER_TIMEOUT="10")
    wait_until((tmp_path / "failed").exists, 120)
    # The limit is 10 s and 10 more to end in, and the rest is for a busy machine.
    wait_until(lambda: all(has_ended(tmp_path / f"lock{index}") for index in (0, 1, 3)), 50)
    if fault == CUT_OFF:
        wait_until(lambda: "ending without a process that does not answer" in (tmp_path / "log").read_text(), 10)
        assert "waited 10 s for another process" in (tmp_path / "log").read_text()
    else:
        # The launcher of version 5 may report success when one of its own daemons is killed.
        assert launcher.wait(30) != 0 or version == 5
