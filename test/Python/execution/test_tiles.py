"""Rows that are too many for the cache, and go through several fusions a tile at a time."""

import jax.numpy as jnp
import numpy as np
import pytest

from harness import assert_close, bf16, check_close, normal, run


def softmax(xp, x):
    weights = xp.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def normalise(xp, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / xp.sqrt((centred**2).mean(-1, keepdims=True))


def attend(xp, q, k, v):
    scores = xp.einsum("bqhd,bkhd->bhqk", q, k, optimize=True)
    weights = softmax(xp, xp.where(xp.tri(*scores.shape[2:], dtype=bool), scores / 4, -1e9))
    return xp.einsum("bhqk,bkhd->bqhd", weights, v, optimize=True)


@pytest.mark.parametrize("shape", [(8, 20_011), (1031, 257), (6, 35, 771), (16_016, 11), (16_007, 11)], ids=str)
def test_rows(shape):
    def chain(xp, x):
        kept = softmax(xp, x)
        # The second half reads rows of other tiles.
        return kept, normalise(xp, normalise(xp, kept * 100 + x) + x[::-1])

    x = normal(shape)
    got, want = run(lambda x: chain(jnp, x), x), chain(np, x.astype(np.float64))
    assert_close(got[0], want[0])
    assert_close(got[1], want[1], floor=1)


@pytest.mark.parametrize(
    "sizes",
    [(1, 1, 512, 1031, 24), (1, 2, 547, 547, 131), (2, 3, 191, 301, 33), (5, 4, 67, 131, 16), (7, 11, 32, 64, 16)],
    ids=str,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attention(sizes, dtype):
    batch, heads, queries, keys, depth = sizes
    q = normal((batch, queries, heads, depth), dtype)
    check_close(attend, q, *(normal((batch, keys, heads, depth), dtype, seed) for seed in (1, 2)), floor=0.5)


def test_attention_with_queries_in_columns():
    def attend_columns(xp, q, k, v):
        return softmax(xp, q.T @ k) @ v

    check_close(attend_columns, normal((17, 1031)), normal((17, 307), seed=1), normal((307, 19), seed=2), floor=0.5)


@pytest.mark.parametrize("length", [255, 401])
def test_skipping_masked_products_changes_no_value(length):
    def masked(xp, q, k, v, hidden):
        return softmax(xp, xp.where(hidden, -1e9, q @ k.swapaxes(1, 2))) @ v

    q, k, v = (normal((4, length, 17), seed=seed) for seed in range(3))
    hidden = np.stack([~np.tri(length, dtype=bool)] * 4)
    hidden[0, 5, -1] = False  # One element in a block that is otherwise hidden.
    hidden[1, 70] = True  # Every key then has the same weight.
    hidden[2] = hidden[2].T.copy()
    v[3, -1, 2] = np.inf  # Zero times this is NaN.
    got = run(lambda *xs: masked(jnp, *xs), q, k, v, hidden)
    with np.errstate(invalid="ignore"):
        want = masked(np, *(np.float64(x) for x in (q, k, v)), hidden)
    np.testing.assert_allclose(got, want, atol=2e-5)


def test_attention_in_bf16():
    arrays = [normal((2, 263, 4, 32), bf16, seed) for seed in range(3)]
    want = attend(np, *(x.astype(np.float64) for x in arrays))
    assert_close(run(lambda *xs: attend(jnp, *xs), *arrays), want, 3e-2, floor=0.5)


@pytest.mark.parametrize("count", [509, 2053])
def test_forces_between_all_pairs(count):
    def pull(xp, points):
        apart = points[:, None] - points
        return (apart / ((apart * apart).sum(-1, keepdims=True) + 0.1) ** 1.5).sum(1)

    check_close(pull, normal((count, 3)), floor=count / 10)
