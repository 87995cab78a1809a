"""Runs PyTorch's OpInfo entries that take float32 on the CPU through treadle.torch, with no fallback.

Each sample goes through AOTAutograd as it would under torch.compile. Its results and gradients must agree with eager
PyTorch's, in float32 or else in float64, at the loosest tolerance that the entry states. An entry has the worst
verdict of its samples that trace:

  passed
  random    It agrees, but PyTorch's generator drew the numbers.
  rounding  It misses the tolerance, but only by the rounding of sums. See `compare`.
  refused   An op has no lowering.
  fault     A wrong value, an error, a crash or a hang. Any fault fails the run.

An entry is `untraced` if PyTorch can trace none of its samples. Where it can trace only the results, and not the
gradients, the entry's line says so. Of uninitialised tensors, only the shapes and the types are compared.
"""

import argparse
import collections
import functools
import gc
import logging
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._functorch.compilers import nop
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

from isolation import judge_all
from treadle.torch import UnsupportedError
from treadle.torch._decompositions import get_table
from treadle.torch._split import compile_graph

TIME_LIMIT = 600
# So many samples share a graph, which saves most of the fixed cost of tracing and compiling.
BATCH = 12
VERDICTS = ("untraced", "passed", "random", "rounding", "refused", "fault")
# OpInfo's wrapper of a random op sets this seed.
SEED = 42
# Their values are whatever the memory held.
UNINITIALISED = re.compile(r"(new_)?empty|resize_")
# The signs of singular vectors and eigenvectors are free. OpInfo has functions that remove them.
AMBIGUOUS = re.compile(r"(linalg\.)?(svd|eigh?)$|(svd|pca)_lowrank")


class Verdict(NamedTuple):
    kind: str
    detail: str = ""

    @property
    def rank(self) -> int:
        return VERDICTS.index(self.kind)


def list_entries() -> list[Any]:
    return [entry for entry in op_db if torch.float32 in entry.supported_dtypes("cpu")]


def find_tolerance(entry: Any) -> dict[str, float]:
    """Starts from the defaults of torch.testing for float32."""
    rtol, atol = 1.3e-6, 1e-5
    for info in entry.decorators:
        applies = getattr(info, "device_type", None) in (None, "cpu")
        for decorator in getattr(info, "decorators", [info]) if applies else ():
            if isinstance(decorator, toleranceOverride) and (given := decorator.d.get(torch.float32)):
                rtol, atol = max(rtol, given.rtol), max(atol, given.atol)
            elif isinstance(decorator, precisionOverride):
                atol = max(atol, decorator.d.get(torch.float32, 0))
    return {"rtol": rtol, "atol": atol}


def widen(value: Any) -> Any:
    wider = {torch.float32: torch.float64, torch.complex64: torch.complex128}
    if isinstance(value, torch.Tensor):
        return value.to(wider.get(value.dtype, value.dtype))
    return wider.get(value, value) if isinstance(value, torch.dtype) else value


def duplicate(x: Any) -> Any:
    """Copies the whole storage, so that the strides and the offset stay."""
    if x.layout != torch.strided:
        return x.detach().clone()
    return torch.empty(0, dtype=x.dtype).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())


def draw_like(x: Any) -> Any:
    """Gives the same numbers for either precision."""
    dtype = torch.complex64 if x.is_complex() else torch.float32
    return torch.randn(x.shape, dtype=dtype, generator=torch.Generator().manual_seed(0)).to(x.dtype)


def evaluate(
    entry: Any, samples: Sequence[Any], wrap: Callable[..., Any], differentiates: bool, convert: Any = lambda x: x
) -> list[Any]:
    """Gives the results of the samples, their inputs as they leave them, and the gradients of a random projection."""
    leaves, tree = tree_flatten(tree_map(convert, [(sample.input, sample.args, sample.kwargs) for sample in samples]))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    inputs = [
        duplicate(leaves[place]).requires_grad_(differentiates and leaves[place].requires_grad) for place in places
    ]

    def run(*tensors: Any) -> Any:
        given = dict(zip(places, tensors, strict=True))
        calls = tree_unflatten([given.get(place, leaf) for place, leaf in enumerate(leaves)], tree)
        return [entry(first, *args, **kwargs) for first, args, kwargs in calls]

    torch.manual_seed(SEED)
    results = wrap(run)(*inputs)
    processed = [sample.output_process_fn_grad(result) for sample, result in zip(samples, results, strict=True)]
    values = tree_leaves(processed if AMBIGUOUS.match(entry.name) else results) + inputs
    outputs = [x for x in tree_leaves(processed) if isinstance(x, torch.Tensor) and x.requires_grad]
    if sources := [x for x in inputs if x.requires_grad and outputs]:
        directions = list(map(draw_like, outputs))
        values += torch.autograd.grad(outputs, sources, directions, allow_unused=True, materialize_grads=True)
    return [value.detach() if isinstance(value, torch.Tensor) else value for value in values]


def describe_difference(actual: Any, expected: Any, **options: Any) -> str:
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True, **options)
    except AssertionError as error:
        return " ".join(str(error).split())[:300]
    return ""


def compare(entry: Any, actual: Any, expected: Any, get_exact: Callable[[], Any] | None) -> Verdict:
    """A sum whose terms cancel has an error in proportion to those, and not to itself. So a miss is only `rounding`
    if it is within the tolerance of the greatest element, or within ten times eager's own greatest error."""
    if not isinstance(expected, torch.Tensor):
        return Verdict("passed") if actual == expected else Verdict("fault", f"{actual} is not {expected}")
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return Verdict("fault", f"{actual.dtype}{list(actual.shape)} is not {expected.dtype}{list(expected.shape)}")
    is_inexact = expected.dtype in (torch.float32, torch.complex64)
    tolerance = find_tolerance(entry) if is_inexact else {}
    if UNINITIALISED.match(entry.name) or not (difference := describe_difference(actual, expected, **tolerance)):
        return Verdict("passed")
    if not is_inexact or not get_exact:
        return Verdict("fault", difference)
    exact = widen(get_exact())
    if not describe_difference(widen(actual), exact, **tolerance):
        return Verdict("passed")
    size, error = (x.abs().nan_to_num(0, 0).max().item() for x in (exact, expected - exact))
    allowed = max(tolerance["atol"] + tolerance["rtol"] * size, 10 * error)
    return Verdict(
        "fault" if describe_difference(widen(actual), exact, rtol=0, atol=allowed) else "rounding", difference
    )


def can_trace(entry: Any, samples: Sequence[Any], differentiates: bool) -> bool:
    """Asks PyTorch alone, without Treadle's decompositions."""
    try:
        evaluate(entry, samples, lambda run: aot_function(run, nop), differentiates)
    except Exception:
        return False
    return True


def judge_samples(entry: Any, samples: Sequence[Any], differentiates: bool) -> Verdict:
    draws: list[Any] = []

    def compile(module: Any, _: Any) -> Any:
        tags = [(node.target, getattr(node.target, "tags", ())) for node in module.graph.nodes]
        draws.extend(op for op, own in tags if torch.Tag.nondeterministic_seeded in own and "attention" not in str(op))
        return make_boxed_func(compile_graph(module, fallback=False))

    def wrap(run: Any) -> Any:
        return aot_function(run, compile, partition_fn=min_cut_rematerialization_partition, decompositions=get_table())

    def judge_each() -> Verdict:
        return find_worst(judge_samples(entry, [sample], differentiates) for sample in samples)

    try:
        actual = evaluate(entry, samples, wrap, differentiates)
    except UnsupportedError as error:
        return Verdict("refused", str(error)[:200])
    except Exception as error:
        if len(samples) > 1:
            return judge_each()
        if can_trace(entry, samples, differentiates):
            return Verdict("fault", f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        verdict = judge_samples(entry, samples, False) if differentiates else Verdict("untraced")
        return Verdict("passed", "some gradients do not trace") if verdict.kind == "passed" else verdict
    # Eager PyTorch sets the seed again for each sample.
    if draws and len(samples) > 1:
        return judge_each()
    expected = evaluate(entry, samples, lambda run: run, differentiates)
    if len(actual) != len(expected):
        return Verdict("fault", f"{len(actual)} results are not {len(expected)}")
    get_exact = functools.cache(lambda: evaluate(entry, samples, lambda run: run, differentiates, widen))
    # A random op draws other numbers in float64.
    verdicts = [
        compare(entry, ours, theirs, None if draws else functools.partial(lambda i: get_exact()[i], i))
        for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True))
    ]
    return find_worst([Verdict("random" if draws else "passed"), *verdicts])


def find_worst(verdicts: Any) -> Verdict:
    """Stops at the first sample that cannot be run."""
    worst = Verdict("untraced")
    for verdict in verdicts:
        worst = max(worst, verdict, key=lambda item: (item.rank, bool(item.detail)))
        if worst.kind in ("refused", "fault"):
            break
    return worst


def judge(entry: Any, limit: int | None = None) -> Verdict:
    """With a limit, takes so many samples, evenly spread."""
    torch.manual_seed(SEED)
    samples = list(entry.sample_inputs("cpu", torch.float32, requires_grad=entry.supports_autograd))
    if limit and len(samples) > limit:
        samples = [samples[i * len(samples) // limit] for i in range(limit)]
    batches = (samples[first : first + BATCH] for first in range(0, len(samples), BATCH))
    return find_worst(judge_samples(entry, batch, entry.supports_autograd) for batch in batches)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression on the entries' names")
    parser.add_argument("--every", type=int, default=1, help="run every Nth entry")
    parser.add_argument("--samples", type=int, help="take at most so many samples of each entry")
    parser.add_argument("--at-least", type=int, default=1, help="passes needed")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)
    entries = [entry for entry in list_entries() if re.search(options.only, entry.full_name)][:: options.every]
    # The collector would walk all of PyTorch again and again.
    get_table()
    gc.freeze()
    counts: collections.Counter[str] = collections.Counter()
    verdicts = judge_all(functools.partial(judge, limit=options.samples), entries, TIME_LIMIT)
    for entry, (verdict, detail) in zip(entries, verdicts, strict=True):
        counts[verdict] += 1
        print(f"{verdict} {entry.full_name}{': ' * bool(detail)}{detail}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in VERDICTS))
    return int(counts["fault"] > 0 or counts["passed"] < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
