"""Runs ONNX models, with the interface of ONNX Runtime or that of the onnx package's back ends."""

from typing import TYPE_CHECKING, Any

from treadle.onnx._session import InferenceSession, NodeArg

if TYPE_CHECKING:
    from treadle.onnx._backend import Backend

__all__ = ["Backend", "InferenceSession", "NodeArg"]


def __getattr__(name: str) -> Any:
    # A session does not need the onnx package, so only this imports it.
    if name == "Backend":
        from treadle.onnx._backend import Backend

        return Backend
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
