"""Compares the chat example with llama.cpp, at equal threads and equal bits for a weight.

The two sides take turns, and the best round of each counts. A ratio above 1 means that Treadle is faster. It also
checks that the model in bf16 gives the same greedy tokens as it does on XLA.
"""

import argparse
import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tokenizers import Tokenizer

import llama_cpp
import treadle

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "docs/examples/chat"))
import export_chat  # noqa: E402
import llama  # noqa: E402

# These are llama-bench's own tests: a prompt, and tokens that are generated from an empty cache.
PROMPT, GENERATED = 512, 128
# llama-perplexity scores the second half of each chunk of a text.
CHUNK, CHUNKS = 512, 3
CONTEXT, COMPARED = 2048, 40
QUESTION = "<|im_start|>user\nExplain how a loom works.<|im_end|>\n<|im_start|>assistant\n"

# Takes tokens and the position of the first, and gives the logits of the next.
Predict = Callable[[Any, int], np.ndarray]


def start_treadle(client: treadle.Client, folder: Path) -> Predict:
    program = client.load(folder / "model.so", weights=folder / "weights.safetensors")
    cache = [client.put(np.zeros(x.shape, x.dtype)) for x in program.argument_types[2:]]

    def predict(tokens: Any, start: int) -> np.ndarray:
        (logits, *cache[:]), _ = program.launch(np.array(tokens, np.int32), np.int32(start), *cache, donate=[2, 3])
        return np.asarray(logits)

    return predict


def start_xla(source: str) -> Predict:
    config, weights = export_chat.load(source, 16)
    function = functools.partial(jax.jit(llama.predict, static_argnums=0), config, jax.device_put(weights))
    cache = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), llama.describe_cache(config, 128))

    def predict(tokens: Any, start: int) -> np.ndarray:
        nonlocal cache
        logits, cache = function(np.array(tokens, np.int32), np.int32(start), cache)
        return np.asarray(logits)

    return predict


def generate(predict: Predict, prompt: list[int], count: int) -> list[int]:
    tokens = [int(predict(prompt, 0).argmax())]
    while len(tokens) < count:
        tokens.append(int(predict(tokens[-1:], len(prompt) + len(tokens) - 1).argmax()))
    return tokens


def measure_speeds(predict: Predict, text: list[int]) -> tuple[float, float]:
    predict(text[:PROMPT], 0)
    start = time.perf_counter()
    predict(text[:PROMPT], 0)
    middle = time.perf_counter()
    generate(predict, text[:1], GENERATED)
    return PROMPT / (middle - start), GENERATED / (time.perf_counter() - middle)


def measure_perplexity(predict: Predict, text: list[int]) -> float:
    losses = []
    for chunk in np.reshape(text[: CHUNK * CHUNKS], (CHUNKS, CHUNK)):
        predict(chunk[: CHUNK // 2], 0)
        for position in range(CHUNK // 2, CHUNK - 1):
            logits = predict(chunk[position : position + 1], position).astype(np.float64)
            losses.append(np.log(np.exp(logits).sum()) - logits[chunk[position + 1]])
    return float(np.exp(np.mean(losses)))


def compare(options: argparse.Namespace, bits: int, folder: Path) -> bool:
    """Prints a row of the table. Returns false if the tokens differ from XLA's."""
    fetch = functools.partial(export_chat.fetch, options.model)
    tokenizer = Tokenizer.from_file(str(fetch("tokenizer.json"))).compile()
    text = list(tokenizer.encode(options.text.read_text()).ids)
    if len(text) < CHUNK * CHUNKS:
        raise SystemExit(f"{options.text}: expected at least {CHUNK * CHUNKS} tokens, but got {len(text)}")
    theirs = options.llama, folder / "model.gguf", options.threads
    llama_cpp.write_gguf(fetch("config.json"), fetch("tokenizer.json"), fetch("model.safetensors"), theirs[1], bits)
    with contextlib.chdir(folder):
        export_chat.write(options.model, bits, CONTEXT)
        flags = f"--shape tokens=1..{CONTEXT} --weights weights.safetensors --emit shared -o model.so"
        subprocess.run([ROOT / "build/bin/treadle-compile", "model.mlirbc", *flags.split()], check=True)
    predict = start_treadle(treadle.Client(threads=options.threads), folder)

    rounds = [
        (measure_speeds(predict, text), llama_cpp.measure_speeds(*theirs, PROMPT, GENERATED))
        for _ in range(options.rounds)
    ]
    cells = [f"{ours:.0f} | {other:.0f} | {ours / other:.2f}x" for ours, other in np.max(rounds, 0).T]
    perplexities = measure_perplexity(predict, text), llama_cpp.measure_perplexity(*theirs, options.text, CHUNK, CHUNKS)
    print(f"| {bits} | {cells[0]} | {cells[1]} | {perplexities[0]:.2f} | {perplexities[1]:.2f} |", flush=True)
    if bits != 16:
        return True
    prompt = list(tokenizer.encode(QUESTION).ids)
    return generate(predict, prompt, COMPARED) == generate(start_xla(options.model), prompt, COMPARED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", type=Path, required=True, help="the folder of llama-bench and llama-perplexity")
    parser.add_argument("--model", default=export_chat.DEFAULT_MODEL, help="a name, or a folder")
    parser.add_argument("--bits", type=int, nargs="+", choices=llama_cpp.FORMATS, default=list(llama_cpp.FORMATS))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--text", type=Path, default="/usr/share/common-licenses/GPL-3", help="for the perplexity")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")

    print(f"Threads: {options.threads}. llama.cpp was built for: {llama_cpp.describe_build(options.llama)}\n")
    print("| Bits | Prefill, tokens/s | llama.cpp | Ratio | Decoding, tokens/s | llama.cpp | Ratio", end="")
    print(" | Perplexity | llama.cpp |\n" + "|--:" * 9 + "|")
    agrees = True
    for bits in options.bits:
        with tempfile.TemporaryDirectory() as folder:
            agrees &= compare(options, bits, Path(folder))
    if not agrees:
        raise SystemExit(f"In bf16, the first {COMPARED} greedy tokens differ from XLA's.")
    if 16 in options.bits:
        print(f"\nIn bf16, the first {COMPARED} greedy tokens are XLA's.")


if __name__ == "__main__":
    main()
