"""The decompositions that AOTAutograd applies to the ops that have no lowering."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table

from treadle.torch._nodes import has_lowering


@functools.cache
def get_table() -> dict[Any, Callable[..., Any]]:
    return {
        op: decompose
        for op, decompose in decomposition_table.items()
        if isinstance(op, torch._ops.OpOverload) and not has_lowering(op)
    }
