"""Neural networks in bfloat16 or with channels first, on small batches of odd sizes."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from workloads.common import Init, Params, Workload, cross_entropy


def llama_bf16(scale: int = 1) -> Workload:
    """Four Llama layers of width 640 in bfloat16 read 3 prompts of 77 tokens; 10 heads share 2 of keys."""

    def rms_norm(gain: Array, x: Array) -> Array:
        wide = x.astype(jnp.float32)
        return (wide * lax.rsqrt(jnp.mean(wide**2, -1, keepdims=True) + 1e-6)).astype(x.dtype) * gain

    def rotate(x: Array) -> Array:
        angles = jnp.arange(x.shape[1])[:, None, None] * 10000.0 ** (-jnp.arange(32) / 32)
        first, second = jnp.split(x.astype(jnp.float32), 2, -1)
        cos, sin = jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1).astype(x.dtype)

    def fn(layers: list[Params], x: Array) -> Array:
        for p in layers:
            h = rms_norm(p["norm1"], x)
            q, k, v = ((h @ p[name].T).reshape(*x.shape[:2], -1, 64) for name in "qkv")
            attended = jax.nn.dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
            x = x + attended.reshape(x.shape) @ p["out"].T
            h = rms_norm(p["norm2"], x)
            x = x + (jax.nn.silu(h @ p["gate"].T) * (h @ p["up"].T)) @ p["down"].T
        return x

    init = Init(21)
    shapes = {"q": (640, 640), "k": (128, 640), "v": (128, 640), "out": (640, 640)}
    shapes |= {"gate": (1712, 640), "up": (1712, 640), "down": (640, 1712)}
    layers = [
        {name: init.weight(*shape, std=0.5 / shape[1] ** 0.5) for name, shape in shapes.items()}
        | {name: init.uniform(640, low=0.8, high=1.2) for name in ("norm1", "norm2")}
        for _ in range(4)
    ]
    return fn, jax.tree.map(lambda x: x.astype(jnp.bfloat16), (layers, init.normal(3 * scale, 77, 640)))


def unet_channels_first(scale: int = 1) -> Workload:
    """A U-Net with group norm and transposed convolutions segments two images of 3 x 100 x 148."""

    def block(p: Params, x: Array) -> Array:
        y = lax.conv(x, p["w"], (1, 1), "SAME")
        groups = y.reshape(y.shape[0], 4, -1)
        groups = (groups - groups.mean(-1, keepdims=True)) * lax.rsqrt(groups.var(-1, keepdims=True) + 1e-5)
        return jax.nn.silu(groups.reshape(y.shape) * p["scale"][:, None, None] + p["bias"][:, None, None])

    def fn(params: Params, x: Array) -> Array:
        skips = []
        for p in params["down"]:
            skips.append(block(p, x))
            x = lax.reduce_window(skips[-1], -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        x = block(params["middle"], x)
        for p in params["up"]:
            x = lax.conv_transpose(x, p["widen"], (2, 2), "SAME", dimension_numbers=("NCHW", "OIHW", "NCHW"))
            x = block(p, jnp.concatenate([x, skips.pop()], 1))
        return jax.nn.softmax(lax.conv(x, params["head"], (1, 1), "SAME"), axis=1)

    init = Init(22)

    def kernel(size: int, c_in: int, c_out: int) -> np.ndarray:
        return np.ascontiguousarray(init.kernel(size, c_in, c_out).transpose(3, 2, 0, 1))

    def layer(c_in: int, c_out: int) -> Params:
        return {"w": kernel(3, c_in, c_out), **init.norm(c_out)}

    params = {
        "down": [layer(a, b) for a, b in pairwise((3, 24, 48))],
        "middle": layer(48, 96),
        "up": [{"widen": kernel(4, 2 * n, n), **layer(2 * n, n)} for n in (48, 24)],
        "head": kernel(1, 24, 5),
    }
    return fn, (params, init.normal(2 * scale, 3, 100, 148))


def wavenet_train(scale: int = 1) -> Workload:
    """The gradient of six gated, dilated, causal convolutions of 40 channels over two clips of 3001 samples."""

    def causal(x: Array, w: Array, dilation: int = 1) -> Array:
        return lax.conv_general_dilated(x, w, (1,), [(dilation * (w.shape[-1] - 1), 0)], rhs_dilation=(dilation,))

    def loss_fn(params: Params, samples: Array) -> Array:
        x = params["embedding"][samples[:, :-1]].transpose(0, 2, 1)
        total = jnp.zeros_like(x)
        for i, p in enumerate(params["layers"]):
            signal, gate = jnp.split(causal(x, p["gated"], 3**i), 2, 1)
            z = jnp.tanh(signal) * jax.nn.sigmoid(gate)
            x, total = x + causal(z, p["residual"]), total + z
        return cross_entropy(causal(jnp.tanh(total), params["head"]).transpose(0, 2, 1), samples[:, 1:])

    init = Init(23)
    layers = [
        {"gated": init.weight(80, 40, 3, std=0.09), "residual": init.weight(40, 40, 1, std=0.1)} for _ in range(6)
    ]
    params = {"embedding": init.normal(100, 40), "layers": layers, "head": init.weight(100, 40, 1, std=0.2)}
    return jax.value_and_grad(loss_fn), (params, init.integers(2 * scale, 3002, high=100))
