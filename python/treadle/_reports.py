"""Where a program's time and memory go."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from treadle import _capi
from treadle._capi import Handle, c_string, library

# The programs that have run for PyTorch, while `explain` collects them.
_runs: ContextVar[dict[str, None] | None] = ContextVar("runs", default=None)


def note_run(program: str) -> None:
    if (runs := _runs.get()) is not None:
        runs[program] = None


def read_report(report: Handle) -> str:
    return str(library().treadleReportGetText(report).decode(errors="replace"))


def _explain(platform: bytes, program: str) -> str:
    source, report = program.encode(), Handle("Report")
    library().treadleExplain(platform, source, len(source), ctypes.byref(_capi.CompileOptions()), report.out)
    return read_report(report)


def _explain_pytorch(function: Any, args: Any, kwargs: Any) -> str:
    runs: dict[str, None] = {}
    token = _runs.set(runs)
    try:
        function(*args, **kwargs)
    finally:
        _runs.reset(token)
    if not runs:
        raise ValueError('the call ran nothing from torch.compile(..., backend="treadle")')
    return "\n".join(_explain(b"cpu", program) for program in runs)


def explain(function: Any, /, *args: Any, **kwargs: Any) -> str:
    """Reports what a function becomes for these arguments, by source line.

    A JAX function may be jitted, or already lowered, and is not run. A function of PyTorch's tensors is called once,
    and the report has each compiled part that it ran.
    """
    if (torch := sys.modules.get("torch")) and any(
        isinstance(leaf, torch.Tensor) for leaf in torch.utils._pytree.tree_leaves((args, kwargs))
    ):
        return _explain_pytorch(function, args, kwargs)

    import jax

    if not isinstance(function, jax.stages.Lowered):
        if not callable(function):
            raise TypeError(
                f"expected a function, but got {type(function).__name__}; "
                "for a saved program, run treadle-compile PROGRAM --explain"
            )
        function = (function if hasattr(function, "lower") else jax.jit(function)).lower(*args, **kwargs)
    return _explain(b"cuda" if jax.default_backend() == "treadle_cuda" else b"cpu", function.as_text(debug_info=True))


@dataclass
class Profile:
    """``table`` has the slowest kernels, once the recording has ended."""

    table: str = ""

    def __str__(self) -> str:
        return self.table


@contextlib.contextmanager
def profile(trace: str | os.PathLike[str] | None = None) -> Iterator[Profile]:
    """Records all work of Treadle's that finishes in the block, so wait there for results.

    ``trace`` names a file to write for Perfetto.
    """
    result, report = Profile(), Handle("Report")
    path = None if trace is None else c_string(os.fsencode(trace))
    library().treadleProfileStart()
    try:
        yield result
    finally:
        library().treadleProfileStop(path, report.out)
        result.table = read_report(report)
