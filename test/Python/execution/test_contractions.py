"""dot_general in every layout, at the edges of its tiles."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import reference
from harness import assert_equal, bf16, check, check_close, normal, run, whole

SIZES = [
    (0, 3, 5),
    (3, 0, 5),
    (1, 1, 1),
    (2, 3, 2),
    (7, 1, 65),
    (1, 131, 257),
    (257, 131, 1),
    (2, 67, 1031),
    (1031, 67, 3),
    (5, 17, 33),
    (6, 16, 64),
    (7, 31, 65),
    (37, 53, 129),
    (13, 2053, 71),
    (3, 20_011, 5),
    (263, 301, 523),
    (1, 768, 3072),
    (11, 301, 1152),
    (3, 290, 1031),
]


@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->nm"])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_matrices(sizes, spec):
    size = dict(zip("mkn", sizes, strict=True))
    lhs, rhs = (whole([size[c] for c in side], seed=i) for i, side in enumerate(spec[:5].split(",")))
    check(lambda xp, x, y: xp.einsum(spec, x, y, optimize=True), lhs, rhs)


@pytest.mark.parametrize("rhs_order", ["".join(p) for p in itertools.permutations("bkn")])
@pytest.mark.parametrize("lhs_order", ["".join(p) for p in itertools.permutations("bmk")])
def test_every_batched_layout(lhs_order, rhs_order):
    size = {"b": 3, "m": 13, "k": 19, "n": 35}
    numbers = [((lhs_order.index(c),), (rhs_order.index(c),)) for c in "kb"]
    lhs, rhs = whole([size[c] for c in lhs_order]), whole([size[c] for c in rhs_order], seed=1)
    assert_equal(run(lambda x, y: lax.dot_general(x, y, numbers), lhs, rhs), reference.dot_general(lhs, rhs, numbers))


@pytest.mark.parametrize(
    ("lhs", "rhs", "numbers"),
    [
        ((), (), (((), ()), ((), ()))),
        ((1031,), (1031,), (((0,), (0,)), ((), ()))),
        ((17,), (33,), (((), ()), ((), ()))),
        ((5, 67), (5, 67), (((1,), (1,)), ((0,), (0,)))),
        ((5, 67), (67, 5), (((), ()), ((0, 1), (1, 0)))),
        ((3, 7, 5, 11), (11, 9, 7, 4), (((3, 1), (0, 2)), ((), ()))),
        ((2, 37, 3, 16), (2, 41, 3, 16), (((3,), (3,)), ((0, 2), (0, 2)))),
        ((2, 3, 37, 41), (3, 41, 2, 24), (((3,), (1,)), ((1, 0), (0, 2)))),
        ((1, 1, 12, 64), (1, 257, 12, 64), (((3,), (3,)), ((0, 2), (0, 2)))),
        ((1031, 3, 3), (1031, 3, 3), (((2,), (1,)), ((0,), (0,)))),
        ((8, 129, 67), (8, 129, 131), (((0, 1), (0, 1)), ((), ()))),
    ],
    ids=str,
)
def test_general_forms(lhs, rhs, numbers):
    lhs, rhs = whole(lhs), whole(rhs, seed=1)
    assert_equal(run(lambda x, y: lax.dot_general(x, y, numbers), lhs, rhs), reference.dot_general(lhs, rhs, numbers))


@pytest.mark.parametrize(
    ("operand", "result"),
    [
        (np.int8, np.int8),
        (np.int8, np.int32),
        (np.uint8, np.int32),
        (np.int16, np.int16),
        (np.int32, np.int32),
        (np.uint64, np.uint64),
        (np.float16, np.float16),
        (bf16, bf16),
        (bf16, np.float32),
        (np.float32, np.float64),
        (np.float64, np.float64),
    ],
)
@pytest.mark.parametrize("sizes", [(1, 301, 67), (19, 2053, 67)], ids=str)
def test_types(sizes, operand, result):
    """Integers wrap, and 16-bit floats are summed in f32 and rounded once."""
    m, k, n = sizes
    lhs, rhs = whole((m, k), operand, largest=20), whole((k, n), operand, largest=20)
    want = lhs.astype(np.int64) @ rhs.astype(np.int64)
    assert_equal(run(lambda x, y: jnp.dot(x, y, preferred_element_type=result), lhs, rhs), want.astype(result))


def test_booleans():
    check(lambda xp, x, y: x @ y, whole((19, 3), bool), whole((3, 35), bool))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_inexact_sums(dtype, tolerance):
    x, y = normal((131, 2503), dtype), normal((2503, 197), dtype)
    check_close(lambda xp, x, y: x @ y, x, y, tolerance=tolerance, floor=2503**0.5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_nan_stays_in_its_row_and_column():
    lhs, rhs = whole((13, 19)), whole((19, 67))
    lhs[12, 18], rhs[18, 66], rhs[0, 0] = np.nan, np.inf, np.nan
    assert_equal(run(jnp.dot, lhs, rhs), (lhs[:, :, None] * rhs).sum(1))


EPILOGUES = {
    "bias and relu": lambda xp, z, c: xp.maximum(z + c[0], 0),
    "row scale": lambda xp, z, c: z * c[:, :1],
    "residual": lambda xp, z, c: z + (c + 1),
    "mask": lambda xp, z, c: z > c,
    "wider": lambda xp, z, c: z.astype(np.float64) - 1,
    "narrower": lambda xp, z, c: z.astype(np.int32).astype(np.int8),
    "two results": lambda xp, z, c: (z, z * c),
    "transposed": lambda xp, z, c: (z + c).T,
    "sliced": lambda xp, z, c: z[:, :20] * z[:, 20:40],
    "reduced": lambda xp, z, c: z - z.max(1, keepdims=True),
}


@pytest.mark.parametrize("depth", [19, 2053])
@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogues(name, depth):
    check(
        lambda xp, x, y, c: EPILOGUES[name](xp, x @ y, c),
        whole((37, depth)),
        whole((depth, 83)),
        whole((37, 83), seed=1),
    )


def test_prologues():
    def fn(xp, x, y):
        weights = xp.pad(y.astype(np.float32)[::-1], ((1, 1), (0, 3)))
        return xp.concatenate([x * 2, x[:, ::2]], 1) @ weights

    check(fn, whole((37, 22)), whole((31, 67), np.int8))


def test_chain_that_reuses_its_operands():
    check(lambda xp, x: (x @ x.T) @ x + x @ (x.T @ x), whole((67, 45), largest=2))


@pytest.mark.parametrize("columns", [13, 64, 67, 144, 160])
def test_constant_weights_in_narrow_panels(columns):
    x, w = normal((13, 37)), normal((columns, 37), seed=1)
    check_close(lambda xp, x: (xp.einsum("mk,nk->mn", x, w), x @ w.T.copy()), x, floor=6)


def test_large_transposed_operand():
    """It exceeds L2, so each block is prefetched, and the last ones are partial."""
    check(lambda xp, x, y: xp.einsum("bkm,bkn->bmn", x, y, optimize=True), whole((2, 601, 463)), whole((2, 601, 13)))


def test_constant_weights():
    weights = whole((53, 67))
    check(lambda xp, x: x @ weights, whole((19, 53)))


@pytest.mark.parametrize("spec", ["mjk,jkn->mn", "mjk,njk->mn", "jmk,jnk->mn", "jkm,njk->nm"])
@pytest.mark.parametrize(("terms", "dtype"), [(38, bf16), (37, bf16), (301, np.float32)])
def test_terms_in_runs_that_end_inside_a_vector(spec, terms, dtype):
    size = {"m": 29, "j": 3, "k": terms, "n": 70}
    lhs, rhs = (whole([size[c] for c in side], dtype, i) for i, side in enumerate(spec[:7].split(",")))
    got = run(lambda x, y: jnp.einsum(spec, x, y, preferred_element_type=np.float32), lhs, rhs)
    assert_equal(got, np.einsum(spec, lhs.astype(np.float32), rhs.astype(np.float32)))


@pytest.mark.parametrize("spec", ["mk,kn->mn", "km,nk->mn"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_bytes_of_any_value(spec, dtype):
    size = {"m": 29, "k": 131, "n": 70}
    lhs, rhs = (whole([size[c] for c in side], dtype, largest=300) for side in spec[:5].split(","))
    got = run(lambda x, y: jnp.einsum(spec, x, y, preferred_element_type=np.int32), lhs, rhs)
    assert_equal(got, np.einsum(spec, lhs.astype(np.int32), rhs.astype(np.int32)))


@pytest.mark.parametrize(("rows", "columns"), [(67, 960), (71, 928), (71, 976), (71, 977)])
def test_math_in_the_epilogue(rows, columns):
    """It is unrolled from 65,536 results, if its vectors divide a row."""
    operands = normal((rows, 37)), normal((37, columns)) / 6, normal((columns,))
    check_close(lambda xp, x, w, bias: xp.tanh(x @ w + bias), *operands, floor=1)


@pytest.mark.parametrize("rows", [np.s_[:1], np.s_[-1:], np.s_[11:16:2], np.s_[11:17]], ids=str)
def test_few_rows_of_a_layer(rows):
    """Up to an eighth of the rows are computed by themselves, and the keys and values whole."""

    def attend(xp, x, w):
        queries, keys, values = ((x @ one).reshape(3, 41, 2, 7).transpose(0, 2, 1, 3) for one in w)
        weights = xp.exp(queries @ keys.mT / 4)
        y = x + (weights / weights.sum(-1, keepdims=True) @ values).transpose(0, 2, 1, 3).reshape(x.shape)
        y -= y.mean(-1, keepdims=True)
        return y[:, rows], y[1, rows, 3:4]

    check_close(attend, normal((3, 41, 14)), normal((3, 14, 14)) / 4, floor=1)
