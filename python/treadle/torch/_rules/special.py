"""Rules for functions of single elements."""

import math
from typing import Any

import torch

from treadle.torch._nodes import aten
from treadle.torch._rules.table import rule, widen


def _to_float(x: Any) -> Any:
    return x if x.is_floating_point() else x.to(torch.get_default_dtype())


@rule(aten.angle.default)
def _find_angle(x: Any) -> Any:
    if x.is_complex():
        return torch.atan2(x.imag, x.real)
    x = _to_float(x)
    return torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi)


@rule(aten.polar.default)
def _make_polar(length: Any, angle: Any) -> Any:
    return torch.complex(length * angle.cos(), length * angle.sin())


@rule(aten.special_spherical_bessel_j0.default)
def _spherical_bessel(x: Any) -> Any:
    x = _to_float(x)
    return torch.where(x == 0, 1, torch.where(x.isinf(), 0, x.sin() / x))


@rule(aten.special_erfcx.default)
def _scale_erfc(x: Any) -> Any:
    """Beyond 25, where the factors would leave the range of a double, an asymptotic series has all the digits."""
    wide = x.double()
    series, small = torch.ones_like(wide), -0.5 / (wide * wide)
    for odd in range(13, 0, -2):
        series = 1 + odd * small * series
    scaled = torch.where(wide < 25, (wide * wide).exp() * wide.erfc(), series / (wide * math.sqrt(math.pi)))
    return scaled.to(_to_float(x).dtype)


@rule(aten.frexp.Tensor)
def _split_float(x: Any) -> Any:
    """Works on the bits of a double. A small one is first scaled, so that it is not denormal."""
    is_small = x.double().abs() < 1
    bits = torch.where(is_small, x.double() * 2.0**64, x.double()).view(torch.int64)
    field, is_plain = (bits >> 52) & 0x7FF, x.isfinite() & (x != 0)
    fraction = (bits + ((1022 - field) << 52)).view(torch.float64).to(x.dtype)
    return torch.where(is_plain, fraction, x), torch.where(is_plain, field - 1022 - 64 * is_small, 0).int()


@rule(aten.hardshrink_backward.default, aten.softshrink_backward.default)
def _shrink_backward(gradient: Any, x: Any, limit: Any) -> Any:
    return torch.where(widen(x).abs() <= limit, 0, gradient)
