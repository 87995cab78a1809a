"""Checks that a program's results depend neither on the number of threads nor on LLVM's optimisations.

A program is traced only once, and its compiled code is loaded into one more client for each number of threads.
"""

import functools
import os
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import serialize_executable
from jaxlib import xla_client

THREAD_COUNTS = 1, 2, 5
# The JIT leaves a program unoptimised only if it runs in a microsecond, and so cannot read or write this much.
MAX_UNOPTIMISED_BYTES = 256 * 1024


@functools.cache
def get_client(threads: int) -> xla_client.Client:
    with mock.patch.dict(os.environ, TREADLE_THREADS=str(threads)):
        return xla_client.make_c_api_client("treadle", {"name": jax.default_backend()})


def to_bytes(arrays: Any) -> list[bytes]:
    return [np.asarray(x).tobytes() for x in jax.tree.leaves(arrays)]


def assert_same_bits(lowered: jax.stages.Lowered, arguments: tuple[Any, ...], results: Any) -> None:
    """`results` are what `lowered.compile()` has given for `arguments`."""
    compiled, expected = lowered.compile(), to_bytes(results)
    if sum(map(len, to_bytes(arguments) + expected)) <= MAX_UNOPTIMISED_BYTES:
        with mock.patch.dict(os.environ, TREADLE_QUICK_COMPILE="0"):
            # The option only keeps JAX from returning the executable that it has.
            compiled = lowered.compile({"xla_backend_optimization_level": 3})
    serialized = serialize_executable.serialize(compiled)
    for threads in THREAD_COUNTS:
        client = get_client(threads)
        device = client.devices()[0]
        loaded = serialize_executable.deserialize_and_load(*serialized, client, [device])
        is_same = to_bytes(loaded(*jax.device_put(arguments, device))) == expected
        assert is_same, f"optimised code on {threads} threads gives other bits"
