"""Lets a bare ``jax.distributed.initialize()`` find the processes that Open MPI 5 has started.

That call comes before JAX loads any plugin. So under `mpirun`, treadle_startup.pth imports this module when Python
starts. It imports nothing more until the program imports JAX, as the program may set JAX's variables first.
"""

import contextlib
import os
import sys
from typing import Any


def _add_cluster() -> None:
    import jax
    from jax._src.clusters import ClusterEnv

    class OpenMpi(ClusterEnv):
        name = "treadle"

        @classmethod
        def is_env_present(cls) -> bool:
            # JAX itself knows the launcher of Open MPI 4, by this variable.
            platforms = jax.config.values["jax_platforms"] or ""
            return "treadle" in platforms and "OMPI_MCA_orte_hnp_uri" not in os.environ

        @classmethod
        def get_coordinator_address(cls, timeout_secs: int | None, override_coordinator_port: str | None) -> str:
            from treadle._jax import processes

            return processes.agree_on_coordinator(override_coordinator_port)

        @classmethod
        def get_process_count(cls) -> int:
            return int(os.environ["OMPI_COMM_WORLD_SIZE"])

        @classmethod
        def get_process_id(cls) -> int:
            return int(os.environ["OMPI_COMM_WORLD_RANK"])

    # The first kind that is present counts, and a newer JAX has one that would ask for mpi4py.
    ClusterEnv._cluster_types.remove(OpenMpi)
    ClusterEnv._cluster_types.insert(0, OpenMpi)


class _Watcher:
    """A finder of modules that finds none, but sees JAX import its own."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == "jax.distributed":
            # Another version of JAX must still load, as the program may not use Treadle at all.
            with contextlib.suppress(ImportError, AttributeError):
                _add_cluster()


sys.meta_path.insert(0, _Watcher())
