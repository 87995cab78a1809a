"""Lets TensorFlow's variables and Treadle's arrays share their memory.

TensorFlow stays the owner of a variable's value, so callbacks, checkpoints and eager code always see the newest one.
It never writes to memory that another tensor refers to or that it has only borrowed. So a variable whose memory is
still at the address of an array that we hold has that array's value.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.eager import context, execute
from tensorflow.python.ops.gen_resource_variable_ops import assign_variable_op
from tensorflow.python.ops.resource_variable_ops import get_eager_safe_handle_data

from treadle._arrays import Array
from treadle._client import Client

# TensorFlow's kernels need this of any memory that they borrow.
_ALIGNMENT = 64


def to_numpy(value: Any) -> NDArray[Any]:
    """Returns a view of a tensor's memory, if that is the host's."""
    return np.asarray(value._numpy() if isinstance(value, tf.Tensor) else value)


def to_tensor(host: NDArray[Any]) -> Any:
    """Returns a tensor that borrows the array's memory if it can. Nothing may write to the array afterwards."""
    if host.size and host.dtype.kind != "V" and host.dtype.isbuiltin == 1 and host.ctypes.data % _ALIGNMENT == 0:
        return tf.experimental.dlpack.from_dlpack(host.__dlpack__())
    return tf.convert_to_tensor(host)


class Variable:
    """A variable's last known value. All programs use one of these, so that none keeps older values alive."""

    _all: "weakref.WeakValueDictionary[tuple[int, int], Variable]" = weakref.WeakValueDictionary()

    def __init__(self, handle: Any, client: Client) -> None:
        (contents,) = get_eager_safe_handle_data(handle).shape_and_type
        self.handle, self.dtype, self._client = handle, contents.dtype, client
        self._known: tuple[object, NDArray[Any], Array] | None = None

    @classmethod
    def find(cls, handle: Any, client: Client) -> "Variable":
        key = id(handle), id(client)
        return cls._all.get(key) or cls._all.setdefault(key, cls(handle, client))

    def take(self, tensor: Any) -> Array:
        """Returns the array for a tensor that has just been read from the variable."""
        host, known = to_numpy(tensor), self._known
        place = host.ctypes.data, host.shape
        if known is None or known[0] != place:
            # After a sparse op in TensorFlow, a variable is copied whenever it is read or assigned.
            tf.raw_ops.DisableCopyOnRead(resource=self.handle)
            self._known = known = place, host, self._client.put(host, copy=None)
        return known[2]

    def assign(self, host: NDArray[Any], array: Array) -> None:
        """Takes one value in both forms."""
        assign_variable_op(self.handle, to_tensor(host))
        self._known = (host.ctypes.data, host.shape), host, array


def read_all(variables: Sequence[Variable]) -> list[Array]:
    """One op reads them all, as the cost of an eager op is mostly that of calling it."""
    if not variables:
        return []
    handles, count = [variable.handle for variable in variables], len(variables)
    attributes = "N", count, "dtypes", [variable.dtype for variable in variables]
    tensors = execute.execute(b"_ReadVariablesOp", count, handles, attributes, context.context())
    return list(map(Variable.take, variables, tensors))
