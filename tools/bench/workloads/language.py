"""Transformer inference: GPT-2 small and a MiniLM-sized sentence encoder."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .attention import attend, causal_mask
from .common import Init, Params, Workload, dense, normalize

Cache = list[tuple[Array, Array]]


def init_transformer(init: Init, vocab: int, positions: int, width: int, depth: int) -> Params:
    def block() -> Params:
        return {
            "norm1": init.norm(width),
            "qkv": init.dense(width, 3 * width),
            "out": init.dense(width, width, gain=0.5),
            "norm2": init.norm(width),
            "up": init.dense(width, 4 * width),
            "down": init.dense(4 * width, width, gain=0.5),
        }

    return {
        "tokens": init.weight(vocab, width, std=0.05),
        "positions": init.weight(positions, width, std=0.05),
        "blocks": [block() for _ in range(depth)],
        "norm": init.norm(width),
    }


def project_qkv(p: Params, x: Array, heads: int) -> list[Array]:
    return [t.reshape(*x.shape[:-1], heads, -1) for t in jnp.split(dense(p["qkv"], x), 3, -1)]


def finish_block(p: Params, x: Array, attended: Array) -> Array:
    x = x + dense(p["out"], attended.reshape(x.shape))
    return x + dense(p["down"], jax.nn.gelu(dense(p["up"], normalize(p["norm2"], x))))


def gpt(params: Params, tokens: Array, heads: int) -> tuple[Array, Cache]:
    """The final hidden states, and every layer's keys and values."""
    length = tokens.shape[1]
    x = params["tokens"][tokens] + params["positions"][:length]
    cache = []
    for p in params["blocks"]:
        q, k, v = project_qkv(p, normalize(p["norm1"], x), heads)
        x = finish_block(p, x, attend(q, k, v, causal_mask(length)))
        cache.append((k, v))
    return normalize(params["norm"], x), cache


def gpt2_prefill(scale: int = 1) -> Workload:
    """GPT-2 small (124M) reads 128 tokens; returns the next token's logits and the KV cache."""

    def fn(params: Params, tokens: Array) -> tuple[Array, Cache]:
        x, cache = gpt(params, tokens, heads=12)
        return x[:, -1] @ params["tokens"].T, cache

    init = Init(1)
    return fn, (init_transformer(init, 50257, 1024, 768, 12), init.integers(scale, 128, high=50257))


def gpt2_decode(scale: int = 1) -> Workload:
    """GPT-2 small decodes one token at position 200 of a 256-slot KV cache."""

    def fn(params: Params, cache: Cache, token: Array, position: Array) -> tuple[Array, Cache]:
        x = params["tokens"][token] + params["positions"][position]
        updated = []
        for p, (keys, values) in zip(params["blocks"], cache, strict=True):
            q, k, v = project_qkv(p, normalize(p["norm1"], x), heads=12)
            keys = lax.dynamic_update_slice_in_dim(keys, k, position, axis=1)
            values = lax.dynamic_update_slice_in_dim(values, v, position, axis=1)
            x = finish_block(p, x, attend(q, keys, values, jnp.arange(keys.shape[1]) <= position))
            updated.append((keys, values))
        return normalize(params["norm"], x[:, -1]) @ params["tokens"].T, updated

    init = Init(2)
    params = init_transformer(init, 50257, 1024, 768, 12)
    cache = [(init.normal(scale, 256, 12, 64), init.normal(scale, 256, 12, 64)) for _ in range(12)]
    return fn, (params, cache, init.integers(scale, 1, high=50257), np.array(200, np.int32))


def minilm_encoder(scale: int = 1) -> Workload:
    """A 6-layer post-norm BERT of width 384 embeds 8 padded sentences of up to 128 tokens."""

    def fn(params: Params, tokens: Array, mask: Array) -> Array:
        x = normalize(params["norm"], params["tokens"][tokens] + params["positions"][: tokens.shape[1]])
        for p in params["blocks"]:
            q, k, v = project_qkv(p, x, heads=12)
            attended = attend(q, k, v, mask[:, None, None, :])
            x = normalize(p["norm1"], x + dense(p["out"], attended.reshape(x.shape)))
            hidden = jax.nn.gelu(dense(p["up"], x), approximate=False)
            x = normalize(p["norm2"], x + dense(p["down"], hidden))
        pooled = (x * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
        length: Array = jnp.linalg.norm(pooled, axis=-1, keepdims=True)
        return pooled / length

    init = Init(3)
    mask = np.arange(128) < np.array([128, 97, 64, 110, 23, 81, 128, 45] * scale)[:, None]
    return fn, (init_transformer(init, 30522, 512, 384, 6), init.integers(8 * scale, 128, high=30522), mask)
