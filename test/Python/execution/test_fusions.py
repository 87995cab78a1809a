"""Kernels with several results, and the patterns that models are made of."""

import jax
import numpy as np
import pytest

from harness import assert_close, assert_equal, check, check_close, normal, run, varied, whole

SHAPES = [(1, 1), (3, 17), (37, 131), (521, 1031)]


def softmax(xp, x, axis=-1):
    weights = xp.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_results_that_share_work(shape):
    def fn(xp, x, y):
        shared = x * y + 1
        return shared, shared * 2, shared > y, (shared - x).astype(np.int8), shared.T, shared[:, ::2]

    check(fn, whole(shape), whole(shape, seed=1))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_that_share_work(shape):
    def fn(xp, x):
        y = x + 1
        return y, y.sum(1), (y * y).sum(1), y.max(1), y.sum(0), y.min()

    check(fn, whole(shape))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_softmax(shape, axis):
    check_close(lambda xp, x: softmax(xp, x * 3, axis), normal(shape))


@pytest.mark.parametrize("axis", [1, 0, (0, 1)], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_normalization(shape, axis):
    def fn(xp, x, scale):
        mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
        return (x - mean) / xp.sqrt(variance + 0.01) * scale, mean + 1

    check_close(fn, normal(shape), normal(shape[1]), floor=1)


def test_square_reduction_broadcast_the_other_way():
    check(lambda xp, x: (x - x.sum(1), x - x.sum(0)[:, None]), whole((67, 67)))


def test_a_recomputed_value_rounds_alike():
    def fn(x, y, z):
        scores = x * y + z
        return (scores - scores.max(1, keepdims=True)).max(1)

    assert_equal(run(fn, *(normal((131, 67), seed=seed) for seed in range(3))), np.zeros(131, np.float32))


@pytest.mark.parametrize("tokens", [1, 37, 259])
def test_causal_attention(tokens):
    def fn(xp, q, k, v):
        scores = xp.einsum("qhd,khd->hqk", q, k) / 4
        weights = softmax(xp, xp.where(xp.tril(xp.ones((tokens, tokens), bool)), scores, -1e30))
        return xp.einsum("hqk,khd->qhd", weights, v)

    check_close(fn, *(normal((tokens, 3, 24), seed=seed) for seed in range(3)), floor=0.5)


def test_all_pairs():
    def fn(xp, x):
        offset = x[None] - x[:, None]
        return (offset * ((offset**2).sum(-1) + 0.1)[..., None] ** -1.5).sum(1)

    check_close(fn, normal((259, 3)), floor=10)


def test_gradient_of_a_layer():
    x, w, b = normal((37, 19)), normal((19, 67)) / 4, normal(67)
    got = run(jax.grad(lambda w, b, x: (jax.numpy.tanh(x @ w + b) ** 2).sum(), (0, 1)), w, b, x)
    y = np.tanh(x.astype(np.float64) @ w + b)
    slope = 2 * y * (1 - y**2)
    assert_close(got, (x.T @ slope, slope.sum(0)), floor=3)


def test_long_chain_of_values_used_twice():
    def fn(xp, x):
        for _ in range(40):
            x = xp.roll(x, 1) + x[::-1] * 3
        return x

    check(fn, varied(67, np.int32))


def test_many_arguments_and_results():
    check(
        lambda xp, *xs: [x * 2 + xs[i - 1].sum() for i, x in enumerate(xs)],
        *(whole(i % 5 + 1, seed=i) for i in range(300)),
    )


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_siblings_that_replace_what_they_read(shape):
    def step(_, state):
        x, y = state
        return x + 2 * y[::-1], y - 3 * x

    state = varied(shape, np.int32), whole(shape, seed=1).astype(np.int32)
    got = run(lambda *state: jax.lax.fori_loop(0, 3, step, state), *state)
    for i in range(3):
        state = step(i, state)
    assert_equal(got, state)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_long_formula_on_many_elements(dtype, is_transposed):
    def fn(xp, x):
        x = total = x.T if is_transposed else xp.pad(x, 1)
        for i in range(50):
            total = (total * x + i) ^ x
        return total

    check(fn, varied((259, 263), dtype))
