"""Loops and branches, and the buffers that carry their state."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from harness import assert_close, assert_equal, check, normal, repeat, run, switch, varied, whole

# State in registers, in one small kernel, and shared between threads.
SIZES = [1, 19, 200_003]


def scan(xp, step, state, xs):
    if xp is jnp:
        return lax.scan(step, state, xs)
    outputs = []
    for x in xs:
        state, output = step(state, x)
        outputs.append(output)
    return state, np.stack(outputs)


def update(xp, x, index, value):
    if xp is jnp:
        return x.at[index].set(value)
    x = x.copy()
    x[index] = value
    return x


BODIES = {
    "independent": lambda xp, a, b, c: (a + 1, b * 3, c),
    "swapped": lambda xp, a, b, c: (b, a, c),
    "rotated": lambda xp, a, b, c: (b, c, a),
    "duplicated": lambda xp, a, b, c: (a + b, a, a),
    "one value twice": lambda xp, a, b, c: (a + c, a + c, b),
    "fibonacci": lambda xp, a, b, c: (b, a + b, c),
    "crossed": lambda xp, a, b, c: (a + b, a - b, c + a),
    "reversed": lambda xp, a, b, c: (a[::-1] + b, b, c[::-1]),
    "shifted": lambda xp, a, b, c: (xp.roll(a, 1) + a, xp.roll(b, -1), c),
    "reduced": lambda xp, a, b, c: (a - a.max(), b + a[0], c),
    "constant": lambda xp, a, b, c: (xp.full_like(a, 7), a + b, c),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", BODIES)
def test_loop_state(name, size):
    def fn(xp, count, *state):
        return repeat(xp, count, lambda _, state: BODIES[name](xp, *state), state)

    check(fn, np.int32(5), *(varied(size, np.int32, seed) for seed in range(3)))


@pytest.mark.parametrize("count", [0, 1, 4])
def test_initial_state_is_shared_and_read_afterwards(count):
    def fn(xp, count, x):
        y = x * 2
        a, b, c = repeat(xp, count, lambda _, s: (s[0] + y, s[1] * 2, s[2] - s[0]), (y, y, x))
        return a, b + y, c, x

    check(fn, np.int32(count), varied(67, np.int32))


def test_trip_count_from_data():
    def step(state):
        n, steps = state
        return jnp.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1

    def collatz(n):
        return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]

    assert run(collatz, np.int64(27)) == 111
    assert_equal(run(jax.vmap(collatz), np.array([1, 6, 27, 97])), np.array([0, 8, 111, 118]))


def test_condition_that_reduces():
    x = np.abs(varied(100_003)) + 1
    assert_equal(run(lambda x: lax.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x), x), x / 128)


@pytest.mark.parametrize("size", SIZES)
def test_nested_loops(size):
    def fn(xp, count, x):
        def outer(i, state):
            a, b = state
            return repeat(xp, i, lambda j, s: (s[1] + j, s[0] + a), (b, a))

        return repeat(xp, count, outer, (x, x + 1))

    check(fn, np.int32(5), varied(size, np.int32))


@pytest.mark.parametrize("width", [1, 19, 50_021])
def test_updates_in_place(width):
    def fn(xp, x):
        def body(i, state):
            x, total = state
            new = update(xp, x, i + 1, x[i][::-1] + x[i + 1])
            return new, total + x[i + 1]

        return repeat(xp, 6, body, (x, x[0]))

    check(fn, varied((7, width), np.int32))


@pytest.mark.parametrize("width", SIZES)
def test_scan(width):
    check(
        lambda xp, state, xs: scan(xp, lambda s, x: (s * 3 + x, s - x), state, xs),
        varied(width, np.int32),
        varied((7, width), np.int32),
    )


@pytest.mark.parametrize("length", [0, 1, 1031])
def test_reverse_scan(length):
    xs = whole((length, 3))
    got = run(lambda xs: lax.scan(lambda s, x: (s + x, s + x), jnp.zeros(3, xs.dtype), xs, reverse=True), xs)
    assert_equal(got, (xs.sum(0), xs[::-1].cumsum(0)[::-1]))


@pytest.mark.parametrize(("batch", "width"), [(1, 4), (5, 67), (16, 256)])
def test_recurrent_network(batch, width):
    def fn(xp, w, xs):
        return scan(xp, lambda h, x: (xp.tanh(h @ w + x),) * 2, xs[0], xs)

    w, xs = normal((width, width)) / (2 * width**0.5), normal((9, batch, width))
    want = fn(np, w.astype(np.float64), xs.astype(np.float64))
    assert_close(run(lambda *args: fn(jnp, *args), w, xs), want, floor=0.5)


def test_loop_that_changes_its_weights():
    check(
        lambda xp, x, w: repeat(xp, 3, lambda _, s: (s[0] @ s[1], s[1].T + s[1] @ s[1]), (x, w)),
        whole((19, 35), np.int32),
        whole((35, 35), np.int32),
    )


def test_gradient_of_a_scan():
    xs = 1 + normal((11, 19)) / 10
    got = run(jax.grad(lambda xs: lax.scan(lambda s, x: (s * x, None), jnp.ones_like(xs[0]), xs)[0].sum()), xs)
    assert_close(got, xs.astype(np.float64).prod(0) / xs)


@pytest.mark.parametrize("size", SIZES)
def test_switch_clamps_its_index(size):
    def fn(xp, index, x, y):
        branches = [
            lambda x, y: (x + y, x),
            lambda x, y: (y, x),
            lambda x, y: (xp.ones_like(x),) * 2,
            lambda x, y: (x[::-1], x * y),
        ]
        a, b = switch(xp, index, branches, x + 1, y)
        return a, b - x

    x, y = varied(size), varied(size, seed=1)
    indices = np.arange(-1, 6, dtype=np.int32)
    got = run(lambda indices, x, y: lax.map(lambda i: fn(jnp, i, x, y), indices), indices, x, y)
    assert_equal(got, [np.stack(parts) for parts in zip(*(fn(np, i, x, y) for i in indices), strict=True)])


@pytest.mark.parametrize("flag", [False, True])
def test_cond(flag):
    x = varied((19, 35))
    got = run(lambda flag, x: lax.cond(flag, lambda: (x, x.sum()), lambda: (x * 2, x[0, 0])), np.bool_(flag), x)
    assert_equal(got, (x, x.sum()) if flag else (x * 2, x[0, 0]))


@pytest.mark.parametrize("size", SIZES)
def test_branches_and_loops_inside_each_other(size):
    def fn(xp, x):
        branches = [
            lambda a, b: (b, a),
            lambda a, b: (a, b + a),
            lambda a, b: (repeat(xp, 3, lambda _, s: s + b, a), b),
        ]
        return repeat(xp, 7, lambda i, s: switch(xp, i % 3, branches, *s), (x, x * 2))

    check(fn, varied(size, np.int32))


@pytest.mark.parametrize("size", [0, *SIZES])
def test_results_that_are_arguments_constants_or_repeated(size):
    def fn(xp, x, unused):
        y = x + 1
        return x, y, y, x.reshape(1, size), y.reshape(size, 1), xp.arange(3), xp.float32(2), x

    check(fn, varied(size), varied(3))


def test_no_results():
    assert run(lambda x: (), varied(3)) == ()


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
def test_a_stencil_takes_any_number_of_steps(steps):
    def step(xp, u, v, swapped):
        v = v + xp.roll(u, 1, 0) - xp.roll(u, -1, 1)
        return u + v, v, -swapped[::-1]

    want = state = tuple(whole((67, 131), np.int32, seed) for seed in range(3))
    for _ in range(steps):
        want = step(np, *want)
    assert_equal(run(lambda n, state: lax.fori_loop(0, n, lambda _, s: step(jnp, *s), state), steps, state), want)
