"""Arrays that use another library's memory in place, through `device_put` and DLPack."""

import gc
import weakref
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.arange(24, dtype=np.float32).reshape(4, 6)

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU uses the host's memory in place")


def place(value, offset=0):
    """Returns a copy that starts `offset` bytes after a multiple of 64."""
    room = np.empty(value.nbytes + 128, np.uint8)
    start = -room.ctypes.data % 64 + offset
    placed = room[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    placed[...] = value
    return placed


def shares(array, host):
    return array.unsafe_buffer_pointer() == host.ctypes.data


@pytest.fixture(params=[jax.device_put, jnp.from_dlpack])
def take(request):
    return request.param


def test_aligned_memory_is_shared_for_as_long_as_it_is_used(take):
    host = place(X)
    owner, array = weakref.ref(host.base), take(host)
    assert shares(array, host)
    del host
    gc.collect()
    assert owner() is not None
    assert_array_equal(array + 1, X + 1)
    del array
    # jaxlib drops its references to Python objects when it is next called.
    jnp.zeros(3).block_until_ready()
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("offset", [1, 4, 16, 32])
def test_misaligned_memory_is_copied_before_the_call_returns(take, offset):
    host = place(X, offset)
    array = take(host)
    host[...] = -1
    assert_array_equal(array, X)


def test_what_xla_copies_is_copied():
    hosts = [place(X).T, place(X)[::2], place(X)[::-1], place(np.ones(8, jnp.int4))]
    expected, arrays = [host.copy() for host in hosts], jax.device_put(hosts)
    for host, array, value in zip(hosts, arrays, expected, strict=True):
        host[...] = 0
        assert_array_equal(array, value)


@pytest.mark.parametrize("copy", [jnp.array, lambda host: jnp.from_dlpack(host, copy=True)])
def test_a_copy_is_a_copy(copy):
    host = place(X)
    array = copy(host).block_until_ready()
    host[...] = -1
    assert_array_equal(array, X)


def test_dlpack_without_a_copy_needs_alignment():
    with pytest.raises(ValueError, match="is not aligned to 64 bytes"):
        jnp.from_dlpack(place(X, 4), copy=False)


@pytest.mark.parametrize("offset", [0, 4])
def test_dlpack_takes_transposed_and_empty_arrays(offset):
    host = place(X.reshape(2, 3, 4), offset).transpose(1, 2, 0)
    array = jnp.from_dlpack(host)
    assert shares(array, host) == (offset == 0)
    assert_array_equal(array, host)
    assert_array_equal(array * 2, host * 2)
    assert jnp.from_dlpack(place(X[:0], offset)).shape == (0, 6)


def test_donation_leaves_the_owners_memory_alone(take):
    host = place(X)
    update = jax.jit(lambda x: x.at[1].add(100), donate_argnums=0)
    expected = X + np.float64([[0], [100], [0], [0]])
    array = take(host)
    assert_array_equal(update(array), expected)
    assert array.is_deleted()
    assert_array_equal(update(host), expected)
    assert_array_equal(host, X)


def test_an_imported_array_of_our_own_is_not_overwritten():
    first = jnp.asarray(X) + 0
    second, view = jnp.from_dlpack(first), np.from_dlpack(first)
    assert second.unsafe_buffer_pointer() == first.unsafe_buffer_pointer()
    negate = jax.jit(jnp.negative, donate_argnums=0)
    assert_array_equal(negate(first), -X)
    assert_array_equal(second, X)
    assert_array_equal(negate(second), -X)
    assert_array_equal(view, X)


def test_a_callback_may_keep_its_arguments():
    kept = []
    for step in range(20):
        jax.debug.callback(kept.append, jnp.asarray(X) + step)
    jax.effects_barrier()
    assert sorted(float(value[0, 0]) for value in kept) == list(range(20))


def test_kernels_touch_nothing_around_their_arguments(python):
    done = python(Path(__file__).with_name("guarded_arguments.py").read_text())
    assert done.returncode == 0, done.stdout + done.stderr
