"""Compares the back end for torch.compile with eager PyTorch and with Inductor, on published models in float32.

Each side has a fresh process, and they take turns to be timed. Inductor starts with an empty cache, and freezes the
weights for inference. A ratio is to the better of the other two, and above 1 means that Treadle is faster.

A difference is the norm of our results minus those of eager PyTorch, as a fraction of the norm of the latter. For
training, the results are the losses of the first five steps. No op may fall back to eager PyTorch.
"""

import argparse
import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

SIDES = ["eager", "inductor", "treadle"]
INFERENCE = ["minilm", "gpt2", "smollm2", "resnet18", "vit", "whisper"]
# The size of a batch.
TRAINING = {"minilm_train": 8, "gpt2_train": 2, "resnet18_train": 8}
TOLERANCE = 1e-4
PROMPT = [{"role": "user", "content": "Why is the sky blue?"}]

# What a side's process calls to be timed.
_step: Callable[[], Any]


def compile_for(side: str, function: Any, is_training: bool = False) -> Any:
    import torch

    options = {"fallback": False} if side == "treadle" else {"freezing": not is_training}
    return function if side == "eager" else torch.compile(function, backend=side, options=options)


def start(row: str, side: str, cache: str) -> tuple[float, np.ndarray]:
    """Gives the seconds to the first result, and the results that are compared."""
    global _step
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = cache
    import torch

    from pytorch_models import MODELS, make_train_step, predict

    case = MODELS[row.removesuffix("_train")]
    model = case.load()
    torch.manual_seed(0)
    inputs = case.make_inputs(TRAINING.get(row, 1), case.size)
    forward = compile_for(side, model, row in TRAINING)
    torch.set_grad_enabled(row in TRAINING)
    _step = make_train_step(model, forward, inputs) if row in TRAINING else lambda: predict(forward, inputs)
    began = time.perf_counter()
    results = [_step()]
    seconds = time.perf_counter() - began
    return seconds, torch.stack(results + [_step() for _ in range(4 * (row in TRAINING))]).double().numpy()


def measure(seconds: float) -> list[float]:
    # The threads of the side that ran last spin for a while.
    time.sleep(0.25)
    _step()
    times: list[float] = []
    while sum(times) < seconds:
        began = time.perf_counter()
        _step()
        times.append(time.perf_counter() - began)
    return times


class Ratios(NamedTuple):
    run: float
    first_call: float


def compare(row: str, options: argparse.Namespace) -> Ratios | None:
    """Prints a row of the table. A model whose results differ has no ratios."""
    with contextlib.ExitStack() as stack:
        cache, spawn = stack.enter_context(tempfile.TemporaryDirectory()), multiprocessing.get_context("spawn")
        processes = {side: stack.enter_context(ProcessPoolExecutor(1, spawn)) for side in SIDES}
        first, results = zip(*(processes[side].submit(start, row, side, cache).result() for side in SIDES), strict=True)
        times: dict[str, list[float]] = {side: [] for side in SIDES}
        for _ in range(options.rounds):
            for side in SIDES:
                times[side] += processes[side].submit(measure, 0.5).result()
    eager, inductor, ours = (1e3 * statistics.median(times[side]) for side in SIDES)
    difference = np.linalg.norm(results[2] - results[0]) / np.linalg.norm(results[0])
    ratios = Ratios(min(eager, inductor) / ours, first[1] / first[2])
    print(f"| {row} | {eager:.1f} | {inductor:.1f} | {ours:.1f} | {ratios.run:.2f} ", end="")
    print(f"| {first[1]:.1f} | {first[2]:.1f} | {ratios.first_call:.1f} | {difference:.0e} |", flush=True)
    return ratios if difference <= TOLERANCE else None


def generates_alike() -> bool:
    import transformers

    from pytorch_models import MODELS

    case = MODELS["smollm2"]
    model, tokenizer = case.load(), transformers.AutoTokenizer.from_pretrained(case.repository)
    prompt = tokenizer.apply_chat_template(PROMPT, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    answers = []
    for side in "eager", "treadle":
        model.forward = compile_for(side, model.forward)
        model.generate(**prompt, max_new_tokens=40, do_sample=False)
        began = time.perf_counter()
        answers.append(model.generate(**prompt, max_new_tokens=40, do_sample=False)[0, prompt.input_ids.numel() :])
        print(f"{side}: {len(answers[-1]) / (time.perf_counter() - began):.1f} tokens a second")
    print(repr(tokenizer.decode(answers[1])))
    return bool(answers[0].equal(answers[1]))


def main() -> None:
    rows = [*INFERENCE, *TRAINING, "generate"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=rows, help=f"any of {', '.join(rows)}")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

    print("| Model | Run, ms: eager | Inductor | Treadle | Ratio | First call, s: Inductor | Treadle | Ratio ", end="")
    print("| Difference |\n|---" + "|--:" * 8 + "|", flush=True)
    outcomes = {row: compare(row, options) for row in options.rows if row != "generate"}
    ratios = {row: outcome for row, outcome in outcomes.items() if outcome}
    means = {
        "inference": [ratios[row].run for row in INFERENCE if row in ratios],
        "training": [ratios[row].run for row in TRAINING if row in ratios],
        "first call": [outcome.first_call for outcome in ratios.values()],
    }
    print("\nGeometric means:", ", ".join(f"{k} {statistics.geometric_mean(v):.2f}x" for k, v in means.items() if v))
    wrong = [row for row in outcomes if row not in ratios]
    if "generate" in options.rows and not generates_alike():
        wrong.append("generate")
    if wrong:
        sys.exit(f"The results differ from eager PyTorch's: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
