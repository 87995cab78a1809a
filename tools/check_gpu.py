"""Tries Treadle on this machine's GPU. It needs JAX, pytest and SciPy, but no compiler.

Each line is printed and added to the report as it comes, so a check that is stopped keeps what it found.
"""

import argparse
import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

ROOT = Path(__file__).resolve().parents[1]
PYTEST = [sys.executable, "-m", "pytest", "--tb=short", "-p", "no:cacheprovider"]
DESCRIBE = """
import jax, numpy as np
devices = jax.devices()
print("JAX", jax.__version__, "|", *devices[0].client.platform_version.split(), "|", [d.device_kind for d in devices])
assert jax.jit(lambda x: x + 1)(np.float32(2)) == 3
"""
# Between them, these have every kind of kernel, a graph and a call of cuBLASLt.
SANITIZED = "test_models_match_the_cpu or test_main_loops or test_repeated_launches or test_library_epilogues"
# These have dense products, which a larger batch makes large enough for a GPU.
DENSE = "transformer_train,gpt2_prefill,gpt2_decode,resnet50,attention_2048"


@dataclass
class Part:
    jobs: dict[str, list[str]]
    is_parallel: bool = False


def list_parts() -> dict[str, Part]:
    """The most valuable part comes first."""
    execution = ROOT / "test/Python/execution"
    files = [file for file in sorted(execution.glob("test_*.py")) if file.name != "test_configurations.py"]
    stress = [sys.executable, "test/Python/cuda/stress.py"]
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--target-processes=all"]
    models = [*PYTEST, "-q", "test/Python/cuda", "-k", SANITIZED]
    bench = [sys.executable, "tools/bench/compare.py", "--platform=treadle_cuda", "--peer=cuda", "--rounds=1"]
    dense = [*bench, "--scale=16", f"--only={DENSE}"]
    return {
        "runtime": Part(
            {"runtime": [*PYTEST, "-v", "-rs", "-m", "hardware", "test/Python/cuda"], "stress": [*stress, "5000"]},
            is_parallel=True,
        ),
        "execution": Part({file.stem: [*PYTEST, "-q", str(file)] for file in files}, is_parallel=True),
        "sanitizer": Part(
            {tool: [*sanitizer, f"--tool={tool}", *models] for tool in ("memcheck", "racecheck")}, is_parallel=True
        ),
        "bench-f32": Part({"bench-f32": dense}),
        "bench-tf32": Part({"bench-tf32": [*dense, "--precision=high"]}),
        "bench-bf16": Part({"bench-bf16": [*bench, "--scale=16", "--suite=other_workloads", "--only=llama_bf16"]}),
        "bench-small": Part({"bench-small": bench}),
    }


class Check:
    def __init__(self, report: TextIO, seconds: float) -> None:
        self.report, self.lock, self.deadline = report, threading.Lock(), time.monotonic() + seconds
        self.verdicts: dict[str, str] = {}
        self.running: set[int] = set()
        for number in signal.SIGALRM, signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: self.stop())
        signal.setitimer(signal.ITIMER_REAL, seconds, 1)  # It repeats, for a job that was just starting.

    def stop(self) -> None:
        self.deadline = 0
        for group in list(self.running):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def say(self, line: str) -> None:
        with self.lock:
            for file in sys.stdout, self.report:
                print(line, file=file, flush=True)

    def run(self, name: str, command: list[str]) -> None:
        start = time.monotonic()
        try:
            self.verdicts[name] = self.follow(name, command) if start < self.deadline else "NOT STARTED"
        except OSError as error:
            self.verdicts[name] = f"FAILED: {error}"
        self.say(f"==== {name}: {self.verdicts[name]} ({time.monotonic() - start:.0f} s)")

    def follow(self, name: str, command: list[str]) -> str:
        with subprocess.Popen(
            command,
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as process:
            self.running.add(process.pid)
            for line in process.stdout or ():
                self.say(f"[{name}] {line.rstrip()}")
        self.running.remove(process.pid)
        if process.returncode == 0:
            return "passed"
        return "RAN OUT OF TIME" if time.monotonic() >= self.deadline else "FAILED"


@contextlib.contextmanager
def installed(wheel: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--target", folder, str(wheel)]
        subprocess.run([sys.executable, *install], check=True)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        yield


def main() -> None:
    parts = list_parts()
    parser = argparse.ArgumentParser(prog="check-gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--wheel", type=Path, help="try this wheel, and not the Treadle that is installed")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.txt"), help="the file to append to")
    parser.add_argument("--seconds", type=float, default=570, help="the time allowed in all (default: 570)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown {', '.join(sorted(unknown))}; choose from {', '.join(parts)}")

    os.environ["JAX_PLATFORMS"] = os.environ["TREADLE_TEST_PLATFORM"] = "treadle_cuda"
    os.environ["PYTHONUNBUFFERED"] = "1"
    # The wheel is installed apart, so it does not find the packages that JAX's CUDA plugin came with.
    if nvidia := importlib.util.find_spec("nvidia"):
        os.environ.setdefault("TREADLE_NVIDIA_PATH", ":".join(nvidia.submodule_search_locations or ()))
    with options.report.open("a") as report, installed(options.wheel) if options.wheel else contextlib.nullcontext():
        check = Check(report, options.seconds)
        check.run("device", [sys.executable, "-c", DESCRIBE])
        if check.verdicts["device"] == "passed":
            for part in (parts[name] for name in options.parts or parts):
                with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if part.is_parallel else 1) as pool:
                    list(pool.map(check.run, part.jobs, part.jobs.values()))
        check.say("\n".join(["", *(f"{name:28} {verdict}" for name, verdict in check.verdicts.items())]))
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.exit(any(verdict != "passed" for verdict in check.verdicts.values()))


if __name__ == "__main__":
    main()
