"""Forces each kernel strategy of the platform, and compares its results with NumPy's in float64."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle
from harness import assert_close, generator, is_float, normal, run

IS_CUDA = os.environ["JAX_PLATFORMS"] == "treadle_cuda"
LIT_FILE = Path(__file__).parents[2] / "Codegen" / ("CUDA" if IS_CUDA else "CPU") / "strategies.mlir"


class Case(NamedTuple):
    """`function` takes jax.numpy or numpy, and then the arguments. `floor` is as in `assert_close`."""

    function: Callable[..., Any]
    arguments: Callable[[], list[np.ndarray]]
    floor: float = 1


def normals(*shapes: tuple[int, ...], dtype: type = np.float32) -> Callable[[], list[np.ndarray]]:
    return lambda: [normal(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def softmax(xp: Any, x: Any) -> Any:
    powers = xp.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def attend(xp: Any, q: Any, k: Any, v: Any) -> Any:
    return softmax(xp, q @ k.T) @ v


def matmul(xp: Any, a: Any, b: Any, bias: Any) -> Any:
    return (a @ b if xp is np else jnp.dot(a, b, preferred_element_type=np.float32)) + bias


def update_slice(xp: Any, x: Any, update: Any, start: Any) -> Any:
    if xp is jnp:
        return jax.lax.dynamic_update_slice(x, update * update, (start, start))
    x[start : start + 13, start : start + 37] = update * update
    return x


def scatter_add(xp: Any, x: Any, updates: Any, rows: Any) -> Any:
    if xp is jnp:
        return x.at[rows].add(updates)
    np.add.at(x, rows, updates)
    return x


def scatter_arguments(width: int) -> Callable[[], list[np.ndarray]]:
    """Many of the updates land on the same row."""
    return lambda: [*normals((31, width), (67, width))(), generator(width).integers(0, 31, 67, np.int32)]


MATRIX = normals((67, 131))
# A block on a GPU takes one row, and a tile on a CPU must be a good part of the cache.
ROWS = (13, 131) if IS_CUDA else (263, 2053)
CASES = {
    "transpose": Case(lambda xp, x, y: x.T * y, normals((67, 131), (131, 67))),
    "row sums": Case(lambda xp, x: (x * x).sum(1), MATRIX),
    "column sums": Case(lambda xp, x: (x * x).sum(0), MATRIX),
    # Its body does not commute.
    "argmax": Case(lambda xp, x: x.argmax(1), MATRIX),
    "softmax": Case(softmax, normals(ROWS), floor=0),
    "attention": Case(attend, normals((67, 5), (131, 5), (131, 7))),
    "matmul": Case(matmul, normals((37, 131), (131, 67), (67,)), floor=12),
    "flat matmul": Case(matmul, normals((3, 1031), (1031, 1031), (1031,)), floor=32),
    "large matmul": Case(matmul, normals((257, 257), (257, 257), (257,)), floor=16),
    "f16 matmul": Case(matmul, normals((37, 131), (131, 67), (67,), dtype=np.float16), floor=12),
    "row scan": Case(lambda xp, x: xp.cumsum(x * x, 1), MATRIX),
    "column scan": Case(lambda xp, x: xp.cumsum(x * x, 0), MATRIX),
    "sort": Case(lambda xp, x: xp.sort(x, 1), normals((3, 2053))),
    "update": Case(update_slice, lambda: [*normals((67, 131), (13, 37))(), np.array(5, np.int32)]),
    "scatter": Case(scatter_add, scatter_arguments(67)),
    "element scatter": Case(scatter_add, scatter_arguments(1)),
    "wide scatter": Case(scatter_add, scatter_arguments(2053)),
}
SUMS, SCANS = ["row sums", "column sums"], ["row scan", "column scan"]
EVERYWHERE = {
    "loop": ["transpose"],
    "loop-transposed": ["transpose"],
    "reduce-columns": [*SUMS, "argmax"],
    "sort-bitonic": ["sort"],
    "tile-and-fuse": ["softmax"],
    "update-slice": ["update"],
}
ON_CPU = {
    "matmul-blocked": ["matmul", "flat matmul"],
    "matmul-direct": ["flat matmul"],
    "matmul-streamed": ["matmul", "flat matmul"],
    "reduce-in-registers": [*SUMS, "argmax"],
    "reduce-rows": SUMS,
    "reduce-rows-in-order": [*SUMS, "argmax"],
    "reduce-rows-transposed": SUMS,
    "scan-across-rows": SCANS,
    "scan-along-row": SCANS,
    "scatter-by-columns": ["wide scatter"],
    "scatter-by-pages": ["scatter", "wide scatter"],
    "scatter-elements": ["element scatter"],
    "scatter-in-order": ["scatter", "wide scatter", "element scatter"],
}
ON_CUDA = {
    "attention": ["attention"],
    "matmul-cublaslt": ["large matmul"],
    "matmul-fma": ["matmul", "f16 matmul", "large matmul"],
    "matmul-mma": ["f16 matmul"],
    "reduce-by-thread": [*SUMS, "argmax"],
    "reduce-rows": [*SUMS, "argmax"],
    "scan-by-block": SCANS,
    "scan-by-thread": SCANS,
    "scatter-in-order": ["scatter"],
    "scatter-sorted": ["scatter"],
}
STRATEGIES = EVERYWHERE | (ON_CUDA if IS_CUDA else ON_CPU)


def find_strategies(function: Callable[..., Any], *arguments: np.ndarray) -> list[str]:
    with jax.enable_x64():
        report = treadle.explain(lambda *xs: function(jnp, *xs), *arguments)
    return [
        name for names in re.findall(r"kernel .* -> .*? \((.*?)\)", report) for name in re.findall(r"[\w-]+", names)
    ]


@pytest.mark.parametrize(("strategy", "name"), [(key, name) for key, names in STRATEGIES.items() for name in names])
def test_forced(strategy: str, name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TREADLE_STRATEGY", strategy)
    function, make_arguments, floor = CASES[name]
    arguments = make_arguments()
    assert strategy in find_strategies(function, *arguments)
    wide = [x.astype(np.float64) if is_float(x.dtype) else x for x in arguments]
    assert_close(run(lambda *xs: function(jnp, *xs), *arguments), function(np, *wide), floor=floor)


def test_other_fusions_choose_as_usual(monkeypatch: pytest.MonkeyPatch) -> None:
    def function(xp: Any, x: Any, y: Any) -> Any:
        return x.sum(1), y.T

    arguments = normals((67, 131), (127, 131))()
    monkeypatch.delenv("TREADLE_STRATEGY", raising=False)
    loop, reduction = sorted(find_strategies(function, *arguments))
    assert reduction != "reduce-columns"
    monkeypatch.setenv("TREADLE_STRATEGY", "sort-bitonic,reduce-columns")
    assert sorted(find_strategies(function, *arguments)) == [loop, "reduce-columns"]


def test_a_strategy_is_not_used_where_it_does_not_apply(monkeypatch: pytest.MonkeyPatch) -> None:
    """Each of these needs more than one result."""
    monkeypatch.setenv("TREADLE_STRATEGY", "reduce-columns" if IS_CUDA else "reduce-columns,reduce-rows-transposed")
    x = normal(131)
    assert find_strategies(lambda xp, x: x.sum(), x) == ["reduce-rows"]
    assert_close(run(lambda x: x.sum(), x), x.astype(np.float64).sum(), floor=12)


def test_every_strategy_has_both_tests_and_is_documented(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TREADLE_STRATEGY", "no-such-strategy")
    with pytest.raises(jax.errors.JaxRuntimeError, match="unknown kernel strategy 'no-such-strategy'") as refusal:
        run(lambda x: x + 1, normal(3))
    names = set(re.search(r"expected one of ([\w, -]+)", str(refusal.value))[1].split(", "))
    assert set(STRATEGIES) == names
    assert set(re.findall(r"RUN: %\{force\}([\w-]+) .*FileCheck", LIT_FILE.read_text())) == names
    page = Path(__file__).parents[3] / "docs" / ("gpu.md" if IS_CUDA else "architecture.md")
    assert names <= set(re.findall(r"^\| `([\w-]+)` \|", page.read_text(), re.MULTILINE))


def test_the_key_of_the_compilation_cache_has_the_strategies_and_the_check(python: Callable[..., Any]) -> None:
    """JAX makes that key from the platform's version."""
    code = "import jax; print(jax.devices()[0].client.platform_version)"
    plain, forced = (python(code, TREADLE_STRATEGY=names).stdout for names in (None, "loop"))
    assert "treadle" in plain
    assert "treadle" in forced
    checked = python(code, TREADLE_CHECK="1").stdout
    assert "treadle" in checked
    assert len({plain, forced, checked}) == 3
