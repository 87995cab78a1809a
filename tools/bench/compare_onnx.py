"""Compares treadle.onnx with ONNX Runtime on published models.

Both sides run the same file through the same calls, each in a fresh process, and take turns to go first. The results
are compared at every size, and the first size is timed. A ratio above 1 means that Treadle is faster.

A difference is the norm of one result minus the other, as a fraction of the norm of ONNX Runtime's. A model that rounds
to 8 bits amplifies a last bit. So ONNX Runtime also runs without its optimiser, and Treadle may differ from it by 1e-4,
or by twice as much as it then differs from itself, up to 0.25.
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SIDES = ["onnxruntime", "treadle"]
Feeds = dict[str, np.ndarray]


def make_text(random: np.random.Generator, batch: int, length: int) -> Feeds:
    """Each sentence after the first is shorter, and is padded."""
    mask = np.arange(length) < length - 3 * np.arange(batch)[:, None]
    ids = random.integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def make_images(random: np.random.Generator, batch: int, side: int) -> Feeds:
    return {"pixel_values": random.standard_normal((batch, 3, side, side), np.float32)}


def make_piper_phonemes(random: np.random.Generator, batch: int, length: int) -> Feeds:
    """The first and last scales are those of the noise, without which the model is deterministic."""
    ids = random.integers(14, 60, (batch, length)) * (np.arange(length) % 2)
    return {"input": ids, "input_lengths": np.full(batch, length), "scales": np.array([0, 1, 0], np.float32)}


def make_kokoro_phonemes(random: np.random.Generator, batch: int, length: int) -> Feeds:
    ids = np.pad(random.integers(43, 69, (batch, length - 2)), [(0, 0), (1, 1)])
    style = 0.1 * random.standard_normal((batch, 256), np.float32)
    return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def drop_phases(source: Path, target: Path) -> None:
    """Kokoro's vocoder reads phases that are mere rounding errors, so that no two sets of kernels give like samples.

    This writes a copy that reads the imaginary parts of that spectrum in their place.
    """
    import onnx

    model = onnx.load(source)
    (angle,) = (node for node in model.graph.node if node.op_type == "Atan")
    (ratio,) = (node for node in model.graph.node if angle.input[0] in node.output)
    (phase,) = (node for node in model.graph.node if node.op_type == "Where" and angle.output[0] in node.input)
    phase.CopyFrom(onnx.helper.make_node("Identity", ratio.input[:1], phase.output))
    onnx.save(model, target)


class Model(NamedTuple):
    repository: str
    # A model without a file is exported from PyTorch.
    file: str | None
    make_feeds: Callable[[np.random.Generator, int, int], Feeds]
    # Each is a batch, and a length or a side.
    sizes: list[tuple[int, int]]
    # Writes a copy whose results are compared. Those of the model itself then only have to be finite.
    stabilise: Callable[[Path, Path], None] | None = None


MINILM, TEXTS, IMAGES = "Xenova/all-MiniLM-L6-v2", [(1, 128), (1, 7), (3, 61)], [(1, 224), (3, 224)]
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"
MODELS = {
    "minilm": Model(MINILM, "onnx/model.onnx", make_text, TEXTS),
    "minilm_int8": Model(MINILM, "onnx/model_quantized.onnx", make_text, TEXTS),
    "piper": Model(*PIPER, make_piper_phonemes, [(1, 101), (1, 13), (1, 47)]),
    "kokoro": Model(*KOKORO, make_kokoro_phonemes, [(1, 31), (1, 11)], drop_phases),
    "resnet50": Model("microsoft/resnet-50", None, make_images, IMAGES),
    "vit": Model("google/vit-base-patch16-224", None, make_images, IMAGES),
}


class Measurement(NamedTuple):
    # From opening the file to the first result.
    first_ms: float
    run_ms: float
    # The first output at each size.
    results: list[np.ndarray]


def open_session(side: str, file: Path, threads: int) -> Callable[[], Any]:
    """Imports a side's package, which is not timed."""
    if side == "treadle":
        import treadle.onnx

        return lambda: treadle.onnx.InferenceSession(file, client=treadle.Client(threads=threads))
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if side == "unoptimised":
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return lambda: onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def measure(side: str, model: Model, file: Path, threads: int, checks: bool) -> Measurement:
    """Times the first size, or else runs each size once."""
    timed, *others = (model.make_feeds(np.random.default_rng(0), *size) for size in model.sizes)
    load = open_session(side, file, threads)
    start = time.perf_counter()
    session = load()
    results = session.run(None, timed)[:1]
    first = time.perf_counter() - start
    if checks:
        return Measurement(1e3 * first, np.nan, results + [session.run(None, feeds)[0] for feeds in others])
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1.5:
        start = time.perf_counter()
        session.run(None, timed)
        times.append(time.perf_counter() - start)
    return Measurement(1e3 * first, 1e3 * statistics.median(times), results)


def run(*command: object) -> None:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr or f"{command[1]} ended with status {done.returncode}")


def fetch(name: str, options: argparse.Namespace) -> Path:
    model = MODELS[name]
    if model.file:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(model.repository, model.file))
    file: Path = options.exports / f"{name}.onnx"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_stem("unfinished")
        run(options.pytorch, Path(__file__).with_name("export_onnx.py"), model.repository, unfinished)
        unfinished.rename(file)
    return file


def get_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return np.inf
    return float(np.linalg.norm(ours.astype(np.float64) - theirs) / np.linalg.norm(theirs))


def compare(name: str, options: argparse.Namespace) -> float | None:
    """Prints a row of the table. A model whose results differ has no ratio."""
    model, published = MODELS[name], fetch(name, options)

    def start(side: str, file: Path, checks: bool) -> Measurement:
        with tempfile.NamedTemporaryFile() as report:
            job = ["--measure", side, file, report.name, int(checks)]
            run(sys.executable, __file__, name, "--threads", options.threads, *job)
            return Measurement(*pickle.loads(report.read()))

    with tempfile.TemporaryDirectory() as folder:
        checked = published
        if model.stabilise:
            model.stabilise(published, checked := Path(folder, "model.onnx"))
        expected, *others = (start(side, checked, checks=True).results for side in [*SIDES, "unoptimised"])
    ours, own = (np.array(list(map(get_difference, results, expected))) for results in others)
    rounds: dict[str, list[Measurement]] = {side: [] for side in SIDES}
    for turn in range(options.rounds):
        for side in SIDES[:: -1 if turn % 2 else 1]:
            rounds[side].append(start(side, published, checks=False))
    is_finite = np.isfinite(get_difference(rounds["treadle"][0].results[0], rounds["onnxruntime"][0].results[0]))
    agrees = is_finite and ours.max() <= np.clip(2 * own.max(), 1e-4, 0.25)
    first, later = np.median([[one[:2] for one in rounds[side]] for side in SIDES], axis=1).T
    ratio = float(later[0] / later[1]) if agrees else None
    cells = [name, "{} x {}".format(*model.sizes[0]), *(f"{ms:.1f}" for ms in later)]
    cells += [f"{ratio:.2f}x" if ratio else "differs", *(f"{ms:.0f}" for ms in first)]
    cells += [", ".join(f"{one:.0e}" for one in differences) for differences in (ours, own)]
    print("|", " | ".join(cells), "|", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pytorch", default=sys.executable, help="a Python with torch, transformers and onnxscript")
    parser.add_argument("--exports", type=Path, default=Path(sys.prefix, "exports"), help="keeps what PyTorch exports")
    parser.add_argument("--measure", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    if options.measure:
        side, file, report, checks = options.measure
        measurement = measure(side, MODELS[options.models[0]], Path(file), options.threads, checks == "1")
        Path(report).write_bytes(pickle.dumps(tuple(measurement)))
        return

    print(f"Threads: {options.threads}\n")
    print("| Model | Size | Run, ms: ONNX Runtime | Treadle | Ratio | First result, ms: ONNX Runtime | Treadle", end="")
    print(" | Differences | ONNX Runtime's own |\n|---" + "|--:" * 8 + "|", flush=True)
    ratios = {name: compare(name, options) for name in options.models}
    if wrong := [name for name, ratio in ratios.items() if ratio is None]:
        sys.exit(f"\nThe results differ from ONNX Runtime's: {', '.join(wrong)}")
    print(f"\nGeometric mean: {statistics.geometric_mean(filter(None, ratios.values())):.2f}x")


if __name__ == "__main__":
    main()
