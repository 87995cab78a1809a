"""Transposes, alone and with fused work on either side."""

import itertools

import pytest

from harness import ONE_OF_EACH_WIDTH, check, varied


@pytest.mark.parametrize("dtype", ONE_OF_EACH_WIDTH)
@pytest.mark.parametrize(
    "shape", [(0, 3), (1, 17), (3, 5), (16, 16), (17, 33), (2, 131), (131, 3), (521, 1031)], ids=str
)
def test_matrices(shape, dtype):
    check(lambda xp, x: x.T, varied(shape, dtype))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))), ids=str)
def test_every_order(order):
    check(lambda xp, x: (x * 2).transpose(order) + 1, varied((3, 17, 5, 33)))


@pytest.mark.parametrize("size", [7, 64, 517])
def test_read_both_ways(size):
    check(lambda xp, x: (x + 1) - (x + 1).T * 2, varied((size, size)))


def test_several_transposed_operands_of_different_types():
    check(
        lambda xp, x, y, flag: xp.where(flag.T, x.T, y.T.astype("float32")),
        varied((67, 35)),
        varied((67, 35), "int8"),
        varied((67, 35), bool),
    )


def test_split_into_heads():
    check(lambda xp, x: x[..., 60:120].reshape(2, 37, 3, 20).transpose(0, 2, 3, 1), varied((2, 37, 180)))


@pytest.mark.parametrize("shape", [(3, *[2] * 15), (3, *[2] * 17), (5, 11, 13, 3, 17, 19), (4, 4, 131, 2, 67)], ids=str)
def test_many_short_dimensions(shape):
    check(lambda xp, x: x.T + 1, varied(shape))
