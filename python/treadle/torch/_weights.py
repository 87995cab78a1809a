"""Packs parameters once, and notices when they change.

A tensor's version does not count writes through ``tensor.data``, so it cannot tell. Marking the storage as
copy-on-write can: PyTorch clears the mark whenever it gives out the address for writing. As no second owner is kept,
that copies nothing.
"""

import ctypes
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from treadle._arrays import describe_type
from treadle._capi import Handle, TensorType, c_string, library
from treadle._client import Program
from treadle.torch._nodes import ELEMENTS

_get_address = torch.Tensor.const_data_ptr
_get_storage_id = torch._C._storage_id
_is_marked = torch._C._is_cow_tensor

# A finalizer may run at any time, even while its thread has the lock.
_lock = threading.RLock()
# By the identity of a storage, the snapshots that have read it since it was marked.
_readers: dict[int, weakref.WeakSet["_Snapshot"]] = {}
_snapshots: weakref.WeakValueDictionary[Any, "_Snapshot"] = weakref.WeakValueDictionary()


class UnwatchableError(Exception):
    """A program wants packed weights, but a change of these would not be seen. Nothing has run."""


def can_watch(tensor: Any) -> bool:
    """NumPy, a file's mapping and other processes write without asking PyTorch."""
    storage = tensor.untyped_storage()
    return bool(_get_address(tensor) and storage.resizable() and not storage.is_shared())


def lend(names: Sequence[str], tensors: Sequence[Any]) -> Handle:
    """Gives weights that read these row-major tensors in place, and do not keep them alive."""
    count, weights = len(names), Handle("Weights")
    types = [describe_type(ELEMENTS[tensor.dtype][1], tensor.shape) for tensor in tensors]
    library().treadleTorchBorrowWeights(
        count,
        (ctypes.c_char_p * count)(*map(c_string, names)),
        (TensorType * count)(*types),
        (ctypes.c_void_p * count)(*map(_get_address, tensors)),
        weights.out,
    )
    return weights


def _outdate(storage: int, is_freed: bool = False) -> None:
    with _lock:
        for snapshot in list(_readers[storage]):
            snapshot.outdate()
        if is_freed:
            del _readers[storage]


def _resize(storage: Any, size: int) -> Any:
    """PyTorch 2.13 fails at each write to a storage that was resized while it had the mark, so this clears it first."""
    storage.data_ptr()
    return type(storage).resize_(storage, size)


def _mark(tensor: Any) -> None:
    storage, key = tensor.untyped_storage(), _get_storage_id(tensor)
    if key not in _readers:
        _readers[key] = weakref.WeakSet()
        weakref.finalize(storage, _outdate, key, is_freed=True)
        reference = weakref.ref(storage)
        storage.resize_ = lambda size: _resize(reference(), size)
    if not _is_marked(tensor):
        # The new mark would hide the write from those that have read the storage.
        _outdate(key)
        torch._lazy_clone(tensor)


class _Snapshot:
    """The values that some row-major tensors had. The programs that are bound to it share its packed arrays."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        self.programs: weakref.WeakKeyDictionary[BoundProgram, Handle] = weakref.WeakKeyDictionary()
        if not all(map(can_watch, tensors)):
            raise UnwatchableError
        self.is_current = True
        for tensor in tensors:
            _mark(tensor)
            _readers[_get_storage_id(tensor)].add(self)
        self.weights = lend([name_weight(position) for position in range(len(tensors))], tensors)

    def outdate(self) -> None:
        self.is_current = False
        self.programs.clear()


def name_weight(position: int) -> str:
    return f"<weight {position}>"


class BoundProgram:
    """A program, bound to each set of weights that it has met. The layers of a model may share one graph."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._snapshots: dict[tuple[int, ...], _Snapshot] = {}

    def bind(self, tensors: Sequence[Any]) -> Handle:
        if not tensors:
            return self._program._handle
        # An address is not enough, as a storage that lives on may give its memory up to another.
        places = (*map(_get_storage_id, tensors), *map(_get_address, tensors))
        snapshot = self._snapshots.get(places)
        if snapshot and all(map(_is_marked, tensors)) and (bound := snapshot.programs.get(self)):
            return bound
        with _lock:
            return self._bind_again(places, tensors)

    def _bind_again(self, places: tuple[int, ...], tensors: Sequence[Any]) -> Handle:
        key = places, *((tensor.shape, tensor.dtype) for tensor in tensors)
        snapshot = _snapshots.get(key)
        if not (snapshot and snapshot.is_current and all(map(_is_marked, tensors))):
            snapshot = _snapshots[key] = _Snapshot(tensors)
        bound = Handle("Program")
        library().treadleProgramBind(self._program._handle, snapshot.weights, bound.out)
        self._snapshots = {known: other for known, other in self._snapshots.items() if other.is_current}
        snapshot.programs[self], self._snapshots[places] = bound, snapshot
        return bound
