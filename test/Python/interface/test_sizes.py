"""What callers see of bounded dynamic sizes, through the tools, Python and C."""

import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib import xla_client
from numpy.testing import assert_allclose, assert_array_equal

import treadle
from interface_programs import FIRST_SUMS, export, load_results, normal, spec


@pytest.fixture(scope="module")
def first_sums():
    return treadle.Client().compile(FIRST_SUMS)


def test_signature_hides_the_lists_of_sizes(first_sums):
    assert (first_sums.argument_names, first_sums.result_names) == (("x", "y", "count"), ("sums", "lengths"))
    assert [type.shape for type in first_sums.argument_types] == [(8, 3), (9, 3), (1,)]
    assert first_sums.least_argument_shapes == ((1, 3), (0, 3), (1,))
    assert first_sums.least_result_shapes == ((0, 3), (2,))


@pytest.mark.parametrize(("rows", "count"), [(1, 0), (1, 1), (7, 5), (8, 8)])
def test_arrays_have_their_true_shapes(first_sums, rows, count):
    x, y = normal(rows, 3), normal(rows, 3, seed=1)
    sums, lengths = first_sums(x, y, np.int64([count]))
    assert_array_equal(sums, (x + y)[:count], strict=True)
    assert lengths.tolist() == [rows, rows]


def test_a_result_is_the_next_argument(first_sums):
    x = normal(7, 3)
    (sums, _), _ = first_sums.launch(x, x, np.int64([5]))
    (again, _), _ = first_sums.launch(sums, x[:5], np.int64([2]), donate=[0])
    assert_array_equal(np.asarray(again.to_device(0)), (x + x + x)[:2], strict=True)


@pytest.mark.parametrize(
    ("x", "y", "count", "message"),
    [
        ((9, 3), (9, 3), 1, "argument 0 ('x') of 'main': expected f32[1..8,3], but got f32[9,3]"),
        ((0, 3), (0, 3), 0, "expected f32[1..8,3], but got f32[0,3]"),
        ((2, 3), (2, 2), 1, "argument 1 ('y') of 'main': expected f32[0..9,3], but got f32[2,2]"),
        ((2, 3), (6,), 1, "but got f32[6]"),
        (
            (2, 3),
            (5, 3),
            1,
            "('y') of 'main': expected dimension 0 to be 2, as dimension 0 of argument 0 ('x') is, but",
        ),
        (
            (2, 3),
            (2, 3),
            9,
            "result 0 ('sums') of 'main': expected f32[0..8,3], but the program gave the dimensions [9",
        ),
    ],
)
def test_sizes_out_of_range_are_refused(first_sums, x, y, count, message):
    with pytest.raises(treadle.Error, match=re.escape(message)):
        first_sums(normal(*x), normal(*y), np.int64([count]))


CALLER = r"""
#include "model.h"
#include <stdio.h>

static void report(TreadleStatus *status) {
  puts(status ? treadleStatusGetMessage(status) : "ok");
  treadleStatusDestroy(status);
}

int main(void) {
  TreadlePlatform *platform;
  TreadleProgram *program;
  float x[2][MODEL_IN_X_SIZE_1] = {{1, 2, 3}, {4, 5, 6}}, sums[MODEL_OUT_SUMS_ELEMENTS] = {0};
  int64_t fits[] = {2, 3}, beyond[] = {MODEL_IN_X_MAX_0 + 1, 3}, count = 1, shape[2], lengths[2];
  report(treadlePlatformCreate("cpu", NULL, &platform));
  report(treadleProgramLoad(platform, &model_executable, &program));
  report(model_call(program, *x, fits, *x, fits, &count, sums, shape, lengths));
  printf("%d %d: %g %g %g\n", (int)shape[0], (int)shape[1], sums[0], sums[2], sums[3]);
  report(model_call(program, *x, beyond, *x, fits, &count, sums, shape, lengths));
  report(model_call(program, *x, fits, *x, fits, &count, sums, NULL, lengths));
  printf("%d %d %d %d\n", MODEL_IN_Y_MIN_0, MODEL_IN_COUNT_POSITION,
         (int)treadleProgramFindResult(program, "lengths"), (int)treadleProgramFindArgument(program, "z"));
  treadleProgramDestroy(program);
  treadlePlatformDestroy(platform);
}
"""


def test_library_and_its_header(tools):
    Path("model.mlir").write_text(FIRST_SUMS)
    tools("compile", "model.mlir --emit shared -o model.so")
    assert tools.run_c(CALLER, "./model.so").splitlines() == [
        *["ok"] * 3,
        "1 3: 2 6 0",
        "argument 0 ('x'): expected f32[1..8,3], but got the dimensions [9,3]",
        "result 0 ('sums') is f32[0..8,3], so the call needs an array for its dimensions",
        "0 2 1 -1",
    ]
    x = normal(5, 3)
    np.savez("in.npz", x, x, np.int64([3]))
    tools("run", "model.so --inputs in.npz --outputs out.npz")
    assert_array_equal(load_results()["arr_0"], 2 * x[:3], strict=True)
    assert "takes no --shape" in tools.refusal("run", "model.so --inputs in.npz --shape 0=5x3")


def test_shape_by_position_or_name(tools):
    export(lambda batch, scale: (batch["x"] * scale).sum(1), {"x": spec("n, m")}, np.float32(1))
    x = normal(3, 5)
    for shape in ("0=3x5", "batch['x']=3..3x5", "x=3x5"):
        assert "@main(%arg0: tensor<3x5xf32>" in tools("compile", f"program --shape {shape} --shape 1= --emit import")
    for shapes in ({"x": (3, range(5, 6))}, {0: "3x5"}):
        (sums,) = treadle.Client().compile(Path("program"), shapes=shapes)(x, 2.0)
        assert_allclose(sums, 2 * x.sum(1, np.float64), rtol=1e-5)
    np.savez("in.npz", x=x)
    assert "@main(%arg0: tensor<3x5xf32>" in tools("compile", "program --inputs in.npz --emit import")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("3x4", "the shape '3x4': expected ARG=SIZES"),
        ("1=3x4", "expected a position below 1 or one of the names 'x', but got '1'"),
        ("y=3x4", "but got 'y'"),
        ("0=3", "argument 0 ('x') has 2 dimensions, but 1 sizes are given"),
        ("0=3x1..4", "dimension 1 of argument 0 ('x') has the static size 4, but is given 1..4"),
        ("0=5..3x4", "the least size 5 is more than the greatest, 3"),
        ("0=-1x4", "expected a number or a range such as 1..64, but got '-1'"),
        ("0=1..x4", "but got '1..'"),
        (f"0={2**62}x4", "too large"),
        ("0=3x4 x=3x4", "argument 0 ('x') has been given a shape already"),
    ],
)
def test_bad_shapes(tools, shapes, message):
    export(lambda x: x + 1, spec("n, 4"))
    options = "".join(f" --shape {shape}" for shape in shapes.split())
    assert message in tools.refusal("run", "program" + options)
    assert message in tools.refusal("compile", "program -o model.o" + options)


def test_one_library_for_a_range_with_its_weights(tools):
    def pool(params, ids, mask, xp=jnp):
        states = xp.tanh(params["table"][ids] @ params["w"])
        return {"states": states, "means": (states * mask[..., None]).sum(1) / ids.shape[1]}

    params = {"table": normal(11, 67), "w": normal(67, 128) / 8}
    batch, length = jax.export.symbolic_shape("b, s")
    export(pool, params, *(jax.ShapeDtypeStruct((batch, length), type) for type in (np.int32, np.float32)))
    np.savez("w.npz", **params)
    options = "--shape ids=1..5x1..37 --shape 3=1..5x1..37 --weights w.npz"
    tools("compile", f"program {options} --emit shared -o model.so")
    assert "out_states: f32[1..5,1..37,128]" in Path("model.h").read_text()
    for program, shape in [(f"program {options}", (2, 7))] + [
        ("model.so --weights w.npz", s) for s in [(1, 1), (3, 31), (5, 37)]
    ]:
        ids, mask = np.random.default_rng(0).integers(0, 11, shape, np.int32), normal(*shape)
        np.savez("in.npz", ids=ids, mask=mask)
        tools("run", f"{program} --inputs in.npz --outputs out.npz")
        for name, expected in pool(jax.tree.map(np.float64, params), ids, mask, np).items():
            assert_allclose(np.float64(load_results()[f"result['{name}']"]), expected, atol=1e-5, strict=True)

    np.savez("in.npz", ids=ids[:2], mask=mask[:3])
    message = "argument 1 ('mask') of 'jit_pool': expected dimension 0 to be 2, as dimension 0 of argument 0 ('ids') is"
    assert f"{message}, but got 3" in tools.refusal("run", "model.so --weights w.npz --inputs in.npz")


def test_example_of_the_guide(tools):
    examples = Path(__file__).parents[3] / "docs/examples/embedding"
    runpy.run_path(examples / "export_ranges.py")
    tools("compile", "classify.mlirbc --shape x=1..64x3 --weights weights.npz --emit shared -o classify.so")
    assert tools.run_c((examples / "serve.c").read_text(), "./classify.so") == "0.0474 0.9526\n0.2689 0.7311\n"


def test_pjrt_refuses_dynamic_sizes():
    bounded = "tensor<?xf32, #stablehlo.bounds<4>>"
    program = f"func.func @main(%x: {bounded}) -> {bounded} {{ return %x : {bounded} }}"
    devices = xla_client.DeviceList(tuple(jax.devices()[:1]))
    with pytest.raises(jax.errors.JaxRuntimeError, match="dynamic sizes, which the PJRT plugin does not support"):
        devices[0].client.compile_and_load(program, devices, xla_client.CompileOptions())


def test_a_dynamic_argument_may_be_donated(tools):
    export(lambda x: x * 2, spec("n"), donate_argnums=0)
    client, x = treadle.Client(), normal(5)
    array = client.put(x)
    (doubled,), _ = client.compile(Path("program"), shapes={0: "1..7"}).launch(array, donate=[0])
    assert_array_equal(np.asarray(doubled), x * 2, strict=True)
    with pytest.raises(treadle.Error, match="donated"):
        np.asarray(array)
