"""Each kind of promise, kept and broken, from JAX."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import treadle

X = np.linspace(0, 1, 67, dtype=np.float32)


def place(function, offset):
    return f"test_promises.py:{inspect.getsourcelines(function)[1] + offset}"


def test_a_loop_that_updates_in_place_keeps_its_promise():
    @treadle.promise(no_loop_copies=True)
    def fill(x):
        return lax.fori_loop(0, 5, lambda i, x: x.at[i].set(2.0), x)

    np.testing.assert_array_equal(jax.jit(fill)(X), np.where(np.arange(67) < 5, 2, X))


def test_a_loop_that_copies_breaks_it():
    def step(_, x):
        return x[::-1]

    def flip(x):
        with treadle.promise(no_loop_copies=True):
            return lax.fori_loop(0, 5, step, x)

    message = f"{place(step, 1)}:.* the promise no_loop_copies of {place(flip, 1)} is broken: f32\\[67\\] is copied"
    with pytest.raises(jax.errors.JaxRuntimeError, match=message + ".*, as it could not be computed where"):
        jax.jit(flip)(X)


def test_a_promise_covers_only_its_scope():
    def flip(x):
        with treadle.promise(no_loop_copies=True):
            x = lax.fori_loop(0, 5, lambda i, x: x.at[i].add(1.0), x)
        return lax.fori_loop(0, 5, lambda _, x: x[::-1], x)

    np.testing.assert_array_equal(jax.jit(flip)(X), (X + (np.arange(67) < 5))[::-1])


def flip_often(x):
    return lax.fori_loop(0, 5, lambda _, x: x[::-1], x)


def test_two_promises_on_one_line_both_hold():
    def flip(x):
        with treadle.promise(no_loop_copies=True), treadle.promise(no_communication=True):
            return flip_often(x)

    with pytest.raises(jax.errors.JaxRuntimeError, match=r"no_loop_copies .* is broken"):
        jax.jit(flip)(X)


def test_a_recursive_method_is_a_scope():
    class Model:
        @treadle.promise(no_loop_copies=True)
        def apply(self, function, x, depth):
            return self.apply(function, x, depth - 1) if depth else function(x)

    np.testing.assert_array_equal(jax.jit(lambda x: flip_often(Model().apply(jnp.negative, x, 2)))(X), -X[::-1])
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"no_loop_copies .* is broken"):
        jax.jit(lambda x: Model().apply(flip_often, x, 2))(X)


def gram(x):
    square = lax.optimization_barrier(jnp.outer(x, x))
    return jnp.sin(square).sum()


@pytest.mark.parametrize("transform", [lambda f: f, jax.grad], ids=["plain", "grad"])
def test_a_budget(transform):
    def compile_within(budget):
        return jax.jit(transform(treadle.promise(max_arena_bytes=budget)(gram))).lower(X).compile()

    compile_within(4 * 67 * 67 * 4)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?s)max_arena_bytes .* is broken.*f32\[67,67\] takes 17956"):
        compile_within(67 * 67 * 4 - 1)


def test_communication(python):
    code = """
        import jax, numpy as np, treadle
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        x = jax.device_put(np.ones((8, 4), np.float32), NamedSharding(Mesh(jax.devices(), "x"), PartitionSpec("x")))
        def total(x, axis):
            other = x.sum(0)
            with treadle.promise(no_communication=True):
                return other, (2 * x).sum(axis)
        print(jax.jit(total, static_argnums=1)(x, 1)[1][0], flush=True)
        jax.jit(total, static_argnums=1)(x, 0)
    """
    run = python(code, TREADLE_CPU_DEVICES="2")
    assert run.stdout == "8.0\n"
    assert "<string>:8:" in run.stderr
    assert "the promise no_communication of <string>:7 is broken: all_reduce moves f32[4]" in run.stderr


def test_a_sharding_constraint_counts_only_within_the_scope(python):
    code = """
        import jax, numpy as np, treadle
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        mesh = Mesh(jax.devices(), "x")
        x = jax.device_put(np.ones((8, 4), np.float32), NamedSharding(mesh, PartitionSpec("x")))
        gather = lambda x: jax.lax.with_sharding_constraint(x, NamedSharding(mesh, PartitionSpec()))
        local = treadle.promise(no_communication=True)
        print(jax.jit(lambda x: gather(local(lambda x: 2 * x)(x)))(x).sum(), flush=True)
        jax.jit(local(lambda x: gather(2 * x)))(x)
    """
    run = python(code, TREADLE_CPU_DEVICES="2")
    assert run.stdout == "64.0\n"
    assert "the promise no_communication of <string>:7 is broken: all_gather" in run.stderr


@pytest.mark.parametrize("terms", [{}, {"max_arena_bytes": -1}])
def test_a_promise_needs_valid_terms(terms):
    with pytest.raises(ValueError, match="expected"):
        treadle.promise(**terms)
