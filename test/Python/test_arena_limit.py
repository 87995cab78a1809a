"""Programs that are compiled under a limit on their temporaries."""

import re

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable

import treadle
from workloads.common import Init
from workloads.language import init_transformer
from workloads.training import make_train_step


def get_arena(compiled):
    return int(re.search(r"\barena (\d+)", compiled.as_text())[1])


def get_bits(results):
    return [np.asarray(x).tobytes() for x in jax.tree.leaves(results)]


def check_limits(function, arguments, fractions):
    """Returns how many times the arithmetic grows under each."""
    lowered = jax.jit(function).lower(*arguments)
    free, growths = lowered.compile(), []
    for fraction in fractions:
        limit = int(get_arena(free) * fraction)
        bounded = lowered.compile({"treadle_arena_limit": limit})
        assert get_arena(bounded) <= limit
        assert get_bits(bounded(*arguments)) == get_bits(free(*arguments))
        growths.append(bounded.cost_analysis()["flops"] / free.cost_analysis()["flops"])
    return growths


def test_a_training_step_of_24_layers():
    init = Init(7)
    params = init_transformer(init, 101, 67, 32, 24)
    moments = jax.tree.map(lambda p: init.uniform(*p.shape, low=1e-9, high=1e-8), params)
    arguments = params, moments, moments, np.array(100, np.int32), init.integers(5, 68, high=101)
    whole, half, third = check_limits(make_train_step(heads=2), arguments, [1, 1 / 2, 1 / 3])
    assert whole == 1 < half < third < 1.4


def chain(w, x):
    for layer in w:
        x = jnp.tanh(x.reshape(-1, 31) @ layer).reshape(x.shape)
    return x.sum()


ARGUMENTS = (
    list(np.random.default_rng(0).normal(0, 0.2, (13, 31, 31)).astype(np.float32)),
    np.random.default_rng(1).normal(size=(7, 61, 31)).astype(np.float32),
)


def test_values_that_loops_branches_and_updates_use():
    def function(w, x):
        kept = []
        for layer in w:
            x = jnp.tanh(x @ layer)
            kept.append(x)
        for number, old in enumerate(reversed(kept)):
            flat = old.reshape(-1)
            if number % 3 == 0:
                x = jax.lax.fori_loop(0, 3, lambda _, x, flat=flat: x * 0.5 + flat.reshape(x.shape), x)
            elif number % 3 == 1:
                x = jax.lax.cond(x[0, 0, 0] > 0, lambda x, old=old: x - old, lambda x, old=old: x * old, x)
            else:
                x = x + old.at[3].set(x[1]) @ w[0]
        return x

    check_limits(function, ARGUMENTS, [0.8, 0.6])


def test_effects_happen_once():
    calls = []

    def function(w, x):
        x = jax.experimental.io_callback(lambda x: calls.append(1) or x, x, x)
        return jax.grad(chain)(w, x)

    check_limits(function, ARGUMENTS, [0.6])
    assert len(calls) == 2


def test_a_limit_out_of_reach_names_what_is_alive():
    with pytest.raises(jax.errors.JaxRuntimeError, match="limit is 1000 bytes") as refusal:
        jax.jit(jax.grad(chain)).lower(*ARGUMENTS).compile({"treadle_arena_limit": 1000})
    assert re.search(r"test_arena_limit.py:\d+:\d+: note: f32\[.*31\] takes 52948 bytes", str(refusal.value))


@pytest.mark.parametrize("limit", [0, -5, "1 GB", 0.5])
def test_a_limit_must_be_a_positive_integer(limit):
    with pytest.raises(jax.errors.JaxRuntimeError, match="must be a positive integer"):
        jax.jit(jnp.negative).lower(1.0).compile({"treadle_arena_limit": limit})


def test_a_stored_executable_keeps_its_limit():
    compiled = jax.jit(jax.grad(chain)).lower(*ARGUMENTS).compile({"treadle_arena_limit": 500_000})
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
    assert get_arena(loaded) == get_arena(compiled) <= 500_000


def test_the_client():
    text = jax.jit(jax.grad(chain)).lower(*ARGUMENTS).as_text()
    client, leaves = treadle.Client(), jax.tree.leaves(ARGUMENTS)
    assert get_bits(client.compile(text, arena_limit=500_000)(*leaves)) == get_bits(client.compile(text)(*leaves))
    with pytest.raises(treadle.Error, match="limit is 1000 bytes"):
        client.compile(text, arena_limit=1000)
    with pytest.raises(ValueError, match="positive number of bytes"):
        client.compile(text, arena_limit=-1)
