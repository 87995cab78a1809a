"""A language model of the Llama family in JAX, whose matrices have 16, 8 or 4 bits for each weight.

Each matrix is stored in panels of 64 columns, with pairs of bf16 along K side by side, as the kernels take them. So
they read the weights file where it is mapped. The letters in the einsums are:

    t  token        p  panel, n  column in it       g  group of 32 along K, which has one scale for each column
    s  position     h  head of keys, r  its queries k  step along K,  j  place in a pair,  d  place in a head
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

PANEL, GROUP = 64, 32
# Attention reads the cache up to a power of two, from this on.
LEAST_SPAN = 64

# Has "values", and if those are integers, "scales".
Matrix = dict[str, Any]
Weights = dict[str, Any]


class Config(NamedTuple):
    """The names are those in a config.json."""

    hidden_size: int
    num_attention_heads: int
    num_hidden_layers: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float


class Cache(NamedTuple):
    keys: Any  # [layer, h, d, s]
    values: Any  # [layer, h, s, d]


def describe_cache(config: Config, context: int) -> Cache:
    outer = config.num_hidden_layers, config.num_key_value_heads
    width = config.hidden_size // config.num_attention_heads
    return Cache(*(jax.ShapeDtypeStruct(outer + inner, jnp.bfloat16) for inner in [(width, context), (context, width)]))


def pack(rows: np.ndarray, bits: int) -> Matrix:
    """Takes a row for each column of the matrix, as PyTorch stores them."""
    if bits == 16:
        pairs = rows.astype(jnp.bfloat16).reshape(len(rows) // PANEL, PANEL, -1, 2)
        return {"values": np.einsum("pnkj->pknj", pairs).copy()}
    groups = rows.astype(np.float32).reshape(len(rows) // PANEL, PANEL, -1, GROUP)
    # The weight that is furthest from zero becomes the least integer, which has no positive counterpart.
    low, high, limit = groups.min(-1), groups.max(-1), 2 ** (bits - 1)
    scales = (np.where(high > -low, high, low) / -limit).astype(np.float16)
    values = np.rint(groups / np.where(scales == 0, 1, scales)[..., None]).clip(-limit, limit - 1).astype(np.int8)
    if bits == 4:
        # Two weights share a byte, and four such bytes a word.
        values = (values[..., ::2] & 15 | values[..., 1::2] << 4).view(np.int32)
    return {"values": np.einsum("pngk->pgkn", values).copy(), "scales": np.einsum("png->pgn", scales).copy()}


def dequantise(values: Array, scales: Array) -> Array:
    """Treadle computes this inside the matmul that reads it, and never stores it."""
    if values.dtype == np.int32:
        nibbles = values[..., None, :] << 28 - 4 * jnp.arange(8)[:, None] >> 28
        values = nibbles.reshape(*scales.shape[:-1], GROUP, -1)
    return values.astype(jnp.float32) * scales.astype(jnp.float32)[..., None, :]


def multiply(equation: str, x: Array, y: Array) -> Array:
    return jnp.einsum(equation, x.astype(y.dtype), y, preferred_element_type=jnp.float32)


def linear(matrix: Matrix, x: Array) -> Array:
    count = x.shape[0]
    if "scales" not in matrix:
        return multiply("tkj,pknj->tpn", x.reshape(count, -1, 2), matrix["values"]).reshape(count, -1)
    # Products of bf16 are twice as fast, but one token cannot pay for rounding the weights to that.
    weights = dequantise(**matrix).astype(jnp.float32 if count == 1 else jnp.bfloat16)
    return multiply("tgk,pgkn->tpn", x.reshape(count, -1, GROUP), weights).reshape(count, -1)


def embed(matrix: Matrix, tokens: Array) -> Array:
    """The embeddings are the columns of the last matrix."""
    panel, column = tokens // PANEL, tokens % PANEL
    if "scales" in matrix:
        rows = dequantise(**{name: x[panel, ..., column][..., None] for name, x in matrix.items()})
    else:
        rows = matrix["values"][panel, :, column]
    return rows.reshape(tokens.shape[0], -1).astype(jnp.float32)


def normalise(config: Config, weight: Array, x: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + config.rms_norm_eps) * weight


def attend(span: int, queries: Array, cache: Cache, layer: Array, positions: Array) -> Array:
    scores = multiply("htrd,hds->htrs", queries, cache.keys[layer][:, :, :span]) / queries.shape[-1] ** 0.5
    scores = jnp.where(jnp.arange(span) <= positions[:, None, None], scores, -jnp.inf)
    return multiply("htrs,hsd->htrd", jax.nn.softmax(scores), cache.values[layer][:, :span])


def read(config: Config, weights: Weights, tokens: Array, start: Array, cache: Cache) -> tuple[Array, Cache]:
    """Adds tokens to the cache, from position `start` on, and gives the state of the last."""
    count, heads = tokens.shape[0], config.num_key_value_heads
    _, _, context, width = cache.values.shape
    positions = start + jnp.arange(count)
    angles = positions[:, None, None] * config.rope_theta ** -np.arange(0, 1, 2 / width, dtype=np.float32)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    spans = [min(LEAST_SPAN << i, context) for i in range(((context - 1) // LEAST_SPAN).bit_length() + 1)]
    span = (start + count > np.array(spans)).sum()

    def rotate(x: Array) -> Array:
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1).astype(jnp.bfloat16)

    def run_layer(layer: Array, state: tuple[Array, Cache]) -> tuple[Array, Cache]:
        x, cache = state
        own = jax.tree.map(lambda stacked: stacked[layer], weights["layers"])
        projected = linear(own["qkv"], normalise(config, own["attention_norm"], x)).reshape(count, -1, width)
        q, k, v = jnp.split(projected, [config.num_attention_heads, config.num_attention_heads + heads], 1)
        cache = Cache(
            lax.dynamic_update_slice(cache.keys, jnp.einsum("thd->hdt", rotate(k))[None], (layer, 0, 0, start)),
            lax.dynamic_update_slice(cache.values, v.swapaxes(0, 1)[None].astype(jnp.bfloat16), (layer, 0, start, 0)),
        )
        queries = rotate(q).reshape(count, heads, -1, width).swapaxes(0, 1)
        attended = lax.switch(span, [functools.partial(attend, s) for s in spans], queries, cache, layer, positions)
        x += linear(own["output"], attended.swapaxes(0, 1).reshape(x.shape))
        gate, up = jnp.split(linear(own["gate_up"], normalise(config, own["mlp_norm"], x)), 2, -1)
        return x + linear(own["down"], jax.nn.silu(gate) * up), cache

    x, cache = lax.fori_loop(0, config.num_hidden_layers, run_layer, (embed(weights["embedding"], tokens), cache))
    return x[-1:], cache


def predict(config: Config, weights: Weights, tokens: Array, start: Array, cache: Cache) -> tuple[Array, Cache]:
    """Reads any number of tokens, and gives the logits of the next. One token gets code of its own."""
    last, cache = lax.cond(
        jnp.asarray(tokens.shape[0]) == 1,
        lambda: read(config, weights, tokens[:1], start, cache),
        lambda: read(config, weights, tokens, start, cache),
    )
    return linear(weights["embedding"], normalise(config, weights["norm"], last))[0], cache
