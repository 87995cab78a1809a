"""Multi-head attention."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .common import Init, Workload


def attend(q: Array, k: Array, v: Array, mask: Array) -> Array:
    """Attention over ``[..., tokens, heads, depth]``; ``mask`` is true where a key is visible."""
    scores = jnp.einsum("...qhd,...khd->...hqk", q, k) / q.shape[-1] ** 0.5
    weights = jax.nn.softmax(jnp.where(mask, scores, np.finfo(scores.dtype).min))
    return jnp.einsum("...hqk,...khd->...qhd", weights, v)


def causal_mask(tokens: int) -> Array:
    return jnp.tril(jnp.ones((tokens, tokens), bool))


def attention_2048(scale: int = 1) -> Workload:
    """Causal self-attention: 2048 tokens, 8 heads of 64."""

    def fn(q: Array, k: Array, v: Array) -> Array:
        return attend(q, k, v, causal_mask(q.shape[1]))

    init = Init(4)
    return fn, tuple(init.normal(scale, 2048, 8, 64) for _ in "qkv")
