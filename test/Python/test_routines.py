"""The runtime's routines check a call that someone has written by hand, since a wrong one would leave its buffers."""

import numpy as np
import pytest

import treadle


def call(target, config, operands, results):
    types = [f"tensor<{each}>" for each in operands], [f"tensor<{each}>" for each in results]
    names = [f"%a{i}" for i in range(len(operands))], [f"%r#{i}" for i in range(len(results))]
    arguments = ", ".join(f"{name}: {kind}" for name, kind in zip(names[0], types[0], strict=True))
    inputs, outputs = map(", ".join, types)
    return treadle.Client().compile(f"""
        func.func @main({arguments}) -> ({outputs}) {{
          %r:{len(results)} = treadle.external_call "treadle.{target}" ({", ".join(names[0])}) {{config = {{{config}}}}}
              : ({inputs}) -> ({outputs})
          return {", ".join(names[1])} : {outputs}
        }}""")


def test_smallest_calls():
    keys = np.array([[3, -1, 3]], np.int8)
    top = call("top_k", "descending = true", ["1x3xi8"], ["1x3xi8", "1x3xi32"])(keys)
    assert [np.asarray(x).tolist() for x in top] == [[[3, 3, -1]], [[0, 2, 1]]]
    ordered = call("radix_sort", "descending = false", ["1x3xi8"], ["1x3xi8", "1x3xi32"] * 2)(keys)
    assert [np.asarray(x).tolist() for x in ordered[:2]] == [[[-1, 3, 3]], [[1, 0, 2]]]
    joined = call("concatenate", "rows = 3", ["3x0xi8", "3xi8", "3x0xi8", "3xi8"], ["6xi8"])
    empty = np.zeros((3, 0), np.int8)
    assert np.asarray(joined(empty, keys[0], empty, -keys[0])[0]).tolist() == [3, -3, -1, 1, 3, -3]


@pytest.mark.parametrize(
    ("target", "config", "operands", "results"),
    [
        ("concatenate", "rows = 0", ["4xi8"], ["4xi8"]),
        ("concatenate", "rows = 3", ["4xi8"], ["4xi8"]),
        ("concatenate", "rows = 1", ["4xi8", "4xi8"], ["7xi8"]),
        ("concatenate", "rows = 1", ["4xi8"], ["5xi8"]),
        ("top_k", "descending = true", ["2x3xf32"], ["2x1xf32", "2x1xi32"]),
        ("top_k", "descending = true", ["2x3xi32"], ["2x4xi32", "2x4xi32"]),
        ("top_k", "descending = true", ["2x3xi32"], ["2x2xi32", "2x2xi8"]),
        ("top_k", "descending = true", ["3xi32"], ["2xi32", "2xi32"]),
        ("radix_sort", "descending = true", ["2x3xi32"], ["2x3xi32"] * 2),
        ("radix_sort", "descending = true", ["2x3xi32"], ["2x2xi32"] * 4),
    ],
)
def test_a_call_that_does_not_fit_is_refused(target, config, operands, results):
    with pytest.raises(treadle.Error, match=f"'treadle.{target}': expected"):
        call(target, config, operands, results)
