"""What a JAX program requires of its compiled form."""

import contextlib
import inspect
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def _mark(name: str) -> Iterator[None]:
    """JAX's own context manager cannot decorate a method, or a function that calls itself."""
    import jax
    from jax.experimental.xla_metadata import set_xla_metadata

    # Metadata is part of the key of JAX's persistent cache, but only a named scope reaches a sharding constraint.
    with set_xla_metadata(**{name: ""}), jax.named_scope(name):
        yield


def promise(*, no_loop_copies: bool = False, no_communication: bool = False, max_arena_bytes: int | None = None) -> Any:
    """Makes compiling fail unless the ops of a JAX function, or of a ``with`` block, keep to these terms.

    Args:
        no_loop_copies: No loop copies an array on each trip.
        no_communication: No data moves between devices.
        max_arena_bytes: The intermediate arrays never take more than this.
    """
    terms = ["no_loop_copies"] * bool(no_loop_copies) + ["no_communication"] * bool(no_communication)
    if max_arena_bytes is not None:
        if not 0 <= operator.index(max_arena_bytes) < 2**63:
            raise ValueError(f"expected max_arena_bytes to be a number of bytes, but got {max_arena_bytes}")
        terms.append(f"max_arena_bytes={operator.index(max_arena_bytes)}")
    if not terms:
        raise ValueError("expected no_loop_copies, no_communication or max_arena_bytes")
    # An inner promise replaces an outer one of the same name, so the name has both the terms and the place.
    caller = inspect.stack(context=0)[1]
    return _mark(f"treadle_promise:{','.join(terms)}:{Path(caller.filename).name}:{caller.lineno}")
