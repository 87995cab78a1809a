"""Compares one MiniLM program for all batches and lengths with programs compiled for each shape."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

import treadle
from workloads.language import minilm_encoder

SHAPES = "1x1 1x8 1x32 1x128 1x512 3x77 4x16 8x128 13x23 16x64 32x1 32x8 32x128 32x512"
BOUNDS = "1..32x1..512"


def measure(calls: list[Callable[[], object]], seconds: float) -> list[float]:
    """The least time of each call. They take turns, so that noise hits all alike."""
    best, end, rounds = [float("inf")] * len(calls), time.monotonic() + seconds, 0
    while (rounds := rounds + 1) <= 3 or time.monotonic() < end:
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES.split(), help="batch x length, as in 8x128")
    parser.add_argument("--seconds", type=float, default=2, help="for each shape")
    options = parser.parse_args()

    encode, (params, _, _) = minilm_encoder()
    shape = jax.export.symbolic_shape("batch, length", constraints=["length <= 512"])
    model = jax.jit(lambda ids, mask, params: encode(params, ids, mask))
    types = jax.ShapeDtypeStruct(shape, np.int32), jax.ShapeDtypeStruct(shape, bool)
    source = jax.export.export(model, platforms=["cpu"])(*types, params).mlir_module_serialized
    with tempfile.TemporaryDirectory() as folder:
        paths = jax.tree.leaves_with_path(params)
        file = Path(folder, "weights.npz")
        np.savez(file, **{jax.tree_util.keystr(path, simple=True, separator="."): array for path, array in paths})
        weights = treadle.Weights(file)
    client, random = treadle.Client(), np.random.default_rng(0)

    def build(sizes: str) -> treadle.Program:
        return client.compile(source, shapes={"ids": sizes, "mask": sizes}, weights=weights)

    bounded, ratios = build(BOUNDS), []
    print("| Batch x length | Exact ms | Bounded ms | Ratio |\n|---|--:|--:|--:|")
    for sizes in options.shapes:
        exact = build(sizes)
        tokens = random.integers(30522, size=exact.argument_types[0].shape, dtype=np.int32)
        calls: list[Callable[[], object]] = [partial(program, tokens, tokens >= 0) for program in (exact, bounded)]
        np.testing.assert_allclose(bounded(tokens, tokens >= 0), exact(tokens, tokens >= 0), atol=1e-5)
        fixed, varying = measure(calls, options.seconds)
        ratios.append(varying / fixed)
        print(f"| {sizes} | {fixed * 1e3:.2f} | {varying * 1e3:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    fixed, varying = measure([partial(build, "8x128"), partial(build, BOUNDS)], options.seconds)
    print(f"Compiling: {fixed:.2f} s for 8x128, {varying:.2f} s for {BOUNDS}, ratio {varying / fixed:.2f}")


if __name__ == "__main__":
    main()
