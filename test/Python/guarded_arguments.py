"""Runs each kind of kernel on read-only arrays next to unreadable pages, so that a stray access ends the process."""

import ctypes
import itertools
import mmap

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.testing import assert_array_equal

import treadle

PROGRAMS = {
    "loop": lambda x: x * x[::-1, ::-1],
    "transpose": lambda x: x.T + 1,
    "strided": lambda x: x[::2, ::3] + x[::-2, ::-3],
    "pad": lambda x: jnp.pad(x, 3) + 1,
    "concatenate": lambda x: jnp.concatenate([x, x + 1], 1),
    "reductions": lambda x: (x.sum(), x.sum(0), x.max(1), x.argmax(1)),
    "products": lambda x: (x @ x.T, x.T @ x, x @ x[-1], x[:, -1] @ x),
    "convolution": lambda x: lax.conv(x[None, None], x[None, None, :3, :3], (1, 1), "SAME"),
    "pooling": lambda x: lax.reduce_window(x, x.dtype.type(0), lax.add, (3, 3), (2, 2), "SAME"),
    "scan": lambda x: (x.cumsum(0), x.cumsum(1)),
    "sort": lambda x: (jnp.sort(x), lax.top_k(x, 3)),
    "gather": lambda x: (x[x[0].astype(int) * 99], x[:, x[0].astype(int) * 99]),
    "scatter": lambda x: x.at[x[:, 0].astype(int)].add(x),
}
# These load more elements than they use, and shuffle them.
IMAGE_PROGRAMS = {
    "flip": lambda x: x[:, ::-1],
    "channels": lambda x: (x[..., ::-1], x.transpose(2, 0, 1), x[..., 2:] * x),
    "pad": lambda x: (jnp.pad(x, [(2, 2), (5, 5), (0, 0)]), jnp.pad(x, [(0, 0), (4, 4), (0, 0)], "reflect")),
    "reductions": lambda x: (x.max(2), x.max(0), x.reshape(61, -1).max(1)),
    "pieces": lambda x: jnp.concatenate([x] * 9, 2),
    "few rows": lambda x: x.reshape(61, -1)[:3, :61] @ x.reshape(61, -1),
    "sort": lambda x: (jnp.sort(x.ravel()), lax.top_k(x.ravel(), 3)),
}


def guard(value, at_end):
    size = -(-value.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    start = mmap.PAGESIZE + (size - value.nbytes if at_end else 0)
    placed = pages[start : start + value.nbytes].view(value.dtype).reshape(value.shape)
    placed[...] = value
    for part, access in ((pages, 0), (pages[mmap.PAGESIZE : -mmap.PAGESIZE], mmap.PROT_READ)):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(part.ctypes.data), ctypes.c_size_t(part.size), access) == 0
    return placed


# Unlike JAX, this client shares an array that is aligned only for its elements, so one of any size can end at a page.
client = treadle.Client()
for dtype, (shape, programs) in itertools.product(
    (np.float32, jnp.bfloat16, np.int8), [((37, 67), PROGRAMS), ((61, 101, 3), IMAGE_PROGRAMS)]
):
    x = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    program = client.compile(jax.jit(lambda x, runs=programs: [run(x) for run in runs.values()]).lower(x).as_text())
    for at_end in (False, True):
        for guarded, plain in zip(program(guard(x, at_end)), program(x), strict=True):
            assert_array_equal(guarded, plain)
