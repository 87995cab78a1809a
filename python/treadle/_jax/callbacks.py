"""Lowers callbacks as JAX does for TPUs: to sends and receives, which need nothing but PJRT."""

from typing import Any

from jax._src import callback, checkify, debugging, distributed, xla_bridge
from jax._src.interpreters import mlir
from jax.interpreters import mlir as public_mlir
from jaxlib import xla_client

from treadle._jax.patching import PLATFORMS, Disguise, lowers_for_treadle, patch


def _start_cpu_platform() -> None:
    """JAX gives a callback its arguments on the platform "cpu", which JAX_PLATFORMS=treadle_cuda leaves out."""
    with xla_bridge._backend_lock:
        if "cpu" not in xla_bridge._backends:
            # JAX's own client would wait for every other process to start one too.
            is_alone = distributed.global_state.num_processes == 1
            xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu") if is_alone else xla_client.make_cpu_client()


def register() -> None:
    @patch(callback, "emit_python_callback")
    def emit(original: Any, ctx: Any, *args: Any, **options: Any) -> Any:
        if lowers_for_treadle(ctx):
            _start_cpu_platform()
            ctx = ctx.replace(module_context=Disguise(ctx.module_context, platforms=("tpu",)))
            # This lowering cannot call back for each shard, so it calls back once with the whole array.
            options["partitioned"] = False
        return original(ctx, *args, **options)

    # Packages, and JAX's own spsolve, know the function by its public name.
    vars(public_mlir)["emit_python_callback"] = callback.emit_python_callback

    rules: dict[Any, Any] = {
        debugging.debug_callback_p: debugging.debug_callback_lowering,
        debugging.debug_print_p: debugging.debug_print_lowering_rule,
        checkify.check_p: checkify.check_lowering_rule,
    }
    for platform in PLATFORMS:
        for primitive, rule in rules.items():
            # Each use needs channels of its own.
            mlir.register_lowering(primitive, rule, platform=platform, cacheable=False)
