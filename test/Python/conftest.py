"""Runs every test on Treadle, with the IR verified after each pass."""

import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import zlib
from collections import defaultdict
from pathlib import Path

import pytest

os.environ["JAX_PLATFORMS"] = os.environ.get("TREADLE_TEST_PLATFORM", "treadle")
os.environ["TREADLE_VERIFY_EACH"] = "1"
# A background job ignores Ctrl-C, and so would the endless programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--sample", action="store_true", help="run a third of each test's cases, unless TREADLE_TEST_SLOW")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("sample") or "TREADLE_TEST_SLOW" in os.environ:
        return
    cases = defaultdict(list)
    # In their own order, every third case would often have the same value of one parameter.
    for item in sorted(items, key=lambda item: zlib.crc32(item.name.encode())):
        cases[item.path, item.originalname].append(item)
    kept = {item for of_test in cases.values() for item in of_test[::3]}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session")
def build_folder():
    return Path(__file__).parents[2] / "build"


@pytest.fixture(scope="session")
def conformance_data():
    """The folder of other projects' test cases."""
    if not (folder := os.environ.get("TREADLE_CONFORMANCE_DATA")):
        pytest.skip("TREADLE_CONFORMANCE_DATA is not set; see docs/conformance.md")
    return Path(folder)


@pytest.fixture(scope="session")
def llvm_folder(build_folder):
    cache = (build_folder / "CMakeCache.txt").read_text()
    return Path(re.search(r"^MLIR_DIR:\w+=(.*)", cache, re.MULTILINE)[1]).parents[2]


@pytest.fixture(scope="session")
def prefix(build_folder, tmp_path_factory):
    """An installed tree that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", build_folder, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "second")


@pytest.fixture
def python():
    """Runs code in a new interpreter. A variable given as None is unset."""

    def run(code, **variables):
        environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
        command = [sys.executable, "-c", textwrap.dedent(code)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def execution_suite():
    """Runs the execution tests again, with other options of pytest and other variables."""
    tests = Path(__file__).with_name("execution")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", tests]
    command += ["--ignore", tests / "test_configurations.py"]

    def run(*options, **variables):
        return subprocess.run([*command, *options], env=os.environ | variables, capture_output=True, text=True)

    return run


@pytest.fixture
def mpi_variables():
    """With these, `mpirun` works for any user on any number of cores, and talks only within this machine."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = {"plm": "isolated", "pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo"}
    options |= {"rmaps_base_oversubscribe": "1", "hwloc_base_binding_policy": "none"}
    return {f"OMPI_MCA_{name}": value for name, value in options.items()} | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "MPIEXEC_TIMEOUT": "240",
        # For `join` in devices/sharded.py.
        "COORDINATOR_PORT": str(port),
    }
