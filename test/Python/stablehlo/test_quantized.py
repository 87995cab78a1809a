"""Quantised types, against the formulas of StableHLO's specification in float64."""

import dataclasses
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from jaxlib._jax.mlir import serialize_portable_artifact
from numpy.testing import assert_allclose, assert_array_equal

import treadle

RANDOM = np.random.default_rng(0)
STORAGE = {"i2": ml_dtypes.int2, "i4": ml_dtypes.int4, "u4": ml_dtypes.uint4, "i8": np.int8, "u8": np.uint8}
STORAGE |= {"i16": np.int16, "u16": np.uint16, "i32": np.int32}


@dataclasses.dataclass
class Quantized:
    """A tensor type. With an axis, the scales and the zero points are lists."""

    shape: tuple
    storage: str = "i8"
    scale: object = 0.0371
    zero: object = 0
    axis: int | None = None
    limits: tuple | None = None
    real: str = "f32"

    def __str__(self):
        pairs = ",".join(f"{s:.9e}:{z}" for s, z in np.broadcast(np.float32(self.scale), self.zero))
        parameters = f", {pairs}" if self.axis is None else f":{self.axis}, {{{pairs}}}"
        limits = "<{}:{}>".format(*self.limits) if self.limits else ""
        return tensor(self.shape, f"!quant.uniform<{self.storage}{limits}:{self.real}{parameters}>")

    def like(self, *shape, **changes):
        return dataclasses.replace(self, shape=shape, **changes)

    def spread(self, values):
        return np.reshape(values, [-1 if d == self.axis else 1 for d in range(len(self.shape))])

    def range(self):
        info = ml_dtypes.iinfo(STORAGE[self.storage])
        return self.limits or (int(info.min), int(info.max))

    def draw(self):
        return RANDOM.integers(*self.range(), self.shape, endpoint=True).astype(STORAGE[self.storage])

    def dequantize(self, stored):
        return (stored.astype(np.float64) - self.spread(self.zero)) * self.spread(np.float32(self.scale))

    def check(self, stored, real):
        """The integers are the nearest ones, but for f32's error close to a tie."""
        exact = np.clip(np.float64(real) / self.spread(np.float32(self.scale)) + self.spread(self.zero), *self.range())
        assert (stored.dtype, stored.shape) == (STORAGE[self.storage], self.shape)
        assert_allclose(stored.astype(np.float64), exact, rtol=3e-7, atol=0.5001)


def tensor(shape, element="f32"):
    return "tensor<" + "x".join([*map(str, shape), element]) + ">"


def per_axis(shape, axis, storage="i8", zeros=(0, 0)):
    count = shape[axis]
    scales, zero = RANDOM.uniform(0.01, 0.1, count), RANDOM.integers(*zeros, count, endpoint=True)
    return Quantized(shape, storage, scales, zero, axis)


def one_op(op, inputs, result, attributes=""):
    """A program of one op, in the generic syntax."""
    names = [f"%x{position}" for position in range(len(inputs))]
    arguments = ", ".join(f"{name}: {type}" for name, type in zip(names, inputs, strict=True))
    signature = f"({', '.join(map(str, inputs))}) -> {result}"
    return f"""func.func @main({arguments}) -> {result} {{
      %r = "stablehlo.{op}"({", ".join(names)}) {attributes} : {signature}
      return %r : {result}
    }}"""


def encode(text, form):
    return text.encode() if form == "text" else serialize_portable_artifact(text, "1.9.0")


@pytest.fixture(scope="module")
def client():
    return treadle.Client()


@pytest.fixture(params=["text", "bytecode"])
def run(request, client):
    def run(text, *arrays):
        results = client.compile(encode(text, request.param))(*arrays)
        return results[0] if len(results) == 1 else results

    return run


TYPES = [
    Quantized((7, 13), "i8", zero=-5),
    Quantized((7, 13), "u8", zero=131),
    Quantized((7, 13), "i8", limits=(-127, 100)),
    Quantized((7, 13), "i4", 0.9, 1),
    Quantized((7, 13), "u4", 0.9, 9),
    Quantized((7, 13), "i2", 2.3),
    Quantized((7, 13), "u16", 1.7e-4, 30001),
    Quantized((7, 13), "i32", 3e-9, 1000000007),
    Quantized((), "i8", zero=3),
    per_axis((7, 13), 0, "u8", (100, 150)),
    per_axis((7, 13), 1, "i8", (-9, 9)),
    per_axis((3, 1, 5), 1, "i8", (1, 9)),
]


@pytest.mark.parametrize("type", TYPES, ids=lambda type: f"{type.storage}-{type.axis}")
def test_quantize_and_dequantize(run, type):
    stored, x = type.draw(), np.float32(RANDOM.normal(0, 4, type.shape))
    real = run(one_op("uniform_dequantize", [type], tensor(type.shape)), stored)
    assert_allclose(real, type.dequantize(stored), rtol=2e-7)
    quantized = run(one_op("uniform_quantize", [tensor(type.shape)], type), x)
    if type.storage == "i32":  # The zero point is added in f32.
        assert_allclose(quantized, np.clip(np.float64(x) / np.float32(3e-9) + type.zero, *type.range()), atol=400)
    else:
        type.check(quantized, x)


def test_ties_go_to_even_and_infinities_saturate(run):
    type = Quantized((8,), scale=0.25, zero=1)
    x = np.float32([-0.375, -0.125, 0.125, 0.375, 0.625, 1e30, np.inf, -np.inf])
    assert run(one_op("uniform_quantize", [tensor((8,))], type), x).tolist() == [0, 0, 2, 2, 4, 127, 127, -128]


@pytest.mark.parametrize(("storage", "zero"), [("u8", 3), ("i16", 30001)])
def test_the_zero_point_is_subtracted_before_rounding_to_bf16(run, storage, zero):
    type = Quantized((101,), storage, 0.375, zero, real="bf16")
    stored = (zero + np.arange(-3, 98)).astype(STORAGE[storage])
    real = run(one_op("uniform_dequantize", [type], tensor((101,), "bf16")), stored)
    assert_array_equal(real, type.dequantize(stored).astype(ml_dtypes.bfloat16))


def test_requantize(run):
    source, target = per_axis((7, 13), 1, "u8", (100, 150)), Quantized((7, 13), scale=0.11, zero=-7)
    stored = source.draw()
    target.check(run(one_op("uniform_quantize", [source], target), stored), source.dequantize(stored))


A, B = Quantized((7, 13), zero=-5), Quantized((7, 13), scale=0.0523, zero=11)


@pytest.mark.parametrize(
    ("op", "function", "inputs", "result"),
    [
        ("add", np.add, [A, B], A.like(7, 13, scale=0.071)),
        ("multiply", np.multiply, [A, B], A.like(7, 13, scale=0.19)),
        ("tanh", np.tanh, [A], A.like(7, 13, scale=1 / 127, zero=0)),
        ("abs", np.abs, [B], A),
        ("maximum", np.maximum, [A, B], B),
        ("minimum", np.minimum, [A, A], A),
        ("clamp", lambda low, x, high: np.minimum(np.maximum(x, low), high), [A.like(), B, A], B),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_elementwise_ops(run, op, function, inputs, result):
    stored = [type.draw() for type in inputs]
    real = function(*(type.dequantize(x) for type, x in zip(inputs, stored, strict=True)))
    result.check(run(one_op(op, inputs, result), *stored), real)


def test_compare_and_select(run):
    a, b = A.draw(), B.draw()
    direction = "{comparison_direction = #stablehlo<comparison_direction LT>}"
    less = run(one_op("compare", [A, B], tensor((7, 13), "i1"), direction), a, b)
    assert_array_equal(less, A.dequantize(a) < B.dequantize(b))
    assert_array_equal(run(one_op("select", [tensor((7, 13), "i1"), B, B], B), less, a, b), np.where(less, a, b))


DOT = "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}"


@pytest.mark.parametrize("rhs", [Quantized((67, 37)), per_axis((67, 37), 1), per_axis((67, 37), 1, "i4")], ids="tai")
def test_hybrid_dot(run, rhs):
    x, w = np.float32(RANDOM.normal(size=(19, 67))), rhs.draw()
    y = run(one_op("dot_general", [tensor(x.shape), rhs], tensor((19, 37)), DOT), x, w)
    assert_allclose(y, x @ rhs.dequantize(w), atol=3e-5)


@pytest.mark.parametrize("result", [Quantized((19, 37), scale=1.3, zero=4), Quantized((19, 37), "i32", 0.01)], ids="nw")
def test_quantized_dot(run, result):
    lhs, rhs = Quantized((19, 67), zero=-5), Quantized((67, 37), scale=0.0523)
    x, w = lhs.draw(), rhs.draw()
    y = run(one_op("dot_general", [lhs, rhs], result, DOT), x, w)
    exact = np.clip(lhs.dequantize(x) @ rhs.dequantize(w) / np.float32(result.scale) + result.zero, *result.range())
    assert_allclose(y, exact, rtol=0, atol=0.51)


def multiplies_integers(build_folder, text, form):
    command = [build_folder / "bin/treadle-compile", "-", "--emit", "import", "-o", "-"]
    (line,) = re.findall(r"treadle\.contract.*", subprocess.check_output(command, input=encode(text, form)).decode())
    return "xf32>" not in line


@pytest.mark.parametrize(
    ("form", "axis", "is_integer"),
    [("text", 0, True), ("text", 2, False), ("bytecode", 1, False), ("bytecode", 3, True)],
)
def test_a_dot_multiplies_integers_if_its_terms_share_a_scale(client, build_folder, form, axis, is_integer):
    # The specification allows the right operand no zero points, so jaxlib does not write them.
    rhs = per_axis((5, 3, 67, 5), axis, zeros=(-9, 9) if form == "text" else (0, 0))
    lhs = Quantized((3, 7, 67), "u8", zero=131)
    result = Quantized((3, 7, 5, 5), "i16", 0.02, -3)
    dimensions = """{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0],
        rhs_batching_dimensions = [1], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [2]>}"""
    text = one_op("dot_general", [lhs, rhs], result, dimensions)
    assert multiplies_integers(build_folder, text, form) == is_integer
    x, w = lhs.draw(), rhs.draw()
    (y,) = client.compile(encode(text, form))(x, w)
    exact = np.einsum("bmk,pbkq->bmpq", lhs.dequantize(x), rhs.dequantize(w)) / np.float32(result.scale) + result.zero
    assert_allclose(y, exact, rtol=0, atol=0.51)


@pytest.mark.parametrize("depth", [65_789, 65_809])
def test_a_dot_of_integers_never_overflows(client, build_folder, depth):
    """2^31 is between these multiples of 255 * 128."""
    lhs, rhs = Quantized((1, depth), "u8", 2**-8), Quantized((depth, 1), scale=2**-7)
    text = one_op("dot_general", [lhs, rhs], Quantized((1, 1), "i16", 4.0), DOT)
    assert multiplies_integers(build_folder, text, "text") == (depth * 255 * 128 < 2**31)
    (y,) = client.compile(text)(np.full(lhs.shape, 255, np.uint8), np.full(rhs.shape, -128, np.int8))
    assert_allclose(y, [[-depth * 255 / 256 / 4]], rtol=0, atol=0.51)


def test_a_dot_of_integers_for_a_range_of_rows(client):
    lhs, rhs, result = Quantized((5, 67), zero=-5), per_axis((67, 37), 1), Quantized((5, 37), scale=1.3)
    x, w = lhs.draw(), rhs.draw()
    text = one_op("dot_general", [lhs.like("?", 67), rhs], result.like("?", 37), DOT)
    (y,) = client.compile(text, shapes={0: "1..19x67"})(x, w)
    assert_allclose(y, np.clip(lhs.dequantize(x) @ rhs.dequantize(w) / 1.3, *result.range()), rtol=0, atol=0.51)


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_convolution_pads_with_real_zeros(run, is_hybrid):
    lhs, rhs, result = Quantized((2, 11, 3), zero=-40), per_axis((3, 3, 5), 2), Quantized((2, 11, 5), scale=0.7)
    attributes = """{dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
        padding = dense<1> : tensor<1x2xi64>, batch_group_count = 1 : i64, feature_group_count = 1 : i64}"""
    x, w = lhs.draw(), rhs.draw()
    padded = np.pad(lhs.dequantize(x), ((0, 0), (1, 1), (0, 0)))
    expected = sum(padded[:, tap : tap + 11] @ rhs.dequantize(w)[tap] for tap in range(3))
    if is_hybrid:
        program = one_op("convolution", [tensor(lhs.shape), rhs], tensor(result.shape), attributes)
        assert_allclose(run(program, np.float32(lhs.dequantize(x)), w), expected, atol=3e-5)
    else:
        result.check(run(one_op("convolution", [lhs, rhs], result, attributes), x, w), expected)


def test_ops_that_move_elements_keep_every_bit(run):
    """Most of these integers would not survive a trip through f32."""
    whole, sliced = Quantized((3, 4, 5), "i32", zero=9), per_axis((3, 4, 5), 1, "i32", (-9, 9))
    x = whole.draw()
    for op, type, result, attributes, expected in [
        ("reverse", whole, whole, "{dimensions = array<i64: 1>}", x[:, ::-1]),
        (
            "transpose",
            sliced,
            sliced.like(4, 5, 3, axis=0),
            "{permutation = array<i64: 1, 2, 0>}",
            x.transpose(1, 2, 0),
        ),
        ("reshape", sliced, sliced.like(1, 3, 4, 5, axis=2), "", x[None]),
        (
            "broadcast_in_dim",
            sliced,
            sliced.like(2, 3, 4, 5, axis=2),
            "{broadcast_dimensions = array<i64: 1, 2, 3>}",
            [x, x],
        ),
        ("bitcast_convert", whole, tensor(x.shape, "i32"), "", x),
    ]:
        assert_array_equal(run(one_op(op, [type], result, attributes), x), expected)


def test_moving_elements_to_other_parameters_requantizes(client):
    type = per_axis((5, 5), 1)
    x = type.draw()
    (y,) = client.compile(one_op("transpose", [type], type, "{permutation = array<i64: 1, 0>}"))(x)
    type.check(y, type.dequantize(x).T)


@pytest.mark.parametrize("syntax", ["() <{{{}}}>", "() {{{}}}"])
def test_constants(run, syntax):
    type, stored = Quantized((3,), "u8", zero=131), np.uint8([0, 131, 255])
    value = f"value = dense<{stored.view(np.int8).tolist()}> : tensor<3xi8>"
    program = f"""func.func @main() -> tensor<3xf32> {{
      %q = stablehlo.constant{syntax.format(value)} : () -> {type}
      %r = stablehlo.uniform_dequantize %q : ({type}) -> tensor<3xf32>
      return %r : tensor<3xf32>
    }}"""
    assert_allclose(run(program), type.dequantize(stored), rtol=2e-7)


def test_a_reduction_accumulates_in_the_type_of_its_body(run):
    wide = Quantized((), "i32", A.scale)
    program = f"""func.func @main(%x: {A}, %zero: {A.like()}) -> ({wide.like(7)}, {A.like(13)}) {{
      %sum = stablehlo.reduce(%x init: %zero) across dimensions = [1] : ({A}, {A.like()}) -> {wide.like(7)}
        reducer(%a: {wide}, %b: {wide}) {{
          %c = stablehlo.add %a, %b : {wide}
          stablehlo.return %c : {wide}
        }}
      %top = stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [0]
          : ({A}, {A.like()}) -> {A.like(13)}
      return %sum, %top : {wide.like(7)}, {A.like(13)}
    }}"""
    x = A.draw()
    sums, top = run(program, x, np.int8(A.zero))
    assert_array_equal(sums, (x.astype(int) - A.zero).sum(1))
    assert_array_equal(top, x.max(0, initial=A.zero))


def test_loops_calls_and_tuples(run):
    program = f"""func.func @main(%x: {A}) -> {A} {{
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, {A} cond {{
        %three = stablehlo.constant dense<3> : tensor<i32>
        %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %one = stablehlo.constant dense<1> : tensor<i32>
        %j = stablehlo.add %i, %one : tensor<i32>
        %pair = stablehlo.tuple %j, %y : tuple<tensor<i32>, {A}>
        %z = func.call @negate(%pair) : (tuple<tensor<i32>, {A}>) -> {A}
        stablehlo.return %j, %z : tensor<i32>, {A}
      }}
      return %r#1 : {A}
    }}
    func.func private @negate(%pair: tuple<tensor<i32>, {A}>) -> {A} {{
      %y = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<i32>, {A}>) -> {A}
      %z = stablehlo.negate %y : {A}
      return %z : {A}
    }}"""
    x = A.draw() // 2
    A.check(run(program, x), -A.dequantize(x))


def test_dynamic_sizes(run_program):
    type = per_axis((7, 13), 1, zeros=(-9, 9))
    x = type.draw()
    (y,) = run_program(one_op("uniform_dequantize", [type.like("?", 13)], tensor(("?", 13))), x)
    assert_allclose(y, type.dequantize(x), rtol=2e-7)


def test_weights_are_dequantized_by_elementwise_ops(build_folder):
    program = one_op("dot_general", [tensor((19, 67)), per_axis((67, 37), 1)], tensor((19, 37)), DOT)
    command = [build_folder / "bin/treadle-compile", "-", "--emit", "simplify", "-o", "-"]
    ops = re.findall(r"= treadle\.(\w+)", subprocess.check_output(command, input=program, text=True))
    assert sorted(ops) == ["broadcast", "constant", "contract", "convert", "mul"]


def dequantize(element, shape=(2,)):
    return one_op("uniform_dequantize", [tensor(shape, f"!quant.uniform<{element}>")], tensor(shape))


REFUSED = {
    "expected 2 scales for dimension 0, but got 3": dequantize("i8:f32:0, {1.0, 2.0, 3.0}"),
    r"expected a quantised dimension in \[0, 1\), but got 1": dequantize("i8:f32:1, {1.0, 2.0}"),
    "expected the quantised dimension 0 to have a static size": dequantize("i8:f32:0, {1.0, 2.0}", "?"),
    "expected a zero point from -128 to 127, but got 128": dequantize("i8:f32, 1.0:128"),
    "expected quantised elements to be stored in .* but got 'i3'": dequantize("i3:f32, 1.0"),
    "scale.*": dequantize("i8:f32, -1.0"),
    "one scale or a list of them along one axis": dequantize("i8:f32:{0:1}, {1.0, 2.0}"),
    "expected a result that stands for 'tensor<2xf16>', but got 'tensor<2xf32>'": dequantize("i8:f16, 1.0"),
    "expected a quantised result, but got 'tensor<2xf32>'": one_op("uniform_quantize", [tensor((2,))], tensor((2,))),
    "does not take quantised types": one_op("convert", [A], tensor(A.shape)),
    "expected a result that is quantised or of floats": one_op(
        "dot_general", [A, A.like(13, 7)], tensor((7, 7), "i32"), DOT
    ),
    "expected .*:-5>., but got .*:11>": one_op("optimization_barrier", [A], B),
    "expected a value of 'i8', but got 'f32'": one_op("constant", [], A.like(), "{value = dense<1.0> : tensor<f32>}"),
    "'func.func' op expected .*:11>., but got .*:-5>": f"func.func @main(%x: {A}) -> {B} {{ return %x : {A} }}",
}


@pytest.mark.parametrize("message", REFUSED)
def test_wrong_programs_are_refused_with_their_place(client, message):
    with pytest.raises(treadle.Error, match=rf":\d+:\d+: error: .*{message}"):
        client.compile(REFUSED[message])


@pytest.mark.parametrize("type", [A, per_axis((7, 13), 0, "u8", (100, 150))], ids=["tensor", "axis"])
def test_the_quant_dialects_own_bytecode(client, build_folder, type):
    """This runs in the process, so a crash on a damaged length fails it."""
    program = one_op("uniform_dequantize", [type], tensor(type.shape)).encode()
    whole = subprocess.check_output([build_folder / "bin/treadle-opt", "--emit-bytecode"], input=program)
    x = type.draw()
    assert_allclose(client.compile(whole)(x)[0], type.dequantize(x), rtol=2e-7)
    errors = ""
    for at in range(4, whole.index(b"builtin")):
        try:
            client.compile(whole[:at] + b"\0" + whole[at + 1 :])
        except treadle.Error as error:
            errors += str(error)
    assert "expected a quantised type" in errors
