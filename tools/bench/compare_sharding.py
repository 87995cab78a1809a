"""Compares the transformer training step on two devices with XLA, and then compiles a wider one for many."""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

import compare
import sharded_workloads
from workloads.common import Init
from workloads.language import init_transformer
from workloads.training import make_train_step

COMPILER = Path(__file__).parents[2] / "build/bin/treadle-compile"


class Shapes(Init):
    """Gives arrays that take no memory."""

    def uniform(self, *shape: int, low: float, high: float) -> np.ndarray:
        return np.broadcast_to(np.float32(0), shape)


def export_wide_step(sizes: tuple[int, int], file: Path) -> int:
    """Width 4,096 in 32 heads, on 256 x 128 tokens. Returns the bytes of one device's arguments."""
    mesh = AbstractMesh(sizes, ("data", "model"), (AxisType.Auto,) * 2)

    def describe(array: np.ndarray, axes: PartitionSpec) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=NamedSharding(mesh, axes))

    params = jax.tree.map_with_path(
        lambda path, x: describe(x, sharded_workloads.choose_axes(path, x, "data", "model")),
        init_transformer(Shapes(0), 2048, 128, 4096, 4),
    )
    step = describe(np.array(0, np.int32), PartitionSpec())
    arguments = params, params, params, step, describe(np.zeros((256, 129), np.int32), PartitionSpec("data"))
    lowered = jax.jit(make_train_step(heads=32)).trace(*arguments).lower(lowering_platforms=("cpu",))
    file.write_text(lowered.as_text())
    return sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in jax.tree.leaves(arguments))


def study_meshes(rounds: int) -> None:
    print("\n| Mesh | Compile ms | Arguments MB | Arena MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for sizes in (2, 4), (32, 32):
            program = Path(folder, "step.mlir")
            arguments = export_wide_step(sizes, program)
            command = [str(COMPILER), str(program), "--devices", str(math.prod(sizes)), "-o"]
            times = []
            for _ in range(rounds):
                start = time.perf_counter()
                subprocess.run([*command, str(Path(folder, "step.o"))], check=True)
                times.append(time.perf_counter() - start)
            planned = subprocess.check_output([*command, "-", "--emit", "buffers"], text=True)
            arena = int(re.findall(r"\) arena (\d+)", planned)[0])
            figures = f"{np.median(times) * 1e3:.0f} | {arguments / 1e6:.1f} | {arena / 1e6:.0f}"
            print(f"| {sizes[0]} x {sizes[1]} | {figures} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    os.environ.update(JAX_NUM_CPU_DEVICES="2", TREADLE_CPU_DEVICES="2")
    names = sharded_workloads.WORKLOADS
    rows = [compare.compare("sharded_workloads", name, "cpu", "treadle", options.rounds, 300) for name in names]
    print(compare.table(rows, "cpu", "treadle"))
    study_meshes(options.rounds)
    return int(any(row.problem for row in rows))


if __name__ == "__main__":
    sys.exit(main())
