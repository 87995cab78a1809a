"""Compares a JAX platform with XLA: results, compile time, run time and memory.

Every measurement has a fresh process, and the two sides take turns to go first. Figures are
medians over the rounds. A ratio is peer / tested, so above 1 the tested platform is better.
XLA:CPU runs twice, with its default and with tuned flags, and its better run time counts.
"""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

import measure
import suite
from check import check

TUNED_FLAGS = "--xla_cpu_experimental_ynn_fusion_type= --xla_cpu_prefer_vector_width=512"
COLUMNS = {"compile_ms": "compile ms", "first_ms": "first run ms", "run_ms": "run ms", "rss_mb": "peak RSS MiB"}

Metrics = dict[str, float]


class RunFailed(Exception):
    pass


@dataclass
class Row:
    name: str
    peer: list[Metrics] = field(default_factory=list)
    tuned: list[Metrics] = field(default_factory=list)
    tested: list[Metrics] = field(default_factory=list)
    error: float | None = None
    problem: str | None = None

    def peer_figure(self, key: str) -> float | None:
        sides = (self.peer, self.tuned) if key == "run_ms" else (self.peer,)
        return min((x for side in sides if (x := median(side, key)) is not None), default=None)

    def ratio(self, key: str) -> float | None:
        peer, tested = self.peer_figure(key), median(self.tested, key)
        return None if self.problem or peer is None or tested is None else peer / tested

    def spread(self) -> float:
        """The wider of the two sides' ranges of run time over the rounds, relative to the median."""
        sides = ([m["run_ms"] for m in side] for side in (self.peer, self.tested))
        return max((max(times) - min(times)) / statistics.median(times) for times in sides)


def median(rounds: list[Metrics], key: str) -> float | None:
    values = [metrics[key] for metrics in rounds if key in metrics]
    return statistics.median(values) if values else None


def run_once(
    command: Sequence[str], platform: str, variables: dict[str, str], timeout: float, scale: int = 1
) -> tuple[Metrics, list[np.ndarray]]:
    """`command` is that of measure.py, or of a script like it, up to the file for its results."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.pickle")
        no_caches = {"JAX_ENABLE_COMPILATION_CACHE": "false", "XDG_CACHE_HOME": folder, "CUDA_CACHE_DISABLE": "1"}
        env = os.environ | no_caches | {"JAX_PLATFORMS": platform, "XLA_FLAGS": ""} | variables
        command = [*command, str(result), str(scale)]
        try:
            done = subprocess.run(command, env=env, capture_output=True, errors="replace", timeout=timeout)
        except subprocess.TimeoutExpired:
            raise RunFailed(f"{platform} took more than {timeout:g} s") from None
        if done.returncode or not result.exists():
            print(done.stderr, file=sys.stderr)
            errors = [line for line in done.stderr.splitlines() if "Error" in line] or done.stderr.splitlines() or [""]
            raise RunFailed(f"{platform} exited with status {done.returncode}: {errors[-1][:160]}")
        metrics, results = pickle.loads(result.read_bytes())
        return metrics, results


def compare(
    module: str,
    name: str,
    peer: str,
    platform: str,
    rounds: int,
    timeout: float,
    scale: int = 1,
    precision: str = "default",
) -> Row:
    row, command = Row(name), [sys.executable, measure.__file__, module, name]
    turns = [("peer", peer, "", row.peer), ("tested", platform, "", row.tested)]
    if peer == "cpu":
        turns.append(("tuned", peer, TUNED_FLAGS, row.tuned))
    for _ in range(rounds):
        results = {}
        for side, side_platform, flags, history in turns:
            try:
                variables = {"XLA_FLAGS": flags, "JAX_DEFAULT_MATMUL_PRECISION": precision}
                metrics, results[side] = run_once(command, side_platform, variables, timeout, scale)
            except RunFailed as failure:
                row.problem = f"FAILED: {failure}"
                return row
            history.append(metrics)
        error, problem = check(results["tested"], results["peer"], has_tf32=precision == "high")
        if problem:
            row.problem = f"WRONG: {problem}"
            return row
        row.error = max(row.error or 0.0, error)
        turns.reverse()
    return row


def geomeans(rows: list[Row]) -> dict[str, float | None]:
    """Over the workloads, without the latency rows. One failed workload leaves no mean to quote."""
    workloads = [row for row in rows if row.name not in measure.LATENCY]

    def geomean(key: str) -> float | None:
        ratios = [ratio for row in workloads if (ratio := row.ratio(key)) is not None]
        return statistics.geometric_mean(ratios) if ratios and len(ratios) == len(workloads) else None

    return {key: geomean(key) for key in COLUMNS}


def table(rows: list[Row], peer: str, platform: str) -> str:
    def figure(x: float | None) -> str:
        return "-" if x is None else f"{x:.0f}" if x >= 100 else f"{x:.3g}"

    def ratio(x: float | None) -> str:
        return "-" if x is None else f"{x:.2f}x"

    lines = [["", *[peer, platform, "ratio"] * len(COLUMNS), "spread", "error", ""]]
    for row in rows:
        cells = [row.name]
        for key in COLUMNS:
            cells += [figure(row.peer_figure(key)), figure(median(row.tested, key)), ratio(row.ratio(key))]
        verdict = ["-", "-", row.problem] if row.problem else [f"{row.spread():.0%}", f"{row.error:.0e}", "ok"]
        lines.append(cells + verdict)
    means = [cell for mean in geomeans(rows).values() for cell in ("", "", ratio(mean))]
    lines.append(["geomean", *means, "", "", f"{sum(not row.problem for row in rows)} of {len(rows)} ok"])

    left, width = max(len(line[0]) for line in lines), max(8, len(platform) + 1)
    title = " " * left + "".join(text.rjust(3 * width) for text in COLUMNS.values())
    body = [name.ljust(left) + "".join(c.rjust(width) for c in cells) + "  " + end for name, *cells, end in lines]
    return "\n".join(line.rstrip() for line in [title, *body])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="workloads", metavar="MODULE")
    parser.add_argument("--platform", default="treadle")
    parser.add_argument("--peer", default="cpu", help="XLA's platform: cpu or cuda")
    parser.add_argument("--only", metavar="NAME,...", help="workloads or latency rows to run (default: all)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's figures here")
    parser.add_argument("--rounds", type=int, default=4, help="an even number balances who goes first (default: 4)")
    parser.add_argument("--timeout", type=float, default=300, help="seconds allowed to each process (default: 300)")
    parser.add_argument("--scale", type=int, default=1, help="multiplies each workload's batch or steps")
    parser.add_argument("--precision", choices=["high", "highest"], help="of both sides' matmuls; high allows TF32")
    options = parser.parse_args()
    # XLA:GPU uses TF32 by default, and Treadle does not.
    precision = options.precision or ("highest" if "cuda" in options.platform + options.peer else "default")

    known = [*suite.names(options.suite), *measure.LATENCY]
    names = options.only.split(",") if options.only else known
    if unknown := set(names) - set(known):
        parser.error(f"unknown {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    rows = []
    for name in names:
        sides = options.peer, options.platform
        rows.append(
            row := compare(options.suite, name, *sides, options.rounds, options.timeout, options.scale, precision)
        )
        times = [
            f"{side} {figure.removesuffix('_ms')} {value:.3g} ms"
            for figure in ("run_ms", "compile_ms")
            for side, value in zip(sides, (row.peer_figure(figure), median(row.tested, figure)), strict=True)
            if value
        ]
        print(", ".join([f"{name}: {row.problem or 'ok'} ({len(rows)} of {len(names)})", *times]), file=sys.stderr)
    print(table(rows, options.peer, options.platform))
    if options.json:
        report = {"suite": options.suite, "platform": options.platform, "geomeans": geomeans(rows)}
        listed = [
            asdict(row) | {"run_ratio": row.ratio("run_ms"), "compile_ratio": row.ratio("compile_ms")} for row in rows
        ]
        options.json.write_text(json.dumps(report | {"rows": listed}, indent=1) + "\n")
    return int(any(row.problem for row in rows))


if __name__ == "__main__":
    sys.exit(main())
