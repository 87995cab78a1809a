"""Runs the node tests of the onnx package through treadle.onnx.Backend.

A case passes, is refused with a message, or is a fault: a wrong answer, a crash or a hang. Any fault fails the run.
Three kinds of case are misses, and not faults. A random one records NumPy's random numbers, though ONNX names no
generator. A disputed one records values that the package's own reference evaluator does not give, and ours are the
evaluator's. A departure is listed below.
"""

import argparse
import collections
import pickle
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import treadle
from isolation import judge_all
from treadle.onnx import Backend

TIME_LIMIT = 120
RANDOM = re.compile(r"test_(bernoulli|random_?(uniform|normal)|multinomial|training_dropout(?!_zero_ratio))")
# The recorded mean counts positions past the padding. PyTorch and ONNX Runtime do not, and models are made for those.
DEPARTURES = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def load_cases(cache: Path | None) -> list[TestCase]:
    if cache and cache.exists():
        return list(pickle.loads(cache.read_bytes()))
    # The package computes the expected values now, and some overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
    if cache:
        cache.write_bytes(pickle.dumps(cases))
    return cases


def to_arrays(values: Sequence[Any]) -> list[Any]:
    arrays = [onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]
    return [np.asarray(array) if isinstance(array, np.generic) else array for array in arrays]


def compare(case: TestCase, expected: Sequence[Any], results: Sequence[Any]) -> str:
    """Describes the difference, if there is one, by the package's own rules."""
    try:
        Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)
    except AssertionError as error:
        return " ".join(str(error).split())[:300]
    return ""


def judge(case: TestCase) -> tuple[str, str]:
    assert case.model and case.data_sets
    for inputs, outputs in case.data_sets:
        feeds = {port.name: array for port, array in zip(case.model.graph.input, to_arrays(inputs), strict=True)}
        expected = to_arrays(outputs)
        try:
            results = Backend.prepare(case.model).run(feeds)
        except treadle.Error as error:
            return "refused", str(error).partition("\n")[0][:200]
        if not (difference := compare(case, expected, results)):
            continue
        types = [[(array.shape, array.dtype) for array in arrays] for arrays in (expected, results)]
        if RANDOM.match(case.name) and types[0] == types[1]:
            return "random", difference
        if case.name in DEPARTURES and types[0] == types[1]:
            return "departure", difference
        reference = list(ReferenceEvaluator(case.model).run(None, feeds))
        is_disputed = compare(case, expected, reference) and not compare(case, reference, results)
        return "disputed" if is_disputed else "fault", difference
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression on case names")
    parser.add_argument("--every", type=int, default=1, help="run every Nth case")
    parser.add_argument("--at-least", type=int, default=1, help="passes needed")
    parser.add_argument("--cache", type=Path, help="a file to keep the cases in, since making them takes a while")
    options = parser.parse_args()

    cases = [case for case in load_cases(options.cache) if re.search(options.only, case.name)][:: options.every]
    counts: collections.Counter[str] = collections.Counter()
    for case, (verdict, detail) in zip(cases, judge_all(judge, cases, TIME_LIMIT), strict=True):
        counts[verdict] += 1
        if verdict != "passed":
            print(f"{verdict} {case.name}: {detail}", flush=True)
    print(
        ", ".join(
            f"{counts[kind]} {kind}" for kind in ("passed", "refused", "random", "disputed", "departure", "fault")
        )
    )
    return int(counts["fault"] > 0 or counts["passed"] < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
