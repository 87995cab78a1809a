"""Names of arguments and results, and the choice of an entry."""

import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle
from interface_programs import export, load_results, normal, spec

X, Y = normal(2, 3), normal(2, 3, seed=1)


def combine(pair, scale):
    return {"difference": pair["a"] - pair["b"], "scaled": pair["a"] * scale}


@pytest.mark.parametrize("shape", ["2, 3", "n, 3"])
@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_names_from_jax(tools, shape, form):
    exported = export(combine, dict.fromkeys("ab", spec(shape)), np.float32(1))
    source = exported.mlir_module() if form == "text" else exported.mlir_module_serialized
    program = treadle.Client().compile(source, shapes={"a": (2, 3), "pair.b": (2, 3)})
    assert program.argument_names == ("pair['a']", "pair['b']", "scale")
    results = program.call_by_name({"scale": 2.0, "b": Y, "pair['a']": X})
    assert list(results) == ["result['difference']", "result['scaled']"]
    assert_array_equal(list(results.values()), [X - Y, X * 2])
    with pytest.raises(ValueError, match=r"expected the arguments .*, but got \['a', 'pair.a', 'scale'\]"):
        program.call_by_name({"a": X, "pair.a": X, "scale": 2.0})


@pytest.mark.parametrize("program", ["program", "model.so"])
def test_results_go_by_name_where_the_inputs_do(tools, program):
    export(combine, {"a": X, "b": Y}, np.float32(1))
    tools("compile", "program --emit shared -o model.so")
    np.savez("in.npz", X, Y, np.float32(2))
    tools("run", f"{program} --inputs in.npz --outputs out.npz")
    assert list(load_results()) == ["arr_0", "arr_1"]
    np.savez("in.npz", **{"arr_2": np.float32(2), "pair/b": Y, "pair['a']": X, "unused": X})
    tools("run", f"{program} --inputs in.npz --outputs out.npz")
    assert_array_equal(load_results()["result['difference']"], X - Y)
    assert_array_equal(load_results()["result['scaled']"], X * 2)


def test_an_input_must_be_one_argument(tools):
    export(lambda first, second: (first["w"] - second["w"], first["w"]), {"w": X}, {"w": Y})
    np.savez("in.npz", w=X)
    message = """the input 'w' could be argument 0 ('first['w']') or argument 1 ('second['w']')"""
    assert message in tools.refusal("run", "program --inputs in.npz")
    np.savez("in.npz", **{"first.w": X, "second.w": Y})
    tools("run", "program --inputs in.npz --outputs out.npz")
    assert_array_equal(load_results()["arr_0"], X - Y)


def test_an_exact_name_comes_before_other_spellings():
    source = """func.func @main(%x: tensor<?xf32> loc("a/b"), %y: tensor<?xf32> loc("a.b")) -> tensor<?xf32> {
      %z = stablehlo.negate %y : tensor<?xf32>
      return %z : tensor<?xf32>
    }"""
    program = treadle.Client().compile(source, shapes={"a.b": (3,), "a/b": (2,)})
    assert [type.shape for type in program.argument_types] == [(2,), (3,)]
    with pytest.raises(treadle.Error, match=r"one of the names 'a/b', 'a\.b'"):
        treadle.Client().compile(source, shapes={"a['b']": (2,), 1: (3,)})


@pytest.mark.parametrize("compiler", [("clang-22", "-xc", "-std=c99"), ("clang++-22", "-xc++")])
def test_any_name_is_safe_in_a_header(tools, compiler):
    names = ["int", "x", "X", "x_shape", "a*/b/*", "line\n#error", "??/", "größe", "program", "x:0", "{0}"]
    quoted = [json.dumps(name, ensure_ascii=False) for name in names]
    arguments = ", ".join(f"%a{i}: tensor<f32> {{treadle.name = {name}}}" for i, name in enumerate(quoted))
    result = '(tensor<f32> {treadle.name = "x"})'
    Path("program").write_text(f"func.func @main({arguments}) -> {result} {{ return %a4 : tensor<f32> }}")
    tools("compile", "program --emit shared -o model.so")
    caller = """#include "model.h"
        #include <stdio.h>
        int main(void) { printf("%d %d", MODEL_IN_A_B_POSITION, MODEL_OUT_X_ELEMENTS); }
    """
    assert tools.run_c(caller, "./model.so", compiler=compiler) == "4 1"
    assert len(set(re.findall(r"const float \*(\w+)", Path("model.h").read_text()))) == len(names)


FUNCTIONS = """
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = DIALECT.add %x, %x : tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
func.func private @twice(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = call @main(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = call @main(%0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
"""


@pytest.mark.parametrize("dialect", ["stablehlo", "treadle"])
def test_entry(tools, dialect):
    source = FUNCTIONS.replace("DIALECT", dialect)
    assert_array_equal(treadle.Client().compile(source, entry="twice")(X), [4 * X])
    Path("program").write_text(source.replace("@main", "@once"))
    np.savez("in.npz", X)
    tools("run", "program --entry once --inputs in.npz --outputs out.npz")
    assert_array_equal(load_results()["arr_0"], 2 * X)
    tools("compile", "program --entry twice --emit shared -o model.so")
    assert_array_equal(treadle.Client().load("model.so")(X), [4 * X])
    assert "function 'main', but it has 'once', 'twice'; choose one" in tools.refusal("run", "program")
    assert "function 'never', but it has 'once', 'twice'" in tools.refusal("compile", "program --entry never -o x.o")


def test_entry_of_an_export(tools):
    @jax.jit
    def decrement(y):
        return y - 1

    export(lambda x: decrement(x) * 2, X)
    assert_array_equal(treadle.Client().compile(Path("program"), entry="decrement")(X), [X - 1])


def test_likely_mistakes_are_named(tools):
    export(lambda x: x * 2, X)
    result = tools.start("compile", "program --target-cpu native -o model.so")
    assert result.returncode == 0
    assert "this is an object file; for a shared object, add --emit shared" in result.stderr
    with pytest.raises(ValueError, match=r"pass Path\('program'\)"):
        treadle.Client().compile("program")
    with pytest.raises(TypeError, match="got bytes; for a saved program, run treadle-compile"):
        treadle.explain(Path("program").read_bytes())
