"""Arguments and results whose dimensions lie in memory in another order than row-major."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError
from jax.experimental.layout import Format, Layout
from numpy.testing import assert_array_equal

import treadle

X = np.arange(24.0).reshape(2, 3, 4)
# These are not their own inverses, so a permutation that is applied backwards shows.
ORDER, OTHER = (1, 2, 0), (2, 0, 1)

TEXT = """
func.func @main(%x: tensor<2x3x4xf32> {mhlo.layout_mode = "{0,2,1}"})
    -> (tensor<2x3x4xf32> {mhlo.layout_mode = "{1,0,2}"}) {
  %y = stablehlo.add %x, %x : tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}
"""


def ordered(order, **options):
    return Format(Layout(order, **options), jax.device_put(0).sharding)


def check(array, order, expected):
    assert array.format.layout.major_to_minor == order
    assert_array_equal(np.asarray(array).astype(expected.dtype), expected)


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.complex64, jnp.int4, bool])
def test_device_put_and_jit_keep_the_values(dtype):
    value = (X % 7).astype(dtype)
    x = jax.device_put(value, ordered(ORDER))
    check(x, ORDER, value)
    check(jax.jit(lambda x: x[:, ::-1], out_shardings=ordered(OTHER))(x), OTHER, value[:, ::-1])
    check(x[::-1], (0, 1, 2), value[::-1])


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU's memory can be viewed")
def test_memory_is_in_the_order_that_is_reported():
    view = np.from_dlpack(jax.device_put(X, ordered(ORDER)))
    assert view.transpose(ORDER).flags.c_contiguous
    assert_array_equal(view, X)


def test_compiled_function_reports_its_layouts():
    function = jax.jit(lambda x: x + 1, in_shardings=ordered(ORDER), out_shardings=ordered(OTHER))
    compiled = function.lower(jax.ShapeDtypeStruct(X.shape, np.float32)).compile()
    assert compiled.input_formats[0][0].layout.major_to_minor == ORDER
    assert compiled.output_formats.layout.major_to_minor == OTHER
    check(compiled(np.float32(X)), OTHER, X + 1)


def test_a_result_that_may_have_any_layout_is_not_transposed():
    function = jax.jit(lambda x: x.transpose(ORDER).swapaxes(0, 1), out_shardings=Format(Layout.AUTO))
    for order, chosen in ((0, 1, 2), (2, 1, 0)), (ORDER, (1, 0, 2)):
        check(function(jax.device_put(X, ordered(order))), chosen, X.T)


@pytest.mark.parametrize("result", [ORDER, OTHER])
def test_donation(result):
    x = jax.device_put(X, ordered(ORDER))
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x + 1, out_shardings=ordered(result), donate_argnums=0)(x)
    check(y, result, X + 1)
    assert result != ORDER or y.unsafe_buffer_pointer() == address


def test_tiles_are_refused():
    with pytest.raises(JaxRuntimeError, match=r"expected the layout of result 0 .* without tiles"):
        jax.device_put(X, ordered(ORDER, tiling=((2, 2),)))


def test_shards_have_the_layout_also_from_the_persistent_cache(python, tmp_path):
    code = """
        import jax, numpy as np
        from jax.experimental.layout import Format, Layout
        from numpy.testing import assert_array_equal
        hits = []
        jax.monitoring.register_event_listener(lambda name, **_: hits.append(name.endswith("/cache_hits")))
        mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("x", "y"))
        value = np.arange(48.0).reshape(2, 6, 4)
        x = jax.device_put(value, Format(Layout((1, 2, 0)), jax.NamedSharding(mesh, jax.P(None, "x", "y"))))
        wanted = Format(Layout((2, 0, 1)), jax.NamedSharding(mesh, jax.P("y")))
        y = jax.jit(lambda x: x * 2, out_shardings=wanted)(x)
        assert y.format.layout.major_to_minor == (2, 0, 1)
        assert_array_equal(y, value * 2)
        for shard in y.addressable_shards:
            assert_array_equal(jax.device_put(shard.data, jax.devices()[1]) + 1, value[shard.index] * 2 + 1)
        print(any(hits))
    """
    variables = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for _ in range(2):
        done = python(code, JAX_PLATFORMS="treadle", TREADLE_CPU_DEVICES="4", **variables)
        assert done.returncode == 0, done.stderr
    assert done.stdout == "True\n"


def test_python_client_takes_and_returns_ordinary_arrays():
    assert_array_equal(treadle.Client().compile(TEXT)(np.float32(X))[0], 2 * X)


def test_treadle_run_reads_and_writes_ordinary_arrays(build_folder, tmp_path):
    (tmp_path / "program").write_text(TEXT)
    np.savez(tmp_path / "in.npz", np.float32(X))
    command = [build_folder / "bin/treadle-run", "program", "--inputs", "in.npz", "--outputs", "out.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "out.npz")["arr_0"], 2 * X)


@pytest.mark.parametrize("layout", ["{0,1}", "{0,1,1}", "{0,1,3}", "{0,1,-1}", "rows"])
def test_layout_that_is_no_order_is_refused(layout):
    with pytest.raises(treadle.Error, match=r":2:1: .*expected the layout of argument 0 to be an order"):
        treadle.Client().compile(TEXT.replace("{0,2,1}", layout))
