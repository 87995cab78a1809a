"""Image classifiers at inference: batch 1, 224 x 224, batch norm not folded into the kernels."""

import jax
from jax import Array, lax

from .common import Init, Params, Workload, conv, dense, max_pool


def init_conv_bn(init: Init, size: int, c_in: int, c_out: int, gain: float = 1.0) -> Params:
    return {
        "w": init.kernel(size, c_in, c_out),
        "mean": init.normal(c_out, std=0.1),
        "var": init.uniform(c_out, low=0.8, high=1.25),
        **init.norm(c_out, gain),
    }


def conv_bn(p: Params, x: Array, stride: int = 1) -> Array:
    y: Array = (conv(x, p["w"], stride) - p["mean"]) * (lax.rsqrt(p["var"] + 1e-5) * p["scale"]) + p["bias"]
    return y


def resnet50(scale: int = 1) -> Workload:
    """ResNet-50 v1.5; returns the logits and the last feature map."""
    init = Init(5)
    blocks, strides, channels = [], [], 64
    for width, repeats, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for i in range(repeats):
            block = {
                "reduce": init_conv_bn(init, 1, channels, width),
                "spatial": init_conv_bn(init, 3, width, width),
                "expand": init_conv_bn(init, 1, width, 4 * width, gain=0.3),
            }
            if i == 0:
                block["shortcut"] = init_conv_bn(init, 1, channels, 4 * width, gain=0.7)
            blocks.append(block)
            strides.append(stride if i == 0 else 1)
            channels = 4 * width

    def fn(params: Params, image: Array) -> tuple[Array, Array]:
        x = max_pool(jax.nn.relu(conv_bn(params["stem"], image, 2)), 3, 2)
        for p, stride in zip(params["blocks"], strides, strict=True):
            y = jax.nn.relu(conv_bn(p["reduce"], x))
            y = jax.nn.relu(conv_bn(p["spatial"], y, stride))
            shortcut = conv_bn(p["shortcut"], x, stride) if "shortcut" in p else x
            x = jax.nn.relu(conv_bn(p["expand"], y) + shortcut)
        return dense(params["head"], x.mean((1, 2))), x

    params = {"stem": init_conv_bn(init, 7, 3, 64), "blocks": blocks, "head": init.dense(channels, 1000)}
    return fn, (params, init.normal(scale, 224, 224, 3))


def mobilenet_v2(scale: int = 1) -> Workload:
    """MobileNetV2 (depthwise convolutions); returns the logits and the last feature map."""
    init = Init(6)
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    blocks, strides, channels = [], [], 32
    for ratio, width, repeats, stride in stages:
        for i in range(repeats):
            block = {
                "depthwise": init_conv_bn(init, 3, 1, ratio * channels),
                "project": init_conv_bn(init, 1, ratio * channels, width, gain=0.4 if i else 0.7),
            }
            if ratio > 1:
                block["expand"] = init_conv_bn(init, 1, channels, ratio * channels)
            blocks.append(block)
            strides.append(stride if i == 0 else 1)
            channels = width

    def fn(params: Params, image: Array) -> tuple[Array, Array]:
        x = jax.nn.relu6(conv_bn(params["stem"], image, 2))
        for p, stride in zip(params["blocks"], strides, strict=True):
            y = jax.nn.relu6(conv_bn(p["expand"], x)) if "expand" in p else x
            y = conv_bn(p["project"], jax.nn.relu6(conv_bn(p["depthwise"], y, stride)))
            x = x + y if x.shape == y.shape else y
        x = jax.nn.relu6(conv_bn(params["top"], x))
        return dense(params["head"], x.mean((1, 2))), x

    params = {
        "stem": init_conv_bn(init, 3, 3, 32),
        "blocks": blocks,
        "top": init_conv_bn(init, 1, channels, 1280),
        "head": init.dense(1280, 1000),
    }
    return fn, (params, init.normal(scale, 224, 224, 3))
