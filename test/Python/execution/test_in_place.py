"""Small steps on large tensors give the right values, and need no second copy of the tensor."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import assert_close, assert_equal, generator, normal, repeat, run, switch, varied

SIZE = 20_011


def temporary_bytes(fn, *args, **options):
    return jax.jit(fn, **options).lower(*args).compile().memory_analysis().temp_size_in_bytes


def changed(xp, x, where, how, values):
    if xp is jnp:
        return getattr(x.at[where], how)(values)
    x = x.copy()
    if how == "set":
        x[where] = values
    else:
        {"add": np.add, "max": np.maximum}[how].at(x, where, values)
    return x


def test_updates_under_successive_and_nested_branches():
    def fn(xp, x):
        def step(i, x):
            def write(x):
                return changed(xp, x, i, "set", 3)

            def add(x):
                return changed(xp, x, i + 1, "add", 4)

            x = switch(xp, i % 2, [write, lambda x: x], x)
            x = switch(xp, i % 2, [lambda x: x, add], x)
            return switch(xp, i % 3, [add, lambda x: switch(xp, i // 3 % 2, [write, add], x), write], x)

        return repeat(xp, 13, step, x)

    x = varied(SIZE)
    assert_equal(run(lambda x: fn(jnp, x), x), fn(np, x))
    assert temporary_bytes(lambda x: fn(jnp, x), x) < x.nbytes // 8


@pytest.mark.parametrize("steps", range(6))
@pytest.mark.parametrize("count", [2, 3, 5])
def test_state_that_changes_places(count, steps):
    def fn(xp, steps, *state):
        def rotate(i, state):
            return *state[1:], changed(xp, state[0], i, "set", state[1][i + 1])

        def multistep(i, state):
            return *state[1:], xp.roll(state[-1], 1) - state[0]

        return repeat(xp, steps, rotate, state), repeat(xp, steps, multistep, state)

    state = [varied(SIZE, seed=seed) for seed in range(count)]
    assert_equal(run(lambda *xs: fn(jnp, *xs), np.int32(steps), *state), fn(np, steps, *state))


@pytest.mark.parametrize("width", [3, 1031])
@pytest.mark.parametrize(("how", "dtype"), [("set", np.float32), ("add", np.float32), ("max", np.uint8)])
def test_updates_in_a_batched_loop(how, dtype, width):
    def fill(xp, x, places, count):
        return repeat(xp, count, lambda i, x: changed(xp, x, (places + i) % width, how, 70), x)

    x, counts = varied((3, width), dtype), np.array([0, 5, 2], np.int32)
    if dtype == np.float32:
        x[0] = -0.0
    places = np.array([[0, 2], [1, 1], [width - 1, 1]], np.int32)
    batched = jax.vmap(lambda *xs: fill(jnp, *xs))
    want = np.stack([fill(np, *each) for each in zip(x, places, counts, strict=True)])
    assert_equal(run(batched, x, places, counts), want, signed_zeros=True)


def test_updates_on_both_sides_of_a_select():
    def fn(xp, mask, x, at):
        first = changed(xp, changed(xp, x, at[:3], "add", 5), at[1:4], "set", 7)
        if xp is jnp:
            second = lax.dynamic_update_slice(x, jnp.full(9, 11, x.dtype), at[:1])
        else:
            second = changed(np, x, slice(at[0], at[0] + 9), "set", 11)
        return xp.where(mask, first, second)

    args = generator().random(1031) < 0.5, varied(1031), np.array([20, 22, 22, 1030], np.int32)
    for mask in (args[0], ~args[0]):
        assert_equal(run(lambda *xs: fn(jnp, *xs), mask, *args[1:]), fn(np, mask, *args[1:]))


@pytest.mark.parametrize("rows", [5, 1031])
@pytest.mark.parametrize("per_step", [(), (3,)])
def test_gradient_of_lookups_in_a_scan(rows, per_step):
    def loss(table, ids, weights):
        def step(total, inputs):
            at, weight = inputs
            return total + (table[at] * weight).sum() + 2 * table[rows - 1 - at].sum(), None

        return lax.scan(step, table[0, 0] * 0, (ids, weights))[0]

    ids = generator().integers(0, 5, (23, *per_step), np.int32)
    table, weights = normal((rows, 7)), normal((*ids.shape, 7))
    want = np.zeros(table.shape)
    np.add.at(want, ids, weights)
    np.add.at(want, rows - 1 - ids, 2)
    assert_close(run(jax.grad(loss), table, ids, weights), want, floor=10)


def test_a_total_that_starts_as_minus_zero_is_added_to_everywhere():
    def fn(total):
        return lax.fori_loop(0, 3, lambda i, total: total + jnp.zeros_like(total).at[i].set(1), total)

    want = np.where(np.arange(1031) < 3, np.float32(1), np.float32(0))
    assert_equal(run(fn, np.full(1031, -0.0, np.float32)), want, signed_zeros=True)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_small_accesses_of_a_complex_table(dtype):
    def write(table, rows, at):
        return lax.dynamic_update_slice(table, rows * 1j, (at, at * 0))

    table = (varied((1031, 5)) + 1j * varied((1031, 5), seed=1)).astype(dtype)
    at = np.array([1030, 7, 7], np.int32)
    assert_equal(run(write, table, table[:2], at[1]), changed(np, table, slice(7, 9), "set", table[:2] * 1j))
    assert_equal(run(lambda table, at: (table * 2)[at], table, at), table[at] * 2)
    with jax.enable_x64():
        assert temporary_bytes(write, table, table[:2], at[1], donate_argnums=0) < table.nbytes // 8
        assert temporary_bytes(lambda table, at: table[at], table, at) < table.nbytes // 8


@pytest.mark.parametrize("size", [SIZE, 300_007])
def test_a_donated_array_is_normalised_in_place(size):
    def normalise(logits):
        weights = jnp.exp(logits)
        return weights / weights.sum()

    x = normal(size)
    weights = np.exp(x.astype(np.float64))
    assert_close(np.asarray(jax.jit(normalise, donate_argnums=0)(jnp.array(x))), weights / weights.sum())
    assert temporary_bytes(normalise, x, donate_argnums=0) < x.nbytes // 8


def test_the_products_of_a_loop_share_one_copy_of_their_matrix():
    def fn(xp, w, x):
        def step(_, x):
            for _ in range(5):
                x = xp.tanh(w @ x)[:67]
            return x

        return repeat(xp, 3, step, x)

    w, x = normal((1031, 67)) / 8, normal(67)
    assert_close(run(lambda *xs: fn(jnp, *xs), w, x), fn(np, w.astype(np.float64), x), floor=10)
    assert temporary_bytes(lambda *xs: fn(jnp, *xs), w, x) < 2 * w.nbytes


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint4])
def test_an_update_of_small_integers_touches_only_its_elements(dtype):
    def write(x, at):
        return lax.dynamic_update_slice(x, lax.dynamic_slice(x, [at], [3]) + dtype(5), [at + 7])

    x = varied(SIZE, np.int8).astype(dtype)
    want = x.copy()
    want[18:21] = (x[11:14].astype(np.int8) + 5).astype(dtype)
    assert_equal(run(write, x, np.int32(11)), want)
    text = jax.jit(write, donate_argnums=0).lower(x, np.int32(11)).compile().as_text()
    assert set(re.findall(rf"= treadle\.(\w+) .* tensor<{SIZE}x\w+>$", text, re.MULTILINE)) == {"dynamic_update_slice"}
