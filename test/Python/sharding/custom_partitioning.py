"""`custom_partitioning` and `inspect_array_sharding`, on eight devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

import treadle

MESH = Mesh(np.reshape(jax.devices(), (4, 2)), ("x", "y"))
# Small integers, whose sums are exact.
A, B = (np.random.default_rng(0).integers(-9, 9, shape).astype(np.float64) for shape in ((8, 6), (6, 4)))


def put(value, *axes, mesh=MESH):
    return jax.device_put(value, NamedSharding(mesh, P(*axes)))


def make_product(seen, within=lambda shard: None):
    """Returns a matrix product that adds its own partial sums, and notes the shardings that it is offered."""

    def partition(mesh, arguments, result):
        seen.append([array.sharding.spec for array in (*arguments, result)])
        rows, inner = arguments[0].sharding.spec

        def on_shards(a, b):
            within(a)
            return lax.psum(a @ b, inner or ())

        wanted = NamedSharding(mesh, P(rows, inner)), NamedSharding(mesh, P(inner))
        return mesh, on_shards, NamedSharding(mesh, P(rows)), wanted

    product = custom_partitioning(lambda a, b: a @ b)
    product.def_partition(partition, sharding_rule="i k, k j -> i j", reduction_factors=("k",))
    return product


def check_shardings_propagate_through_the_rule():
    seen = []
    function = jax.jit(lambda a, b: make_product(seen)(a + 1, b * 2) - 1)
    result = function(put(A, "x", "y"), B)
    assert_array_equal(result, (A + 1) @ (B * 2) - 1)
    assert result.sharding.is_equivalent_to(NamedSharding(MESH, P("x")), 2)
    assert seen == [[P("x", "y"), P("y", None), P("x", None)]]
    report = treadle.explain(function, put(A, "x", "y"), B)
    assert "all_reduce" in report
    assert "all_gather" not in report


def check_each_use_has_its_own_shardings():
    seen = []
    product = make_product(seen)
    results = jax.jit(lambda a, c: (product(a, B), product(c, B)))(put(A, ("y", "x")), put(A, None, "y"))
    assert_array_equal(results, [A @ B] * 2)
    assert [specs[0] for specs in seen] == [P(("y", "x"), None), P(None, "y")]
    shared = jax.jit(product)
    assert_array_equal(jax.jit(lambda a, c: shared(a, B) + shared(c, B))(put(A, "x"), put(A, None, "y")), 2 * A @ B)


def check_in_a_loop_and_a_gradient():
    product, square = make_product([]), np.eye(6)[::-1] * 2
    repeated = jax.jit(lambda a: lax.fori_loop(0, 3, lambda _, a: product(a, square), a))
    assert_array_equal(repeated(put(A, "x", "y")), A @ square @ square @ square)
    apply = jax.custom_vjp(lambda a: product(a, B))
    apply.defvjp(lambda a: (apply(a), None), lambda _, slope: (product(slope, B.T),))
    gradient = jax.jit(jax.grad(lambda a: jnp.sum(apply(a) ** 2)))(put(A, "x"))
    assert_array_equal(gradient, 2 * A @ B @ B.T)


def check_other_meshes():
    shuffled = Mesh(MESH.devices.ravel()[[3, 1, 4, 0, 5, 7, 2, 6]].reshape(4, 2), MESH.axis_names)
    assert_array_equal(jax.jit(make_product([]))(put(A, "x", "y", mesh=shuffled), B), A @ B)
    explicit = Mesh(MESH.devices, MESH.axis_names, (AxisType.Explicit,) * 2)
    with jax.set_mesh(explicit):
        result = jax.jit(make_product([]))(put(A, "x", mesh=explicit), put(B, mesh=explicit))
    assert result.sharding.spec == P("x", None)
    assert_array_equal(result, A @ B)


def check_uneven_shards_are_not_offered():
    seen = []
    assert_array_equal(jax.jit(lambda a: make_product(seen)(a[:7], B))(put(A, "x", "y")), A[:7] @ B)
    assert seen[0][0] == P(None, "y")


def check_callbacks_within_the_shards():
    shapes, inspected = [], []

    def within(shard):
        jax.debug.callback(lambda value: shapes.append(value.shape), shard)
        jax.debug.inspect_array_sharding(shard, callback=inspected.append)

    assert_array_equal(jax.jit(make_product([], within))(put(A, "x", "y"), B), A @ B)
    jax.effects_barrier()
    assert shapes == [(2, 3)] * 8
    assert [sharding.spec for sharding in inspected] == [P()]


def check_errors_of_the_user_are_raised():
    with pytest.raises(ZeroDivisionError):
        jax.jit(make_product([], lambda _: 1 / 0))(put(A, "x"), B)
    wrong = custom_partitioning(lambda a: a)
    wrong.def_partition(lambda mesh, a, result: (mesh, jnp.ravel, result.sharding, (a[0].sharding,)))
    with pytest.raises(ValueError, match="Mismatch in result shapes"):
        jax.jit(wrong)(put(A, "x"))


def check_within_shard_map():
    product = make_product([])
    whole = jax.shard_map(product, mesh=MESH, in_specs=(P("x"), P()), out_specs=P("x"), check_vma=False)
    assert_array_equal(jax.jit(whole)(A, B), A @ B)
    partial = jax.shard_map(
        product, mesh=MESH, in_specs=(P("x"), P()), out_specs=P("x"), axis_names={"x"}, check_vma=False
    )
    with pytest.raises(NotImplementedError, match="over only some axes"):
        jax.jit(partial)(A, B)


def inspect(value, seen):
    jax.debug.inspect_array_sharding(value, callback=lambda sharding: seen.append(sharding.spec))
    return value


def check_inspection_is_made_once_for_each_use():
    seen = []
    inner = jax.jit(lambda value: inspect(value, seen))
    function = jax.jit(lambda a, c: inner(a * 2).sum() + inner(c).sum() + inspect(a.T, seen).sum())
    arguments = put(A, "x"), put(A, None, "y")
    for _ in range(2):
        assert function(*arguments) == 4 * A.sum()
    function.lower(*arguments).compile().as_text()
    assert sorted(seen, key=str) == sorted([P("x"), P(None, "y"), P(None, "x")], key=str)


def check_inspection_sees_what_flows_backwards():
    seen = []
    function = jax.jit(lambda: inspect(jnp.arange(8.0) * 2, seen) + 1, out_shardings=NamedSharding(MESH, P("y")))
    assert_array_equal(function(), np.arange(8.0) * 2 + 1)
    assert seen == [P("y")]


def check_inspection_of_a_loops_state():
    seen = []
    result = jax.jit(lambda a: lax.fori_loop(0, 3, lambda _, a: inspect(a, seen) + 1, a))(put(A, "x", "y"))
    assert_array_equal(result, A + 3)
    assert seen == [P("x", "y")]


for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
        print(name, "passed")
