"""Times single operations and short idioms on Treadle and on XLA:CPU, and checks that their values agree.

    tools/dev bench sweep                      # every case
    tools/dev bench sweep --only conv,fft      # the cases whose names contain one of these
    tools/dev bench sweep --seed 3             # other sizes, within about a fifth of the table's
    tools/dev bench sweep --report a.json       # the rows that --json kept, slowest first

Each platform has a process of its own, and the two take turns case by case. A ratio is XLA's time over Treadle's, so
above 1 Treadle is faster. Run time is the median of warm calls, each waited for. The exit status is 1 if any case
disagrees, fails, crashes or takes longer than --timeout.
"""

import argparse
import json
import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sweep_cases import CASES, Inputs

PLATFORMS = ("cpu", "treadle")
TOLERANCES = {"float64": 1e-9, "complex128": 1e-9, "float16": 1e-2, "bfloat16": 4e-2}

Row = dict[str, Any]


def measure(name: str, seed: int, seconds: float) -> Row:
    case = CASES[name](Inputs(name, seed))
    with jax.enable_x64() if case.x64 else nullcontext():
        arguments = jax.block_until_ready(jax.device_put(case.arguments))
        lowered = jax.jit(case.function).lower(*arguments)
        start = time.perf_counter()
        compiled = lowered.compile()
        compile_time = time.perf_counter() - start
        results = [np.array(x) for x in jax.tree.leaves(compiled(*arguments))]
        times: list[float] = []
        while len(times) < 200 and (sum(times) < seconds or (len(times) < 3 and sum(times) < 5 * seconds)):
            start = time.perf_counter()
            jax.block_until_ready(compiled(*arguments))
            times.append(time.perf_counter() - start)
    results = case.compared(results) if case.compared else results
    allowed = (case.outliers, case.tolerance)
    return {"run": statistics.median(times), "compile": compile_time, "results": results, "allowed": allowed}


def serve(platform: str, pipe: Connection, seed: int, seconds: float) -> None:
    jax.config.update("jax_platforms", platform)
    # The first compilation and the first library call load code, which is no case's doing.
    jax.block_until_ready(jax.jit(lambda x: jax.numpy.linalg.cholesky(x @ x))(np.eye(64, dtype=np.float32)))
    pipe.send("ready")
    while name := pipe.recv():
        try:
            pipe.send(measure(name, seed, seconds))
        except Exception as error:
            pipe.send({"error": f"{type(error).__name__}: {str(error)[:200]}"})


class Worker:
    """One platform's process, which is started again if it dies or hangs."""

    def __init__(self, platform: str, options: argparse.Namespace) -> None:
        self.platform, self.options = platform, options
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        arguments = (self.platform, theirs, self.options.seed, self.options.seconds)
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        self.pipe.recv()

    def measure(self, name: str) -> Row:
        self.pipe.send(name)
        try:
            if self.pipe.poll(self.options.timeout):
                return dict(self.pipe.recv())
            error = f"took over {self.options.timeout} s"
        except EOFError:
            self.process.join()
            error = f"died with status {self.process.exitcode}"
        self.process.kill()
        self.start()
        return {"error": error}


def find_difference(expected: list[Any], actual: list[Any], outliers: float, f32_tolerance: float) -> str | None:
    """Integers must be equal, and floats close as a share of the largest."""
    for want, got in zip(expected, actual, strict=True):
        if (want.shape, want.dtype) != (got.shape, got.dtype):
            return f"{got.dtype}{got.shape} is not {want.dtype}{want.shape}"
        if want.dtype.kind in "biu":
            wrong = want != got
        else:
            tolerance = TOLERANCES.get(want.dtype.name, f32_tolerance)
            if want.itemsize < 4:
                want, got = want.astype(np.float32), got.astype(np.float32)
            wrong = ~(np.abs(want - got) <= tolerance * np.abs(want).max())
        if wrong.mean() > outliers:
            at = np.flatnonzero(wrong)[0]
            return f"{wrong.sum()} of {wrong.size} differ, such as {got.flat[at]} for XLA's {want.flat[at]}"
    return None


def compare(name: str, workers: list[Worker]) -> Row:
    measured = {worker.platform: worker.measure(name) for worker in workers}
    for platform, outcome in measured.items():
        if "error" in outcome:
            return {"name": name, "fault": f"{platform}: {outcome['error']}"}
    xla, treadle = (measured[platform] for platform in PLATFORMS)
    row: Row = {"name": name} | {kind: [xla[kind], treadle[kind]] for kind in ("run", "compile")}
    difference = find_difference(xla["results"], treadle["results"], *xla["allowed"])
    return row | ({"fault": difference} if difference else {})


def print_row(row: Row) -> None:
    cells = [f"`{row['name']}`".ljust(26)]
    for kind, digits in (("run", 3), ("compile", 0)):
        xla, treadle = row.get(kind, (math.nan, math.nan))
        cells += [f"{xla * 1e3:8.{digits}f}", f"{treadle * 1e3:8.{digits}f}", f"{xla / treadle:6.2f}"]
    print("| " + " | ".join([*cells, row.get("fault", "agree")]) + " |", flush=True)


def print_summary(rows: list[Row]) -> None:
    good = [row for row in rows if "fault" not in row]
    print(f"\n{len(good)} of {len(rows)} cases agree.")
    for kind in ("run", "compile") if good else ():
        ratios = [row[kind][0] / row[kind][1] for row in good]
        counts = ", ".join(f"{sum(ratio < limit for ratio in ratios)} under {limit}x" for limit in (0.5, 0.8, 1.0))
        print(f"{kind.capitalize()}: geometric mean {statistics.geometric_mean(ratios):.2f}x; {counts}.")


def sweep(options: argparse.Namespace) -> Iterator[Row]:
    names = [name for name in CASES if any(word in name for word in options.only.split(","))]
    if not names:
        sys.exit(f"no case matches {options.only!r}; the cases are {', '.join(CASES)}")
    workers = [Worker(platform, options) for platform in PLATFORMS]
    for number, name in enumerate(names):
        yield compare(name, workers[:: -1 if number % 2 else 1])
    for worker in workers:
        worker.pipe.send(None)
        worker.process.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="parts of names, with commas between them")
    parser.add_argument("--seed", type=int, default=0, help="any but 0 changes the sizes")
    parser.add_argument("--seconds", type=float, default=0.1, help="how long each platform repeats each case")
    parser.add_argument("--timeout", type=float, default=30, help="the most seconds for a case")
    parser.add_argument("--json", type=Path, help="where to keep the rows")
    parser.add_argument("--report", type=Path, nargs="+", help="prints kept rows, slowest first, and runs nothing")
    options = parser.parse_args()
    if options.report:
        kept = [row for path in options.report for row in json.loads(path.read_text())]
        source: Iterable[Row] = sorted(kept, key=lambda row: row["run"][0] / row["run"][1] if "run" in row else 0)
    else:
        source = sweep(options)
    print("| Case | Run, ms: XLA | Treadle | Ratio | Compile, ms: XLA | Treadle | Ratio | Values |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    rows = []
    for row in source:
        rows.append(row)
        print_row(row)
        if options.json:
            options.json.write_text(json.dumps(rows))
    print_summary(rows)
    return int(any("fault" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
