"""What the other modules need in order to change JAX's behaviour for Treadle alone."""

import functools
from collections.abc import Callable
from typing import Any

PLATFORMS = ("treadle", "treadle_cuda")


def is_treadle(backend: Any) -> bool:
    """Tells whether a client, which may be None, is ours. Its name cannot tell, as that may be "cpu"."""
    return backend is not None and "treadle" in backend.platform_version


def lowers_for_treadle(ctx: Any) -> bool:
    """An export for "cpu" does not, because XLA may be the one to compile it."""
    module = ctx.module_context
    if tuple(module.platforms) == ("cpu",):
        return is_treadle(module.backend) and not module.lowering_parameters.for_export
    return len(module.platforms) == 1 and module.platforms[0] in PLATFORMS


class Disguise:
    """A proxy that overrides some attributes of an object, as JAX checks for fixed lists of platforms."""

    def __init__(self, original: Any, **attributes: Any) -> None:
        vars(self).update(attributes, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def patch(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function of JAX's by the decorated one, which is given the original first."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **options: wrapper(original, *args, **options)))

    return replace
