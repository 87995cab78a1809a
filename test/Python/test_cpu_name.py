"""Treadle as JAX's `cpu`, and the settings that XLA's users have for it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Primitive
from jax.interpreters import mlir

X = np.linspace(0.1, 2, 7, dtype=np.float32)


def test_both_names_give_the_same_device():
    assert jax.default_backend() == "cpu"
    assert jax.devices("cpu") == jax.devices("treadle") == jax.devices()
    assert jax.devices()[0].client.platform_version.startswith(("treadle", "PJRT C API\ntreadle"))
    with jax.default_device("cpu"):
        assert jnp.sin(X).device == jax.devices("treadle")[0]


def test_xla_is_never_started(python):
    result = python(
        """
        import jax, jax.extend, jax.numpy as jnp, numpy as np
        from jaxlib import xla_client

        def refuse(*arguments, **options):
            raise AssertionError("XLA was started")

        xla_client.make_cpu_client = refuse

        def nested(x):
            assert x.device == jax.devices("treadle")[0]
            return jax.jit(jnp.cumsum)(x) + 1

        def f(x):
            jax.debug.print("{}", x.sum())
            return jax.pure_callback(nested, x, x)

        print(np.from_dlpack(jax.jit(f)(np.arange(3, dtype=np.int32))))
        print({"treadle" in client.platform_version for client in jax.extend.backend.backends().values()})
        """
    )
    assert result.stdout == "3\n[1 2 4]\n{True}\n", result.stderr


@pytest.mark.parametrize("platforms", [None, "treadle,cpu", "cpu,treadle"])
def test_xla_keeps_its_name(python, platforms):
    code = """
        import jax
        for name in "cpu", "treadle":
            (device,) = jax.devices(name)
            print(device.platform, "treadle" in device.client.platform_version)
    """
    result = python(code, JAX_PLATFORMS=platforms)
    assert result.stdout == "cpu False\ntreadle True\n", result.stderr


def test_platform_dependent_takes_the_cpu_branch():
    result = jax.jit(lambda x: jax.lax.platform_dependent(x, cpu=jnp.sin, cuda=jnp.cos))(X)
    np.testing.assert_allclose(result, np.sin(X.astype(np.float64)), rtol=1e-6)


def test_rule_registered_for_cpu():
    triple = Primitive("triple")
    triple.def_abstract_eval(lambda x: x)
    mlir.register_lowering(triple, mlir.lower_fun(lambda x: 3 * x, multiple_results=False), platform="cpu")
    np.testing.assert_array_equal(jax.jit(triple.bind)(X), 3 * X)


def test_rule_and_export_for_cpu_beside_xla(python):
    code = """
        import jax, jax.extend, jax.interpreters.mlir as mlir
        x = jax.numpy.arange(3)
        triple = jax.extend.core.Primitive("triple")
        triple.def_abstract_eval(lambda x: x)
        mlir.register_lowering(triple, mlir.lower_fun(lambda x: 3 * x, multiple_results=False), platform="cpu")
        exported = jax.export.export(jax.jit(triple.bind), platforms=["cpu"])(x)
        for f in triple.bind, exported.call:
            print(jax.jit(f)(x).device.platform, jax.jit(f)(x))
    """
    result = python(code, JAX_PLATFORMS="treadle,cpu")
    assert result.stdout == "treadle [0 3 6]\n" * 2, result.stderr


@pytest.mark.parametrize("platforms", ["treadle", "treadle,cpu"])
def test_factorizations_call_lapack_under_either_name(python, platforms):
    code = """
        import re, jax, numpy as np
        from jax.lax import linalg
        def factor(a):
            v = a[0]
            return [
                *(f(a) for f in (linalg.eig, linalg.eigh, linalg.hessenberg, linalg.lu, linalg.qr, linalg.schur)),
                (linalg.svd(a), linalg.tridiagonal(a), linalg.tridiagonal_solve(v, v, v, a)),
            ]
        print(*sorted(set(re.findall(r"lapack_s([a-z]+)", jax.jit(factor).lower(np.eye(3, dtype="f4")).as_text()))))
    """
    result = python(code, JAX_PLATFORMS=platforms)
    assert result.stdout == "gees geev gehrd geqrf gesdd getrf gtsv orgqr syevd sytrd\n", result.stderr


@pytest.mark.parametrize("platforms", [["cpu"], ["treadle"], ["cuda", "cpu"], ["tpu", "treadle"]])
def test_calls_an_export(platforms):
    exported = jax.export.export(jax.jit(jnp.sin), platforms=platforms)(X)
    np.testing.assert_allclose(exported.call(X), np.sin(X.astype(np.float64)), rtol=1e-6)


def test_refuses_an_export_for_another_platform():
    with pytest.raises(ValueError, match="was exported for platforms"):
        jax.export.export(jax.jit(jnp.sin), platforms=["tpu"])(X).call(X)


@pytest.mark.parametrize(
    ("function", "argument", "workaround"),
    [
        (functools.partial(jax.random.bits, shape=(5,)), np.uint32([1, 2]), "stablehlo.while"),
        (jnp.linalg.cholesky, np.eye(3, dtype=np.float32), "lapack_spotrf"),
    ],
    ids=["threefry", "cholesky"],
)
def test_only_exports_get_the_workarounds_for_xla(function, argument, workaround):
    assert workaround not in jax.jit(function).lower(argument).as_text()
    assert workaround in jax.export.export(jax.jit(function))(argument).mlir_module()


FLAG = "--xla_force_host_platform_device_count"


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({"JAX_NUM_CPU_DEVICES": "3"}, 3),
        ({"XLA_FLAGS": f"{FLAG}=2 --xla_cpu_enable_fast_math=false {FLAG}=5"}, 5),
        ({"XLA_FLAGS": f"{FLAG}=5", "TREADLE_CPU_DEVICES": "2"}, 2),
        ({"XLA_FLAGS": f"{FLAG}=5", "TREADLE_CPU_DEVICES": "2", "JAX_NUM_CPU_DEVICES": "3"}, 3),
    ],
)
def test_device_count(python, variables, count):
    result = python("import jax; print(jax.device_count())", **variables)
    assert result.stdout == f"{count}\n", result.stderr


@pytest.mark.parametrize(("count", "message"), [("two", "must be a whole number, but is 'two'"), (0, "from 1 to 1024")])
def test_bad_device_count(python, count, message):
    result = python("import jax; jax.devices()", XLA_FLAGS=f"{FLAG}={count}")
    assert result.returncode == 1
    assert message in result.stderr


def test_callback_copies_while_the_caller_waits_to_copy(python):
    """The caller's copies are queued first, and wait for the run that is waiting for the callback."""
    code = """
        import threading, jax, jax.numpy as jnp, numpy as np
        first, second = jax.devices()
        queued = threading.Event()

        def callback(x):
            queued.wait()
            return np.asarray(jax.device_put(x, second).astype(jnp.int4)).astype(np.int32)

        result = jax.jit(lambda x: jax.pure_callback(callback, x, x).astype(jnp.int4))(jnp.arange(3))
        copied = jax.device_put(result, second)
        copied.copy_to_host_async()
        queued.set()
        print(np.asarray(copied).tolist())
    """
    result = python(code, JAX_NUM_CPU_DEVICES="2")
    assert result.stdout == "[0, 1, 2]\n", result.stderr
