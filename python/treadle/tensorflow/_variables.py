"""Lets TensorFlow's variables and Treadle's arrays share their memory.

TensorFlow stays the owner of a variable's value, so callbacks, checkpoints and eager code always see the newest one.
It never writes to memory that another tensor refers to or that it has only borrowed. So a variable whose memory is
still at the address of an array that we hold has that array's value.

A step of training assigns hundreds of variables, so this avoids the layers of Python around each op and each array.
"""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, execute
from tensorflow.python.ops.gen_resource_variable_ops import assign_variable_op
from tensorflow.python.ops.resource_variable_ops import get_eager_safe_handle_data

from treadle._capi import Handle, library
from treadle._client import Client
from treadle._graph import Graph

# A capsule keeps only the address of its name.
_CAPSULE_NAME = b"dltensor"
_make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def to_numpy(value: Any) -> NDArray[Any]:
    """Returns a view of a tensor's memory, if that is the host's."""
    return np.asarray(value._numpy() if isinstance(value, tf.Tensor) else value)


class Value(NamedTuple):
    """One value, as both sides have it."""

    tensor: Any
    handle: Handle | None
    """None if Treadle's copy may change."""
    address: int
    """Where the tensor's memory is."""
    owner: object = None
    """What keeps that memory, and the handle, in use."""

    @classmethod
    def from_result(cls, graph: Graph, results: Handle, position: int) -> "Value":
        if managed := library().treadleGraphResultsExport(results, position):
            address = ctypes.c_size_t.from_address(managed).value
            capsule = _make_capsule(managed, _CAPSULE_NAME, None)
            tensor = pywrap_tfe.TFE_FromDlpackCapsule(capsule, context.context()._handle)
            return cls(tensor, Handle("Tensor", library().treadleGraphResultsGetTensor(results, position)), address)
        array = graph._get_result(results, position)
        tensor = tf.convert_to_tensor(np.array(array))
        host = to_numpy(tensor)
        # On the host, a result that could not be lent may be a feed itself, which the caller is free to change.
        return cls(tensor, None if array._on_host else array._handle, host.ctypes.data, host)


class Variable:
    """A variable's last known value. All programs use one of these, so that none keeps older values alive."""

    def __init__(self, handle: Any, client: Client) -> None:
        (contents,) = get_eager_safe_handle_data(handle).shape_and_type
        self.handle, self.dtype, self._client = handle, contents.dtype, client
        self._known: Value | None = None

    def take(self, tensor: Any) -> Value:
        """Takes a tensor that has just been read from the variable."""
        known, host = self._known, to_numpy(tensor)
        address = host.ctypes.data
        if known and known.handle and known.address == address and known.tensor._shape_tuple() == host.shape:
            return known
        # After a sparse op in TensorFlow, a variable is copied whenever it is read or assigned.
        tf.raw_ops.DisableCopyOnRead(resource=self.handle)
        array = self._client.put(host, copy=None)
        self._known = known = Value(tensor, array._handle, address, (host, array))
        return known

    def assign(self, value: Value) -> None:
        assign_variable_op(self.handle, value.tensor)
        self._known = value


_variables: weakref.WeakValueDictionary[tuple[int, int], Variable] = weakref.WeakValueDictionary()


def find_variable(handle: Any, client: Client) -> Variable:
    key = id(handle), id(client)
    return _variables.get(key) or _variables.setdefault(key, Variable(handle, client))


def read_all(variables: Sequence[Variable]) -> list[Value]:
    """One op reads them all, as the cost of an eager op is mostly that of calling it."""
    if not variables:
        return []
    handles, count = [variable.handle for variable in variables], len(variables)
    attributes = "N", count, "dtypes", [variable.dtype for variable in variables]
    tensors = execute.execute(b"_ReadVariablesOp", count, handles, attributes, context.context())
    return list(map(Variable.take, variables, tensors))
