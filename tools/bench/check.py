"""Decides whether two runs gave the same results."""

import math
from collections.abc import Sequence

import numpy as np

TOLERANCE = {
    "float64": 1e-10,
    "complex128": 1e-10,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 5e-3,
    "bfloat16": 3e-2,
}


def relative_error(got: np.ndarray, want: np.ndarray) -> float:
    """The larger normwise relative error, in the 2-norm or the max-norm; the latter sees a lone bad element.

    Infinite for unequal integers, and for a NaN or an infinity on either side.
    """
    if want.dtype.name not in TOLERANCE:
        return 0.0 if np.array_equal(got, want) else math.inf
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    got, want = got.astype(wide), want.astype(wide)
    if not (np.isfinite(got).all() and np.isfinite(want).all()):
        return math.inf
    if not want.any():
        return math.inf if got.any() else 0.0
    error, size = np.abs(got - want), np.abs(want)
    return float(max(error.max() / size.max(), np.sqrt(np.sum(error**2) / np.sum(size**2))))


def check(got: Sequence[np.ndarray], want: Sequence[np.ndarray], has_tf32: bool = False) -> tuple[float, str | None]:
    """The worst error over the results, each taken on its own, and the first problem if there is one."""
    if len(got) != len(want):
        return math.inf, f"{len(got)} results, expected {len(want)}"
    worst = 0.0
    for i, (a, b) in enumerate(zip(got, want, strict=True)):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return math.inf, f"result {i} is {a.dtype}{list(a.shape)}, expected {b.dtype}{list(b.shape)}"
        error, tolerance = relative_error(a, b), TOLERANCE.get(b.dtype.name, 0.0)
        if has_tf32 and b.dtype == np.float32:
            tolerance = TOLERANCE["float16"]  # TF32 has the same significand.
        if not error <= tolerance:
            return error, f"result {i} ({b.dtype}) has error {error:.1e}, tolerance {tolerance:g}"
        worst = max(worst, error)
    return worst, None
