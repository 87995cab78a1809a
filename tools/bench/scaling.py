"""Predicts how a workload scales to more threads than this machine has.

``scaling.py SUITE NAME RESULT_FILE SCALE`` is run like measure.py. With ``TREADLE_MODEL_THREADS``, a profile cuts each
parallel loop as the pool would for so many threads, and times the chunks on one. The pool's schedule is then replayed.
docs/performance.md says what this model leaves out.
"""

import functools
import heapq
import json
import math
import os
import pickle
import statistics
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

import measure
import suite
import treadle

WORKERS = (8, 16, 64)
# Twelve channels of DDR5, as one socket of a server has. A kernel that fits its threads' caches is not bound by it.
BYTES_PER_SECOND, CACHE_BYTES_PER_THREAD = 400e9, 2**20
# Two cores that share a cache pass a loop on sooner than most cores of a server can.
MIN_FORK_SECONDS = 0.5e-6
ROUNDS, LISTED = 3, 2

Trace = dict[str, Any]


def replay(chunks: Sequence[float], threads: int) -> float:
    """When the last chunk ends. As in ThreadPool.cpp, a thread runs its own, and then steals from the back."""
    each = len(chunks) // threads
    seats = [deque(chunks[rank * each : (rank + 1) * each]) for rank in range(threads)]
    clocks, now = [(0.0, rank) for rank in range(threads)], 0.0
    while clocks:
        now, rank = heapq.heappop(clocks)
        distances = range(threads) if rank == 0 else [d for d in (0, 1, 2, 4, 8, 16, 32) if d < threads]
        if seat := next(filter(None, (seats[(rank + distance) % threads] for distance in distances)), None):
            heapq.heappush(clocks, (now + (seat.popleft() if seat is seats[rank] else seat.pop()), rank))
    return now


def predict(loop: dict[str, Any], fork_seconds: float) -> float:
    """The seconds of all the runs of one loop. Starting and ending it costs `fork_seconds` for each doubling."""
    threads, count = loop["threads"], loop["count"]
    seconds: float = replay(loop["chunks"], threads) + count * fork_seconds * math.log2(threads)
    if loop["bytes"] > threads * CACHE_BYTES_PER_THREAD:
        seconds = max(seconds, count * loop["bytes"] / BYTES_PER_SECOND)
    return seconds


def trace(call: Callable[[], Any], model_threads: int | None = None) -> Trace:
    variables = {"TREADLE_MODEL_THREADS": str(model_threads)} if model_threads else {}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, variables):
        with treadle.profile(path := Path(folder, "trace.json")):
            jax.block_until_ready(call())
        recorded: Trace = json.loads(path.read_text())
        return recorded


def get_events(recorded: Trace, kind: str) -> list[dict[str, Any]]:
    return [event for event in recorded["traceEvents"] if event.get("cat") == kind]


def measure_fork_seconds() -> float:
    """What the pool adds to a short loop, for each doubling of its threads."""
    # There is little data, so little moves between caches. The pool tries a loop on one thread only if the same loop
    # comes again soon.
    function = jax.jit(lambda arrays: [functools.reduce(lambda x, _: jax.numpy.tanh(x), range(16), x) for x in arrays])
    arrays = jax.device_put([np.ones(2048 + 16 * number, np.float32) for number in range(80)])

    def call() -> Any:
        return [jax.block_until_ready(function(arrays)) for _ in range(5)]

    call()
    alone = {loop["name"]: loop["chunks"][0] / loop["count"] for loop in trace(call, 1)["otherData"]["loops"]}
    costs = [
        (event["dur"] / 1e6 - alone[event["name"]] / threads) / math.log2(threads)
        for event in get_events(trace(call), "kernel")
        if (threads := event["args"]["threads"]) > 1
    ]
    return max(float(statistics.median(costs or [0])), MIN_FORK_SECONDS)


def find_serial_parts(recorded: Trace) -> dict[str, float]:
    """The seconds outside parallel loops, for each call's target and for the rest of the program."""
    rest = "tiny kernels and control flow"
    parts = defaultdict(float, {rest: sum(event["dur"] for event in get_events(recorded, "run")) / 1e6})
    for event in get_events(recorded, "call"):
        parts[event["name"].split()[0]] += event["dur"] / 1e6
        parts[rest] -= event["dur"] / 1e6
    for loop in recorded["otherData"]["loops"]:
        parts[loop["name"] if loop["name"] in parts else rest] -= loop["total"]
    return parts


def model(traces: Sequence[Trace], fork_seconds: float) -> dict[str, float]:
    """The predicted seconds of each kernel and call. Noise only adds time, so each chunk counts with its least."""
    serial = [find_serial_parts(recorded) for recorded in traces]
    parts = defaultdict(float, {name: min(each[name] for each in serial) for name in serial[0]})
    for rounds in zip(*(recorded["otherData"]["loops"] for recorded in traces), strict=True):
        loop = rounds[0] | {"chunks": np.min([each["chunks"] for each in rounds], axis=0).tolist()}
        parts[f"{loop['name']} on {loop['threads']}"] += predict(loop, fork_seconds)
    return parts


def main(module: str, name: str, result_file: str, scale: str) -> None:
    fork_seconds, cores = measure_fork_seconds(), int(os.environ["TREADLE_THREADS"])
    fn, args = suite.load(module, name, int(scale))
    args = jax.device_put(args)
    call = functools.partial(jax.jit(fn).lower(*args).compile(), *args)
    jax.block_until_ready(call())
    traces: dict[int, list[Trace]] = {count: [] for count in (1, cores, *WORKERS)}
    measured = []
    for _ in range(ROUNDS):
        for count, own in traces.items():
            own.append(trace(call, count))
        measured += [measure.timed(lambda: jax.block_until_ready(call()))[0] / 1e3 for _ in range(2)]
    parts = {count: model(own, fork_seconds) for count, own in traces.items()}
    seconds = {count: sum(own.values()) for count, own in parts.items()}
    metrics = {f"gain on {count}": seconds[1] / own for count, own in seconds.items()}
    metrics |= {"measured gain": seconds[1] / min(measured), "fork_us": fork_seconds * 1e6}
    limits = sorted(parts[WORKERS[-1]].items(), key=lambda part: -part[1])[:LISTED]
    words = [f"{own / seconds[WORKERS[-1]]:.0%} `{part}`" for part, own in limits]
    Path(result_file).write_bytes(pickle.dumps((metrics, [np.array(words)])))


if __name__ == "__main__":
    main(*sys.argv[1:])
