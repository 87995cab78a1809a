"""Where a program's time and memory go."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from treadle import _capi
from treadle._capi import Handle, c_string, library


def _read(report: Handle) -> str:
    return str(library().treadleReportGetText(report).decode(errors="replace"))


def explain(function: Any, /, *args: Any, **kwargs: Any) -> str:
    """Reports what a function becomes for these arguments, by source line. It runs nothing.

    The function may be jitted, or already lowered.
    """
    import jax

    if not isinstance(function, jax.stages.Lowered):
        if not callable(function):
            raise TypeError(
                f"expected a function, but got {type(function).__name__}; "
                "for a saved program, run treadle-compile PROGRAM --explain"
            )
        function = (function if hasattr(function, "lower") else jax.jit(function)).lower(*args, **kwargs)
    source = function.as_text(debug_info=True).encode()
    platform = b"cuda" if jax.default_backend() == "treadle_cuda" else b"cpu"
    report = Handle("Report")
    library().treadleExplain(platform, source, len(source), ctypes.byref(_capi.CompileOptions()), report.out)
    return _read(report)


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
        result.table = _read(report)
