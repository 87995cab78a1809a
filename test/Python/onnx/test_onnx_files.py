"""Models that are damaged or unsupported, and external data."""

import numpy as np
import onnx
import pytest

import treadle
from onnx_models import assert_close, load, normal, parse
from treadle.onnx import InferenceSession

PRODUCT = "g (float[2, 101] x) => (y) { y = MatMul(x, w) }"
X, W = normal(2, 101), normal(101, 53)


def test_all_unsupported_ops_are_listed():
    text = "g (float[2] x) => (y) { a = own.Strange(x)  b = ImageDecoder(a)  y = own.Strange(b) }"
    listed = r"own.Strange \(opset 1, node 'a' and 1 more\), onnx.ImageDecoder \(opset 21, node 'b'\)"
    with pytest.raises(treadle.Error, match=f"unsupported ops: {listed}"):
        load(text)


REFUSED = {
    "y = Neg <fast = 1> (x)": "the attribute 'fast' is not supported",
    "y = Neg(x, x)": "expected at most 1 inputs, but got 2",
    "y = Neg(z)": "the input 'z' is not defined",
    "z = Neg(x)": "the output 'y' is not defined",
    "y = Neg(x) y = Abs(x)": "the tensor 'y' is defined twice",
    "y = Neg(z) z = Abs(y)": "depends on itself",
    "y = other.Neg(x)": "imports no opset",
    "y = Cast <to = 8> (x)": "asks for the type string",
    "y = Transpose <perm = [1, 0]> (x)": r"y \(onnx.Transpose\)",
    "y, z = Split <split = [1, 1, 0]> (x)": "expected a size for each of 2 outputs",
    'n = Constant <value_ints = [4194319]> () y = Resize(x, "", "", n)': "expected sides of 1 to 4194304",
    "y = Loop(x)": "expected attribute 'body' to be a graph",
    'y = own.Again(x) } <domain: "own", opset_import: ["own" : 1]> Again (x) => (y) { y = own.Again(x)': "recursion",
}


@pytest.mark.parametrize("nodes", REFUSED)
def test_refused(nodes):
    with pytest.raises(treadle.Error, match=REFUSED[nodes]):
        load(f"g (float[2] x) => (y) {{ {nodes} }}").run(None, {"x": normal(2)})


def test_refused_interfaces_and_opsets():
    with pytest.raises(treadle.Error, match="the input 'x' is a sequence"):
        load("g (seq(float[2]) x) => (y) { y = SequenceLength(x) }")
    with pytest.raises(treadle.Error, match="expected an opset of at most 29, but got 30"):
        load(PRODUCT, 30, w=W)


def test_every_truncation_is_an_error_that_names_the_file(tmp_path):
    whole = parse("g (float[2] x) => (y) { y = Add(x, w) }", w=normal(2))
    del whole.opset_import[1]
    contents = whole.SerializeToString()
    for size in range(len(contents)):
        (tmp_path / "short.onnx").write_bytes(contents[:size])
        with pytest.raises(treadle.Error, match=r"short\.onnx.*truncated"):
            InferenceSession(tmp_path / "short.onnx")


@pytest.fixture
def external(tmp_path):
    """Saves a model in a folder, with its weight after an odd offset of the file `location`."""
    (tmp_path / "model/data").mkdir(parents=True)
    for path in "model/data/w.bin", "outside.bin":
        (tmp_path / path).write_bytes(b"pad" + W.tobytes())

    def save(location):
        model = parse(PRODUCT, w=W)
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset=3)
        model.graph.initializer[0].ClearField("raw_data")
        (tmp_path / "model/model.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model/model.onnx"

    return save


def test_external_data(external, tmp_path):
    (tmp_path / "model/link.bin").symlink_to("data/w.bin")
    for location in "data/w.bin", "link.bin":
        assert_close(InferenceSession(external(location)).run(None, {"x": X})[0], X.astype(float) @ W)


def test_external_data_in_a_cache_of_links(external, tmp_path):
    """Hugging Face's cache links each file of a snapshot to one folder of blobs."""
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(external("weights.bin"))
    (tmp_path / "snapshot/weights.bin").symlink_to(tmp_path / "model/data/w.bin")
    assert_close(InferenceSession(tmp_path / "snapshot/model.onnx").run(None, {"x": X})[0], X.astype(float) @ W)


def test_external_data_stays_inside_the_folder(external, tmp_path):
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "outside.bin")
    (tmp_path / "model/up").symlink_to(tmp_path)
    (tmp_path / "model/short.bin").write_bytes(W.tobytes())
    for location, message in {
        "../outside.bin": "a relative path without",
        "data/../data/w.bin": "a relative path without",
        str(tmp_path / "outside.bin"): "a relative path without",
        "link.bin": "leaves the model's folder",
        "up/outside.bin": "leaves the model's folder",
        "data": "no such file",
        "short.bin": "truncated",
    }.items():
        with pytest.raises(
            treadle.Error, match=f"the initializer 'w': cannot read its data from '{location}'.*{message}"
        ):
            InferenceSession(external(location))
    with pytest.raises(treadle.Error, match="in memory has no folder"):
        InferenceSession(external("data/w.bin").read_bytes())


@pytest.mark.parametrize("size", [5, 1031])
@pytest.mark.parametrize("name", "INT4 UINT4 BOOL INT8 FLOAT16 BFLOAT16 INT64 UINT64 DOUBLE FLOAT8E4M3FN".split())
def test_initializers_in_typed_fields_and_as_bytes(name, size):
    code = getattr(onnx.TensorProto, name)
    values = np.clip(3 * normal(size), 0 if name[0] == "U" else -7, 7).astype(
        onnx.helper.tensor_dtype_to_np_dtype(code)
    )
    model = parse("g () => (y, z) { y = Cast <to = 11> (raw)  z = Cast <to = 11> (typed) }", raw=values)
    model.graph.initializer.append(onnx.helper.make_tensor("typed", code, [size], values))
    for result in InferenceSession(model.SerializeToString()).run(None, {}):
        np.testing.assert_array_equal(result, values.astype(float))
