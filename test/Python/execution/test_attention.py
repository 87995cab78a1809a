"""Attention and its gradients, in the forms that people write. A GPU computes the scores again in each kernel."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treadle
from harness import assert_close, bf16, generator, normal, run

IS_CUDA = os.environ["JAX_PLATFORMS"] == "treadle_cuda"


def softmax(xp, x, axis=-1):
    weights = xp.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def assert_kernels(count, function, *arguments):
    """On a GPU, that many kernels compute scores that they never store."""
    if IS_CUDA:
        with jax.enable_x64():
            assert treadle.explain(function, *arguments).count("(attention)") == count


def with_gradients(function):
    def both(q, k, v, gradient):
        result, backward = jax.vjp(function, q, k, v)
        return result, *backward(gradient)

    return both


def expect_gradients(q, k, v, gradient, bias):
    """By the textbook's formulas, for arrays of [batch, position, head, depth]."""
    q, k, v, gradient = (np.float64(x).swapaxes(1, 2) for x in (q, k, v, gradient))
    group, scale = q.shape[1] // k.shape[1], q.shape[-1] ** -0.5
    k, v = k.repeat(group, 1), v.repeat(group, 1)
    weights = softmax(np, q @ k.mT * scale + bias)
    of_weights = gradient @ v.mT
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdims=True)) * scale
    shared = (x.reshape(len(x), -1, group, *x.shape[2:]).sum(2) for x in (of_scores.mT @ q, weights.mT @ gradient))
    return [x.swapaxes(1, 2) for x in (weights @ v, of_scores @ k, *shared)]


def make_arguments(dtype, queries, keys, depth, heads=2, shared_heads=2):
    shapes = [(queries, heads), (keys, shared_heads), (keys, shared_heads), (queries, heads)]
    return [normal((1, *shape, depth), dtype, seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    ("dtype", "precision", "sizes", "tolerance", "kernels"),
    [
        (np.float32, None, (67, 131, 17), 1e-5, 4),
        (np.float32, None, (64, 64, 64), 1e-5, 4),
        (np.float32, None, (63, 131, 16), 1e-5, 0),
        (np.float32, None, (131, 149, 128, 1, 1), 1e-5, 5),
        (np.float32, "high", (131, 67, 40), 5e-3, 4),
        (bf16, None, (131, 197, 80), 4e-2, 4),
        (bf16, None, (67, 79, 33, 6, 2), 4e-2, 4),
        (bf16, None, (257, 263, 256, 1, 1), 4e-2, 5),
    ],
    ids=str,
)
def test_causal_gradients(dtype, precision, sizes, tolerance, kernels):
    arguments = make_arguments(dtype, *sizes)
    function = with_gradients(lambda *xs: jax.nn.dot_product_attention(*xs, is_causal=True))
    with jax.default_matmul_precision(precision):
        got = run(function, *arguments)
        assert_kernels(kernels, function, *arguments)
    assert_close(got, expect_gradients(*arguments, np.where(np.tri(*sizes[:2]), 0, -np.inf)), tolerance, floor=1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 6e-3), (np.float32, 1e-5), (np.float64, 1e-13)])
def test_the_gradient_of_the_maximum_finds_it_again(dtype, tolerance):
    """It divides by the number of scores that equal the maximum, so those must have the same bits in each kernel."""
    bias = normal((2, 71, 101), dtype)

    def attend(q, k, v):
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * 19**-0.5 + bias
        return jnp.einsum("bhqk,bkhd->bqhd", softmax(jnp, scores), v)

    arguments = make_arguments(dtype, 71, 101, 19)
    assert_close(run(with_gradients(attend), *arguments), expect_gradients(*arguments, bias), tolerance, floor=1)
    if IS_CUDA:
        with jax.enable_x64():
            assert "71,101] (" not in treadle.explain(with_gradients(attend), *arguments)


def infinite_mask(xp, scores, v, keep):
    return softmax(xp, xp.where(keep, scores, -np.inf)) @ v


def infinite_mask_and_sums(xp, scores, v, keep):
    scores = xp.where(keep, scores, -np.inf)
    weights = xp.exp(scores - scores.max(-1, keepdims=True))
    return weights @ v, weights.sum(-1), scores.max(-1)


def masked_twice(xp, scores, v, keep):
    return xp.where(keep, softmax(xp, xp.where(keep, scores, -np.inf)), 0) @ v


def initial_maximum(xp, scores, v, keep):
    most = scores.max(-1, initial=11) if xp is np else jax.lax.reduce(scores, np.float32(11), jax.lax.max, [2])
    weights = xp.exp(scores - most[..., None])
    return weights @ v, weights.sum(-1)


def merged_heads(xp, scores, v, keep):
    return softmax(xp, scores.reshape(2, 3, 67, 67) + keep).reshape(6, 67, 67) @ v


def along_columns(xp, scores, v, keep):
    return softmax(xp, scores, 1) @ v


def maximum_of_another_row(xp, scores, v, keep):
    weights = xp.exp(scores - scores.max(-1)[:, None])
    return weights / weights.sum(-1, keepdims=True) @ v


def sum_of_another_row(xp, scores, v, keep):
    weights = xp.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1)[:, None] @ v


def values_from_the_maximum(xp, scores, v, keep):
    return softmax(xp, scores) @ (v / scores.max(-1, keepdims=True))


def both_ways(xp, scores, v, keep):
    """Making one kernel moves other consumers."""
    weights = xp.exp(scores / 10)
    return (weights / weights.sum(2, keepdims=True)).sum(1), weights @ (weights.mT @ v) / 67**2


def dependent_consumers(xp, scores, v, keep):
    return scores / 8 @ v, scores.mT / 8 @ v, softmax(xp, scores, 1) @ v


def symmetric(xp, scores, v, keep):
    return softmax(xp, scores + scores.mT) @ v


def weights_returned(xp, scores, v, keep):
    weights = softmax(xp, scores)
    return weights @ v, weights


@pytest.mark.parametrize(
    ("form", "kernels"),
    [
        (infinite_mask, 1),
        (infinite_mask_and_sums, 1),
        (masked_twice, 2),
        (initial_maximum, 1),
        (merged_heads, 1),
        (along_columns, 2),
        (maximum_of_another_row, 3),
        (sum_of_another_row, 2),
        (values_from_the_maximum, 2),
        (both_ways, 3),
        (dependent_consumers, 3),
        (symmetric, 0),
        (weights_returned, 0),
    ],
)
def test_forms(form, kernels):
    q, k, v = (normal((6, 67, 7), seed=seed) for seed in range(3))
    keep = generator().random((67, 67)) < 0.7
    keep[3] = False
    keep[5, :66] = False  # The running maximum stays at minus infinity until the last step.

    def function(q, k, v, keep):
        return form(jnp, q @ k.mT, v, keep)

    with np.errstate(invalid="ignore"):
        want = form(np, np.float64(q) @ k.mT, np.float64(v), keep)
    assert_close(run(function, q, k, v, keep), want, floor=1)
    assert_kernels(kernels, function, q, k, v, keep)


@pytest.mark.parametrize(("keys", "kernels"), [(523, 1), (541, 0)])
def test_a_few_long_rows_keep_their_scores(keys, kernels):
    def function(q, k, v):
        return softmax(jnp, q @ k.T) @ v

    q, k, v = normal((67, 5)), normal((keys, 5), seed=1), normal((keys, 3), seed=2)
    assert_close(run(function, q, k, v), softmax(np, np.float64(q) @ k.T) @ v, floor=1)
    assert_kernels(kernels, function, q, k, v)


@pytest.mark.parametrize(("has_own_consumer", "kernels"), [(False, 1), (True, 0)])
def test_a_second_producer_whose_keys_the_heads_share(has_own_consumer, kernels):
    def function(xp, q, k, v, shared):
        positions = xp.einsum("hqd,kd->hqk", q, shared)
        result = softmax(xp, (q @ k.mT + positions) / 4) @ v
        return result + positions / 8 @ v if has_own_consumer else result

    arguments = [*(normal((3, 67, 5), seed=seed) for seed in range(3)), normal((67, 5))]
    assert_close(run(lambda *xs: function(jnp, *xs), *arguments), function(np, *map(np.float64, arguments)), floor=1)
    assert_kernels(kernels, lambda *xs: function(jnp, *xs), *arguments)
