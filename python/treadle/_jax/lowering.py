"""Chooses the rules that lower JAX's primitives for Treadle, so that they are the same under either of its names."""

import dataclasses
import functools
from typing import Any

import ml_dtypes
from jax import lax
from jax._src.export import _export
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax.extend.random import threefry2x32_p

from treadle._jax.patching import PLATFORMS, Disguise, lowers_for_treadle

# JAX has general rules for these, but its rules for "cpu" are better: they call LAPACK, which Treadle's library has.
_FACTORIZATIONS = (
    linalg.geqrf_p,
    linalg.householder_product_p,
    linalg.lu_p,
    linalg.ormqr_p,
    linalg.svd_p,
    linalg.tridiagonal_solve_p,
)

# JAX's rules for "cpu" work around XLA's limits here: they roll loops up, copy padding, refuse some precisions, and
# call LAPACK even for the small matrices that Treadle fuses. The general rules leave those choices to the compiler.
_WORKAROUNDS = (
    lax.conv_general_dilated_p,
    lax.dot_general_p,
    lax.select_and_scatter_add_p,
    linalg.cholesky_p,
    linalg.triangular_solve_p,
    threefry2x32_p,
)

# The error of Treadle's erfc is at most this.
_ERFC_ULPS = 5


class _Rules(dict[Any, Any]):
    """A platform's table of rules, which falls back on the table for "cpu", where packages register theirs."""

    def __contains__(self, primitive: object) -> bool:
        wants_cpu = primitive in _FACTORIZATIONS or primitive not in mlir._lowerings
        return super().__contains__(primitive) or (wants_cpu and primitive in mlir._platform_specific_lowerings["cpu"])

    def get(self, primitive: Any, default: Any = None) -> Any:
        return self[primitive] if primitive in self else default  # noqa: SIM401

    def __missing__(self, primitive: Any) -> Any:
        entry = mlir._platform_specific_lowerings["cpu"][primitive]
        if primitive in _FACTORIZATIONS:
            return entry

        # A package's rule may ask which platform it lowers for, and know only JAX's own.
        def lower(ctx: Any, *args: Any, **options: Any) -> Any:
            if lowers_for_treadle(ctx):
                ctx = ctx.replace(module_context=Disguise(ctx.module_context, platforms=("cpu",)))
            return entry.rule(ctx, *args, **options)

        return dataclasses.replace(entry, rule=lower)


def _lower_erfc(ctx: Any, x: Any, accuracy: Any = None) -> Any:
    """Lowers erfc to a composite, which Treadle reads as one op. JAX's expansion is slower, and hundreds of ULP off."""
    if accuracy is lax.AccuracyMode.HIGHEST:
        return mlir._lowerings[lax.erfc_p].rule(ctx, x, accuracy=accuracy)
    ulp = float(ml_dtypes.finfo(ctx.avals_in[0].dtype).eps)
    if isinstance(accuracy, lax.Tolerance) and max(accuracy.ulps, accuracy.rtol / ulp) < _ERFC_ULPS:
        raise NotImplementedError(f"Treadle does not support erfc with an accuracy below {_ERFC_ULPS} ULP")
    return mlir.lower_fun(lax.composite(lambda x: 1 - lax.erf(x), "chlo.erfc"), multiple_results=False)(ctx, x)


def _share_exports_between_names() -> None:
    """Lets Treadle's CPU call a function that was exported for its other name.

    This replaces the general rule, as a rule for one platform would copy the function in an export for several.
    """
    general = mlir._lowerings[_export.call_exported_p]

    def lower(ctx: Any, *args: Any, exported: Any) -> Any:
        name = ctx.module_context.platforms[0]
        if lowers_for_treadle(ctx) and name not in exported.platforms:
            other = {"cpu": "treadle", "treadle": "cpu"}.get(name)
            platforms = tuple(name if platform == other else platform for platform in exported.platforms)
            exported = dataclasses.replace(exported, platforms=platforms)
        return general.rule(ctx, *args, exported=exported)

    mlir._lowerings[_export.call_exported_p] = dataclasses.replace(general, rule=lower)


def _override(platform: str, primitive: Any, ours: Any) -> None:
    """Registers a rule that applies only when the program is lowered for Treadle and no other platform."""
    general = mlir._lowerings[primitive]
    theirs = mlir._platform_specific_lowerings[platform].get(primitive, general).rule

    def lower(ctx: Any, *args: Any, **options: Any) -> Any:
        return (ours if lowers_for_treadle(ctx) else theirs)(ctx, *args, **options)

    mlir.register_lowering(primitive, lower, platform=platform, inline=general.inline)


@functools.cache
def register_as_cpu() -> None:
    for primitive in _WORKAROUNDS:
        _override("cpu", primitive, mlir._lowerings[primitive].rule)
    _override("cpu", lax.erfc_p, _lower_erfc)


def register() -> None:
    for platform in PLATFORMS:
        mlir._platform_specific_lowerings[platform] = _Rules(mlir._platform_specific_lowerings[platform])
        mlir.register_lowering(lax.erfc_p, _lower_erfc, platform=platform)
    _share_exports_between_names()
    mlir._platforms_with_donation.extend(PLATFORMS)
