"""The table that holds the rules.

A rule runs after functionalisation, so it must not update a tensor in place. One that returns ``NotImplemented``
leaves its op to eager PyTorch.
"""

from collections.abc import Callable
from typing import Any

import torch

Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}


def rule(*ops: Any) -> Callable[[Rule], Rule]:
    def add(decompose: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, decompose))
        return decompose

    return add


def widen(x: Any) -> Any:
    """PyTorch computes on 16-bit floats in 32 bits."""
    return x.to(torch._prims_common.get_computation_dtype(x.dtype))


def count_along(x: Any, axis: int) -> Any:
    """Gives each position along an axis, in a shape that broadcasts with ``x``."""
    return torch.arange(x.shape[axis], device=x.device).view(-1, *[1] * (x.dim() - 1 - axis % x.dim()))
