"""The ops that JAX never sends as they are, against NumPy and SciPy."""

import ctypes

import jax
import numpy as np
import pytest
from jax import lax
from scipy import special

NAMES = {"f2": "f16", "f4": "f32", "f8": "f64", "c8": "complex<f32>", "c16": "complex<f64>"}
NAMES |= {"i4": "i32", "i8": "i64", "u8": "ui64"}
LIBM = ctypes.CDLL("libm.so.6")
rng = np.random.default_rng(0)


def types(arrays):
    return [f"tensor<{''.join(f'{n}x' for n in x.shape)}{NAMES[x.dtype.str[1:]]}>" for x in arrays]


@pytest.fixture
def run_op(run_program):
    """Runs one op in the generic syntax, whose results have the types of `like`."""

    def run(name, operands, like, attributes=""):
        inputs, outputs = types(operands), ", ".join(types(like))
        text = f"""func.func @main({", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(inputs))}) -> ({outputs}) {{
          %r:{len(like)} = "{name}"({", ".join(f"%a{i}" for i in range(len(inputs)))}) <{{{attributes}}}>
              : ({", ".join(inputs)}) -> ({outputs})
          return {", ".join(f"%r#{i}" for i in range(len(like)))} : {outputs}
        }}"""
        return run_program(text, *operands)

    return run


@pytest.fixture
def check_op(run_op):
    def check(name, operands, expected, attributes=""):
        for got, want in zip(run_op(name, operands, expected, attributes), expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-11)

    return check


@np.vectorize
def lgamma(x):
    """From the C library, since SciPy's loses digits near 1 and 2."""
    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("lgamma", LIBM))(x)


def magnitudes(low, high):
    return 10 ** rng.uniform(low, high, 3000)


def signed(x):
    return x * rng.choice([-1, 1], x.shape)


REAL_FUNCTIONS = {
    "acos": (np.arccos, signed(1 - magnitudes(-7, 0))),
    "acosh": (np.arccosh, 1 + magnitudes(-6, 37)),
    "asin": (np.arcsin, signed(magnitudes(-20, 0))),
    "asinh": (np.arcsinh, signed(magnitudes(-20, 37))),
    "atan": (np.arctan, signed(magnitudes(-20, 30))),
    "atanh": (np.arctanh, signed(magnitudes(-20, 0))),
    "bessel_i1e": (special.i1e, signed(magnitudes(-8, 8))),
    "cosh": (np.cosh, signed(magnitudes(-5, 1.95))),
    "digamma": (special.digamma, np.concatenate([magnitudes(-8, 0), 2 + magnitudes(-1, 20)])),
    "erf_inv": (special.erfinv, signed(np.concatenate([magnitudes(-20, 0), 1 - magnitudes(-16, 0)]))),
    "lgamma": (lgamma, np.concatenate([magnitudes(-20, 30), magnitudes(0.4, 1.2), -magnitudes(-9, -0.5)])),
    "sinh": (np.sinh, signed(magnitudes(-20, 1.95))),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REAL_FUNCTIONS)
def test_real_functions(run_op, name, dtype):
    function, x = REAL_FUNCTIONS[name]
    x = np.concatenate([x, [0, 1, -1, np.inf, np.nan]]).astype(dtype)
    with np.errstate(all="ignore"):
        want = np.where((x == 0) & (name == "digamma"), np.nan, function(x.astype(np.float64)))
    np.testing.assert_allclose(run_op(f"chlo.{name}", [x], [x])[0], want, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", "acos acosh asin asinh atan atanh cosh sinh".split())
def test_complex_functions(run_op, name, dtype):
    largest = 20 if name.startswith("a") else 1.5
    z = (signed(magnitudes(-9, largest)) + 1j * signed(magnitudes(-9, largest))).astype(dtype)
    want = getattr(np, name)(z.astype(np.clongdouble))
    np.testing.assert_allclose(run_op(f"chlo.{name}", [z], [z])[0], want, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lgamma_at_the_farthest_pole(run_op, dtype):
    x = np.array([np.finfo(dtype).min])
    assert run_op("chlo.lgamma", [x], [x])[0] == np.inf


@pytest.mark.parametrize("name", ["is_inf", "is_neg_inf", "is_pos_inf"])
def test_a_type_without_infinities_has_none(run_program, name):
    text = f"""func.func @main(%x: tensor<3xf32>) -> tensor<3xi1> {{
      %small = stablehlo.convert %x : (tensor<3xf32>) -> tensor<3xf4E2M1FN>
      %r = "chlo.{name}"(%small) : (tensor<3xf4E2M1FN>) -> tensor<3xi1>
      return %r : tensor<3xi1>
    }}"""
    assert run_program(text, np.float32([6, 0, -6]))[0].tolist() == [False] * 3


def test_logistic_of_halves(run_op):
    x = np.linspace(-20, 20, 321).astype(np.float16)
    got = run_op("stablehlo.logistic", [x], [x])[0].astype(float)
    np.testing.assert_allclose(got, special.expit(x.astype(float)), rtol=2**-10, atol=2**-24)


def test_functions_of_two_arguments(check_op):
    n, x = rng.integers(0, 6, 100).astype(float), rng.uniform(2, 30, 100)
    check_op("chlo.polygamma", [n, x], [special.polygamma(n, x)])
    check_op("chlo.zeta", [x, n + 0.3], [special.zeta(x, n + 0.3)])
    powers, starts = np.array([2.0, 3, 4, 5, 2]), np.array([-9.3, -10.2, -8.9, -1e-3, -1009.7])
    check_op("chlo.zeta", [powers, starts], [special.zeta(powers, starts)])
    check_op("chlo.broadcast_subtract", [x[:3, None], n], [x[:3, None] - n])


def test_high_half_of_a_product(run_op):
    for dtype in (np.int32, np.int64, np.uint64):
        info = np.iinfo(dtype)
        a, b = rng.integers(info.min, info.max, (2, 100), dtype)
        want = [int(x) * int(y) >> info.bits for x, y in zip(a, b, strict=True)]
        assert run_op("chlo.mulhi", [a, b], [a])[0].tolist() == want


def test_batch_norm(check_op):
    x, gradient = rng.normal(size=(2, 5, 4, 3))
    scale, offset = rng.normal(size=(2, 3))
    options = "epsilon = 0.25 : f32, feature_index = 2 : i64"
    mean, variance = x.mean((0, 1)), x.var((0, 1))
    normal = (x - mean) / np.sqrt(variance + 0.25)
    check_op("stablehlo.batch_norm_training", [x, scale, offset], [normal * scale + offset, mean, variance], options)
    check_op("stablehlo.batch_norm_inference", [x, scale, offset, mean, variance], [normal * scale + offset], options)
    by_x = gradient - gradient.mean((0, 1)) - normal * (gradient * normal).mean((0, 1))
    expected = [by_x * scale / np.sqrt(variance + 0.25), (gradient * normal).sum((0, 1)), gradient.sum((0, 1))]
    check_op("stablehlo.batch_norm_grad", [x, scale, mean, variance, gradient], expected, options)


def test_batch_norm_of_more_halves_than_a_half_can_count(run_op):
    x, one = np.resize(np.float16([1, 3]), (70_000, 1)), np.float16([1])
    options = "epsilon = 0.0 : f32, feature_index = 1 : i64"
    got = run_op("stablehlo.batch_norm_training", [x, one, one], [x, one, one], options)
    for result, want in zip(got, [x - 1, 2 * one, one], strict=True):
        np.testing.assert_array_equal(result, want)
    # The results' mean does not depend on x.
    got = run_op("stablehlo.batch_norm_grad", [x, one, 2 * one, one, np.full_like(x, 0.5)], [x, one, one], options)
    for result, want in zip(got, [0 * x, 0 * one, 35_000 * one], strict=True):
        np.testing.assert_array_equal(result, want)


def test_retired_ops(check_op):
    a, b, rows = rng.normal(size=(2, 3, 4)), rng.normal(size=(4, 5)), np.int32([[2, 0], [1, 1]])
    check_op("stablehlo.einsum", [a, b], [np.einsum("abc,cd->da", a, b)], 'einsum_config = "abc,cd->da"')
    check_op("stablehlo.unary_einsum", [a], [a.sum(1).T], 'einsum_config = "abc->ca"')
    check_op("stablehlo.torch_index_select", [a, rows], [a[[[0], [1]], rows]], "dim = 1, batch_dims = 1")


def test_a_constant_of_booleans_as_weights(run_program):
    """It is wider than a panel, so numbers in its place would be packed at compile time."""
    mask, x = rng.random((67, 256)) < 0.5, rng.standard_normal((37, 67), np.float32)
    program = f"""func.func @main(%x: tensor<37x67xf32>) -> tensor<37x256xf32> {{
      %mask = stablehlo.constant dense<{str(mask.tolist()).lower()}> : tensor<67x256xi1>
      %w = stablehlo.convert %mask : (tensor<67x256xi1>) -> tensor<67x256xf32>
      %y = stablehlo.dot %x, %w : (tensor<37x67xf32>, tensor<67x256xf32>) -> tensor<37x256xf32>
      return %y : tensor<37x256xf32>
    }}"""
    np.testing.assert_allclose(run_program(program, x)[0], np.float64(x) @ mask, atol=2e-5)


def test_bitcasts_of_complex_numbers(run_op):
    z = rng.normal(size=(3, 2)) + 1j * rng.normal(size=(3, 2))
    for source, target in [(z, z.view("i4").reshape(3, 2, 4)), (z, z.view("c8").reshape(3, 2, 2))]:
        for a, b in [(source, target), (target, source)]:
            assert run_op("stablehlo.bitcast_convert", [a], [b])[0].tobytes() == b.tobytes()


def test_random_bits_equal_xla(python):
    done = python(
        """
        import itertools, jax, numpy as np
        from jax import lax
        jax.config.update("jax_enable_x64", True)
        key = np.array([0x123456789ABCDEF, 2**64 - 3], np.uint64)
        cases = [((), "u4"), ((3, 5), "u1"), ((3, 4, 2), "u4"), ((7,), "u8")]
        for algorithm, (shape, dtype) in itertools.product(lax.RandomAlgorithm, cases):
            generate = jax.jit(lambda key: lax.rng_bit_generator(key, shape, dtype, algorithm))
            ours, theirs = (generate(jax.device_put(key, jax.devices(name)[0])) for name in ("treadle", "cpu"))
            for a, b in zip(ours, theirs):
                np.testing.assert_array_equal(a, b)
        """,
        JAX_PLATFORMS="treadle,cpu",
    )
    assert done.returncode == 0, done.stderr


def test_approximate_top_k_is_exact():
    x = rng.permutation(3000).reshape(3, 1000).astype(np.float32)
    values, indices = jax.jit(lambda x: lax.approx_max_k(x, 7))(x)
    np.testing.assert_array_equal(indices, np.argsort(-x)[:, :7])
    np.testing.assert_array_equal(values, -np.sort(-x)[:, :7])


def test_bodies_with_branches():
    def combine(a, b):
        return lax.switch(
            (b % 3).astype("i4"), [lambda: a + b, lambda: a, lambda: lax.cond(b > 9, lambda: b, lambda: a)]
        )

    x, want = np.arange(12, dtype=np.float32), 0 + 3 + 6 + 9
    assert jax.jit(lambda x: lax.reduce(x[:11], 0.0, combine, [0]))(x) == want
    assert jax.jit(lambda x: lax.reduce(x, 0.0, combine, [0]))(x) == 11


def test_map_with_a_call_and_work_that_is_asynchronous(run_program):
    program = """
    func.func private @square(%x: tensor<f32>) -> tensor<f32> {
      %0 = chlo.square %x : tensor<f32> -> tensor<f32>
      return %0 : tensor<f32>
    }
    func.func @main(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
      %0 = "stablehlo.map"(%x) ({
      ^bb0(%a: tensor<f32>):
        %b = func.call @square(%a) : (tensor<f32>) -> tensor<f32>
        stablehlo.return %b : tensor<f32>
      }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
      %1 = "stablehlo.async_start"(%0) ({
        %2 = stablehlo.slice %0 [0:2, 1:3] : (tensor<2x3xf32>) -> tensor<2x2xf32>
        stablehlo.return %2 : tensor<2x2xf32>
      }) : (tensor<2x3xf32>) -> !stablehlo.future<tensor<2x2xf32>>
      %3 = "stablehlo.async_done"(%1) : (!stablehlo.future<tensor<2x2xf32>>) -> tensor<2x2xf32>
      return %3 : tensor<2x2xf32>
    }"""
    np.testing.assert_array_equal(run_program(program, np.float32([[1, 2, 3], [4, 5, 6]])), [[[4, 9], [25, 36]]])


def test_nested_maps_are_converted_once(run_program):
    """The reshape makes each map a loop."""
    scalar, body = "tensor<f32>", "%y40 = stablehlo.reshape %x40 : tensor<f32>"
    for i in reversed(range(40)):
        body = f"""%y{i} = "stablehlo.map"(%x{i}) ({{ ^bb0(%x{i + 1}: {scalar}):
          {body} stablehlo.return %y{i + 1} : {scalar} }}) : ({scalar}) -> {scalar}"""
    program = f"func.func @main(%x0: {scalar}) -> {scalar} {{ {body} return %y0 : {scalar} }}"
    assert run_program(program, np.float32(3)) == [3]


def test_rng_differs_between_runs():
    sample = jax.jit(lambda: (lax.rng_uniform(2.0, 5.0, (4000,)), lax.rng_uniform(-1, 2, (100,))))
    (first, integers), (second, _) = sample(), sample()
    np.testing.assert_allclose(np.quantile(first, [0, 0.5, 1]), [2, 3.5, 5], atol=0.1)
    assert set(integers.tolist()) == {-1, 0, 1}
    assert not np.array_equal(first, second)


def test_rng_of_booleans_excludes_the_end_of_its_range():
    assert not np.any(jax.jit(lambda: lax.rng_uniform(False, True, (101,)))())


def test_checkpoints_save_memory():
    def block(x, w):
        for _ in range(6):
            x = jax.numpy.tanh(x @ w)
        return x

    def count_bytes(block):
        loss = jax.grad(lambda w, x: block(block(block(block(x, w), w), w), w).sum())
        compiled = jax.jit(loss).lower(np.ones((8, 8), "f4"), np.ones((4096, 8), "f4")).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert count_bytes(jax.checkpoint(block)) < 0.6 * count_bytes(block)
