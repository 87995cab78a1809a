"""What a JAX program asks for in an attribute is done, or refused by its name."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax
from jax.errors import JaxRuntimeError
from jaxlib import lapack
from numpy.testing import assert_allclose, assert_array_equal

X = np.random.default_rng(0).uniform(0.5, 2, (7, 131)).astype(np.float32)
Preset = lax.DotAlgorithmPreset

needs_jax_0_12 = pytest.mark.skipif(not hasattr(lax, "fma"), reason="`tools/dev test latest` runs it")


def count_ulps(got, exact):
    return np.max(abs(np.float64(got) - exact) / np.spacing(np.float32(abs(exact))))


@pytest.mark.parametrize(
    ("algorithm", "operand_type"),
    [
        (Preset.F32_F32_F32, np.float32),
        (Preset.BF16_BF16_F32, jnp.bfloat16),
        (Preset.F16_F16_F32, np.float16),
        (Preset.BF16_BF16_F32_X6, np.float32),
    ],
)
def test_dot_algorithm_rounds_the_operands(algorithm, operand_type):
    rounded = X.astype(operand_type).astype(np.float64)
    assert_allclose(jnp.dot(X, X.T, precision=algorithm), rounded @ rounded.T, rtol=1e-6)


def test_dot_algorithm_in_tf32():
    x = np.float32([1 + 2.0**-10 + 2.0**-12])
    assert jnp.dot(x, np.float32([1]), precision=Preset.TF32_TF32_F32) == 1 + 2.0**-10


def test_dot_algorithm_sums_in_f64():
    with jax.enable_x64():
        assert jnp.dot(np.float32([4097, 4096]), np.float32([4097, -4098]), precision=Preset.F64_F64_F64) == 1


@pytest.mark.parametrize("name", ["exp", "tanh", "log1p", "sin"])
@pytest.mark.parametrize("accuracy", [lax.Tolerance(ulps=1), lax.Tolerance(rtol=1e-7), lax.AccuracyMode.HIGHEST])
def test_result_accuracy_is_met(name, accuracy):
    x = np.linspace(0.01, 4, 100_003, dtype=np.float32)
    assert count_ulps(getattr(lax, name)(x, accuracy=accuracy), getattr(np, name)(np.float64(x))) <= 0.51


def test_result_accuracy_that_cannot_be_met_is_refused():
    with pytest.raises(JaxRuntimeError, match="does not support a 'result_accuracy'"):
        lax.exp(X, accuracy=lax.Tolerance(rtol=1e-9))


@needs_jax_0_12
def test_accuracy_of_erfc():
    exact = scipy.special.erfc(np.float64(X))
    for accuracy in (None, lax.Tolerance(ulps=5), lax.AccuracyMode.HIGHEST):
        assert count_ulps(lax.erfc(X, accuracy=accuracy), exact) <= 5
    with pytest.raises(NotImplementedError, match="erfc with an accuracy below 5 ULP"):
        lax.erfc(X, accuracy=lax.Tolerance(ulps=4))


@needs_jax_0_12
def test_ops_of_newer_stablehlo():
    assert lax.fma(1 + 2.0**-12, 1 + 2.0**-12, -1.0) == 2.0**-11 + 2.0**-24
    assert count_ulps(lax.exp2(X * 60), np.exp2(np.float64(X * 60))) <= 5
    assert count_ulps(jnp.log2(X), np.log2(np.float64(X))) <= 5


def test_lapack_call_in_another_layout_sees_that_layout():
    lapack.prepare_lapack_call("potrf_ffi", np.float32)
    a = np.float32([[4, 2], [0, 10]])
    call = jax.ffi.ffi_call("lapack_spotrf_ffi", (jax.typeof(a), jax.ShapeDtypeStruct((), np.int32)))
    # LAPACK reads a row-major matrix as its transpose, so its lower triangle is the upper one here.
    factor, _ = call(a, uplo=np.uint8(ord("L")))
    assert_array_equal(factor, np.linalg.cholesky(np.float64([[4, 2], [2, 10]])).T)


def test_memory_kinds_of_results():
    on_device, on_host = jax.jit(lambda x: (x * 2, jax.device_put(x + 1, jax.memory.Space.Host)))(X)
    assert (on_device.sharding.memory_kind, on_host.sharding.memory_kind) == ("device", "pinned_host")
    assert_array_equal(on_host, X + 1)


def test_memory_analysis_fills_every_field():
    stats = jax.jit(lambda x: x @ x.T).lower(X).compile().memory_analysis()
    sizes = [size for name in dir(stats) if not name.startswith("_") and isinstance(size := getattr(stats, name), int)]
    assert min(sizes) == 0
    assert X.nbytes <= max(sizes) < 1 << 24
