"""Scans on both sides of the sizes at which they are cut into blocks."""

import numpy as np
import pytest
from jax import lax

import treadle
from harness import assert_close, assert_equal, generator, run

each_direction = pytest.mark.parametrize("reverse", [False, True])


def accumulate(function, x, axis, reverse):
    return np.flip(function.accumulate(np.flip(x, axis), axis), axis) if reverse else function.accumulate(x, axis)


@each_direction
@pytest.mark.parametrize(("shape", "axis"), [(1_048_573, 0), (1_048_583, 0), ((349_529, 3), 0), ((2, 600_000), 1)])
def test_sum_and_maximum(shape, axis, reverse):
    x = generator(shape).uniform(0.1, 1, shape).astype(np.float32)
    sums, maxima = run(lambda x: (lax.cumsum(x, axis, reverse), lax.cummax(x, axis, reverse)), x)
    assert_close(sums, accumulate(np.add, x.astype(np.float64), axis, reverse), 1e-7)
    assert_equal(maxima, accumulate(np.maximum, x, axis, reverse))


@each_direction
@pytest.mark.parametrize(("shape", "axis"), [(32_749, 0), (32_771, 0), ((7, 4_691), 1), ((8, 4_099), 1)])
def test_a_body_without_a_known_identity(shape, axis, reverse):
    x = generator(shape).normal(size=shape)
    got = run(lambda x: lax.cumlogsumexp(x, axis, reverse), x)
    assert_close(got, accumulate(np.logaddexp, x, axis, reverse), 1e-12, floor=1)


@each_direction
@pytest.mark.parametrize("length", [13, 32_771])
def test_the_init_counts_once_and_the_order_is_kept(length, reverse):
    """Composes maps `a * x + b`."""
    scalar, row = "tensor<ui32>", f"tensor<{length}xui32>"
    program = f"""
    func.func @main(%a: {row}, %b: {row}, %c: {scalar}, %d: {scalar}) -> ({row}, {row}) {{
      %0:2 = treadle.scan (%a, %b) inits (%c, %d) dimension 0 reverse {str(reverse).lower()}
          : ({row}, {row}, {scalar}, {scalar}) -> ({row}, {row})
          body(%p: {scalar}, %q: {scalar}, %r: {scalar}, %s: {scalar}) {{
        %factor = treadle.mul %p, %r : {scalar}
        %scaled = treadle.mul %q, %r : {scalar}
        %term = treadle.add %scaled, %s : {scalar}
        treadle.yield %factor, %term : {scalar}, {scalar}
      }}
      return %0#0, %0#1 : {row}, {row}
    }}"""
    a, b = generator(length).integers(0, 2**32, (2, length), np.uint32) | 1
    total, want = (3, 5), np.empty((2, length), np.uint32)
    for i in range(length)[:: -1 if reverse else 1]:
        (p, q), (r, s) = (total, (int(a[i]), int(b[i])))[:: -1 if reverse else 1]
        want[:, i] = total = p * r % 2**32, (q * r + s) % 2**32
    for threads in 1, 2, 5:
        got = treadle.Client(threads=threads).compile(program)(a, b, np.uint32(3), np.uint32(5))
        assert_equal([np.asarray(x) for x in got], list(want))
