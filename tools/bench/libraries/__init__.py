"""Everyday tasks of third-party JAX libraries, through their public APIs.

Each builder returns ``(fn, args)``; ``args`` is a pytree of NumPy arrays. A module is imported only when one of its
workloads is built, so a process loads just the library that it measures. ``pyproject.toml`` pins the libraries.

Results are meant to agree between back ends within check.py's tolerances: 1e-4 in float32, 1e-10 in float64, and
exactly for integers. A float64 solver whose answer is only as good as its own tolerance returns it as float32.
"""

import functools
import importlib

from .common import Workload

MODULES = {
    "mjx": ("mjx_humanoid_batch", "mjx_humanoid_single"),
    "diffrax": ("diffrax_stiff", "diffrax_brusselator", "diffrax_neural_ode", "diffrax_sde"),
    "lineax": ("lineax_gmres",),
    "numpyro": ("numpyro_nuts", "numpyro_svi", "numpyro_minibatch"),
    "keras": ("keras_convnet", "keras_lstm"),
    "tinygp": ("tinygp_dense", "tinygp_quasisep"),
    "sparse": ("sparse_bcoo_cg", "sparse_bcsr_matmul"),
    "finufft": ("finufft_normal",),
}


def build(module: str, name: str) -> Workload:
    workload: Workload = getattr(importlib.import_module(f"{__name__}.{module}"), name)()
    return workload


WORKLOADS = {name: functools.partial(build, module, name) for module, names in MODULES.items() for name in names}
