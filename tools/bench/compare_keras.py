"""Compares Keras's fit on Treadle, on plain TensorFlow and with jit_compile=True.

The three sides train equal models on the same batches, and take turns at one epoch each. TensorFlow's better median
counts, and a ratio above 1 means that Treadle is faster. The first epoch, which traces and compiles, is timed apart.
"""

import argparse
import os
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import keras
import numpy as np

import keras_models
import treadle.tensorflow

SIDES = ["plain", "jit_compile", "treadle"]
# How to build each model, its batch size, and the steps of an epoch.
MODELS: dict[str, tuple[Callable[[], Any], int, int]] = {
    "ConvNet": (keras_models.convolutional_network, 128, 30),
    "Transformer": (keras_models.transformer_encoder, 16, 8),
}


def time_epoch(model: Any, x: Any, labels: Any, batch: int) -> tuple[float, float]:
    """The seconds and the loss of one epoch. That leaves out the tenth of a second in which fit makes its dataset."""
    times: list[float] = []

    def note(*_: object) -> None:
        times.append(time.perf_counter())

    clock = keras.callbacks.LambdaCallback(on_epoch_begin=note, on_epoch_end=note)
    history = model.fit(x, labels, batch_size=batch, shuffle=False, verbose=0, callbacks=[clock]).history
    return times[1] - times[0], history["loss"][0]


def compare(name: str, rounds: int) -> None:
    build, batch, steps = MODELS[name]
    models = {}
    for side in SIDES:
        keras.utils.set_random_seed(0)
        models[side] = model = treadle.tensorflow.accelerate(build()) if side == "treadle" else build()
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile("adam", loss, metrics=["accuracy"], jit_compile=side == "jit_compile")
    x = keras_models.example(model, batch * steps)
    labels = np.random.default_rng(0).integers(10, size=len(x))

    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    losses: dict[str, float] = {}
    for turn in range(1 + rounds):
        for side in SIDES[turn % 3 :] + SIDES[: turn % 3]:
            elapsed, loss = time_epoch(models[side], x, labels, batch)
            seconds[side].append(elapsed)
            losses.setdefault(side, loss)
    np.testing.assert_allclose(losses["treadle"], losses["plain"], rtol=1e-3, err_msg=name)
    later = [1e3 * np.median(seconds[side][1:]) / steps for side in SIDES]
    cells = [name, *(f"{ms:.1f}" for ms in later), f"{min(later[:2]) / later[2]:.2f}"]
    print("|", " | ".join(cells + [f"{seconds[side][0]:.1f}" for side in SIDES]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    columns = ["fit", *(f"{side} ms a step" for side in SIDES), "ratio", *(f"{side} first epoch s" for side in SIDES)]
    print("|", " | ".join(columns), "|\n|" + "---|" * len(columns), flush=True)
    for name in options.models:
        compare(name, options.rounds)


if __name__ == "__main__":
    main()
