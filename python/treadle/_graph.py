"""Graphs and saved models, without the frameworks that wrote them."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treadle import _capi
from treadle._arrays import _DTYPES, Array, ArrayType, Event
from treadle._capi import Handle, c_string, library
from treadle._client import Client, get_default_client


def _to_c(names: Sequence[str]) -> Any:
    return (ctypes.c_char_p * len(names))(*map(c_string, names))


def _from_c(get_name: Callable[[Handle, int], bytes | None], handle: Handle) -> list[str]:
    names: list[str] = []
    while (name := get_name(handle, len(names))) is not None:
        names.append(name.decode(errors="replace"))
    return names


def _tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


class Port(NamedTuple):
    """An input or an output of a model that has an interface of its own."""

    name: str
    dtype: np.dtype[Any] | None
    """None unless it is a tensor of numbers."""
    shape: tuple[int | str | None, ...] | None
    """A size that may vary is its name, or None. So is the whole shape, if the rank may vary."""
    type: str
    """In the graph dialect's syntax, or empty if the model does not give it."""
    has_default: bool


def _list_ports(get_port: Callable[[Handle, int], Any], handle: Handle) -> tuple[Port, ...]:
    ports = []
    for pointer in itertools.takewhile(bool, (get_port(handle, position) for position in itertools.count())):
        port = pointer.contents
        sizes = tuple(
            port.sizes[axis] if port.sizes[axis] >= 0 else port.size_names[axis].decode(errors="replace") or None
            for axis in range(port.rank)
        )
        name, dtype = port.name.decode(errors="replace"), _DTYPES.get(port.element_type)
        ports.append(Port(name, dtype, sizes if port.rank >= 0 else None, port.type.decode(), port.has_default))
    return tuple(ports)


class Graph:
    """The part of a model that leads from some feeds to some fetches. It is compiled for each new set of shapes.

    ``source`` is a file, a SavedModel's folder, or the bytes of a file, and ``entry`` is a SavedModel's signature.
    ``fetches`` is the name of one output or tensor, or a list of them, in which ``^node`` is a node that only has to
    run. Without any, a call returns all of the model's ``outputs`` in a dict. ``feeds`` defaults to the model's
    ``inputs``, or else the placeholders in use. The resource variables in ``variable_names`` take their values from
    ``variables``, which each call updates, or else from the model's checkpoint. The nodes' shardings divide it between
    ``devices`` of the client's devices.
    """

    def __init__(
        self,
        source: str | bytes | os.PathLike[str],
        fetches: str | Sequence[str] = (),
        *,
        entry: str | None = None,
        feeds: Sequence[str] | None = None,
        variables: Mapping[str, ArrayLike] | None = None,
        op_by_op: bool = False,
        devices: int = 1,
        client: Client | None = None,
    ) -> None:
        self.client = client or get_default_client()
        self._runs_in_steps: bool | None = None
        names = [fetches] if isinstance(fetches, str) else fetches
        options = _capi.GraphOptions(
            fetches=_to_c(names),
            num_fetches=len(names),
            op_by_op=op_by_op,
            devices=_capi.fit_integer("devices", devices),
            entry=c_string(entry or ""),
        )
        if feeds is not None:
            options.feeds, options.num_feeds = _to_c(feeds), len(feeds)
        if not isinstance(source, bytes):
            options.path = os.fsencode(source)
            source = b"" if Path(source).is_dir() else Path(source).read_bytes()
        self._handle = Handle("Graph")
        library().treadleGraphImport(self.client._handle, source, len(source), ctypes.byref(options), self._handle.out)

        self.inputs = _list_ports(library().treadleGraphGetInput, self._handle)
        self.outputs = _list_ports(library().treadleGraphGetOutput, self._handle)
        outputs = [port.name for port in self.outputs]
        self._result_names = None if names else outputs
        self._num_results = sum(name in outputs or not name.startswith("^") for name in names or outputs)
        self._has_one_result = isinstance(fetches, str) and self._num_results == 1

        self._all_feeds = _from_c(library().treadleGraphGetFeedName, self._handle)
        is_variable = functools.partial(library().treadleGraphIsVariable, self._handle)
        self._tensor_feeds = [name for position, name in enumerate(self._all_feeds) if not is_variable(position)]
        self.variable_names = tuple(name for position, name in enumerate(self._all_feeds) if is_variable(position))
        optional = {port.name for port in self.inputs if port.has_default}
        self.feeds = tuple(name for name in self._tensor_feeds if name not in optional or feeds is not None)
        self.variables: dict[str, ArrayLike] = {_tensor_name(name): value for name, value in (variables or {}).items()}

    def __call__(self, *arguments: ArrayLike | Mapping[str, ArrayLike]) -> Any:
        """Takes an array for each of ``feeds``, or one mapping from their names, which may also replace the defaults of
        inputs. Gives the fetches as NumPy arrays.
        """
        fetched, written = self._run({**self._name_variables(), **self._name_arguments(arguments)})
        self.variables.update(written)
        if self._result_names is not None:
            return dict(zip(self._result_names, fetched, strict=True))
        return fetched[0] if self._has_one_result else fetched

    def _name_variables(self) -> dict[str, ArrayLike]:
        for name in [name for name in self.variables if ":" not in name]:
            self.variables[_tensor_name(name)] = self.variables.pop(name)
        # A model's checkpoint would hide a wrong name. In a GraphDef, the variable is left with no value.
        if self.outputs and (unknown := sorted(self.variables.keys() - self.variable_names)):
            raise TypeError(f"expected some of the variables {list(self.variable_names)}, but got {unknown}")
        return self.variables

    def _name_arguments(self, arguments: Sequence[Any]) -> dict[str, ArrayLike]:
        if len(arguments) == 1 and isinstance(arguments[0], Mapping):
            known = set(self._tensor_feeds)
            named = {
                name if name in known or _tensor_name(name) not in known else _tensor_name(name): value
                for name, value in arguments[0].items()
            }
            if set(self.feeds) <= named.keys() <= known:
                return named
            raise TypeError(f"expected the feeds {list(self.feeds)}, but got {list(named)}")
        if len(arguments) != len(self.feeds):
            raise TypeError(f"expected an array for each of {list(self.feeds)}, but got {len(arguments)}")
        return dict(zip(self.feeds, arguments, strict=True))

    def _run(self, values: Mapping[str, ArrayLike]) -> tuple[list[NDArray[Any]], dict[str, NDArray[Any]]]:
        """Gives the fetches, and the variables that were written."""
        arrays = {
            name: value if isinstance(value, Array) else self.client.put(value, copy=None)
            for name, value in values.items()
        }
        names, results = self._launch([arrays[name]._handle if name in arrays else None for name in self._all_feeds])
        # In steps, a result may be a feed itself, or a constant that later runs read.
        tensors = [np.array(self._get_result(results, i), copy=self._runs_in_steps or None) for i in range(len(names))]
        count = self._num_results
        return tensors[:count], dict(zip(names[count:], tensors[count:], strict=True))

    def _launch(self, tensors: Sequence[Handle | None]) -> tuple[list[str], Handle]:
        """Takes a tensor for each feed, and gives the results, after their names, when they are ready."""
        addresses = [tensor.address if tensor else None for tensor in tensors]
        results, done = Handle("GraphResults"), Handle("Event")
        feeds = (ctypes.c_void_p * len(addresses))(*addresses)
        cancelled = ctypes.c_int32()
        launch = self._handle, len(addresses), feeds, ctypes.byref(cancelled), results.out, done.out
        if self._runs_in_steps is not False:
            # The call may block for the whole run, and Python cannot handle Ctrl-C during a call into C.
            with ThreadPoolExecutor(1) as pool:
                try:
                    pool.submit(library().treadleGraphLaunch, *launch).result()
                finally:
                    cancelled.value = 1
        else:
            library().treadleGraphLaunch(*launch)
        self._runs_in_steps = library().treadleGraphRunsInSteps(self._handle)
        try:
            Event(done).wait()
        except KeyboardInterrupt:
            Event(done).cancel()
            raise
        return _from_c(library().treadleGraphResultsGetName, results), results

    def _get_result(self, results: Handle, position: int) -> Array:
        tensor = Handle("Tensor", library().treadleGraphResultsGetTensor(results, position))
        return Array(tensor, ArrayType.from_c(library().treadleTensorGetType(tensor)), self.client.platform == "cpu")

    def _count_compilations(self) -> int:
        return int(library().treadleGraphCountCompilations(self._handle))
