"""Rules for the ops on lists of tensors, which optimisers call. Fusion does the work that these ops exist for."""

import functools
from typing import Any

import torch

from treadle.torch._nodes import aten
from treadle.torch._rules.table import RULES, Rule

_ALIKE = "abs add clamp_max clamp_min div exp lerp log max mul neg pow reciprocal rsqrt sign sqrt sub"
_FUNCTIONS: dict[str, Rule] = {
    **{name: getattr(torch, name) for name in _ALIKE.split()},
    "addcdiv": lambda x, y, z, value=1: torch.addcdiv(x, y, z, value=value),
    "addcmul": lambda x, y, z, value=1: torch.addcmul(x, y, z, value=value),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, order=2, dtype=None: torch.linalg.vector_norm(x, order, dtype=dtype),
    "zero": torch.zeros_like,
}


def _apply_to_each(function: Rule, *arguments: Any, **options: Any) -> list[Any]:
    """An argument that is not a list goes to every call."""
    count = next(len(argument) for argument in arguments if isinstance(argument, list | tuple))
    lists = [argument if isinstance(argument, list | tuple) else [argument] * count for argument in arguments]
    return [function(*items, **options) for items in zip(*lists, strict=True)]


def _add_rules() -> None:
    for name, function in _FUNCTIONS.items():
        packet = getattr(aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # This overload of `addcmul` and `addcdiv` has a vector of factors.
            if not overload.endswith("out") and not (name.startswith("addc") and overload == "Tensor"):
                RULES[getattr(packet, overload)] = functools.partial(_apply_to_each, function)


_add_rules()
