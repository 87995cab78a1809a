//===- GatherScatterOps.td - Gather and scatter ------------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_GATHERSCATTEROPS_TD
#define TREADLE_DIALECT_TREADLE_IR_GATHERSCATTEROPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "treadle/Dialect/Treadle/IR/Dialect.td"

def GatherOp : Treadle_Op<"gather",
                          [Pure, Treadle_BuildsElements, InferTypeOpAdaptor]> {
  let summary = "Slices of a tensor at many computed positions";
  let description = [{
    This is StableHLO's `gather`. `indices` holds an index vector along
    `index_vector_dim`, or a single index if that equals its rank. Its other
    dimensions are the batch, and each element of the batch selects one slice.
    Entry `k` of an index vector is the start of the slice in input dimension
    `index_map[k]`, clamped so that the slice fits. In each of
    `input_batching_dims`, the start is instead the position of the index vector
    along the matching one of `indices_batching_dims`.

    The collapsed and batching dimensions of a slice are dropped. Its other
    dimensions become the result's `offset_dims`, and the batch dimensions fill
    the remaining positions in order.

    ```mlir
    %rows = treadle.gather %table[%ids] offset_dims [1] collapsed_dims [0]
        batching_dims [] -> [] index_map [0] index_vector_dim 1
        slice_sizes [1, 4] : (tensor<9x4xf32>, tensor<3xi32>) -> tensor<3x4xf32>
    ```

    - (gather_c1) 0 <= `index_vector_dim` <= rank of `indices`.
    - (gather_c2) `index_map` has an input dimension for each entry of a vector.
      These are distinct, and none is a batching dimension.
    - (gather_c3) The collapsed and batching dimensions are distinct input
      dimensions.
    - (gather_c4) `indices_batching_dims` are distinct batch dimensions, with
      the sizes of `input_batching_dims`.
    - (gather_c5) `offset_dims` has a result dimension for each dimension that a
      slice keeps, in increasing order.
    - (gather_c6) A slice fits inside the input, and has size at most 1 in the
      dimensions that it loses.
    - (gather_c7) The result has the shape described above.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_IntegerTensor:$indices,
                       DenseI64ArrayAttr:$offset_dims,
                       DenseI64ArrayAttr:$collapsed_dims,
                       DenseI64ArrayAttr:$input_batching_dims,
                       DenseI64ArrayAttr:$indices_batching_dims,
                       DenseI64ArrayAttr:$index_map,
                       Treadle_IntAttr:$index_vector_dim,
                       DenseI64ArrayAttr:$slice_sizes);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = [{
    $input `[` $indices `]` `offset_dims` $offset_dims
    `collapsed_dims` $collapsed_dims
    `batching_dims` $input_batching_dims `->` $indices_batching_dims
    `index_map` $index_map `index_vector_dim` $index_vector_dim
    `slice_sizes` $slice_sizes attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

def ScatterOp : Treadle_Op<"scatter", [Treadle_ScalarRegions,
    Treadle_OwnsLoops, SameVariadicOperandSize, InferTypeOpAdaptor,
    DestinationStyleOpInterface]> {
  let summary = "Combine updates into slices at many computed positions";
  let description = [{
    The reverse of `treadle.gather`. The updates have the shape of a gather's
    result, where `window_dims` plays the part of `offset_dims`, and
    `inserted_dims` that of `collapsed_dims`. Starts are not clamped: a window
    that is not entirely inside the input is dropped. The body takes the current
    element of each input, and then an element of each update.

    With `is_sorted`, the program promises that equal windows are adjacent in the
    updates, and that unequal ones do not overlap, unless they are dropped. If
    they are not, which of the updates to an element take effect is unspecified.

    ```mlir
    %r = treadle.scatter (%x)[%ids], (%u) window_dims [] inserted_dims [0]
        batching_dims [] -> [] index_map [0] index_vector_dim 1
        : (tensor<9xf32>, tensor<3xf32>, tensor<3xi32>) -> tensor<9xf32>
        body(%old: tensor<f32>, %new: tensor<f32>) {
      treadle.yield %new : tensor<f32>
    }
    ```

    The first five constraints of `treadle.gather` hold, and:

    - (scatter_c1) There are as many updates as inputs, and at least one. The
      inputs have one shape, and so do the updates.
    - (scatter_c2) An update has its input's element type, the batch's sizes,
      and a window that fits inside the input.
    - (scatter_c3) The body combines two scalars of each input into one.
    - (scatter_c4) The results have the inputs' types.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs,
                       Variadic<Treadle_Tensor>:$updates,
                       Treadle_IntegerTensor:$indices,
                       DenseI64ArrayAttr:$window_dims,
                       DenseI64ArrayAttr:$inserted_dims,
                       DenseI64ArrayAttr:$input_batching_dims,
                       DenseI64ArrayAttr:$indices_batching_dims,
                       DenseI64ArrayAttr:$index_map,
                       Treadle_IntAttr:$index_vector_dim, UnitAttr:$is_sorted);
  // Bytecode of version 1 has fewer properties.
  let useCustomPropertiesEncoding = 1;
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` `` `[` $indices `]` `,` ` ` `(` $updates `)`
    `window_dims` $window_dims `inserted_dims` $inserted_dims
    `batching_dims` $input_batching_dims `->` $indices_batching_dims
    `index_map` $index_map `index_vector_dim` $index_vector_dim attr-dict
    `:` functional-type(operands, results) `body` `` custom<Body>($body)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getInputsMutable();
    }
  }];
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_GATHERSCATTEROPS_TD
