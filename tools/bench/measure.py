"""Measures one row of compare.py on the platform in JAX_PLATFORMS: ``measure.py SUITE NAME RESULT_FILE [SCALE]``."""

import contextlib
import os
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import suite

Measurement = tuple[dict[str, float], Any]

EAGER_UNARY = """abs negative sqrt exp log log1p tanh sin cos floor sign square sum mean var max argmax cumsum sort
argsort transpose ravel flip tril diagonal trace zeros_like isnan diff median""".split()
EAGER_BINARY = """add subtract multiply divide power maximum remainder arctan2 logaddexp hypot less equal matmul outer
kron append""".split()
EAGER_OTHER = (
    jax.nn.softmax,
    jax.nn.gelu,
    lambda x: x[1:5, ::2],
    lambda x: x.astype(jnp.int32),
)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return (time.perf_counter() - start) * 1e3, result


def median_ms(call: Callable[[], Any], calls: int, seconds: float) -> float:
    """Makes at least ``calls`` calls, for at least ``seconds``. Freeing the results is part of a call."""

    def run() -> None:
        jax.block_until_ready(call())

    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < calls or time.perf_counter() < deadline:
        times.append(timed(run)[0])
    return statistics.median(times)


def steady_ms(call: Callable[[], Any]) -> float:
    median_ms(call, calls=1, seconds=0.15)
    return median_ms(call, calls=5, seconds=0.5)


def peak_rss_mb() -> float:
    # ru_maxrss would inherit the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def feeding_back(compiled: Callable[..., Any], args: tuple[Any, ...]) -> Callable[[], Any]:
    """As in training, a tree of results that is like an argument takes its place, so addresses change."""

    def describe(tree: Any) -> Any:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]

    def split(results: Any) -> list[Any]:
        return [results, *(results if isinstance(results, tuple | list) else ())]

    state, parts = list(args), [describe(part) for part in split(compiled(*args))]
    sources = {i: parts.index(kind) for i, kind in enumerate(map(describe, args)) if len(kind[1]) > 1 and kind in parts}

    def step() -> Any:
        results = split(compiled(*state))
        for position, source in sources.items():
            state[position] = results[source]
        return results[0]

    return step


def workload(module: str, name: str, scale: int) -> Measurement:
    fn, args = suite.load(module, name, scale)
    leaves, tree = jax.tree.flatten(args)
    del args
    for i in range(len(leaves)):  # Host copies are dropped one by one, so the weights count once.
        leaves[i] = jax.device_put(leaves[i]).block_until_ready()
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Restarts the peak: building is not measured.
    args = jax.tree.unflatten(tree, leaves)
    compile_ms, compiled = timed(jax.jit(fn).lower(*args).compile)
    first_ms = median_ms(lambda: compiled(*args), calls=1, seconds=0)
    run_ms = steady_ms(
        feeding_back(compiled, args) if "cuda" in os.environ["JAX_PLATFORMS"] else lambda: compiled(*args)
    )
    metrics = {"compile_ms": compile_ms, "first_ms": first_ms, "run_ms": run_ms, "rss_mb": peak_rss_mb()}
    return metrics, compiled(*args)


def dispatch() -> Measurement:
    """One call of a tiny jitted function, waited for."""
    fn, x = jax.jit(lambda x: x + 1), jax.device_put(np.arange(8, dtype=np.float32))
    return {"run_ms": steady_ms(lambda: fn(x))}, fn(x)


def eager_50_ops() -> Measurement:
    """The first calls of 50 distinct operations outside jit, as at the top of a notebook."""
    x, y = jax.device_put(list(np.random.default_rng(0).uniform(0.5, 4, (2, 12, 12)).astype(np.float32)))
    unary = [getattr(jnp, name) for name in EAGER_UNARY] + list(EAGER_OTHER)
    binary = [getattr(jnp, name) for name in EAGER_BINARY]
    run_ms, results = timed(lambda: jax.block_until_ready([op(x) for op in unary] + [op(x, y) for op in binary]))
    return {"run_ms": run_ms}, results


LATENCY = {"dispatch": dispatch, "eager_50_ops": eager_50_ops}


def main(module: str, name: str, result_file: str, scale: str = "1") -> None:
    if jax.devices() != jax.devices(os.environ["JAX_PLATFORMS"]):
        sys.exit(f"JAX chose the platform {jax.default_backend()}")
    metrics, results = LATENCY[name]() if name in LATENCY else workload(module, name, int(scale))
    Path(result_file).write_bytes(pickle.dumps((metrics, [np.asarray(x) for x in jax.tree.leaves(results)])))


if __name__ == "__main__":
    main(*sys.argv[1:])
