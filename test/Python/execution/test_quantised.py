"""Contractions that compute their operands as they read them: quantised weights, narrow integers and masks."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle
from harness import assert_close, assert_equal, bf16, check_close, generator, normal, repeat, run

IS_CUDA = os.environ["JAX_PLATFORMS"] == "treadle_cuda"


def integers(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    info = np.iinfo(dtype)
    return generator(shape, info.min).integers(info.min, info.max, shape, dtype, endpoint=True)


def scale_groups(q: Any, scales: Any) -> Any:
    return (q.reshape(len(scales), -1, q.shape[-1]).astype(scales.dtype) * scales[:, None]).reshape(q.shape)


def unpack_bytes(xp: Any, q: Any, scales: Any) -> Any:
    """A byte has two neighbours along K."""
    return scale_groups(xp.stack([q & 15, q >> 4], 1).reshape(-1, q.shape[1]).astype(np.int8) - 8, scales)


def unpack_words(xp: Any, q: Any, scales: Any) -> Any:
    """A word has eight, as in GPTQ."""
    nibbles = (q[:, None] >> 4 * xp.arange(8, dtype=np.int32)[:, None]) & 15
    return scale_groups(nibbles.reshape(-1, q.shape[1]) - 8, scales)


def unpack_rows(xp: Any, q: Any, scales: Any) -> Any:
    """Each column of the matrix is stored as a row, and a group's halves share its bytes, as in GGUF."""
    weights = (xp.concatenate([q & 15, q >> 4], 2).astype(scales.dtype) - 8) * scales[:, :, None]
    return weights.reshape(len(q), -1).T


# For each format, how to unpack a K x N matrix, the shape and type of its integers, and the shape of its scales.
FORMATS = {
    "int8 channels": (lambda xp, q, s: q.astype(s.dtype) * s, lambda k, n: ((k, n), np.int8, (n,))),
    "int8 groups": (lambda xp, q, s: scale_groups(q, s), lambda k, n: ((k, n), np.int8, (k // 32, n))),
    "int4 bytes": (unpack_bytes, lambda k, n: ((k // 2, n), np.uint8, (k // 32, n))),
    "int4 words": (unpack_words, lambda k, n: ((k // 8, n), np.int32, (k // 32, n))),
    "int4 rows": (unpack_rows, lambda k, n: ((n, k // 32, 16), np.uint8, (n, k // 32))),
}


def make_weights(name: str, k: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    shape, dtype, scales = FORMATS[name][1](k, n)
    return integers(shape, dtype), normal(scales) / (74 if "int8" in name else 5)


def count_temporary_bytes(function: Callable[..., Any], *arguments: np.ndarray) -> float:
    """The size of the arena. The blocks that a matmul packs are not in it, and do not grow with the matrix."""
    size, unit = re.search(r"arena ([\d.]+) (\w+)", treadle.explain(function, *arguments)).groups()
    return float(size) * 1000 ** "BKM".index(unit[0].upper())


@pytest.mark.parametrize("rows", [1, 3, 5, 67])
@pytest.mark.parametrize("name", FORMATS)
def test_weights_are_never_expanded(name: str, rows: int) -> None:
    def function(xp: Any, x: Any, *weights: Any) -> Any:
        return x @ FORMATS[name][0](xp, *weights)

    k, n = 160, 211
    arguments = normal((rows, k)), *make_weights(name, k, n)
    check_close(function, *arguments, floor=13)
    assert count_temporary_bytes(lambda *xs: function(jnp, *xs), *arguments) < k * n / 2


@pytest.mark.parametrize(("k", "n"), [(17, 1031), (131, 127), (127, 127), (521, 61), (1031, 67), (1543, 2053)])
def test_one_row_at_any_size(k: int, n: int) -> None:
    q, scales = make_weights("int8 channels", k, n)
    check_close(lambda xp, x, q, s: (q.astype(s.dtype) * s).T @ x, normal(k), q, scales, floor=k**0.5)


@pytest.mark.skipif(IS_CUDA, reason="the strategy is the CPU's")
@pytest.mark.parametrize(
    ("rows", "k", "n", "dtype", "is_direct"),
    [
        (1, 131, 127, bf16, True),
        (1, 127, 127, bf16, False),
        (1, 521, 61, bf16, False),
        (1, 131, 127, np.float32, False),
        (4, 131, 127, np.int8, True),
        (5, 131, 127, np.int8, False),
    ],
)
def test_few_rows_times_narrow_weights(rows: int, k: int, n: int, dtype: type, is_direct: bool) -> None:
    report = treadle.explain(lambda x, w: x @ w.astype(np.float32), normal((rows, k)), np.ones((k, n), dtype))
    assert ("matmul-direct" in report) == is_direct


@pytest.mark.parametrize(
    ("name", "rows", "size"),
    [("int8 channels", 1, 251), ("int8 channels", 5, 251), ("int8 channels", 5, 257), ("int4 rows", 1, 288)],
)
def test_a_loop_unpacks_large_weights_as_it_reads_them(name: str, rows: int, size: int) -> None:
    def function(xp: Any, x: Any, *weights: Any) -> Any:
        matrix = FORMATS[name][0](xp, *weights)
        return repeat(xp, 3, lambda _, x: xp.tanh(x @ matrix / 32), x)

    arguments = normal((rows, size)), *make_weights(name, size, size)
    check_close(function, *arguments, floor=1)
    is_expanded = count_temporary_bytes(lambda *xs: function(jnp, *xs), *arguments) > size * size
    assert is_expanded == (rows > 1 and size < 256)


def test_two_products_share_weights() -> None:
    def function(xp: Any, x: Any, y: Any, *weights: Any) -> Any:
        matrix = unpack_bytes(xp, *weights)
        return x @ matrix, matrix @ y

    arguments = normal((7, 160)), normal(211), *make_weights("int4 bytes", 160, 211)
    check_close(function, *arguments, floor=15)
    assert count_temporary_bytes(lambda *xs: function(jnp, *xs), *arguments) < 160 * 211 / 2


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("k", [131, 132])
def test_constant_weights(rows: int, k: int) -> None:
    """They are packed in panels, and in groups along K if those divide it."""
    q, scales = make_weights("int8 channels", k, 192)
    halves, x, bytes_ = normal((192, k), bf16), normal((rows, k), bf16), integers((rows, k), np.uint8)
    other = integers((k, 128), np.int8)
    scaled, paired, exact = run(
        lambda x, a: (
            x.astype(np.float32) @ (jnp.asarray(q).astype(np.float32) * scales),
            jnp.einsum("mk,nk->mn", x, halves, preferred_element_type=np.float32),
            a.astype(np.int32) @ jnp.asarray(other).astype(np.int32),
        ),
        x,
        bytes_,
    )
    wide = x.astype(np.float64)
    assert_close(
        (scaled, paired), (wide @ (q * scales.astype(np.float64)), wide @ halves.astype(np.float64).T), floor=12
    )
    assert_equal(exact, bytes_.astype(np.int32) @ other.astype(np.int32))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 134, 131), (3, 256, 128), (37, 131, 67), (37, 128, 128)])
@pytest.mark.parametrize(
    ("left", "right", "zero"),
    [(np.uint8, np.int8, 0), (np.int8, np.uint8, 0), (np.uint8, np.int8, 3), (np.int16, np.int16, 0)],
)
def test_narrow_integers_are_exact(left: type, right: type, zero: int, m: int, k: int, n: int) -> None:
    """The first row and column have the largest products, at which an instruction might saturate."""
    a, b = integers((m, k), left), integers((k, n), right)
    a[0], b[:, 0] = (np.iinfo(t).min or np.iinfo(t).max for t in (left, right))

    def function(a: Any, b: Any, transposed: Any) -> Any:
        a = a.astype(np.int32) - zero
        return a @ b.astype(np.int32), a @ transposed.astype(np.int32).T

    assert_equal(run(function, a, b, b.T.copy()), function(a, b, b.T))


@pytest.mark.parametrize(("m", "k", "n"), [(15, 67, 19), (17, 131, 67), (131, 16, 17)])
@pytest.mark.parametrize("left", [np.uint8, np.int8])
@pytest.mark.parametrize("right", [np.uint8, np.int8])
def test_zero_points_are_exact(left: type, right: type, m: int, k: int, n: int) -> None:
    """Only those that are the same along K, and do not wrap, can be taken out of the product."""
    a, b, constant = integers((2, m, k), left), integers((2, k, n), right), integers((k, 128), right)
    a[:, 0], b[..., 0] = (np.iinfo(t).min or np.iinfo(t).max for t in (left, right))

    def function(a: Any, b: Any, by_row: Any, by_column: Any, by_step: Any, far: Any) -> Any:
        def less(x: Any, zero: Any) -> Any:
            return (x.astype(np.int16) - zero.astype(np.int16)).astype(np.int32)

        plain = b.astype(np.int32)
        return (
            a.astype(np.int32) @ plain,
            less(a, by_row) @ less(b, by_column),
            less(a, by_row[0, 0, 0]) @ constant.astype(np.int32),
            less(a, by_step) @ plain,
            less(a, far) @ plain,
        )

    zeros = integers((2, m, 1), left), integers((n,), right), integers((k,), left), np.array(-32700, np.int16)
    assert_equal(run(function, a, b, *zeros), function(a, b, *zeros))


@pytest.mark.parametrize(
    "widen",
    [
        lambda x: x.astype(np.int32) + 32513,
        lambda x: x.astype(np.int8).astype(np.uint16).astype(np.int32),
        lambda x: (x + np.uint8(200)).astype(np.int32),
        lambda x: x.astype(np.int32) & 127,
        lambda x: x.astype(np.int8).astype(np.int32) & -2,
    ],
)
def test_integers_at_the_edge_of_a_narrow_range(widen: Callable[[Any], Any]) -> None:
    a, b = integers((13, 64), np.uint8), integers((64, 67), np.int8)
    assert_equal(run(lambda a, b: widen(a) @ b.astype(np.int32), a, b), widen(a) @ b.astype(np.int32))


@pytest.mark.parametrize("rows", [1, 7])
def test_nibbles_in_panels_times_bytes(rows: int) -> None:
    """Each group along K has its own sum, and four of its steps lie together."""

    def function(xp: Any, x: Any, q: Any) -> Any:
        nibbles = xp.concatenate([q & 15, q >> 4], 2)
        return xp.einsum("gmkj,gpknj->gmpn", x.astype(np.int32), nibbles.astype(np.int32))

    x, q = integers((3, rows, 8, 4), np.int8), integers((3, 9, 4, 64, 4), np.uint8)
    assert_equal(run(lambda *xs: function(jnp, *xs), x, q), function(np, x, q))


@pytest.mark.parametrize("dtype", [np.float32, bf16])
def test_masks_hide_what_is_not_a_number(dtype: type) -> None:
    def function(a: Any, b: Any, count: Any) -> Any:
        is_used = jnp.arange(131) < count
        return jnp.dot(jnp.where(is_used, a, 0), jnp.where(is_used[:, None], b, 0), preferred_element_type=np.float32)

    a, b, count = normal((37, 131), dtype), normal((131, 67), dtype), np.array(101, np.int32)
    a[:, count:], b[count:] = np.nan, np.inf
    want = a[:, :count].astype(np.float64) @ b[:count].astype(np.float64)
    assert_close(run(function, a, b, count), want, floor=10)
    assert count_temporary_bytes(function, a, b, count) < a.nbytes


def test_masks_in_attention() -> None:
    def function(xp: Any, q: Any, k: Any, v: Any, count: Any) -> Any:
        is_used = xp.arange(len(k)) < count
        scores = xp.where(is_used, q @ k.T / 4, -np.inf)
        powers = xp.exp(scores - scores.max(1, keepdims=True))
        return xp.where(is_used, powers / powers.sum(1, keepdims=True), 0) @ xp.where(is_used[:, None], v, 0)

    q, k, v = (normal((521, 17), seed=seed) for seed in range(3))
    k[401:] = v[401:] = np.nan
    arguments = q, k, v, np.array(401, np.int32)
    check_close(function, *arguments, floor=1)
    assert count_temporary_bytes(lambda *xs: function(jnp, *xs), *arguments) < 521 * 521


@pytest.mark.skipif(IS_CUDA, reason="a GPU's kernels take weights as they are")
@pytest.mark.parametrize("rows", [1, 37])
def test_bound_weights(rows: int, tmp_path: Path) -> None:
    def function(xp: Any, x: Any, weights: Any) -> Any:
        return x @ (weights["q"].astype(x.dtype) * weights["scales"])

    x, weights = normal((rows, 131)), dict(zip(["q", "scales"], make_weights("int8 channels", 131, 192), strict=True))
    np.savez(tmp_path / "weights.npz", **weights)
    source = jax.jit(lambda x, weights: function(jnp, x, weights)).lower(x, weights).as_text(debug_info=True)
    program = treadle.Client().compile(source, weights=tmp_path / "weights.npz")
    assert_close(program(x)[0], function(np, x.astype(np.float64), weights), floor=12)
