"""The decompositions that AOTAutograd applies to the ops that have no lowering.

Most are PyTorch's own. The modules of ``_rules`` have those that it lacks, or that do not suit a compiled program.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table

from treadle.torch._nodes import aten, has_lowering
from treadle.torch._rules import RULES

# These would only become a primitive that has no lowering either, and a warning should name what the user wrote.
_KEPT = {aten.gcd, aten.lcm, aten.special_bessel_j0, aten.special_bessel_j1}
# The tracer itself turns this op into a copy of a constant.
_KEPT.add(aten.lift_fresh)


def _is_useful(op: Any) -> bool:
    """A random op stays whole, as its decomposition would draw other numbers than eager PyTorch does.

    The tracer expands a composite op by itself, and in fewer steps, unless that also has a kernel.
    """
    if not isinstance(op, torch._ops.OpOverload) or op._schema.is_mutable or op.overloadpacket in _KEPT:
        return False
    if torch.Tag.nondeterministic_seeded in op.tags or has_lowering(op):
        return False
    return not op._can_decompose() or op.has_kernel_for_dispatch_key(torch.DispatchKey.CPU)


@functools.cache
def get_table() -> dict[Any, Callable[..., Any]]:
    return {op: decompose for op, decompose in decomposition_table.items() if _is_useful(op)} | RULES
