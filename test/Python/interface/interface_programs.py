"""Programs for the tests of names, sizes and weights."""

from pathlib import Path

import jax
import numpy as np

# It adds two arrays of one length, and returns the first `count` sums. A row keeps its place whatever the length is,
# so this needs none of the importer's work on dynamic sizes.
FIRST_SUMS = """
func.func @main(%x: tensor<8x3xf32> {treadle.name = "x", treadle.least_shape = array<i64: 1, 3>},
                %y: tensor<9x3xf32> {treadle.name = "y", treadle.least_shape = array<i64: 0, 3>},
                %count: tensor<1xi64> {treadle.name = "count"}, %sizes: tensor<2xi64>)
    -> (tensor<8x3xf32> {treadle.name = "sums", treadle.least_shape = array<i64: 0, 3>},
        tensor<2xi64> {treadle.name = "lengths"}, tensor<1xi64>)
    attributes {treadle.equal_sizes = array<i64: 0, 0>} {
  %rows = treadle.slice %y starts [0, 0] limits [8, 3] strides [1, 1] : tensor<9x3xf32> -> tensor<8x3xf32>
  %sums = treadle.add %x, %rows : tensor<8x3xf32>
  return %sums, %sizes, %count : tensor<8x3xf32>, tensor<2xi64>, tensor<1xi64>
}
"""


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def spec(shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), dtype)


def export(function, *arguments, path="program", **options):
    exported = jax.export.export(jax.jit(function, keep_unused=True, **options))(*arguments)
    Path(path).write_bytes(exported.mlir_module_serialized)
    return exported


def load_results(path="out.npz"):
    with np.load(path) as archive:
        return dict(archive)
