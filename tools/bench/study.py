"""Measures Treadle against the machine's peak, against itself in other settings, and against more peers.

Every measurement has a fresh process. Each study prints a table in Markdown.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.extend
import numpy as np

import measure
import suite
import treadle
from check import check
from compare import TUNED_FLAGS, Metrics, RunFailed, median, run_once
from scaling import WORKERS

HERE = Path(__file__).parent
PEERS_PYTHON = HERE.parents[1] / ".venv-peers/bin/python"
DENSE_MODELS = ("gpt2_prefill", "minilm_encoder", "resnet50", "mobilenet_v2")
GROWTH = 10

Cells = dict[str, float | str]


@dataclass
class Outcome:
    rounds: list[Metrics]
    results: list[np.ndarray]

    def __getitem__(self, key: str) -> float:
        return median(self.rounds, key) or float("nan")


@dataclass
class Subject:
    module: str
    name: str
    rounds: int
    timeout: float

    def measure(self, platform: str = "treadle", scale: int = 1, peer: str = "", **variables: str) -> Outcome:
        script = (
            [str(PEERS_PYTHON), str(HERE / "measure_peer.py"), peer] if peer else [sys.executable, measure.__file__]
        )
        command = [*script, self.module, self.name]
        runs = [run_once(command, platform, variables, self.timeout, scale) for _ in range(self.rounds)]
        return Outcome([metrics for metrics, _ in runs], runs[-1][1])


def measure_peak() -> float:
    """The machine's f32 FLOP/s on all cores, as a profile measures it."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        with treadle.profile(trace):
            np.asarray(jax.numpy.tanh(np.ones(1 << 20, np.float32)))
        return float(json.loads(trace.read_text())["otherData"]["flopsPerSecond"])


def shape_of(variable: Any) -> tuple[int, ...]:
    return tuple(variable.aval.shape)


def count_product_flops(jaxpr: jax.extend.core.Jaxpr) -> float:
    """Two for each multiply-add of the products and convolutions that the program has as it is written."""
    total = 0.0
    for equation in jaxpr.eqns:
        options = equation.params
        if equation.primitive.name == "dot_general":
            terms = np.take(shape_of(equation.invars[0]), options["dimension_numbers"][0][0]).prod()
        elif equation.primitive.name == "conv_general_dilated":
            terms = np.take(shape_of(equation.invars[1]), options["dimension_numbers"][1][1:]).prod()
        else:
            inner = sum(map(count_product_flops, jax.extend.core.jaxprs_in_params(options)))
            total += options.get("length", 1) * inner
            continue
        total += 2.0 * terms * np.prod(shape_of(equation.outvars[0]))
    return total


def peak(subject: Subject) -> Cells:
    """Products as a share of the f32 peak, which is measured just before and just after."""
    fn, args = suite.load(subject.module, subject.name)
    flops = count_product_flops(jax.make_jaxpr(fn)(*args).jaxpr)
    before, run_ms, after = measure_peak(), subject.measure()["run_ms"], measure_peak()
    rate, limit = flops / run_ms * 1e3, max(before, after)
    return {"ms": run_ms, "GFLOP/s": rate / 1e9, "Peak": limit / 1e9, "Share, %": 100 * rate / limit}


def avx2(subject: Subject) -> Cells:
    """Code for x86-64-v3 beside code for the host, with its results compared with XLA's."""
    native, narrow = subject.measure(), subject.measure(TREADLE_TARGET_CPU="x86-64-v3")
    problem = check(narrow.results, subject.measure("cpu").results)[1]
    times: Cells = {"Native, ms": native["run_ms"], "AVX2, ms": narrow["run_ms"]}
    return times | {"Ratio": narrow["run_ms"] / native["run_ms"], "Results": f"WRONG: {problem}" if problem else "ok"}


def threads(subject: Subject) -> Cells:
    """The gain from a second thread, and whether 1, 2 and 5 threads give the same bits."""
    one, two, five = (subject.measure(TREADLE_THREADS=count) for count in "125")
    bits = {tuple(result.tobytes() for result in outcome.results) for outcome in (one, two, five)}
    times: Cells = {"1 thread, ms": one["run_ms"], "2 threads, ms": two["run_ms"]}
    return times | {"Ratio": one["run_ms"] / two["run_ms"], "Bits": "same" if len(bits) == 1 else "WRONG: they differ"}


def growth(subject: Subject) -> Cells:
    """How many times the time and the memory grow at ten times the batch or the steps."""
    small, large = subject.measure(), subject.measure(scale=GROWTH)
    return {
        "ms": small["run_ms"],
        "At ten times, ms": large["run_ms"],
        "Time ratio": large["run_ms"] / small["run_ms"],
        "Memory ratio": large["rss_mb"] / small["rss_mb"],
    }


def scaling(subject: Subject) -> Cells:
    """A model of the gain from more workers at ten times the batch, and the measured gain on this machine's cores."""
    cores = len(os.sched_getaffinity(0))
    command = [sys.executable, str(HERE / "scaling.py"), subject.module, subject.name]
    metrics, (limits,) = run_once(command, "treadle", {"TREADLE_THREADS": str(cores)}, subject.timeout, GROWTH)
    cells: Cells = {f"Measured on {cores}": metrics["measured gain"]}
    cells |= {f"Model, {count}": metrics[f"gain on {count}"] for count in sorted({cores, *WORKERS})}
    return cells | {"Pool's cost, us": metrics["fork_us"], f"Limits on {WORKERS[-1]}": "; ".join(limits)}


def peers(subject: Subject) -> Cells:
    """Run time in ms. ONNX Runtime takes the dense models, with their weights as constants."""
    own = subject.measure()
    xla = min(subject.measure("cpu", XLA_FLAGS=flags)["run_ms"] for flags in ("", TUNED_FLAGS))
    cells: Cells = {"Treadle": own["run_ms"], "XLA": xla, "IREE": "", "ONNX Runtime": ""}
    for title, peer in (("IREE", "iree"), ("ONNX Runtime", "onnxruntime"))[: 1 + (subject.name in DENSE_MODELS)]:
        try:
            outcome = subject.measure("cpu", peer=peer)
            cells[title] = "differs" if check(outcome.results, own.results)[1] else outcome["run_ms"]
        except RunFailed as failure:
            cells[title] = "timed out" if "took more" in str(failure) else "failed"
    return cells


STUDIES: dict[str, Callable[[Subject], Cells]] = {
    study.__name__: study for study in (peak, avx2, threads, growth, scaling, peers)
}


def tabulate(rows: dict[str, Cells]) -> Iterator[str]:
    def show(cell: float | str) -> str:
        return cell if isinstance(cell, str) else f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"

    titles = list(dict.fromkeys(title for cells in rows.values() for title in cells))
    yield f"| Workload | {' | '.join(titles)} |"
    yield "|---|" + "--:|" * len(titles)
    for name, cells in rows.items():
        yield f"| `{name}` | {' | '.join(show(cells.get(title, '')) for title in titles)} |"
    if all("Ratio" in cells for cells in rows.values()):
        mean = statistics.geometric_mean(float(cells["Ratio"]) for cells in rows.values())
        yield f"| Geometric mean | {' | '.join(show(mean) if title == 'Ratio' else '' for title in titles)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(STUDIES)} (default: all)")
    parser.add_argument("--suite", default="workloads", metavar="MODULE")
    parser.add_argument(
        "--only", metavar="NAME,...", help="workloads to run (default: all; for peak, the dense models)"
    )
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=300, help="seconds allowed to each process (default: 300)")
    options = parser.parse_args()
    known = suite.names(options.suite)
    names = options.only.split(",") if options.only else known
    if unknown := (set(names) - set(known)) | (set(options.studies) - set(STUDIES)):
        parser.error(f"unknown {', '.join(sorted(unknown))}; choose from {', '.join([*STUDIES, *known])}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    jax.config.update("jax_platforms", "treadle")
    is_wrong = False
    for title in options.studies or STUDIES:
        chosen = [name for name in names if title != "peak" or options.only or name in DENSE_MODELS]
        rows: dict[str, Cells] = {}
        for name in chosen:
            try:
                rows[name] = STUDIES[title](Subject(options.suite, name, options.rounds, options.timeout))
            except RunFailed as failure:
                rows[name] = {"Problem": f"WRONG: {failure}"}
            is_wrong |= any(str(cell).startswith("WRONG") for cell in rows[name].values())
            print(f"{title}: {name} ({len(rows)} of {len(chosen)})", file=sys.stderr)
        if rows:
            print(f"## {title}\n\n{STUDIES[title].__doc__}\n", *tabulate(rows), "", sep="\n", flush=True)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
