"""A session with the interface of ONNX Runtime's."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treadle._capi import Error
from treadle._client import Client
from treadle._graph import Graph, Port

_PLATFORMS = {"CPUExecutionProvider": "cpu", "CUDAExecutionProvider": "cuda"}
# The other types have NumPy's names, without underscores.
_TYPE_NAMES = {"float32": "float", "float64": "double", "float4_e2m1fn": "float4e2m1", "float8_e8m0fnu": "float8e8m0"}

Provider = str | tuple[str, Mapping[str, Any]]


class NodeArg(NamedTuple):
    """An input or an output. A size that may vary is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def _describe(port: Port) -> NodeArg:
    element = "undefined" if port.dtype is None else port.dtype.name
    return NodeArg(port.name, f"tensor({_TYPE_NAMES.get(element, element.replace('_', ''))})", list(port.shape or ()))


def _choose_client(providers: Sequence[Provider], threads: int) -> Client | None:
    """Takes the first provider that works, as ONNX Runtime does. No client means the shared one."""
    for provider in providers:
        name, options = (provider, {}) if isinstance(provider, str) else provider
        if options:
            warnings.warn(f"the options of {name} have no effect in Treadle: {list(options)}", stacklevel=3)
        if _PLATFORMS.get(name) == "cpu":
            break
        if name not in _PLATFORMS:
            warnings.warn(f"Treadle has no {name}; it has {list(_PLATFORMS)}", stacklevel=3)
            continue
        try:
            return Client(_PLATFORMS[name], threads=threads)
        except Error as error:
            warnings.warn(f"cannot use {name}: {error}", stacklevel=3)
    return Client(threads=threads) if threads else None


class InferenceSession:
    """A model, from its file or its bytes. It is compiled for each new set of shapes. Thread-safe.

    Of ONNX Runtime's ``SessionOptions``, ``intra_op_num_threads`` is followed. The others tune its own optimiser.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        client: Client | None = None,
    ) -> None:
        if client and (sess_options or providers):
            raise TypeError("a client takes the place of sess_options and providers")
        if provider_options:
            providers = [(str(name), options) for name, options in zip(providers or (), provider_options, strict=True)]
        threads = 0 if sess_options is None else sess_options.intra_op_num_threads
        self._graph = Graph(path_or_bytes, client=client or _choose_client(providers or (), threads))
        self._dtypes = {port.name: port.dtype for port in self._graph.inputs}

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._graph.inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_describe(port) for port in self._graph.inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self._graph.outputs]

    def get_providers(self) -> list[str]:
        return [name for name, platform in _PLATFORMS.items() if platform == self._graph.client.platform]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike], run_options: None = None
    ) -> list[NDArray[Any]]:
        """Returns the named outputs or, given no names, all of them."""
        if run_options is not None:
            raise ValueError("run_options are not supported")
        outputs = [port.name for port in self._graph.outputs]
        for name in output_names or ():
            if name not in outputs:
                raise ValueError(f"the model has no output {name!r}; its outputs are {outputs}")
        for name, value in input_feed.items():
            if value is None:
                raise Error(f"the input {name!r} is an empty optional, which is not supported", "UNIMPLEMENTED")
        # A Python list or number has no element type of its own, so it takes the input's.
        feeds = {
            name: np.asarray(value, self._dtypes.get(name))
            if isinstance(value, list | tuple | int) or type(value) is float
            else value
            for name, value in input_feed.items()
        }
        results = self._graph(feeds)
        return [results[name] for name in output_names or outputs]
