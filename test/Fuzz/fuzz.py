"""fuzz.py TARGET [LIBFUZZER FLAGS]: fuzzes one family of readers, starting from the tests' own inputs.

The corpus and any faults are kept in build/fuzz/TARGET.
"""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
sys.path += [str(TESTS / "Python" / folder) for folder in ("graph", "stablehlo")] + [str(ROOT / "tools/conformance")]
os.environ["JAX_PLATFORMS"] = "cpu"


def output_of(data, *command):
    return subprocess.run(command, input=data, capture_output=True).stdout


def encode(text, message):
    schema = ROOT / "lib/Import/GraphDef/Schema.proto"
    package = re.search(r"package (.*);", schema.read_text())[1]
    return output_of(text, "protoc", f"--encode={package}.{message}", f"-I{schema.parent}", schema)


def text_seeds():
    import jax
    import test_producers
    import test_quantized
    import test_text

    for file in TESTS.rglob("*.mlir"):
        for part in re.split(r"^// ?---.*", file.read_text(), flags=re.MULTILINE):
            part = re.sub(r"(?m)^ *//.*\n", "", part)
            meshes = "".join(re.findall(r"(?m)^ *(?:sdy\.mesh |#\w+ = ).*\n", part))
            for _, function in re.findall(r"(?ms)^( *)(func\.func.*?^\1})", part):
                if re.search(r"stablehlo\.|sdy\.|treadle\.(mesh|sharding)", function):
                    yield (meshes + re.sub(r"@\w+", "@main", function, count=1)).encode()
    for i in range(len(test_text.expected())):
        yield jax.jit(lambda x, i=i: test_text.every_syntax(x)[i]).lower(test_text.X).as_text().encode()
    yield test_producers.export(test_producers.add_by_platform, "cpu", "tpu").mlir_module().encode()
    for program in test_quantized.REFUSED.values():
        yield program.encode()
    for type in test_quantized.TYPES:
        yield test_quantized.one_op("reshape", [type], type).encode()
        yield test_quantized.one_op("uniform_quantize", [type], type).encode()


def bytecode_seeds():
    import test_producers
    from jaxlib._jax.mlir import serialize_portable_artifact

    yield test_producers.export(test_producers.add_by_platform, "cpu", "tpu").serialize()
    for number, text in enumerate(text_seeds()):
        try:
            yield serialize_portable_artifact(text, "0.9.0" if number % 8 == 0 else "1.17.0", True)
        except Exception:  # It is invalid on purpose, or of our own dialect.
            yield output_of(text, ROOT / "build/bin/treadle-opt", "--emit-bytecode")


def graph_seeds():
    import graphs
    import test_graph_ops
    import test_graph_tools as tools

    texts = [tools.NEGATE, tools.DENSE]
    texts += [graphs.graph(graphs.placeholder("x"), *parts) for parts, _ in tools.REFUSED.values()]
    for op, inputs, attributes, _ in test_graph_ops.CASES:
        given = {f"x{position}": np.asarray(array) for position, array in enumerate(inputs)}
        constants = [graphs.const(name, array, array.dtype) for name, array in given.items()]
        texts.append(graphs.graph(*constants, graphs.node("y", op, *given, **attributes)))
    for text in texts:
        yield text
        yield encode(text, "GraphDef")
    for file in (TESTS / "Dialect/Graph").glob("*.mlir"):
        yield from re.sub(rb"(?m)^ *//(?! ---).*\n", b"", file.read_bytes()).split(b"// -----")


def savedmodel_seeds():
    from graphs import node, saved_model

    def pack(graph, folder):
        index, shards = folder / "variables/variables.index", sorted(folder.glob("variables/*.data-*"))
        return b"<next file>".join([graph, *(file.read_bytes() for file in (index, *shards))])

    modern, legacy = (TESTS / "Python/graph/saved_models" / name for name in ("modern", "legacy"))
    for folder in modern, legacy:
        yield pack((folder / "saved_model.pb").read_bytes(), folder)
    # With a small graph, most changes fall on the checkpoint.
    for restores in ("bias", ""), ("kernel", ""), ("kernel", "5 3 1,3:1,2"), ("kernel", "5 3 -:2,1"):
        text = saved_model(node("y", "Neg", "v"), restores=restores)
        yield pack(text, legacy)
        yield pack(encode(text, "SavedModel"), legacy)


def onnx_seeds():
    """The node tests, with their small inputs as initializers, since many are shapes and axes."""
    import onnx

    import onnx_cases

    for case in onnx_cases.load_cases(ROOT / "build/fuzz/onnx/cases.pickle"):
        graph = case.model.graph
        for port, array in list(zip(graph.input, onnx_cases.to_arrays(case.data_sets[0][0]), strict=True)):
            if isinstance(array, np.ndarray) and array.size <= 16:
                graph.initializer.append(onnx.numpy_helper.from_array(array, port.name))
                graph.input.remove(port)
        if case.model.ByteSize() <= 4096:
            yield case.model.SerializeToString()


def placement_seeds():
    for literal in re.findall(r'"([{/][^"]*)"', (TESTS / "Graph/LoweringTest.cpp").read_text()):
        yield literal.encode()


def npz_seeds():
    matrix = np.arange(6).reshape(2, 3)
    for save in (np.savez, np.savez_compressed):
        for array in (matrix.astype(">c8"), np.asfortranarray(matrix), matrix > 2, matrix[:0], np.float16(1)):
            save(file := io.BytesIO(), array, array)
            yield file.getvalue()


def safetensors_seeds():
    for dtype, width in ("F32", 4), ("BF16", 2), ("BOOL", 1), ("U8", 1), ("C64", 8), ("F4", 1):
        header = {
            "__metadata__": {"treadle.type.a": "i4"},
            "a": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * width]},
            "b": {"dtype": dtype, "shape": [], "data_offsets": [6 * width, 7 * width]},
        }
        text = json.dumps(header).encode()
        yield len(text).to_bytes(8, "little") + text + bytes(range(7 * width))


def write_dictionary(path):
    """The words that the readers look for."""
    sources = [*(ROOT / "lib/Import").rglob("*.*"), *(ROOT / "lib/Runtime/Weights").glob("*.cpp")]
    words = {word for source in sources for word in re.findall(r'"([\w=<\[{(]{2,30})"', source.read_text())}
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    target, *flags = sys.argv[1:] or [""]
    if f"{target}_seeds" not in globals():
        targets = [name.removesuffix("_seeds") for name in globals() if name.endswith("_seeds")]
        sys.exit(f"fuzz: expected one of the targets {', '.join(targets)}")
    folder = ROOT / "build/fuzz" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        (folder / f"corpus/seed-{number}").write_bytes(seed)
    write_dictionary(folder / "dictionary")
    limits = ["-max_total_time=900", "-timeout=25", "-rss_limit_mb=2048", "-print_final_stats=1"]
    limits.append(f"-max_len={65536 if target == 'savedmodel' else 4096}")
    # ASan keeps every distinct stack, and whole ones would fill the cap. With none, it reports no leaks.
    os.environ.setdefault("ASAN_OPTIONS", "malloc_context_size=5")
    os.chdir(folder)
    os.execl(
        ROOT / "build/bin/treadle-fuzz", "treadle-fuzz", f"--{target}", "-dict=dictionary", *limits, *flags, "corpus"
    )
