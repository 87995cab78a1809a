"""One optimiser step each. The returned moments carry the gradients, so a wrong gradient shows."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .common import Init, Params, Workload, conv, cross_entropy, dense, max_pool, normalize
from .language import gpt, init_transformer


def make_train_step(heads: int) -> Callable[..., Any]:
    def loss_fn(params: Params, tokens: Array) -> Array:
        x, _ = gpt(params, tokens[:, :-1], heads)
        return cross_entropy(x @ params["tokens"].T, tokens[:, 1:])

    def fn(
        params: Params, m: Params, v: Params, step: Array, tokens: Array
    ) -> tuple[Params, Params, Params, Array, Array]:
        loss, grads = jax.value_and_grad(loss_fn)(params, tokens)
        norm = jnp.sqrt(sum(jnp.sum(g**2) for g in jax.tree.leaves(grads)))
        grads = jax.tree.map(lambda g: g * jnp.minimum(1.0, 1.0 / norm), grads)
        step += 1
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
        v = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g**2, v, grads)
        rate = 1e-3 * jnp.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        params = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), params, m, v)
        return params, m, v, step, loss

    return fn


def transformer_train(scale: int = 1) -> Workload:
    """A 4-layer GPT of width 256 on 8 x 128 tokens: clipped gradients and Adam.

    The state is that of step 100: Adam's first step is sign(gradient), which amplifies rounding.
    """
    init = Init(7)
    params = init_transformer(init, 2048, 128, 256, 4)
    m = jax.tree.map(lambda p: init.weight(*p.shape, std=3e-5), params)
    v = jax.tree.map(lambda p: init.uniform(*p.shape, low=1e-9, high=1e-8), params)
    return make_train_step(heads=4), (params, m, v, np.array(100, np.int32), init.integers(8 * scale, 129, high=2048))


def cnn_train(scale: int = 1) -> Workload:
    """A residual CNN with batch norm and max pooling on 32 CIFAR-sized images: SGD with momentum.

    One max-pool or ReLU decision flipped by rounding moves a gradient by about 1e-3. So the
    activation is smooth, and the pooled convolution is exact in float32 in any order of summation:
    its pixels are multiples of 2**-7 and its weights of 2**-12.
    """

    def batch_norm_silu(p: Params, x: Array) -> Array:
        return jax.nn.silu(normalize(p, x, axis=(0, 1, 2)))

    def loss_fn(params: Params, images: Array, labels: Array) -> Array:
        x = batch_norm_silu(params["stem"], max_pool(conv(images, params["stem"]["w"]), 2, 2))
        for p in params["layers"]:
            if p["w"].shape[-1] == x.shape[-1]:
                x = x + batch_norm_silu(p, conv(x, p["w"]))
            else:
                x = batch_norm_silu(p, conv(x, p["w"], stride=2))
        return cross_entropy(dense(params["head"], x.mean((1, 2))), labels)

    def fn(params: Params, velocity: Params, images: Array, labels: Array) -> tuple[Params, Params, Array]:
        loss, grads = jax.value_and_grad(loss_fn)(params, images, labels)
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, grads)
        return jax.tree.map(lambda p, v: p - 0.1 * v, params, velocity), velocity, loss

    init = Init(8)
    widths = (64, 64, 128, 128, 256, 256)
    params = {
        "stem": {"w": np.round(init.kernel(3, 3, 64) * 4096) / 4096, **init.norm(64)},
        "layers": [{"w": init.kernel(3, a, b), **init.norm(b)} for a, b in pairwise(widths)],
        "head": init.dense(256, 10),
    }
    velocity = jax.tree.map(lambda p: init.weight(*p.shape, std=1e-3), params)
    images = init.integers(32 * scale, 32, 32, 3, high=256).astype(np.float32) / 128 - 1
    return fn, (params, velocity, images, init.integers(32 * scale, high=10))
