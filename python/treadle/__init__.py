"""Treadle, a tensor compiler. Set ``JAX_PLATFORMS=treadle`` to run JAX programs with it, or start from ``Client``."""

import pkgutil
from pathlib import Path

from treadle._arrays import Array, ArrayType, Event
from treadle._capi import Error, find_file
from treadle._client import Client, Launch, Program, Weights
from treadle._graph import Graph, Port
from treadle._promises import promise
from treadle._reports import Profile, explain, profile

__all__ = [
    "Array",
    "ArrayType",
    "Client",
    "Error",
    "Event",
    "Graph",
    "Launch",
    "Port",
    "Profile",
    "Program",
    "Weights",
    "explain",
    "plugin_path",
    "profile",
    "promise",
]

# In a checkout, the built part of the package is in the build folder.
__path__ = pkgutil.extend_path(__path__, __name__)


def plugin_path() -> Path:
    """Returns the file of the PJRT plugin."""
    return find_file("lib/libTreadle.so")
