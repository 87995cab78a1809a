"""Treadle's own decompositions. Importing a module adds its rules to the table."""

from treadle.torch._rules import layers, lists, matrices, primitives, selections, special
from treadle.torch._rules.table import RULES

__all__ = ["RULES", "layers", "lists", "matrices", "primitives", "selections", "special"]
