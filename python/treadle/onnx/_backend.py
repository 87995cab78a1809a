"""Treadle as a back end of the onnx package."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from treadle._capi import Error
from treadle._client import Client
from treadle.onnx._session import InferenceSession


class PreparedModel(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._outputs = base.namedtupledict("Outputs", [argument.name for argument in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a mapping from names, a list in the order of the inputs, or one array."""
        _refuse_options(kwargs)
        if not isinstance(inputs, Mapping):
            inputs = self._session._graph._name_arguments(inputs if isinstance(inputs, list | tuple) else [inputs])
        return self._outputs(*self._session.run(None, inputs))


def _refuse_options(options: Mapping[str, Any]) -> None:
    if options:
        raise TypeError(f"the options {list(options)} are not supported")


class Backend(base.Backend):
    """Its devices are "CPU" and "CUDA"."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        if device != "CUDA":
            return device == "CPU"
        try:
            return Client("cuda").device_count > 0
        except Error:
            return False

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        # The onnx package's test runner hands its own tolerances on to every back end.
        _refuse_options({name: value for name, value in kwargs.items() if name not in ("rtol", "atol")})
        if not cls.supports_device(device):
            raise ValueError(f"the device {device!r} is not available")
        return PreparedModel(InferenceSession(model.SerializeToString(), providers=[f"{device}ExecutionProvider"]))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """The option ``opset_version`` is the version of the node's domain. The outputs need no description."""
        version = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        given, wanted = ([onnx.ValueInfoProto(name=name) for name in names if name] for names in (feeds, node.output))
        graph = onnx.helper.make_graph([node], node.op_type, given, wanted)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feeds)
