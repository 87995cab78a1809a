"""Compiling, loading and running programs."""

import ctypes
import functools
import math
import operator
import os
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treadle import _capi
from treadle._arrays import WAIT_SECONDS, Array, ArrayType, Event, describe, place, take_from_gpu, to_numpy
from treadle._capi import Error, Handle, c_string, fit_integer, library


class Launch(NamedTuple):
    results: tuple[Array, ...]
    done: Event


def _describe_all(arrays: Sequence[NDArray[Any]]) -> tuple[int, Any, Any]:
    count = len(arrays)
    types = (_capi.TensorType * count)(*map(describe, arrays))
    return count, types, (ctypes.c_void_p * count)(*(array.ctypes.data for array in arrays))


def _spell_size(size: int | range) -> str:
    if not isinstance(size, range):
        return str(operator.index(size))
    if size.step != 1 or not size:
        raise ValueError(f"a range of sizes must have a step of 1 and not be empty, but is {size}")
    return f"{size[0]}..{size[-1]}"


def _spell_shape(argument: int | str, sizes: str | Sequence[int | range]) -> bytes:
    return c_string(f"{argument}={sizes if isinstance(sizes, str) else 'x'.join(map(_spell_size, sizes))}")


class Weights:
    """A safetensors or npz file, mapped into memory. Programs that are bound to one such object share its arrays."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._handle = Handle("Weights")
        library().treadleWeightsOpen(c_string(os.fsencode(path)), self._handle.out)


WeightsLike = Weights | str | os.PathLike[str]


def _open_weights(weights: WeightsLike) -> Weights:
    return weights if isinstance(weights, Weights) else Weights(weights)


class Client:
    """The devices of one platform, with the compiler. An option that is 0 is left to the environment."""

    def __init__(self, platform: str = "cpu", *, threads: int = 0, cpu_devices: int = 0, memory_limit: int = 0) -> None:
        self.platform = platform
        self._handle = Handle("Platform")
        options = _capi.PlatformOptions(
            fit_integer("threads", threads),
            fit_integer("cpu_devices", cpu_devices),
            fit_integer("memory_limit", memory_limit, ctypes.c_size_t),
        )
        library().treadlePlatformCreate(c_string(platform), ctypes.byref(options), self._handle.out)

    @property
    def device_count(self) -> int:
        return int(library().treadlePlatformGetDeviceCount(self._handle))

    def compile(
        self,
        source: str | bytes | os.PathLike[str],
        *,
        target_cpu: str | None = None,
        devices: int = 1,
        tf32: bool = False,
        arena_limit: int | None = None,
        entry: str = "",
        shapes: Mapping[Any, str | Sequence[int | range]] | None = None,
        weights: WeightsLike | None = None,
    ) -> "Program":
        """Takes StableHLO or the treadle dialect as text or bytes, or a ``Path`` to a file of either.

        Its shardings divide it between ``devices`` devices. It still takes and returns whole arrays.
        With ``tf32``, a GPU multiplies f32 as TF32 where the program names no precision.
        Values are computed again if the temporaries would take more than ``arena_limit`` bytes.
        ``entry`` names the function, if it is not ``main``.
        ``shapes`` gives arguments, by position or name, their sizes: ``"1..32x128"`` or ``(range(1, 33), 128)``.
        The arguments that ``weights`` has are packed and bound, and the program takes only the others.
        """
        if arena_limit is not None and not 0 < arena_limit < 2**63:
            raise ValueError(f"arena_limit must be a positive number of bytes, but is {arena_limit}")
        name = None
        if isinstance(source, os.PathLike):
            name, source = os.fsencode(source), Path(source).read_bytes()
        elif isinstance(source, str) and os.path.isfile(source):  # noqa: PTH113 - Path refuses a long text.
            raise ValueError(f"a string is the text of a program; to read that file, pass Path({source!r})")
        data = source.encode() if isinstance(source, str) else bytes(source)
        cpu = c_string(target_cpu) if target_cpu else None
        options = _capi.CompileOptions(
            name, cpu, fit_integer("devices", devices), tf32, arena_limit or 0, c_string(entry)
        )
        spelled = [_spell_shape(*item) for item in (shapes or {}).items()]
        options.shapes, options.num_shapes = (ctypes.c_char_p * len(spelled))(*spelled), len(spelled)
        if weights is not None:
            weights = _open_weights(weights)
            options.weights = weights._handle.address
        handle = Handle("Program")
        library().treadleCompile(self._handle, data, len(data), ctypes.byref(options), handle.out)
        return Program(self, handle)

    def load(self, path: str | os.PathLike[str], *, weights: WeightsLike | None = None) -> "Program":
        """Takes a file from ``treadle-compile --emit shared``, and binds any ``weights``."""
        handle = Handle("Program")
        library().treadleProgramLoadFile(self._handle, c_string(os.fsencode(path)), handle.out)
        program = Program(self, handle)
        return program if weights is None else program.bind(weights)

    def put(self, value: ArrayLike, device: int = -1, *, copy: bool | None = True) -> Array:
        """Takes anything that NumPy or DLPack can. Unless it is copied, it must not change while work reads it."""
        device = fit_integer("device", device)
        if self.platform == "cuda" and (taken := take_from_gpu(self._handle, device, value, copy)):
            return taken
        return place(self._handle, self.platform == "cpu", device, to_numpy(value), copy)

    def infeed(self, *values: ArrayLike, device: int = -1) -> None:
        """Queues the arrays of one infeed."""
        arrays = [np.asarray(to_numpy(value), order="C") for value in values]
        library().treadleTransferToInfeed(self._handle, fit_integer("device", device), *_describe_all(arrays))

    def outfeed(self, *types: ArrayType, device: int = -1, timeout: float = math.inf) -> list[NDArray[Any]]:
        """Waits for the arrays of one outfeed, or raises TimeoutError."""
        arrays, deadline = [np.empty(*type) for type in types], time.monotonic() + timeout
        device = fit_integer("device", device)
        while True:
            try:
                library().treadleTransferFromOutfeed(self._handle, device, *_describe_all(arrays), WAIT_SECONDS)
                return arrays
            except Error as error:
                if error.code != "DEADLINE_EXCEEDED":
                    raise
            if time.monotonic() >= deadline:
                raise TimeoutError(f"there was no outfeed in {timeout} s")


@functools.cache
def get_default_client() -> Client:
    return Client()


def _read_names(names: Any, count: int) -> tuple[str, ...]:
    return tuple(name.decode(errors="replace") for name in names[:count]) if names else ("",) * count


def _read_least_shapes(types: Any, bounds: Sequence[ArrayType]) -> tuple[tuple[int, ...], ...]:
    return tuple(type.shape for type in (map(ArrayType.from_c, types[: len(bounds)]) if types else bounds))


class Program:
    """A compiled program. It takes and returns the leaves of any tuples.

    A dynamic size ranges from that in ``least_argument_shapes`` to that in ``argument_types``, and likewise for
    results. An array that has no name has an empty one in ``argument_names`` or ``result_names``.
    """

    def __init__(self, client: Client, handle: Handle) -> None:
        self.client, self._handle = client, handle
        executable = library().treadleProgramGetExecutable(handle).contents
        self.argument_types = tuple(map(ArrayType.from_c, executable.argument_types[: executable.num_arguments]))
        self._layouts = {
            position: type.layout[: type.rank]
            for position, type in enumerate(executable.argument_types[: executable.num_arguments])
            if type.layout
        }
        self.result_types = tuple(map(ArrayType.from_c, executable.result_types[: executable.num_results]))
        self.argument_names = _read_names(executable.argument_names, executable.num_arguments)
        self.result_names = _read_names(executable.result_names, executable.num_results)
        self.least_argument_shapes = _read_least_shapes(executable.least_argument_types, self.argument_types)
        self.least_result_shapes = _read_least_shapes(executable.least_result_types, self.result_types)
        self._has_dynamic_results = bool(executable.least_result_types)

    def bind(self, weights: WeightsLike) -> "Program":
        """Returns a program that reads its weights from a file, and takes only its other arguments."""
        weights, handle = _open_weights(weights), Handle("Program")
        library().treadleProgramBind(self._handle, weights._handle, handle.out)
        return Program(self.client, handle)

    def call_by_name(self, arguments: Mapping[str, ArrayLike], *, device: int = -1) -> dict[str, NDArray[Any]]:
        """Runs and waits. An array that has no name goes by ``arr_`` and its position."""
        names = [name or f"arr_{position}" for position, name in enumerate(self.argument_names)]
        positions = [
            names.index(name) if name in names else library().treadleProgramFindArgument(self._handle, c_string(name))
            for name in arguments
        ]
        if sorted(positions) != list(range(len(names))):
            raise ValueError(f"expected the arguments {names}, but got {list(arguments)}")
        values = dict(zip(positions, arguments.values(), strict=True))
        results = self(*(values[position] for position in range(len(names))), device=device)
        return {name or f"arr_{position}": results[position] for position, name in enumerate(self.result_names)}

    def __call__(self, *arguments: ArrayLike, device: int = -1) -> list[NDArray[Any]]:
        """Runs and waits. On a CPU, neither arguments in C order nor results are copied."""
        results, done = self._launch(arguments, device, (), copy=None)
        try:
            done.wait()
        except KeyboardInterrupt:
            done.cancel()
            raise
        return [np.asarray(result) for result in results]

    def launch(self, *arguments: ArrayLike, device: int = -1, donate: Collection[int] = ()) -> Launch:
        """Enqueues a run. An argument that is not an Array is copied. ``donate`` lists positions of arguments.

        If a result has dynamic sizes, this waits to learn them.
        """
        return self._launch(arguments, device, donate, copy=True)

    def _place(self, position: int, value: ArrayLike, device: int, copy: bool | None) -> Array:
        if isinstance(value, Array):
            return value
        if self.client.platform == "cuda" and position not in self._layouts:
            taken = take_from_gpu(self.client._handle, max(device, 0), value, copy)
            if taken:
                return taken
        # A Python number has no dtype, so it takes the one that the program expects.
        if type(value) in (bool, int, float, complex) and position < len(self.argument_types):
            dtype = self.argument_types[position].dtype
            if np.result_type(dtype, value) == dtype:
                value = np.asarray(value, dtype)
        array, layout = to_numpy(value), self._layouts.get(position, ())
        # The launch reports an array of the wrong rank.
        layout = layout if len(layout) == array.ndim else ()
        return place(self.client._handle, self.client.platform == "cpu", device, array, copy, layout)

    def _launch(self, values: Sequence[ArrayLike], device: int, donate: Collection[int], copy: bool | None) -> Launch:
        count = len(values)
        if not set(donate) <= set(range(count)):
            raise ValueError(f"cannot donate the arguments {sorted(donate)} of {count}")
        if fit_integer("device", device) == -1:
            device = next((value.device for value in values if isinstance(value, Array)), -1)
        arrays = [self._place(position, value, device, copy) for position, value in enumerate(values)]
        arguments = (ctypes.c_void_p * count)(*(array._handle.address for array in arrays))
        donated = (ctypes.c_bool * count)(*(position in donate for position in range(count)))
        results, done = (ctypes.c_void_p * len(self.result_types))(), Handle("Event")
        library().treadleProgramLaunch(self._handle, device, count, arguments, donated, len(results), results, done.out)
        on_host = self.client.platform == "cpu"
        types = self.result_types
        if self._has_dynamic_results:
            types = tuple(ArrayType.from_c(library().treadleTensorGetType(result)) for result in results)
        typed = zip(results, types, strict=True)
        return Launch(tuple(Array(Handle("Tensor", result), type, on_host) for result, type in typed), Event(done))
