"""One compiled program serves a range of sizes."""

import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import bounded_programs
import treadle


@pytest.fixture(scope="module")
def client():
    return treadle.Client()


def export(function, *specs, constraints=()):
    scope = jax.export.SymbolicScope(constraints)
    types = [jax.ShapeDtypeStruct(jax.export.symbolic_shape(spec, scope=scope), np.float32) for spec in specs]
    unchecked = [jax.export.DisabledSafetyCheck.custom_call("any")]
    return jax.export.export(jax.jit(function), platforms=["cpu"], disabled_checks=unchecked)(*types).mlir_module()


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


@pytest.mark.parametrize("seed", range(45))
def test_random_programs(client, seed):
    bounded_programs.check(client, seed)


def encode(xp, x, w):
    centred = x - x.mean(-1, keepdims=True)
    q, k, v = (part.reshape(*x.shape[:2], 2, -1) for part in xp.split(centred @ w, 3, -1))
    scores = xp.einsum("bqhd,bkhd->bhqk", q, k) / 64
    weights = xp.exp(scores - scores.max(-1, keepdims=True))
    y = xp.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v).reshape(x.shape)
    return y, y.mean(1)


ENCODER = "b, s, 32", "32, 96"


@pytest.mark.parametrize("target", [None, "x86-64-v3"])
def test_an_encoder_matches_numpy(client, target):
    source = export(lambda *arrays: encode(jnp, *arrays), *ENCODER)
    program, w = client.compile(source, shapes={0: "1..7x1..521x32"}, target_cpu=target), normal(32, 96)
    # This leaves NaN in the arena, and in the arguments' padding.
    program(np.full((7, 521, 32), np.nan, np.float32), w)
    for batch, length in (1, 1), (7, 1), (1, 521), (3, 17), (5, 257), (7, 520):
        x = normal(batch, length, 32)
        for actual, expected in zip(program(x, w), encode(np, np.float64(x), np.float64(w)), strict=True):
            assert actual.shape == expected.shape
            np.testing.assert_allclose(actual, expected, atol=5e-5)


def test_every_large_kernel_of_an_encoder_skips_the_padding(build_folder):
    source = export(lambda *arrays: encode(jnp, *arrays), *ENCODER)
    command = [build_folder / "bin/treadle-compile", *"/dev/stdin --shape 0=1..8x1..512x32 --emit fuse".split()]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    large = [line for line in text.splitlines() if re.search(r"treadle.yield.*tensor<(8x(2x)?512|4096)x", line)]
    assert len(large) >= 8
    assert [line for line in large if "treadle.extents" not in line] == []


def test_the_last_row_needs_no_padding(build_folder):
    source = export(lambda x, w: (x @ w)[-1:], "n, 67", "67, 131")
    command = [build_folder / "bin/treadle-compile", *"/dev/stdin --shape 0=1..521x67 --emit fuse".split()]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert re.search(r"treadle.yield.*treadle.extents.*tensor<521x131xf32>", text)


@pytest.mark.parametrize("bound", [131, 601])
def test_two_needs_of_one_tensor_beside_a_loop(build_folder, bound):
    """The ranges of the lower bound have few enough values to try them all."""

    def function(x, y, table):
        product = table @ table.T
        looped = lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x), x)
        return looped, *(lax.slice_in_dim(product, 0, rows.shape[0]) * rows[:, None] for rows in (x, y))

    source = export(function, "n", "m", "601, 67", constraints=["n <= 601", "m <= 601"])
    options = f"/dev/stdin --shape 0=1..{bound} --shape 1=1..{bound} --emit fuse"
    command = [build_folder / "bin/treadle-compile", *options.split()]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    # The matmul's rows have an extent.
    assert re.search(r"treadle.extents = array<i64: \d+, \d+, 601, -1, 67, -1>", text)


def test_a_dynamic_update_of_a_static_cache(client):
    def append(cache, rows, start):
        return lax.dynamic_update_slice(cache, rows, (start.astype(np.int32), 0))

    program = client.compile(export(append, "11, 3", "n, 3", "", constraints=["n <= 11"]), shapes={1: "1..11x3"})
    cache = normal(11, 3)
    for count, start in (1, 10), (4, 5), (4, 9), (11, 2), (3, -20):
        expected, first = cache.copy(), np.clip(start, 0, 11 - count)
        expected[first : first + count] = rows = normal(count, 3)
        np.testing.assert_array_equal(program(cache, rows, np.float32(start))[0], expected)


def test_a_dynamic_batch_of_factorisations(client):
    program = client.compile(
        export(lambda a, b: jnp.linalg.solve(a, b), "n, 3, 3", "n, 3, 2"), shapes={0: "1..7x3x3", 1: "1..7x3x2"}
    )
    a, b = normal(4, 3, 3) + 4 * np.eye(3, dtype=np.float32), normal(4, 3, 2)
    np.testing.assert_allclose(program(a, b)[0], np.linalg.solve(np.float64(a), np.float64(b)), atol=1e-5)


def test_random_numbers_are_those_of_the_true_shape(client):
    source = export(lambda x: x + jax.random.uniform(jax.random.key(3), x.shape), "a, b")
    (actual,) = client.compile(source, shapes={0: "1..9x1..7"})(np.zeros((4, 5), np.float32))
    np.testing.assert_array_equal(actual, jax.random.uniform(jax.random.key(3), (4, 5)))


BOUNDED = "tensor<?xf32, #stablehlo.bounds<7>>"
SUM = f"""stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : ({BOUNDED}, tensor<f32>) -> tensor<f32>"""


@pytest.mark.parametrize("size", [0, 1, 5, 7])
def test_the_bounds_of_a_type(client, size):
    program = client.compile(f"""
      func.func @main(%x: {BOUNDED}) -> ({BOUNDED}, tensor<f32>) {{
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %y = stablehlo.exponential %x : {BOUNDED}
        %sum = {SUM}
        return %y, %sum : {BOUNDED}, tensor<f32>
      }}""")
    x = normal(size)
    y, total = program(x)
    assert y.shape == x.shape
    np.testing.assert_allclose(y, np.exp(np.float64(x)), rtol=1e-6)
    np.testing.assert_allclose(total, np.float64(x).sum(), atol=1e-6)


def test_sizes_that_a_branch_and_a_loop_change(client):
    program = client.compile(f"""
      func.func @main(%all: tensor<7xf32>, %n: tensor<i32>, %p: tensor<i1>) -> {BOUNDED} {{
        %one = stablehlo.constant dense<1> : tensor<i32>
        %two = stablehlo.constant dense<2> : tensor<i32>
        %first = "stablehlo.if"(%p) ({{
          %a = stablehlo.set_dimension_size %all, %n, dim = 0 : (tensor<7xf32>, tensor<i32>) -> {BOUNDED}
          stablehlo.return %a : {BOUNDED}
        }}, {{
          %b = stablehlo.set_dimension_size %all, %one, dim = 0 : (tensor<7xf32>, tensor<i32>) -> {BOUNDED}
          stablehlo.return %b : {BOUNDED}
        }}) : (tensor<i1>) -> {BOUNDED}
        %last = stablehlo.while(%x = %first) : {BOUNDED}
        cond {{
          %size = stablehlo.get_dimension_size %x, dim = 0 : ({BOUNDED}) -> tensor<i32>
          %more = stablehlo.compare GT, %size, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %size = stablehlo.get_dimension_size %x, dim = 0 : ({BOUNDED}) -> tensor<i32>
          %half = stablehlo.divide %size, %two : tensor<i32>
          %back = stablehlo.reverse %x, dims = [0] : {BOUNDED}
          %next = stablehlo.set_dimension_size %back, %half, dim = 0 : ({BOUNDED}, tensor<i32>) -> {BOUNDED}
          stablehlo.return %next : {BOUNDED}
        }}
        return %last : {BOUNDED}
      }}""")
    x = normal(7)
    for n, chooses, expected in (7, True, x[4:5]), (5, True, x[4:2:-1]), (0, True, x[:0]), (5, False, x[:1]):
        np.testing.assert_array_equal(program(x, np.int32(n), np.bool_(chooses))[0], expected, strict=True)
    for n in -1, 8:
        with pytest.raises(treadle.Error, match=f"expected a size from 0 to 7, but got {n}"):
            program(x, np.int32(n), np.True_)


def test_implicit_broadcasts(client):
    program = client.compile(
        """
      func.func @main(%x: tensor<?x3xf32>, %y: tensor<?x1xf32>) -> tensor<?x3xf32> {
        %z = chlo.broadcast_add %x, %y : (tensor<?x3xf32>, tensor<?x1xf32>) -> tensor<?x3xf32>
        return %z : tensor<?x3xf32>
      }""",
        shapes={0: "1..5x3", 1: "1..7x1"},
    )
    for rows in (4, 4), (1, 7), (5, 1):
        x, y = normal(rows[0], 3), normal(rows[1], 1)
        np.testing.assert_array_equal(program(x, y)[0], x + y, strict=True)
    with pytest.raises(treadle.Error, match="cannot broadcast a size of 3 to 2"):
        program(normal(2, 3), normal(3, 1))


def test_sizes_that_contradict_each_other(client):
    program = client.compile(export(lambda x, y: x + y, "n", "n"), shapes={"x": "1..9", "y": "2..5"})
    np.testing.assert_array_equal(program(normal(5), normal(5))[0], 2 * normal(5))
    with pytest.raises(treadle.Error, match=r"'y'.*to be 3.*'x'.*but got 4"):
        program(normal(3), normal(4))
    program = client.compile(
        export(lambda x, y: x.reshape(-1, 2) + y[:, None], "2*n", "n"), shapes={0: "1..9", 1: "1..9"}
    )
    np.testing.assert_array_equal(program(normal(8), normal(4))[0], normal(8).reshape(4, 2) + normal(4)[:, None])
    with pytest.raises(treadle.Error, match=r"args\[1\].shape\[0\] \(= 3\) and the specification 'n' \(= 4\)"):
        program(normal(8), normal(3))
    with pytest.raises(treadle.Error, match="Division had remainder 1"):
        program(normal(7), normal(3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: jax.ffi.ffi_call("any", x)(x), "does not support a dynamic size in dimension"),
        (lambda x: lax.reduce_window(x, 0.0, lax.add, (x.shape[0], 1), (1, 1), "SAME"), "a window of a dynamic size"),
    ],
)
def test_what_has_no_bounded_form_is_refused_at_its_line(client, function, message):
    with pytest.raises(treadle.Error, match=rf"test_bounded.py:\d+:\d+: error: .*{message}"):
        client.compile(export(lambda x: function(x), "n, n"), shapes={0: "1..5x1..5"})


def test_a_size_from_data_needs_a_bound(client):
    source = """
      func.func @main(%n: tensor<1xi32>) -> TYPE {
        %x = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> TYPE
        return %x : TYPE
      }"""
    with pytest.raises(treadle.Error, match="has a size that depends on data, and that has no bound"):
        client.compile(source.replace("TYPE", "tensor<?xf32>"))
    np.testing.assert_array_equal(client.compile(source.replace("TYPE", BOUNDED))(np.int32([3]))[0], [0, 1, 2])


def bounded(*bounds, element="f32"):
    return f"tensor<{'?x' * len(bounds)}{element}, #stablehlo.bounds<{', '.join(map(str, bounds))}>>"


def one_op(name, operands, result, attributes=""):
    arguments = ", ".join(f"%x{i}: {type}" for i, type in enumerate(operands))
    values = ", ".join(f"%x{i}" for i in range(len(operands)))
    return f"""func.func @main({arguments}) -> {result} {{
      %y = "stablehlo.{name}"({values}) {attributes} : ({", ".join(operands)}) -> {result}
      return %y : {result}
    }}"""


def test_a_result_whose_size_a_later_op_fixes(client):
    program = client.compile(f"""
      func.func @main(%x: {bounded(7, 5)}, %y: tensor<3x2xf32>) -> ({bounded(7, 5)}, tensor<3x2xf32>) {{
        %sum = "stablehlo.add"(%x, %y) : ({bounded(7, 5)}, tensor<3x2xf32>) -> tensor<3x2xf32>
        return %x, %sum : {bounded(7, 5)}, tensor<3x2xf32>
      }}""")
    np.testing.assert_array_equal(program(normal(3, 2), normal(3, 2))[0], normal(3, 2), strict=True)


@pytest.mark.parametrize("result", ["tensor<8xf32>", bounded(9)])
def test_the_result_bounds_a_padding_from_data(client, result):
    program = client.compile(one_op("dynamic_pad", ["tensor<3xf32>", "tensor<f32>", *["tensor<1xi32>"] * 3], result))
    x = normal(3)
    (padded,) = program(x, np.float32(7), *np.int32([[1], [2], [1]]))
    np.testing.assert_array_equal(padded, np.float32([7, x[0], 7, x[1], 7, x[2], 7, 7]), strict=True)
    with pytest.raises(treadle.Error, match=r"expected a size from 0 to [89], but got 10"):
        program(x, np.float32(7), *np.int32([[3], [2], [1]]))


def test_interior_padding_that_keeps_the_shape(client):
    edges = "edge_padding_low = array<i64: 0, 0>, edge_padding_high = array<i64: 0, -2>"
    rows = "tensor<?x3xf32, #stablehlo.bounds<5, ?>>"
    source = one_op("pad", [rows, "tensor<f32>"], rows, f"{{{edges}, interior_padding = array<i64: 0, 1>}}")
    x = normal(2, 3)
    np.testing.assert_array_equal(client.compile(source)(x, np.float32(7))[0], np.insert(x, 1, 7, 1)[:, :3])


@pytest.mark.parametrize("result", ["tensor<2x2xf32>", "tensor<2x?xf32>"])
def test_slice_sizes_from_data(client, result):
    numbers = "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0, 1], index_vector_dim = 1"
    operands = ["tensor<5x3xf32>", "tensor<2x2xi32>", "tensor<2xi32>"]
    program = client.compile(
        one_op("dynamic_gather", operands, result, f"{{dimension_numbers = #stablehlo.gather<{numbers}>}}")
    )
    x = normal(5, 3)
    (slices,) = program(x, np.int32([[4, 2], [1, 0]]), np.int32([1, 2]))
    np.testing.assert_array_equal(slices, np.stack([x[4, 1:], x[1, :2]]), strict=True)


def test_a_static_type_checks_a_size_from_data(client):
    vector = "tensor<4xf32>"
    program = client.compile(one_op("set_dimension_size", [vector, "tensor<i32>"], vector, "{dimension = 0 : i64}"))
    np.testing.assert_array_equal(program(normal(4), np.int32(4))[0], normal(4))
    with pytest.raises(treadle.Error, match="expected equal sizes, but got 4 and 2"):
        program(normal(4), np.int32(2))


def test_an_update_whose_bound_exceeds_the_input(client):
    program = client.compile(one_op("dynamic_update_slice", [bounded(5), bounded(7), "tensor<i32>"], bounded(5)))
    np.testing.assert_array_equal(program(normal(4), normal(3), np.int32(2))[0], [normal(4)[0], *normal(3)])
    with pytest.raises(treadle.Error, match="expected a size from 0 to 5, but got 6"):
        program(normal(5), normal(6), np.int32(0))


def scatter(indices, updates):
    numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
    rest = f"""({{ ^bb0(%old: tensor<f32>, %new: tensor<f32>): stablehlo.return %new : tensor<f32> }})
        {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}"""
    return one_op("scatter", ["tensor<5xf32>", indices, updates], "tensor<5xf32>", rest)


def test_indices_and_updates_have_one_length(client):
    indices, x = "tensor<?x1xi32, #stablehlo.bounds<3, ?>>", normal(5)
    (actual,) = client.compile(scatter(indices, bounded(4)))(x, np.int32([[3], [0]]), normal(2))
    np.testing.assert_array_equal(actual, [normal(2)[1], x[1], x[2], normal(2)[0], x[4]])
    with pytest.raises(treadle.Error, match="expected equal sizes, but got 2 and 3"):
        client.compile(scatter(indices, "tensor<3xf32>"))(x, np.int32([[3], [0]]), normal(3))
    with pytest.raises(treadle.Error, match="does not support index vectors of a dynamic length"):
        client.compile(scatter("tensor<3x?xi32, #stablehlo.bounds<?, 1>>", "tensor<3xf32>"))


SOLVE = "{left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}"
BATCHED = "operand_batching_dims = [0], start_indices_batching_dims = [0], collapsed_slice_dims = [1, 2]"
GATHER = f"""{{slice_sizes = array<i64: 1, 1, 1>,
    dimension_numbers = #stablehlo.gather<{BATCHED}, start_index_map = [1], index_vector_dim = 1>}}"""
MATRICES = "tensor<?x1x1xf32, #stablehlo.bounds<3, ?, ?>>"


@pytest.mark.parametrize(
    ("name", "others", "result", "attributes"),
    [
        ("triangular_solve", [normal(3, 1, 1)], MATRICES, SOLVE),
        ("batch_norm_inference", [normal(3)] * 4, MATRICES, "{epsilon = 0.1 : f32, feature_index = 0 : i64}"),
        ("gather", [np.zeros(3, np.int32)], bounded(3), GATHER),
    ],
    ids=["solve", "norm", "gather"],
)
def test_a_static_size_that_equals_a_bound_is_not_dynamic(client, name, others, result, attributes):
    types = [f"tensor<{'x'.join(map(str, x.shape))}x{x.dtype.kind}32>" for x in others]
    program = client.compile(one_op(name, [MATRICES, *types], result, attributes))
    assert len(program(normal(3, 1, 1), *others)[0]) == 3
    with pytest.raises(treadle.Error, match="expected equal sizes, but got 2 and 3"):
        program(normal(2, 1, 1), *others)
