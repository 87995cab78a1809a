"""The programs whose machine code is checked. Each takes arrays of the shapes that follow it."""

import jax
import jax.numpy as jnp
from jax import lax


def convolve(x, w):
    return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")))


def attend(q, k, v, gradient):
    result, backward = jax.vjp(lambda *xs: jax.nn.dot_product_attention(*xs, is_causal=True), q, k, v)
    return result, *backward(gradient)


def on_tensor_cores(batch, side, depth, tokens):
    """`side` is that of the matrices, and an image has as many pixels."""
    matrices = [(batch, side, depth), (batch, depth, side), (batch, side, side)]
    return {
        "matmul": (lambda a, b, c: a @ b + c, matrices),
        "transposed matmul": (lambda b, a, c: a.mT @ b.mT + c, matrices),
        "convolution": (convolve, [(batch, side // 8, 8, depth // 4), (3, 3, depth // 4, 128)]),
        "attention": (attend, [(batch, tokens, 1, 64)] * 4),
        "wide attention": (attend, [(batch, tokens, 1, 128)] * 4),
    }


def make_indices(x, limit):
    return (abs(x) * limit).astype(int)


OTHERS = {
    "layer norm": (lambda x, w: jax.nn.standardize(x) * w, [(16384, 4096), (4096,)]),
    "softmax": (jax.nn.softmax, [(1031, 16381)]),
    "argmax and sums": (lambda x: (x.argmax(), x.sum(0), x.sum()), [(4099, 4093)]),
    "scans": (lambda x: (jnp.cumsum(x), jnp.cumsum(x, 0)), [(100_003, 61)]),
    "scatter": (lambda x, i: jax.ops.segment_sum(x, make_indices(i, 16), 16), [(2**20, 3), (2**20,)]),
    "sort": (lambda x: jnp.argsort(x.T), [(100_003, 5)]),
    "ragged matmul": (lambda a, b: jnp.tanh(jnp.abs(a) @ b), [(2039, 1031), (1031, 2053)]),
    "widest attention": (attend, [(8, 1031, 4, 256)] * 4),
}
