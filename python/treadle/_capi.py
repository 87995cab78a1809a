"""The C API, through ctypes, which releases the GIL during each call."""

import ctypes
import functools
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import treadle


class Error(RuntimeError):
    """A failure that Treadle reported. ``code`` is Abseil's name for its kind, such as ``INVALID_ARGUMENT``."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


_CODES = """OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
UNAUTHENTICATED""".split()


class TensorType(ctypes.Structure):
    _fields_ = (
        ("element_type", c_int32),
        ("rank", c_int32),
        ("dimensions", POINTER(c_int64)),
        ("layout", POINTER(c_int64)),
    )


class Executable(ctypes.Structure):
    """A TreadleExecutable, as far as Python reads it."""

    _fields_ = (
        ("abi_version", c_int64),
        *((name, c_char_p) for name in ("name", "location", "platform", "target_cpu", "target_features")),
        ("num_arguments", c_int64),
        ("argument_types", POINTER(TensorType)),
        ("num_results", c_int64),
        ("result_types", POINTER(TensorType)),
        ("from_argument_nesting_to_scratch_needs", c_int64 * 21),
        ("argument_names", POINTER(c_char_p)),
        ("result_memory_kinds", POINTER(c_char_p)),
        ("result_names", POINTER(c_char_p)),
        ("least_argument_types", POINTER(TensorType)),
        ("least_result_types", POINTER(TensorType)),
    )


_RESERVED = ("reserved", ctypes.c_uint64 * 8)


class PlatformOptions(ctypes.Structure):
    _fields_ = (("threads", c_int), ("cpu_devices", c_int), ("memory_limit", c_size_t), _RESERVED)


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("target_cpu", c_char_p),
        ("devices", c_int),
        ("allows_tf32", ctypes.c_uint64),
        ("arena_limit", ctypes.c_uint64),
        ("entry", c_char_p),
        ("shapes", POINTER(c_char_p)),
        ("num_shapes", ctypes.c_uint64),
        ("weights", c_void_p),
        ("reserved", ctypes.c_uint64 * 2),
    )


class GraphOptions(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("feeds", POINTER(c_char_p)),
        ("num_feeds", c_size_t),
        ("fetches", POINTER(c_char_p)),
        ("num_fetches", c_size_t),
        ("op_by_op", c_bool),
        ("devices", c_int),
        ("path", c_char_p),
        ("entry", c_char_p),
        ("reserved", ctypes.c_uint64 * 6),
    )


class GraphPort(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("element_type", c_int32),
        ("rank", c_int32),
        ("sizes", POINTER(c_int64)),
        ("size_names", POINTER(c_char_p)),
        ("has_default", c_bool),
    )


class _Status(c_void_p):
    """A ctypes result type that raises an Error if the function returns a status."""


_P = c_void_p
# Each function's result type, followed by its parameter types.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "treadleCompile": (_Status, _P, c_char_p, c_size_t, _P, _P),
    "treadleEventCancel": (None, _P),
    "treadleEventDestroy": (None, _P),
    "treadleEventWait": (_Status, _P),
    "treadleEventWaitFor": (c_bool, _P, c_double),
    "treadleExplain": (_Status, c_char_p, c_char_p, c_size_t, _P, _P),
    "treadleGraphCountCompilations": (c_size_t, _P),
    "treadleGraphDestroy": (None, _P),
    "treadleGraphGetFeedName": (c_char_p, _P, c_size_t),
    "treadleGraphGetInput": (POINTER(GraphPort), _P, c_size_t),
    "treadleGraphGetOutput": (POINTER(GraphPort), _P, c_size_t),
    "treadleGraphImport": (_Status, _P, c_char_p, c_size_t, _P, _P),
    "treadleGraphIsVariable": (c_bool, _P, c_size_t),
    "treadleGraphRunsInSteps": (c_bool, _P),
    "treadleGraphLaunch": (_Status, _P, c_size_t, _P, _P, _P, _P),
    "treadleGraphResultsDestroy": (None, _P),
    "treadleGraphResultsExport": (_P, _P, c_size_t),
    "treadleGraphResultsGetName": (c_char_p, _P, c_size_t),
    "treadleGraphResultsGetTensor": (_P, _P, c_size_t),
    "treadleJaxAwaitInterrupt": (None,),
    "treadleJaxBroadcast": (_Status, _P, c_int),
    "treadleJaxCancelInterrupted": (None, c_double),
    "treadleJaxLeaveProcesses": (None,),
    "treadleJaxPrint": (c_char_p, c_char_p),
    "treadleJaxProbeShardings": (c_char_p, c_char_p),
    "treadleJaxRegisterCallback": (_Status, c_char_p, _P),
    "treadleJaxRegisterHandlers": (_Status, c_char_p, _P),
    "treadleJaxRegisterType": (None, _P, _P),
    "treadleJaxViewLastBuffer": (_Status, _P),
    "treadleJaxWatchInterrupts": (None,),
    "treadlePlatformCreate": (_Status, c_char_p, _P, _P),
    "treadlePlatformDestroy": (None, _P),
    "treadlePlatformGetDeviceCount": (c_int, _P),
    "treadleProfileStart": (_Status,),
    "treadleProfileStop": (_Status, c_char_p, _P),
    "treadleProgramBind": (_Status, _P, _P, _P),
    "treadleProgramDestroy": (None, _P),
    "treadleProgramFindArgument": (c_int64, _P, c_char_p),
    "treadleProgramGetExecutable": (POINTER(Executable), _P),
    "treadleProgramLaunch": (_Status, _P, c_int, c_size_t, _P, _P, c_size_t, _P, _P),
    "treadleProgramLoadFile": (_Status, _P, c_char_p, _P),
    "treadleReportDestroy": (None, _P),
    "treadleReportGetText": (c_char_p, _P),
    "treadleStatusCreate": (_P, c_int, c_char_p),
    "treadleStatusDestroy": (None, _P),
    "treadleStatusGetCode": (c_int, _P),
    "treadleStatusGetMessage": (c_char_p, _P),
    "treadleTensorCopy": (_Status, _P, c_int, _P),
    "treadleTensorDestroy": (None, _P),
    "treadleTensorDownload": (_Status, _P, _P, c_size_t),
    "treadleTensorGetDevice": (c_int, _P),
    "treadleTensorGetEvent": (_P, _P),
    "treadleTensorGetType": (TensorType, _P),
    "treadleTensorUpload": (_Status, _P, c_int, _P, _P, _P, _P),
    "treadleTensorView": (_Status, _P, _P, _P),
    "treadleTensorWrap": (_Status, _P, c_int, _P, _P, _P, _P),
    "treadleTorchBorrowWeights": (_Status, c_size_t, _P, _P, _P, _P),
    "treadleTorchCall": (_Status, _P, _P, c_int, _P, _P, _P, _P),
    "treadleTorchExport": (_Status, c_char_p, _P, c_char_p, c_char_p, c_char_p),
    "treadleTorchHasOp": (c_bool, c_char_p),
    "treadleTorchLower": (_Status, c_char_p, _P),
    "treadleTransferFromOutfeed": (_Status, _P, c_int, c_size_t, _P, _P, c_double),
    "treadleTransferToInfeed": (_Status, _P, c_int, c_size_t, _P, _P),
    "treadleViewDestroy": (None, _P),
    "treadleWeightsDestroy": (None, _P),
    "treadleWeightsOpen": (_Status, c_char_p, _P),
}


def find_file(name: str) -> Path:
    """Finds a built file of the package. In a checkout, those are in the build folder."""
    for folder in treadle.__path__:
        if (path := Path(folder, name)).exists():
            return path
    raise FileNotFoundError(f"{name} is not in {' or '.join(treadle.__path__)}; in a checkout, run `tools/dev build`")


def c_string(name: str | bytes) -> bytes:
    """Encodes a name for C, and refuses one with a NUL character, where C would cut it off."""
    data = name.encode() if isinstance(name, str) else name
    if b"\0" in data:
        raise ValueError(f"{name!r} has a null character")
    return data


def fit_integer(name: str, value: int, type: Any = c_int) -> int:
    """Returns the value, and refuses one that ctypes would wrap to fit it into the C type."""
    if type(value).value != value:
        raise ValueError(f"{name} is out of range: {value}")
    return value


def _raise_failure(status: Any, *_: Any) -> Any:
    if status:
        message, code = library().treadleStatusGetMessage(status), library().treadleStatusGetCode(status)
        library().treadleStatusDestroy(status)
        raise Error(message.decode(errors="replace"), _CODES[code])


@functools.cache
def library() -> ctypes.CDLL:
    # TensorFlow puts its own protobuf and MLIR in the global scope, where they would be found before ours.
    loaded = ctypes.CDLL(str(treadle.plugin_path()), os.RTLD_DEEPBIND if "tensorflow" in sys.modules else os.RTLD_LOCAL)
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
        if result is _Status:
            function.errcheck = _raise_failure
    return loaded


class Handle:
    """Owns a pointer to a TreadleKIND. Pass the handle as an input, or ``out`` as an output parameter."""

    def __init__(self, kind: str, address: int | None = None) -> None:
        self._as_parameter_ = c_void_p(address)
        self._destroy = getattr(library(), f"treadle{kind}Destroy")

    @property
    def out(self) -> Any:
        return ctypes.byref(self._as_parameter_)

    @property
    def address(self) -> int | None:
        return self._as_parameter_.value

    def close(self) -> None:
        # While Python exits, this module's names may be gone already.
        pointer, self._as_parameter_ = self._as_parameter_, type(self._as_parameter_)()
        if pointer:
            self._destroy(pointer)

    def __del__(self) -> None:
        self.close()
