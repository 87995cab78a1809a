"""Runs the other tests here again for older CPUs. `harness.run` itself tries several numbers of threads."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from harness import normal, run
from same_bits import THREAD_COUNTS, assert_same_bits, get_client


@pytest.mark.parametrize(("cpu", "options"), [("haswell", []), ("x86-64", ["--sample"])], ids=["haswell", "x86-64"])
def test_suite_passes(execution_suite, cpu, options):
    # Most programs here are so small that their code would not be optimised.
    process = execution_suite(*options, TREADLE_QUICK_COMPILE="0", TREADLE_TARGET_CPU=cpu)
    assert process.returncode == 0, process.stdout + process.stderr


def test_each_client_has_its_own_number_of_threads() -> None:
    """Each thread adds its scratch memory to the temporaries."""
    x, sizes = normal((263, 263)), []
    for threads in THREAD_COUNTS:
        placed = jax.device_put(x, get_client(threads).devices()[0])
        sizes.append(jax.jit(jnp.matmul).lower(placed, placed).compile().memory_analysis().temp_size_in_bytes)
    assert sizes == [sizes[0] * threads for threads in THREAD_COUNTS] != [0] * len(sizes)


def test_another_last_bit_is_found() -> None:
    x = normal(3)
    with pytest.raises(AssertionError, match="other bits"):
        assert_same_bits(jax.jit(jnp.exp).lower(x), (x,), np.nextafter(run(jnp.exp, x), np.float32(0)))
