"""Registers the platform with JAX. Every use of JAX's private API is in this module."""

import atexit
import ctypes
import functools
import os
import signal
import threading
import warnings
from collections.abc import Callable
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax import lax
from jax._src import (
    array,
    callback,
    checkify,
    compilation_cache,
    compiler,
    debugging,
    distributed,
    source_info_util,
    stages,
    xla_bridge,
)
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.typing import DLDeviceType
from jaxlib import xla_client

import treadle
from treadle import _reports
from treadle._capi import library

_PLATFORMS = ("treadle", "treadle_cuda")

# JAX makes the platform of the highest priority its default, and its own CPU platform has 0.
_PRIORITY = -100

_SUPPORTED_VERSIONS = ("0.10.2", "0.11", "0.12")

# After Ctrl-C, a launch that ends within this time keeps its results, so that they can still be saved.
_GRACE_SECONDS = 1.0

# The error of Treadle's erfc is at most this.
_ERFC_ULPS = 5


class _Disguise:
    """A proxy that overrides some attributes of an object, as JAX checks for fixed lists of platforms."""

    def __init__(self, original: Any, **attributes: Any) -> None:
        vars(self).update(attributes, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def _patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function of JAX's by the decorated one, which is given the original first."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **options: wrapper(original, *args, **options)))

    return replace


def _start_cpu_platform() -> None:
    """Starts JAX's own CPU platform, which holds arrays for callbacks and DLPack even under JAX_PLATFORMS=treadle."""
    with xla_bridge._backend_lock:
        if "cpu" not in xla_bridge._backends:
            # JAX's own client would wait for every other process to start one too.
            is_alone = distributed.global_state.num_processes == 1
            xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu") if is_alone else xla_client.make_cpu_client()


def _enable_callbacks() -> None:
    """Lowers callbacks as JAX does for TPUs: to sends and receives, which need nothing but PJRT."""

    @_patch(callback, "emit_python_callback")
    def emit(original: Any, ctx: Any, *args: Any, **options: Any) -> Any:
        if len(ctx.module_context.platforms) == 1 and ctx.module_context.platforms[0] in _PLATFORMS:
            _start_cpu_platform()
            ctx = ctx.replace(module_context=_Disguise(ctx.module_context, platforms=("tpu",)))
            # This lowering cannot call back for each shard, so it calls back once with the whole array.
            options["partitioned"] = False
        return original(ctx, *args, **options)

    rules: dict[Any, Any] = {
        debugging.debug_callback_p: debugging.debug_callback_lowering,
        debugging.debug_print_p: debugging.debug_print_lowering_rule,
        checkify.check_p: checkify.check_lowering_rule,
    }
    for platform in _PLATFORMS:
        for primitive, rule in rules.items():
            # Each use needs channels of its own.
            mlir.register_lowering(primitive, rule, platform=platform, cacheable=False)


def _register_linear_algebra(platform: str) -> None:
    """Borrows the rules of JAX's CPU platform. They emit calls of LAPACK routines, which Treadle's library has."""
    rules = mlir._platform_specific_lowerings["cpu"]
    names = "eig eigh geqp3 geqrf hessenberg householder_product lu ormqr schur svd tridiagonal tridiagonal_solve"
    for name in names.split():
        primitive = getattr(linalg, f"{name}_p")
        mlir.register_lowering(primitive, rules[primitive].rule, platform=platform)


def _register_erfc(platform: str) -> None:
    """Lowers erfc to a composite, which Treadle reads as one op. JAX's expansion is slower, and hundreds of ULP off."""
    erfc = lax.composite(lambda x: 1 - lax.erf(x), "chlo.erfc")

    def lower(ctx: Any, x: Any, accuracy: Any = None) -> Any:
        if accuracy is lax.AccuracyMode.HIGHEST:
            return mlir._lowerings[lax.erfc_p].rule(ctx, x, accuracy=accuracy)
        ulp = float(ml_dtypes.finfo(ctx.avals_in[0].dtype).eps)
        if isinstance(accuracy, lax.Tolerance) and max(accuracy.ulps, accuracy.rtol / ulp) < _ERFC_ULPS:
            raise NotImplementedError(f"Treadle does not support erfc with an accuracy below {_ERFC_ULPS} ULP")
        return mlir.lower_fun(erfc, multiple_results=False)(ctx, x)

    mlir.register_lowering(lax.erfc_p, lower, platform=platform)


def _enable_persistent_cache() -> None:
    @_patch(compilation_cache, "is_cache_used")
    def is_used(original: Any, backend: Any) -> Any:
        return original(_Disguise(backend, platform="cpu") if backend.platform in _PLATFORMS else backend)


def _enable_as_text() -> None:
    """Makes ``as_text`` print Treadle's IR. PJRT itself can show an executable only as XLA's HLO."""

    @_patch(stages.Executable, "as_text")
    def as_text(original: Any, self: Any) -> Any:
        executable = self.xla_extension_executable()
        if getattr(getattr(executable, "client", None), "platform", None) not in _PLATFORMS:
            return original(self)
        return library().treadleJaxPrint(executable.fingerprint).decode()


def _enable_dlpack() -> None:
    """JAX exports DLPack only from its own platforms, so export through a view of our memory on its CPU platform."""

    def is_on_our_cpu(value: Any) -> bool:
        return [device.platform for device in value.sharding.device_set] == ["treadle"]

    @_patch(array.ArrayImpl, "__dlpack__")
    def export(original: Any, self: Any, **options: Any) -> Any:
        if is_on_our_cpu(self):
            _start_cpu_platform()
            with jax.enable_x64():
                self = jax.device_put(np.asarray(self), jax.local_devices(backend="cpu")[0], may_alias=True)
        return original(self, **options)

    @_patch(array.ArrayImpl, "__dlpack_device__")
    def locate(original: Any, self: Any) -> Any:
        return (DLDeviceType.kDLCPU, 0) if is_on_our_cpu(self) else original(self)


@functools.cache
def _watch_interrupts() -> None:
    """Makes Ctrl-C cancel a compiled loop, which KeyboardInterrupt cannot end. A custom handler cancels nothing."""

    def watch() -> None:
        while True:
            library().treadleJaxAwaitInterrupt()
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                library().treadleJaxCancelInterrupted(_GRACE_SECONDS)

    if callable(signal.getsignal(signal.SIGINT)):
        library().treadleJaxWatchInterrupts()
        threading.Thread(target=watch, name="treadle-interrupts", daemon=True).start()


def _guard_forks() -> None:
    """A child of ``fork`` has none of the threads in jaxlib's pools, and would wait for them for ever."""
    # Destroying a pool waits too, so this list outlives the interpreter.
    inherited: list[Any] = []
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
    os.register_at_fork(
        after_in_child=lambda: inherited.extend([mlir.global_thread_pool, *xla_bridge._backends.values()])
    )

    def check(backend: Any) -> None:
        if backend in inherited and backend.platform in _PLATFORMS:
            raise RuntimeError(
                "this process was made by fork, so JAX can run only what its parent had compiled. "
                "Call the function once before the fork, or use the start method 'spawn'"
            )

    @_patch(mlir, "lower_jaxpr_to_module")
    def lower(original: Any, *arguments: Any, **options: Any) -> Any:
        check(options.get("backend"))
        return original(*arguments, **options)

    @_patch(compiler, "compile_or_get_cached")
    def compile_program(original: Any, backend: Any, *arguments: Any, **options: Any) -> Any:
        check(backend)
        return original(backend, *arguments, **options)


def _check_version() -> None:
    if not any(f"{jax.__version__}.".startswith(f"{version}.") for version in _SUPPORTED_VERSIONS):
        supported = f"{_SUPPORTED_VERSIONS[0]} to {_SUPPORTED_VERSIONS[-1]}"
        warnings.warn(f"Treadle supports JAX {supported}, but this is JAX {jax.__version__}", stacklevel=1)


def _create_client(platform: str) -> xla_client.Client:
    _check_version()
    if not xla_client.pjrt_plugin_loaded(platform):
        # Load the library before JAX does, in a way that keeps TensorFlow's symbols out of it.
        library()
        xla_client.load_pjrt_plugin_dynamically(platform, str(treadle.plugin_path()))
    _watch_interrupts()
    # This comes before JAX's own handler, which waits for processes that may be waiting for this one.
    atexit.register(library().treadleJaxLeaveProcesses)
    return xla_bridge.make_pjrt_c_api_client(platform, {"cuda": True} if platform == "treadle_cuda" else None)


@functools.cache
def register() -> None:
    """Registers the platforms without loading them. A failure to load is raised only when one is asked for."""
    for platform in _PLATFORMS:
        factory = functools.partial(_create_client, platform)
        xla_bridge.register_backend_factory(platform, factory, priority=_PRIORITY, fail_quietly=True)
        _register_linear_algebra(platform)
        _register_erfc(platform)
    mlir._platforms_with_donation.extend(_PLATFORMS)
    source_info_util.register_exclusion(_reports.__file__)
    _enable_callbacks()
    _enable_persistent_cache()
    _enable_as_text()
    _enable_dlpack()
    _guard_forks()
