"""Registers the platforms with JAX. Every use of JAX's private API is in this package.

Treadle's CPU platform takes the name "cpu" when it runs without XLA, and JAX then enables nearly every feature for it.
Beside XLA, and on a GPU, it has a name that JAX does not know, so these modules enable the features one by one.
"""

import functools
from typing import Any

from jax._src import compilation_cache, source_info_util, stages, xla_bridge

from treadle import _reports
from treadle._capi import library
from treadle._jax import buffer_callbacks, callbacks, client, dlpack, ffi, lowering, partitioning, processes, signals
from treadle._jax.patching import PLATFORMS, Disguise, is_treadle, patch

# JAX makes the platform of the highest priority its default, and its own CPU platform has 0.
_PRIORITY = -100


def _enable_persistent_cache() -> None:
    @patch(compilation_cache, "is_cache_used")
    def is_used(original: Any, backend: Any) -> Any:
        return original(Disguise(backend, platform="cpu") if backend.platform in PLATFORMS else backend)


def _enable_as_text() -> None:
    """Makes ``as_text`` print Treadle's IR. PJRT itself can show an executable only as XLA's HLO."""

    @patch(stages.Executable, "as_text")
    def as_text(original: Any, self: Any) -> Any:
        executable = self.xla_extension_executable()
        if not is_treadle(getattr(executable, "client", None)):
            return original(self)
        return library().treadleJaxPrint(executable.fingerprint).decode()


@functools.cache
def register() -> None:
    """Registers the platforms without loading them. A failure to load is raised only when one is asked for."""
    for platform in PLATFORMS:
        factory = functools.partial(client.create, platform)
        xla_bridge.register_backend_factory(platform, factory, priority=_PRIORITY, fail_quietly=True)
    for ours in _reports.__file__, __path__[0]:
        source_info_util.register_exclusion(ours)
    lowering.register()
    callbacks.register()
    buffer_callbacks.register()
    ffi.register()
    dlpack.register()
    partitioning.register()
    processes.register()
    signals.guard_forks()
    _enable_persistent_cache()
    _enable_as_text()
