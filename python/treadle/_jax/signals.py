"""Keeps JAX usable after Ctrl-C and after a fork."""

import ctypes
import functools
import os
import signal
import threading
from typing import Any

from jax._src import compiler, xla_bridge
from jax._src.interpreters import mlir

from treadle._capi import library
from treadle._jax.patching import is_treadle, patch

# After Ctrl-C, a launch that ends within this time keeps its results, so that they can still be saved.
_GRACE_SECONDS = 1.0


@functools.cache
def watch_interrupts() -> None:
    """Makes Ctrl-C cancel a compiled loop, which KeyboardInterrupt cannot end. A custom handler cancels nothing."""

    def watch() -> None:
        while True:
            library().treadleJaxAwaitInterrupt()
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                library().treadleJaxCancelInterrupted(_GRACE_SECONDS)

    if callable(signal.getsignal(signal.SIGINT)):
        library().treadleJaxWatchInterrupts()
        threading.Thread(target=watch, name="treadle-interrupts", daemon=True).start()


def guard_forks() -> None:
    """A child of ``fork`` has none of the threads in jaxlib's pools, and would wait for them for ever."""
    # Destroying a pool waits too, so this list outlives the interpreter.
    inherited: list[Any] = []
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
    os.register_at_fork(
        after_in_child=lambda: inherited.extend([mlir.global_thread_pool, *xla_bridge._backends.values()])
    )

    def check(backend: Any) -> None:
        if backend in inherited and is_treadle(backend):
            raise RuntimeError(
                "this process was made by fork, so JAX can run only what its parent had compiled. "
                "Call the function once before the fork, or use the start method 'spawn'"
            )

    @patch(mlir, "lower_jaxpr_to_module")
    def lower(original: Any, *arguments: Any, **options: Any) -> Any:
        check(options.get("backend"))
        return original(*arguments, **options)

    @patch(compiler, "compile_or_get_cached")
    def compile_program(original: Any, backend: Any, *arguments: Any, **options: Any) -> Any:
        check(backend)
        return original(backend, *arguments, **options)
