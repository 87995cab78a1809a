"""Programs that are converted to linalg give NumPy's results under stock MLIR tools."""

from collections import Counter

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

import compare_cases
import stock_tools

X = np.float32(np.arange(35).reshape(5, 7) * 11 % 13 - 6)
IDS = np.array([3, 0, 3, 9], np.uint8)


def check(function, inputs, expected):
    with jax.enable_x64():
        program = jax.jit(function).lower(*inputs).as_text()
        like = [np.zeros(leaf.shape, leaf.dtype) for leaf in jax.eval_shape(function, *inputs)]
    for got, want in zip(stock_tools.run(program, inputs, like), expected, strict=True):
        np.testing.assert_array_equal(got.astype(complex), want)


def test_ops_that_numpy_has():
    def program(np, x, ids):
        z = x + 2j * x[::-1]
        return [
            *(x.T[::2, 1:].reshape(2, 8), np.pad(x, [(1, 0), (0, 2)], constant_values=5), np.hstack([x, x[:, :1]])),
            *(x @ x.T, np.einsum("ij,ij->i", x, x), x.argmax(1), x.min(0), x[:0].sum(0), np.cumsum(x, 1)),
            *(np.sort(x), np.argsort(x, 0, stable=True), x[ids % 5], (ids - 1) // 2, (ids - 1) > 4, z * z, z.sum()),
        ]

    check(lambda *inputs: program(jnp, *inputs), [X, IDS], program(np, X, IDS))


def test_updates_and_windows():
    def program(x, ids):
        return [
            x.at[ids].add(x[:4], mode="drop"),
            lax.dynamic_update_slice(x, lax.dynamic_slice(x, (ids[1], ids[0]), (2, 2)), (ids[3], ids[1])),
            lax.pad(x[0], np.float32(1), [(-1, 1, 1)]),
            lax.top_k(x, 2)[0],
            lax.cummax(x, 1, reverse=True),
            jnp.convolve(x[0], x[1, :3]),
            lax.reduce_window(x, -np.inf, lax.max, (1, 2), (1, 2), "VALID"),
        ]

    added, updated = X.copy(), X.copy()
    np.add.at(added, IDS[:3], X[:3])
    updated[3:, :2] = X[:2, 3:5]
    padded = np.stack([X[0], np.ones(7)], 1).ravel()[1:]
    highest = np.maximum.accumulate(X[:, ::-1], 1)[:, ::-1]
    pooled = X[:, :6].reshape(5, 3, 2).max(2)
    check(
        program, [X, IDS], [added, updated, padded, -np.sort(-X)[:, :2], highest, np.convolve(X[0], X[1, :3]), pooled]
    )


def test_control_flow():
    def step(i, pair):
        x, y = pair
        return y, lax.switch(i, [lambda: x + 1, lambda: x * y, lambda: lax.optimization_barrier(x - y)])

    def program(x):
        larger = lax.reduce(x, np.float32(-9), jax.jit(lambda a, b: lax.cond(a > b, lambda: a, lambda: b)), [0])
        return [*lax.fori_loop(0, 4, step, (x, -x)), larger]

    a, b = X + 1, -X * (X + 1)
    check(program, [X], [a - b, b - (a - b), X.max(0)])


def test_narrow_types():
    def program(x):
        half = x.astype(jnp.bfloat16)
        return [half @ half.T, (x / 3).astype(jnp.float8_e4m3fn), x.astype(jnp.int4).astype(jnp.int8) * 2]

    check(program, [X], [X @ X.T, (X / 3).astype(ml_dtypes.float8_e4m3fn).astype(float), X * 2])


def test_sample_of_stablehlo_cases(conformance_data):
    outcomes = list(compare_cases.compare(conformance_data, every=20))
    assert [outcome for outcome in outcomes if outcome[1] == "differs"] == []
    assert Counter(verdict for _, verdict, _ in outcomes)["agrees"] >= 1500 // 20
