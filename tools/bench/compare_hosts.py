"""Compares the transformer training step on the four hosts of hosts.py with XLA, which uses its own collectives."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

import hosts
import measure
import sharded_workloads
from check import check
from workloads.common import Workload
from workloads.training import transformer_train

NAMES = ("data_parallel", "fully_sharded")
STEPS = 9


def compile_step(workload: Workload, name: str) -> tuple[Any, str | None]:
    """Returns a call of the step, and how this process's shards of its results differ from those of one device."""
    fn, args = sharded_workloads.place(workload, *sharded_workloads.AXES[name])
    # The new state is sharded as the old one is, and the loss as the step's number.
    shardings = jax.tree.map(lambda x: x.sharding, (*args[:4], args[3]))
    compiled = jax.jit(fn, out_shardings=shardings).lower(*args).compile()
    alone = jax.jit(fn)(*jax.device_put(workload[1], jax.local_devices()[0]))
    shards = [x.addressable_shards[0] for x in jax.tree.leaves(compiled(*args))]
    wanted = [np.asarray(x)[shard.index] for x, shard in zip(jax.tree.leaves(alone), shards, strict=True)]
    return lambda: compiled(*args), check([np.asarray(shard.data) for shard in shards], wanted)[1]


def measure_on_host(folder: Path) -> None:
    jax.distributed.initialize()
    results = {}
    for name in NAMES:
        step, problem = compile_step(transformer_train(), name)
        results[name] = measure.median_ms(step, calls=STEPS, seconds=0), problem
    (folder / str(jax.process_index())).write_text(json.dumps(results))


def measure_platform(platform: str, delay_ms: float) -> dict[str, tuple[float, str | None]]:
    """The slowest host's time, and any host's problem."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, hosts.__file__, f"--delay-ms={delay_ms}", sys.executable, __file__, "--host", folder]
        variables = {"JAX_PLATFORMS": platform, "TREADLE_THREADS": "1"}
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=600)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        each = [json.loads(file.read_text()) for file in Path(folder).iterdir()]
    return {
        name: (max(host[name][0] for host in each), next(filter(None, (host[name][1] for host in each)), None))
        for name in NAMES
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay-ms", type=float, default=1, help="of each packet, one way (default: 1)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--host", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.host:
        measure_on_host(options.host)
        return 0
    rounds = [[measure_platform(side, options.delay_ms) for side in ("cpu", "treadle")] for _ in range(options.rounds)]
    print("| | Run, ms: XLA | Treadle | Ratio | Results |\n|---|--:|--:|--:|---|")
    is_wrong = False
    for name in NAMES:
        xla, own = (statistics.median(sides[side][name][0] for sides in rounds) for side in (0, 1))
        problem = next(filter(None, (sides[1][name][1] for sides in rounds)), None)
        print(f"| `{name}` | {xla:.0f} | {own:.0f} | {xla / own:.2f}x | {f'WRONG: {problem}' if problem else 'ok'} |")
        is_wrong |= bool(problem)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
