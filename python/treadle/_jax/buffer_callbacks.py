"""Runs ``buffer_callback``, whose handler in jaxlib works only with XLA's own C++ objects."""

import ctypes
import functools
import itertools
import math
import traceback
import weakref
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src import buffer_callback, pickle_util
from jax._src.interpreters import mlir

from treadle._arrays import ArrayType
from treadle._capi import TensorType, library
from treadle._jax.patching import lowers_for_treadle

_TARGET = "treadle_buffer_callback"
_INTERNAL_ERROR = 13

# Each executable owns its callbacks, and names them by these numbers.
_callbacks: weakref.WeakValueDictionary[int, Callable[..., Any]] = weakref.WeakValueDictionary()
_numbers = itertools.count()


class _CallAttribute(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int32),
        ("element_type", ctypes.c_int32),
        ("count", ctypes.c_int64),
        ("data", ctypes.POINTER(ctypes.c_uint64)),
    )


class _ExternalCall(ctypes.Structure):
    _fields_ = (
        ("target", ctypes.c_char_p),
        ("location", ctypes.c_char_p),
        ("num_attributes", ctypes.c_int64),
        ("attributes", ctypes.POINTER(_CallAttribute)),
        ("num_operands", ctypes.c_int64),
        ("operand_types", ctypes.POINTER(TensorType)),
        ("num_results", ctypes.c_int64),
        ("result_types", ctypes.POINTER(TensorType)),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.POINTER(_ExternalCall)),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        ("device", ctypes.c_int),
    )


class Buffer:
    """Stands in for JAX's ``Buffer``, which only jaxlib can make."""

    def __init__(self, type: TensorType, address: int | None, writeable: bool) -> None:
        shape, dtype = ArrayType.from_c(type)
        self.shape, self.dtype, self.ndim, self.writeable = shape, np.dtype(dtype), len(shape), writeable
        size = math.prod(shape) * self.dtype.itemsize
        memory: Any = (ctypes.c_char * size).from_address(address) if address else bytearray()
        self._array = np.ndarray(shape, dtype, memory)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = np.array(self._array.view(), dtype, copy=copy)
        array.flags.writeable = self.writeable or array.flags.owndata
        return array

    def __dlpack__(self, **options: Any) -> Any:
        # DLPack has had a way to say that memory is read-only only since version 1.
        has_flags = (options.get("max_version") or (0,))[0] >= 1
        return (self.__array__() if has_flags else self._array).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


class ExecutionContext:
    """Stands in for JAX's ``ExecutionContext``, which only jaxlib can make."""

    stage = buffer_callback.ExecutionStage.EXECUTE

    def __init__(self, device_ordinal: int) -> None:
        self.device_ordinal = device_ordinal

    @property
    def stream(self) -> int:
        raise jax.errors.JaxRuntimeError("XLA FFI GPU context is not available, as the callback runs on the host")


def _call_back(_: int | None, pointer: Any) -> Any:
    """A TreadleCallFunction, which returns None or the address of a new status."""
    try:
        call, site = pointer.contents, pointer.contents.site.contents
        types = site.operand_types[: site.num_operands] + site.result_types[: site.num_results]
        buffers = [Buffer(type, call.buffers[i], i >= site.num_operands) for i, type in enumerate(types)]
        # The attributes are sorted by name, and "index" is the first.
        _callbacks[site.attributes[0].data[0]](ExecutionContext(call.device), *buffers)
    except BaseException:
        message = f"the buffer callback failed: {traceback.format_exc()}"
        return library().treadleStatusCreate(_INTERNAL_ERROR, message.encode(errors="replace"))
    return None


_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(_Call))(_call_back)


def _lower(ctx: Any, *args: Any, callback: Any, in_tree: Any, out_tree: Any, **options: Any) -> Any:
    def run(context: ExecutionContext, *buffers: Buffer) -> None:
        arguments, keywords = in_tree.unflatten(buffers[: in_tree.num_leaves])
        if callback(context, out_tree.unflatten(buffers[in_tree.num_leaves :]), *arguments, **keywords) is not None:
            raise ValueError("a buffer callback must write to its outputs, and return nothing")

    number = next(_numbers)
    _callbacks[number] = run
    # As a host callback without channels, this lasts as long as the executable and its runs, and keeps the program
    # out of the persistent cache and of exports.
    make_owner = ctx.module_context.get_backend().make_python_callback_from_host_send_and_recv
    ctx.module_context.add_host_callback(make_owner(run, [], [], [], [], pickle_util.dumps))
    aliases = dict(options["input_output_aliases"])
    rule = jax.ffi.ffi_lowering(_TARGET, has_side_effect=options["has_side_effect"], operand_output_aliases=aliases)
    return rule(ctx, *args, index=np.uint64(number))


@functools.cache
def connect() -> None:
    library().treadleJaxRegisterCallback(_TARGET.encode(), _FUNCTION)


def register() -> None:
    theirs = mlir._lowerings[buffer_callback.buffer_callback_p].rule

    def lower(ctx: Any, *args: Any, **options: Any) -> Any:
        return (_lower if lowers_for_treadle(ctx) else theirs)(ctx, *args, **options)

    mlir.register_lowering(buffer_callback.buffer_callback_p, lower)
