"""DLPack for the memory of a GPU.

NumPy makes and consumes the capsules, so that C code looks after their lives. It is told that the memory is the
host's, and never reads it.
"""

import ctypes
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np

CPU, CUDA = 1, 2
# DLPack's codes for types. NumPy knows no bfloat16, so that passes as uint16.
_UNSIGNED, _BFLOAT = 1, 4
_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# The producer orders its work before this stream, which the runtime then waits for.
_LEGACY_STREAM = 1


class _Header(ctypes.Structure):
    """The start of a DLManagedTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


def _open(capsule: Any) -> _Header:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return _Header.from_address(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))


def export(
    owner: object, address: int, device: int, shape: Sequence[int], dtype: np.dtype[Any], minor_to_major: Sequence[int]
) -> Any:
    """Returns a capsule, which keeps ``owner`` alive."""
    if dtype != _BFLOAT16 and dtype.type.__module__ != "numpy":
        raise BufferError(f"Treadle does not pass {dtype} through DLPack")
    strides = [0] * len(shape)
    for position, dimension in enumerate(minor_to_major):
        strides[dimension] = dtype.itemsize * math.prod(shape[inner] for inner in minor_to_major[:position])
    interface = {
        "version": 3,
        "shape": tuple(shape),
        "strides": tuple(strides),
        "typestr": "<u2" if dtype == _BFLOAT16 else dtype.str,
        "data": (address, False),
    }
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    header = _open(capsule)
    header.device_type, header.device = CUDA, device
    if dtype == _BFLOAT16:
        header.type_code = _BFLOAT
    return capsule


class GpuMemory:
    """Another library's array on a GPU, which lives as long as this does."""

    def __init__(self, producer: Any) -> None:
        capsule = producer.__dlpack__(stream=_LEGACY_STREAM)
        header = _open(capsule)
        self.device: int = header.device
        is_bfloat16 = (header.type_code, header.bits) == (_BFLOAT, 16)
        header.device_type, header.device = CPU, 0
        if is_bfloat16:
            header.type_code = _UNSIGNED
        array = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
        # Whatever printed the array itself would read it.
        self._owner = array.base
        self.shape, self.dtype = array.shape, _BFLOAT16 if is_bfloat16 else array.dtype
        self.address, is_row_major = array.ctypes.data, array.flags.c_contiguous
        del array
        if not is_row_major:
            raise BufferError("an array on a GPU must be in C order; make it contiguous first")
