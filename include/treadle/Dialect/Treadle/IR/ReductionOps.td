//===- ReductionOps.td - Ops that combine elements ---------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_REDUCTIONOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_REDUCTIONOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

def ReduceOp : Treadle_ReducingOp<"reduce", "`dimensions` $dimensions",
                                  [Treadle_BuildsElements]> {
  let summary = "Combine the elements along some dimensions";
  let description = [{
    The body takes the accumulators, which start as `inits`, and then an
    element of each input. It must be associative, since the elements may be
    regrouped. They keep their row-major order unless the body is known to
    commute. The grouping never depends on the number of threads.

    ```mlir
    %sums = treadle.reduce (%x) inits (%zero) dimensions [1]
        : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
        body(%a: tensor<f32>, %b: tensor<f32>) {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    }
    ```

    - (reduce_c1) There is at least one input, and all have one shape.
    - (reduce_c2) Each has an init, which is a scalar of its element type.
    - (reduce_c3) The body combines two scalars of each input into one.
    - (reduce_c4) `dimensions` are distinct dimensions of the inputs.
    - (reduce_c5) The results are the inputs without those dimensions.
  }];
  let arguments = !con(operandLists, (ins DenseI64ArrayAttr:$dimensions));
  let hasCanonicalizer = 1;
}

def PartialReduceOp : Treadle_Op<"partial_reduce", [Treadle_ScalarRegions,
    InferTypeOpAdaptor, Treadle_BuildsElements]> {
  let summary = "Reduce each block of a dimension on its own";
  let description = [{
    This is the first, parallel step of a split reduction. The lowest of
    `dimensions` is split into blocks of `block_size`, of which the last may be
    shorter, and stays in the results with one element for each block. The other
    `dimensions` are reduced completely. The op has no inits, so that the
    `treadle.reduce` of the second step applies them exactly once.

    ```mlir
    %sums = treadle.partial_reduce (%x) dimensions [1] block_size 4
        : (tensor<2x11xf32>) -> tensor<2x3xf32>
        body(%a: tensor<f32>, %b: tensor<f32>) {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    }
    ```

    - (partial_reduce_c1) There is at least one input, and all have one shape.
    - (partial_reduce_c2) The body combines two scalars of each input into one.
    - (partial_reduce_c3) `dimensions` are one or more distinct dimensions of
      the inputs, and none has size 0.
    - (partial_reduce_c4) `block_size` is positive, and at most the size of the
      dimension that it splits.
    - (partial_reduce_c5) The results have the shape described above.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs,
                       DenseI64ArrayAttr:$dimensions,
                       Treadle_IntAttr:$block_size);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` `dimensions` $dimensions `block_size` $block_size
    attr-dict `:` functional-type($inputs, results)
    `body` `` custom<Body>($body)
  }];
  let extraClassDeclaration = [{
    /// The dimension that is split into blocks, in the inputs and the results.
    int64_t getBlockDimension() { return *llvm::min_element(getDimensions()); }
  }];
  let hasVerifier = 1;
}

def ScanOp : Treadle_ReducingOp<"scan",
    "`dimension` $dimension `reverse` $reverse", [Treadle_OwnsLoops]> {
  let summary = "A running reduction along one dimension";
  let description = [{
    Result element `i` is the reduction of the init and input elements `0` to
    `i`. With `reverse`, it is that of the elements from the last down to `i`.

    ```mlir
    %sums = treadle.scan (%x) inits (%zero) dimension 0 reverse false
        : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
        body(%a: tensor<f32>, %b: tensor<f32>) {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    }
    ```

    The first three constraints of `treadle.reduce` hold, and:

    - (scan_c1) `dimension` is a dimension of the inputs.
    - (scan_c2) The results have the inputs' types.
  }];
  let arguments = !con(operandLists,
                       (ins Treadle_IntAttr:$dimension, BoolAttr:$reverse));
}

def SortOp : Treadle_Op<"sort", [Treadle_ScalarRegions, Treadle_OwnsLoops,
                                 InferTypeOpAdaptorWithIsCompatible]> {
  let summary = "Sort tensors together, stably, along one dimension";
  let description = [{
    The comparator takes two elements of the first input, then two of the
    second, and so on. It says whether the first of each pair goes before the
    second. The results may be shorter than the inputs, and then hold only the
    first elements in sorted order, which is top-k.

    ```mlir
    %top = treadle.sort (%x) dimension 0 : (tensor<9xf32>) -> tensor<2xf32>
        comparator(%a: tensor<f32>, %b: tensor<f32>) {
      %before = treadle.compare gt %a, %b : tensor<f32>
      treadle.yield %before : tensor<i1>
    }
    ```

    - (sort_c1) There is at least one input, and all have one shape.
    - (sort_c2) `dimension` is one of their dimensions.
    - (sort_c3) The comparator maps two scalars of each input to a boolean.
    - (sort_c4) The results have the inputs' types, but may all be shorter by
      the same amount along `dimension`.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs,
                       Treadle_IntAttr:$dimension);
  let results = (outs Variadic<Treadle_Tensor>:$results);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = [{
    ` ` `(` $inputs `)` `dimension` $dimension attr-dict
    `:` functional-type($inputs, results)
    `comparator` `` custom<Body>($comparator)
  }];
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

def ContractOp : Treadle_Op<"contract", [Pure, Treadle_OwnsLoops]> {
  let summary = "A generalised matmul, written as an einsum";
  let description = [{
    Each dimension is labelled by a number, its factor, as by a letter in an
    einsum. The example is the matmul `ik,kj->ij`. Factors that the result lacks
    are summed over, in an order that never depends on the number of threads.
    Products and sums are at least as precise as the result's element type.

    ```mlir
    %r = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] precision highest
        : (tensor<2x4xbf16>, tensor<4x3xbf16>) -> tensor<2x3xf32>
    ```

    - (contract_c1) Each list has a distinct factor in [0, 256) for each
      dimension.
    - (contract_c2) Each factor is in at least two lists.
    - (contract_c3) Dimensions with the same factor have the same size.
    - (contract_c4) The operands have one element type. The result has it too,
      or a wider one of the same kind.
  }];
  let arguments = (ins Treadle_NumberTensor:$lhs, Treadle_NumberTensor:$rhs,
                       DenseI64ArrayAttr:$lhs_factors,
                       DenseI64ArrayAttr:$rhs_factors,
                       DenseI64ArrayAttr:$result_factors,
                       OptionalAttr<Treadle_Precision>:$precision);
  let results = (outs Treadle_NumberTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$lhs,
                   "::mlir::Value":$rhs,
                   "::llvm::ArrayRef<int64_t>":$lhsFactors,
                   "::llvm::ArrayRef<int64_t>":$rhsFactors,
                   "::llvm::ArrayRef<int64_t>":$resultFactors), [{
      build($_builder, $_state, type, lhs, rhs, lhsFactors, rhsFactors,
            resultFactors, PrecisionAttr());
    }]>];
  let assemblyFormat = [{
    $lhs $lhs_factors `,` $rhs $rhs_factors `->` $result_factors
    (`precision` $precision^)? attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 1;
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_REDUCTIONOPS_TD
