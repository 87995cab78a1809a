"""Arguments that are bound once, from a file."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import treadle
from interface_programs import export, load_results, normal, spec

PARAMETERS = {"table": normal(256, 128), "layers": [{"w": normal(128, 128) / 11, "b": normal(128)}]}
FLAT = {"table": PARAMETERS["table"], **{f"layers.0.{name}": w for name, w in PARAMETERS["layers"][0].items()}}
IDS = np.int32([3, 250, 17, 0, 99, 3, 41])


def model(params, ids, xp=jnp):
    """The table is gathered from as it is, and is multiplied by when it has been packed."""
    layer = params["layers"][0]
    return xp.tanh(params["table"][ids] @ layer["w"] + layer["b"]) @ params["table"].T


def check(actual, ids=IDS):
    assert_allclose(actual, model(jax.tree.map(np.float64, PARAMETERS), ids, np), rtol=1e-4, atol=1e-4)


@pytest.fixture
def files(tools):
    export(model, PARAMETERS, spec("n", np.int32))
    save_file(FLAT, "w.safetensors")
    np.savez("in.npz", IDS)
    return tools


def save_as(form):
    if form == "whole names":
        leaves = jax.tree.leaves_with_path(PARAMETERS)
        save_file({"params" + jax.tree_util.keystr(path): w for path, w in leaves}, "w")
        return
    with Path("w").open("wb") as file:
        if form == "positions":
            np.savez(file, *jax.tree.leaves(PARAMETERS))
        else:
            np.savez_compressed(file, **{f"params/{name}": np.asfortranarray(w) for name, w in FLAT.items()})


@pytest.mark.parametrize("form", ["whole names", "positions", "compressed"])
def test_weights_in_each_form(files, form):
    save_as(form)
    files("run", "program --weights w --inputs in.npz --outputs out.npz")
    check(load_results()["arr_0"])


@pytest.mark.parametrize("options", ["--weights w.safetensors", ""], ids=["packed", "bound later"])
def test_library_takes_only_the_other_arguments(files, options):
    files("compile", f"program --shape ids=7 {options} --emit shared -o model.so")
    assert Path("model.so").stat().st_size < PARAMETERS["table"].nbytes
    np.savez("named.npz", ids=IDS)
    for inputs in ("in.npz", "named.npz"):
        files("run", f"model.so --weights w.safetensors --inputs {inputs} --outputs out.npz")
        check(load_results()["arr_0"])
    program = treadle.Client().load("model.so", weights="w.safetensors")
    assert program.argument_names == ("ids",)
    save_file({name: np.zeros_like(w) for name, w in FLAT.items()}, "zeros.safetensors")
    assert not program.bind("zeros.safetensors")(IDS)[0].any()
    check(program(IDS)[0])


@pytest.mark.parametrize("stage", ["import", "layout", "buffers"])
def test_packed_once_and_resumed_from_a_stage(files, stage):
    files("compile", f"program --shape ids=7 --weights w.safetensors --emit {stage} -o stage.mlir")
    text = Path("stage.mlir").read_text()
    assert len(re.findall(r"\blayout = ", text)) == (0 if stage == "import" else 2)
    files("run", "stage.mlir --weights w.safetensors --inputs in.npz --outputs out.npz")
    check(load_results()["arr_0"])


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_, np.complex64, jnp.bfloat16])
def test_any_view_of_any_type(tools, dtype):
    def views(w):
        return w.transpose(2, 0, 1), w.T.reshape(3, 70).T, w.reshape(2, 3, 35).swapaxes(0, 2), w

    w = (
        (normal(6, 5, 7) * 9 + (1j * normal(6, 5, 7, seed=1) if dtype == np.complex64 else 0))
        .astype(int if dtype == np.bool_ else dtype)
        .astype(dtype)
    )
    export(views, w)
    np.savez("w.npz", w=w)
    for actual, expected in zip(treadle.Client().compile(Path("program"), weights="w.npz")(), views(w), strict=True):
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("shape", [(1021, 1021), (1031, 1031), (2, 1_048_583)])
def test_packing_on_both_sides_of_one_step(tools, shape):
    w = normal(*shape)
    export(lambda w: w.T, w)
    save_file({"w": w}, "w")
    assert_array_equal(treadle.Client().compile(Path("program"), weights="w")()[0], w.T)


def test_programs_share_one_copy(files):
    """The limit has room for one copy of the packed arrays, and what a run needs."""
    w, x = normal(1024, 2048), normal(7, 1024)
    export(lambda w, x: x @ w, w, spec("n, 1024"))
    save_file({"w": w}, "w")
    client, weights = treadle.Client(threads=1, memory_limit=w.nbytes * 3 // 2), treadle.Weights("w")
    programs = {rows: client.compile(Path("program"), shapes={"x": (rows, 1024)}, weights=weights) for rows in (5, 7)}
    del weights
    for rows, program in programs.items():
        assert_allclose(program(x[:rows])[0], x[:rows] @ np.float64(w), atol=1e-3)
    with pytest.raises(treadle.Error, match="memory"):
        client.compile(Path("program"), shapes={"x": (5, 1024)}, weights="w")


@pytest.mark.parametrize("form", ["safetensors", "npz"])
def test_loading_never_holds_an_array_twice(tools, python, form):
    """After a name of this length, NumPy leaves the array unaligned."""
    w = np.tile(normal(1024, 64), (1, 384))
    export(lambda w, x: x @ w, w, normal(8, 1024))
    if form == "npz":
        np.savez("w.npz", w=w)
        assert Path("w.npz").read_bytes().index(w[0].tobytes()) % 4 != 0
    else:
        save_file({"w": w}, "w.safetensors")
    Path(f"w.{form}").rename("w")
    tools("compile", "program --weights w --emit shared -o model.so")
    process = python("""
        import re, treadle
        from pathlib import Path
        read = lambda field: int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
        program = treadle.Client().load("model.so")
        before = read("VmRSS")
        bound = program.bind("w")
        print(read("VmHWM") - before)
    """)
    assert w.nbytes * 0.9 < int(process.stdout) < w.nbytes * 1.2, process.stderr


def test_large_constants_are_written_out(tools):
    """The bias has less than a page, and the extra vector a little more."""
    extra, table = normal(1031), PARAMETERS["table"]

    def closed(given, ids):
        return model({"table": given, "layers": PARAMETERS["layers"]}, jnp.asarray(ids)), extra * ids[0]

    export(closed, table, spec("n", np.int32))
    save_file({"given": table}, "given.safetensors")
    for name, rows in ("exact", "3"), ("range", "1..9"):
        options = f"--weights given.safetensors --write-weights {name}.safetensors --emit shared -o {name}.so"
        tools("compile", f"program --shape ids={rows} {options}")
    assert sorted(w.shape for w in load_file("exact.safetensors").values()) == [(128, 128), (256, 128), (1031,)]
    assert Path("exact.safetensors").read_bytes() == Path("range.safetensors").read_bytes()
    logits, scaled = treadle.Client().load("range.so", weights="exact.safetensors")(IDS)
    check(logits)
    assert_array_equal(scaled, extra * 3)


@pytest.mark.parametrize("has_weights", [False, True])
def test_programs_with_other_constants_share_a_file(tools, has_weights):
    w, x, tables = normal(5), normal(1031), [normal(1031, seed=seed) for seed in (1, 2)]
    save_file({"w": w, "unused": x}, "0")
    for step, table in enumerate(tables):
        export(lambda w, x, table=table: x * table * w[0], w, x)
        given = f"--weights {step}" if has_weights or step else ""
        tools("compile", f"program {given} --write-weights {step + 1} --emit shared -o {step}.so")
    assert len(load_file("2")) == (4 if has_weights else 2)
    client, weights = treadle.Client(), treadle.Weights("2")
    for step, table in enumerate(tables):
        (result,) = client.load(f"{step}.so", weights=weights)(*([x] if has_weights else [w, x]))
        assert_allclose(result, np.float64(x) * table * w[0], rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        "--weights w.safetensors --write-weights ./w.safetensors -o model.o",
        "--weights w.safetensors -o link",
        "--weights w.safetensors --emit layout -o w.safetensors",
        "--weights w.safetensors --header w.safetensors -o model.o",
        "--write-weights program -o model.o",
        "--write-weights ./model.o -o model.o",
    ],
)
def test_weights_and_outputs_are_different_files(files, options):
    Path("link").symlink_to("w.safetensors")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = files.refusal("compile", f"program --shape ids=7 {options}")
    assert re.search("will not overwrite the weights|the weights have the name of", message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_array_is_never_guessed(tools):
    w, v = normal(5), normal(5, seed=1)
    export(lambda x, encoder, decoder: (encoder["w"] - decoder["w"]) * x, w, {"w": w}, {"w": v})
    save_file({"encoder.w": w, "decoder.w": v}, "both")
    program = treadle.Client().compile(Path("program"), weights="both")
    for arrays, message in [
        ({"w": w}, r"'w' could be 'encoder\['w'\]' or 'decoder\['w'\]'"),
        ({"encoder.w": w, "encoder/w": v, "decoder.w": v}, r"encoder\['w'\]: missing: .* encoder.w, encoder/w"),
    ]:
        save_file(arrays, "other")
        with pytest.raises(treadle.Error, match=message):
            program.bind("other")
    # These are the positions in a function with one more argument, which JAX has left out.
    np.savez("moved.npz", arr_1=w, arr_2=w, arr_3=v)
    with pytest.raises(treadle.Error, match="expected positions below 3, but it has 'arr_3'"):
        treadle.Client().compile(Path("program"), weights="moved.npz")


def test_a_call_names_what_the_weights_lack(files):
    save_file({name: w for name, w in FLAT.items() if name != "table"}, "w")
    files("compile", "program --shape ids=7 --emit shared -o model.so")
    message = "expected 2, but got 1; the arguments that the weights lack are 'params['table']', 'ids'"
    with pytest.raises(treadle.Error, match=re.escape(message)):
        treadle.Client().load("model.so", weights="w")(IDS)
    caller = """#include "model.h"
        #include <stdio.h>
        int main(void) {
          TreadlePlatform *platform;
          TreadleProgram *unbound, *program;
          TreadleWeights *weights;
          const void *arguments[] = {""};
          if (treadlePlatformCreate("cpu", NULL, &platform) || treadleWeightsOpen("w", &weights) ||
              treadleProgramLoad(platform, &model_executable, &unbound) ||
              treadleProgramBind(unbound, weights, &program))
            return 1;
          puts(treadleStatusGetMessage(treadleProgramCall(program, 1, arguments, 0, NULL)));
        }
    """
    assert message in files.run_c(caller, "./model.so")


def test_an_input_keeps_the_small_type_that_its_file_names(tools):
    x = np.float32([1, 2, -3])
    export(lambda x: x.astype(np.float32), x.astype(jnp.float8_e4m3fn))
    header = b'{"x": {"dtype": "F8_E5M2", "shape": [3], "data_offsets": [0, 3]}}'
    Path("in").write_bytes(len(header).to_bytes(8, "little") + header + x.astype(jnp.float8_e5m2).tobytes())
    assert "expected f8e4m3fn[3], but got f8e5m2[3]" in tools.refusal("run", "program --inputs in")
    np.savez("in.npz", x=x.astype(jnp.float8_e4m3fn))
    tools("run", "program --inputs in.npz --outputs out.npz")
    assert_array_equal(load_results()["arr_0"], x)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": None}, r"w: .*params\['table'\].*missing"),
        ({"table": normal(128, 256)}, r"w: table: .*f32\[256,128\].*f32\[128,256\]"),
        ({"table": normal(256, 128, dtype=np.float16)}, r"w: table: .*f32\[256,128\].*f16\[256,128\]"),
    ],
)
def test_bad_arrays(files, change, message):
    files("compile", "program --shape ids=7 --weights w.safetensors --emit shared -o model.so")
    save_file({name: w for name, w in (FLAT | change).items() if w is not None}, "w")
    assert re.search(message, files.refusal("run", "model.so --weights w --inputs in.npz"))
    if change["table"] is None:
        assert "that the weights lack ('params['table']', 'ids'), but got 1" in files.refusal(
            "run", "program --weights w --inputs in.npz"
        )
    else:
        assert re.search(message, files.refusal("compile", "program --shape ids=7 --weights w -o other.o"))
        assert not Path("other.o").exists()


def test_other_mistakes(files):
    files("compile", "program --shape ids=7 --weights w.safetensors --emit shared -o model.so")
    assert "expected --weights, with an array 'params" in files.refusal("run", "model.so --inputs in.npz")
    with pytest.raises(treadle.Error, match="needs a weights file, for 'params"):
        treadle.Client().load("model.so")(IDS)
    Path("cut").write_bytes(Path("w.safetensors").read_bytes()[:-1])
    assert re.search("cut: .*truncated", files.refusal("run", "model.so --weights cut --inputs in.npz"))
    save_file({"other": IDS}, "w")
    assert "'ids', but it has 'other'" in files.refusal("run", "program --weights w --inputs in.npz")
    np.savez("both.npz", ids=IDS, table=FLAT["table"])
    assert "'table' is also one of the" in files.refusal("run", "model.so --weights w.safetensors --inputs both.npz")


def test_donated_state_beside_weights(tools):
    w, state = normal(5), normal(5, seed=1)
    export(lambda w, state: state * w, w, state, donate_argnums=1)
    save_file({"w": w}, "w")
    client = treadle.Client()
    for program in (client.compile(Path("program"), weights="w"), client.compile(Path("program")).bind("w")):
        array = client.put(state)
        address = np.asarray(array).ctypes.data
        for _ in range(2):
            (array,), _ = program.launch(array, donate=[0])
        assert np.asarray(array).ctypes.data == address
        assert_array_equal(np.asarray(array), state * w * w)

    # The file's memory cannot be written.
    save_file({"state": state}, "state")
    assert_array_equal(client.compile(Path("program"), weights="state")(w)[0], state * w)
    with pytest.raises(treadle.Error, match=r"argument 1 \('state'\) is donated"):
        client.compile(Path("program")).bind("state")


def test_weights_of_a_program_on_two_devices(files):
    files("run", "program --devices 2 --weights w.safetensors --inputs in.npz --outputs out.npz")
    check(load_results()["arr_0"])
