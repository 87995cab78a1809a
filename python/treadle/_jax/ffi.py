"""Gives Treadle the FFI targets and types that packages register for "cpu", and passes them on to XLA.

JAX queues such registrations until a client installs a function that takes them, and it keeps only the first function.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import Any

import jax
from jaxlib import _jax, xla_client

from treadle._capi import c_string, library
from treadle._jax.patching import patch

_STAGES = ("instantiate", "prepare", "initialize", "execute")

_get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _get_address(capsule: Any) -> int | None:
    return None if capsule is None else _get_pointer(capsule, _get_name(capsule))


class _Relay:
    """Holds registrations back until Treadle has a client, as a program that uses only XLA must not load it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[Callable[[], None]] | None = []
        self._replaces_xla = False

    def install(self) -> None:
        xla_client.register_custom_type_handler("cpu", self._take_type)
        xla_client.register_custom_call_handler("cpu", self._take_target)

    def connect(self, replaces_xla: bool) -> None:
        self._replaces_xla = replaces_xla
        self.install()
        with self._lock:
            waiting, self._waiting = self._waiting or [], None
            for registration in waiting:
                registration()

    def _give(self, registration: Callable[[], None]) -> None:
        with self._lock:
            if self._waiting is None:
                registration()
            else:
                self._waiting.append(registration)

    def _take_target(self, name: Any, function: Any, platform: str, api_version: int = 0, traits: int = 0) -> None:
        try:
            _jax.register_custom_call_target(name, function, platform, api_version, traits)
        except jax.errors.JaxRuntimeError:
            # Treadle serves newer handlers than an old jaxlib does, and makes its own checks.
            if not self._replaces_xla or api_version != 1:
                raise
        stages = {} if api_version == 0 else function if isinstance(function, dict) else {"execute": function}
        if api_version != 0 and "execute" not in stages:
            raise ValueError(f"the FFI target {name!r} has no handler for the stage 'execute'")
        bundle = (ctypes.c_void_p * len(_STAGES))(*(_get_address(stages.get(stage)) for stage in _STAGES))
        self._give(lambda: library().treadleJaxRegisterHandlers(c_string(name), bundle))

    def _take_type(self, name: str, capsules: dict[str, Any]) -> None:
        # This gives the type its number, by which handlers name it to either runtime.
        _jax.register_custom_type(name, capsules)
        number, info = _get_address(capsules["type_id"]), _get_address(capsules.get("type_info"))
        self._give(lambda: library().treadleJaxRegisterType(number, info))


_relay = _Relay()
connect = _relay.connect


def register() -> None:
    @patch(xla_client, "make_cpu_client")
    def make(original: Any, *arguments: Any, **options: Any) -> Any:
        _relay.install()
        return original(*arguments, **options)
