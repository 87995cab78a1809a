"""Exports with symbolic shapes are specialised to the arrays that they are given."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax


def compute(xp, x, i):
    n = x.shape[0]
    return [
        (xp.concatenate([x, x[::-1] * 2]) + xp.arange(2 * n, dtype="f4")[:, None]).reshape(-1, 2).T,
        xp.pad(x[1:], ((n, 1), (0, 0))).max(1),
        x @ x.T + n,
        xp.cumsum(x, 0),
        xp.sort(x, axis=0).argmax(1),
        x[:, i],
    ]


def program(x, i):
    n = x.shape[0]
    return [
        *compute(jnp, x, i),
        lax.fori_loop(0, 3, lambda _, y: lax.cond(i > 0, lambda: y + x, lambda: y), x),
        lax.dynamic_slice(x, (i, 0), (n - 1, 4)),
        lax.top_k(x.T, n - 1)[0],
        lax.conv(x[None, None], jnp.ones((1, 1, 1, 4)), (2, 1), "SAME")[0, 0, :, 1],
    ]


@pytest.fixture(scope="module")
def exported():
    shape = export.symbolic_shape("n, 4", constraints=["n >= 2"])
    return export.export(jax.jit(program))(jax.ShapeDtypeStruct(shape, "f4"), np.int32(1))


@pytest.mark.parametrize("rows", [2, 7])
def test_specialised_to_the_inputs(run_program, exported, rows):
    x, i = (np.arange(4 * rows, dtype=np.float32) * 5 % 11).reshape(rows, 4), np.int32(1)
    expected = [*compute(np, x, i), 4 * x, x[1:], -np.sort(-x.T)[:, :-1], x.sum(1)[::2]]
    routes = run_program(exported.mlir_module(), x, i), run_program(exported.mlir_module_serialized, x, i)
    for results in (*routes, exported.call(x, i)):
        for got, want in zip(results, expected, strict=True):
            np.testing.assert_array_equal(got, want)


def test_shapes_that_do_not_fit_are_refused(refusal, exported):
    data, i = exported.mlir_module_serialized, np.int32(1)
    assert "n >= 2" in refusal(data, np.zeros((1, 4), "f4"), i)
    assert "to be like 'tensor<?x4xf32>', but got the shape [3, 5]" in refusal(data, np.zeros((3, 5), "f4"), i)
    assert "compiling needs its sizes or their ranges, as --shape" in refusal(data)


def test_compiled_ahead_of_time_for_the_inputs(run_program, exported, build_folder, tmp_path):
    run_program(exported.mlir_module_serialized, np.zeros((5, 4), "f4"), np.int32(1))
    command = [build_folder / "bin/treadle-compile", *"program.mlir --inputs in.npz --emit import -o -".split()]
    assert "@main(%arg0: tensor<5x4xf32>" in subprocess.check_output(command, cwd=tmp_path, text=True)
