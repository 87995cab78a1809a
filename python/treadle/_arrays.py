"""Arrays on a device, and their conversions to and from NumPy."""

import ctypes
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from treadle import _dlpack
from treadle._capi import Handle, TensorType, fit_integer, library

# In the order of TreadleElementType.
_NAMES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bfloat16 complex64 complex128
float8_e5m2 float8_e4m3fn float8_e4m3b11fnuz float8_e5m2fnuz float8_e4m3fnuz int4 uint4 int2 uint2 float8_e4m3
float8_e3m4 float8_e8m0fnu float4_e2m1fn float6_e2m3fn float6_e3m2fn"""
_DTYPES = {code: np.dtype(getattr(ml_dtypes, name, name)) for code, name in enumerate(_NAMES.split(), start=1)}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}

# Python sees Ctrl-C only between calls into C, so a long wait is a series of short ones.
WAIT_SECONDS = 0.05
# TREADLE_ALIGNMENT, which a GPU needs of memory that it uses in place.
_ALIGNMENT = 64


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike

    @classmethod
    def from_c(cls, type: TensorType) -> "ArrayType":
        return cls(tuple(type.dimensions[: type.rank]), _DTYPES[type.element_type])


def describe_type(dtype: DTypeLike, shape: Sequence[int], layout: Sequence[int] = ()) -> TensorType:
    if (code := _CODES.get(np.dtype(dtype))) is None:
        raise TypeError(f"Treadle does not support the element type {dtype}")
    sizes = ctypes.c_int64 * len(shape)
    return TensorType(code, len(shape), sizes(*shape), sizes(*layout) if layout else None)


def describe(array: NDArray[Any] | _dlpack.GpuMemory, layout: Sequence[int] = ()) -> TensorType:
    return describe_type(array.dtype, array.shape, layout)


def to_numpy(value: ArrayLike) -> NDArray[Any]:
    """Returns the value as a NumPy array in native byte order, and copies only if the order differs."""
    is_foreign = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if is_foreign else np.asarray(value)  # type: ignore[arg-type]
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


class Event:
    """The outcome of work that may still be pending."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def is_ready(self) -> bool:
        return bool(library().treadleEventWaitFor(self._handle, 0))

    def wait(self, timeout: float = math.inf) -> None:
        """Raises the failure of the work, or TimeoutError. Other threads run meanwhile."""
        deadline = time.monotonic() + timeout
        while not library().treadleEventWaitFor(self._handle, min(WAIT_SECONDS, deadline - time.monotonic())):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the work is still pending after {timeout} s")
        _return_loans()
        library().treadleEventWait(self._handle)

    def cancel(self) -> None:
        library().treadleEventCancel(self._handle)


class _View:
    """Keeps a tensor's memory allocated. NumPy holds this object for as long as it uses that memory."""

    def __init__(self, tensor: Handle, size: int, owner: object) -> None:
        self._handle, self._owner, address = Handle("View"), owner, ctypes.c_void_p()
        library().treadleTensorView(tensor, ctypes.byref(address), self._handle.out)
        self.address = address.value or 0
        self.__array_interface__ = {"version": 3, "shape": (size,), "typestr": "|u1", "data": (self.address, False)}


_Loan = tuple[Event, Any]
# Memory whose Array is gone, but which pending work may still read.
_loans: deque[_Loan] = deque()


def _return_loans() -> None:
    for _ in range(len(_loans)):
        try:
            loan = _loans.popleft()
        except IndexError:  # Another thread took it.
            return
        if not loan[0].is_ready():
            _loans.append(loan)


class Array:
    """An array on a device, whose value may still be pending. ``np.asarray`` and DLPack wait for it."""

    def __init__(self, handle: Handle, type: ArrayType, on_host: bool, loan: _Loan | None = None) -> None:
        self._handle, self._on_host, self._loan = handle, on_host, loan
        self.shape, self.dtype = type.shape, np.dtype(type.dtype)

    def __del__(self, loans: deque[_Loan] = _loans) -> None:
        if self._loan:
            self._handle.close()
            loans.append(self._loan)
            if _return_loans is not None:  # Python clears a module's names as it exits.
                _return_loans()

    def __repr__(self) -> str:
        return f"treadle.Array(shape={self.shape}, dtype={self.dtype}, device={self.device})"

    @property
    def device(self) -> int:
        return int(library().treadleTensorGetDevice(self._handle))

    @property
    def event(self) -> Event:
        """Completes when the value has been written."""
        return Event(Handle("Event", library().treadleTensorGetEvent(self._handle)))

    def to_device(self, device: int) -> "Array":
        """Starts a copy, and does not wait for it."""
        copy = Handle("Tensor")
        library().treadleTensorCopy(self._handle, fit_integer("device", device), copy.out)
        return Array(copy, ArrayType(self.shape, self.dtype), self._on_host)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Of a row-major array on a CPU this is a view, and the array cannot be donated while it lasts."""
        self.event.wait()
        size = math.prod(self.shape) * self.dtype.itemsize
        if self._on_host and size and not library().treadleTensorGetType(self._handle).layout:
            data = np.asarray(_View(self._handle, size, self._loan))
            if self._loan and not self._loan[1].flags.writeable:
                data.flags.writeable = False
        elif copy is False and size:
            raise ValueError("NumPy cannot view the memory of this device, or an array that is not row-major")
        else:
            data = np.empty(size, np.uint8)
            library().treadleTensorDownload(self._handle, data.ctypes.data, size)
        return np.array(data.view(self.dtype).reshape(self.shape), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if self._on_host or tuple(options.get("dl_device") or ())[:1] == (_dlpack.CPU,):
            # NumPy takes no stream, and the wait has made one needless.
            array = np.array(self, copy=None if options.get("copy") is not False else False)
            return array.__dlpack__(**options | {"stream": None})
        if tuple(options.get("dl_device") or self.__dlpack_device__()) != self.__dlpack_device__():
            raise BufferError(f"this array is on GPU {self.device}, and to_device moves it")
        source = self.to_device(self.device) if options.get("copy") else self
        source.event.wait()
        view, rank = _View(source._handle, 0, source._loan), len(self.shape)
        layout = library().treadleTensorGetType(source._handle).layout
        order = layout[:rank] if layout else range(rank)[::-1]
        return _dlpack.export(view, view.address, self.device, self.shape, self.dtype, order)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CPU, 0) if self._on_host else (_dlpack.CUDA, self.device)


def take_from_gpu(platform: Handle, device: int, value: Any, copy: bool | None) -> Array | None:
    """Places an array that is on a GPU, by default on the same one. For None, it must go through the host."""
    if not hasattr(value, "__dlpack_device__"):
        return None
    try:
        if value.__dlpack_device__()[0] != _dlpack.CUDA:
            return None
        memory = _dlpack.GpuMemory(value)
    except BufferError:
        if copy is False or not hasattr(value, "__array__"):
            raise
        return None
    tensor, c_type, type = Handle("Tensor"), ctypes.byref(describe(memory)), ArrayType(memory.shape, memory.dtype)
    moves = device not in (-1, memory.device)
    if not copy and not moves and memory.address % _ALIGNMENT == 0:
        released = Handle("Event")
        library().treadleTensorWrap(platform, memory.device, c_type, memory.address, released.out, tensor.out)
        return Array(tensor, type, False, (Event(released), memory))
    if copy is False:
        raise ValueError(f"an array on a GPU can be used in place only there, and at a multiple of {_ALIGNMENT} bytes")
    library().treadleTensorUpload(platform, memory.device, c_type, memory.address, None, tensor.out)
    array = Array(tensor, type, False)
    return array.to_device(device) if moves else array


def place(
    platform: Handle, on_host: bool, device: int, array: NDArray[Any], copy: bool | None, layout: Sequence[int] = ()
) -> Array:
    """``copy`` is as in NumPy: always, never, or where it cannot be avoided. An empty ``layout`` is row-major."""
    tensor, c_type, type = Handle("Tensor"), ctypes.byref(describe(array, layout)), ArrayType(array.shape, array.dtype)
    if not copy and not layout and on_host and array.flags.c_contiguous and array.flags.aligned:
        released = Handle("Event")
        library().treadleTensorWrap(platform, device, c_type, array.ctypes.data, released.out, tensor.out)
        return Array(tensor, type, on_host, (Event(released), array))
    if copy is False:
        raise ValueError("only an aligned array in C order can be used in place, and only on a CPU")
    library().treadleTensorUpload(platform, device, c_type, array.ctypes.data, array.ctypes.strides, tensor.out)
    return Array(tensor, type, on_host)
