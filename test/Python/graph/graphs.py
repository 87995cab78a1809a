"""Writes GraphDefs as text, so that these tests need no TensorFlow."""

import json
from typing import NamedTuple

import numpy as np

TYPES = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF"}


class Raw(NamedTuple):
    """The inside of an AttrValue."""

    text: str


def quote(data):
    return json.dumps(data) if isinstance(data, str) else '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


def dtype(name):
    name = name if name in ("resource", "variant", "string") else np.dtype(name).name
    return f"DT_{TYPES.get(name, name.upper())}"


def dims(sizes):
    return "{" + " ".join(f"dim {{size: {size}}}" for size in sizes) + "}"


def shape(*sizes):
    return Raw(f"shape {dims(sizes)}")


def func(name, **attributes):
    return Raw(f"func {{name: {quote(name)} {entries(attributes)}}}")


def value(item):
    match item:
        case Raw():
            return item.text
        case bool():
            return f"b: {item}"
        case int():
            return f"i: {item}"
        case float():
            return f"f: {item}"
        case str() | bytes():
            return f"s: {quote(item)}"
        case list():
            return "list {" + " ".join(map(value, item)) + "}"
        case type():
            return f"type: {dtype(item)}"
    content = quote(item.tobytes())
    return f"tensor {{dtype: {dtype(item.dtype)} tensor_shape {dims(item.shape)} tensor_content: {content}}}"


def entries(attributes):
    return " ".join(f"attr {{key: {quote(key)} value {{{value(item)}}}}}" for key, item in attributes.items())


def node(name, op, *inputs, device="", **attributes):
    edges = " ".join(f"input: {quote(edge)}" for edge in inputs)
    return f"node {{name: {quote(name)} op: {quote(op)} {edges} device: {quote(device)} {entries(attributes)}}}\n"


def placeholder(name, type=np.float32, **attributes):
    return node(name, "Placeholder", dtype=Raw(f"type: {dtype(type)}"), **attributes)


def const(name, data, type=np.int32, *controls):
    return node(name, "Const", *controls, value=np.asarray(data, type))


def text(name, words, *controls):
    return node(name, "Const", *controls, value=Raw(f"tensor {{dtype: DT_STRING string_val: {quote(words)}}}"))


def function(name, arguments, results, *nodes, runs=()):
    signature = [f"input_arg {{name: {quote(argument)}}}" for argument in arguments.split()]
    signature += [f'output_arg {{name: "result{position}"}}' for position in range(len(results.split()))]
    returns = [f'ret {{key: "result{position}" value: {quote(edge)}}}' for position, edge in enumerate(results.split())]
    returns += [f"control_ret {{key: {quote(target)} value: {quote(target)}}}" for target in runs]
    body = "".join(line.replace("node", "node_def", 1) for line in nodes)
    return f"function {{signature {{name: {quote(name)} {' '.join(signature)}}}\n{body} {' '.join(returns[::-1])}}}\n"


def graph(*parts):
    functions = "".join(part for part in parts if part.startswith("function"))
    nodes = "".join(part for part in parts if not part.startswith("function"))
    return f"{nodes}library {{{functions}}} versions {{producer: 2129}}".encode()


def saved_model(*parts, restores=("bias", ""), output='name: "y:0"', extra=""):
    """A saved_model.pbtxt with the output "y". Its variable "v" is restored from a key and a slice of a checkpoint."""
    saver = [node("v", "VariableV2"), placeholder("file", "string"), *map(text, ("key", "slice"), restores)]
    saver += [node("restore", "RestoreV2", "file", "key", "slice"), node("assign", "Assign", "v", "restore")]
    return f"""meta_graphs {{
      graph_def {{{graph(*saver, *parts).decode()}}}
      saver_def {{restore_op_name: "assign"}}
      signature_def {{key: "serve" value {{outputs {{key: "y" value {{dtype: DT_FLOAT {output}}}}}}}}}
      {extra}
    }}""".encode()


def single(op, *inputs, **attributes):
    """A graph with the node "y", and the feeds for it."""
    feeds = {f"x{position}": np.asarray(array) for position, array in enumerate(inputs)}
    sources = [placeholder(name, array.dtype) for name, array in feeds.items()]
    return graph(*sources, node("y", op, *feeds, **attributes)), feeds
