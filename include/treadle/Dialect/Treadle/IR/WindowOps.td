//===- WindowOps.td - Convolution and pooling --------------*- tablegen -*-===//
//
// These ops have no indexing interface: `treadle-expand-windows` rewrites them.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_WINDOWOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_WINDOWOPS_TD

include "treadle/Dialect/Treadle/IR/Dialect.td"

// Pooling works in any layout that keeps the order of a window's elements.
def Treadle_PermutablePooling
    : DeclareOpInterfaceMethods<PermutableOpInterface, ["canMoveDimension"]>;

def ConvolutionOp : Treadle_Op<"convolution", [Pure]> {
  let summary = "Dot products of a kernel with each window of the input";
  let description = [{
    The layouts say where each dimension is. The input's and the result's list
    the batch, the spatial dimensions and the feature. The kernel's lists the
    spatial dimensions, the input feature and the output feature.

    The input is dilated and padded with zeros. `reversed` numbers the spatial
    dimensions in which windows are reversed. With `feature_groups`, the input
    features and the output features are split into that many equal groups, and
    output group `i` is computed from input group `i`. `batch_groups` does the
    same with the input's batch in place of its features.

    ```mlir
    %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
        strides [1] low [1] high [1] input_dilations [1] dilations [1]
        reversed [] feature_groups 1 batch_groups 1
        : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x8x4xf32>
    ```

    - (convolution_c1) All three tensors have one rank, at least 2, and each
      layout has each dimension once.
    - (convolution_c2) Each spatial dimension has padding, and a positive stride
      and dilations. `reversed` has distinct spatial dimensions.
    - (convolution_c3) The group counts are positive, and one of them is 1.
    - (convolution_c4) The groups divide the batch and the output features, and
      the input has the kernel's input features for each feature group.
    - (convolution_c5) The element types are those of a `treadle.contract`.
    - (convolution_c6) The result has one group's batch, the window positions
      and the output features.
  }];
  let arguments = (ins Treadle_NumberTensor:$input,
                       Treadle_NumberTensor:$kernel,
                       DenseI64ArrayAttr:$input_layout,
                       DenseI64ArrayAttr:$kernel_layout,
                       DenseI64ArrayAttr:$result_layout,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$low,
                       DenseI64ArrayAttr:$high,
                       DenseI64ArrayAttr:$input_dilations,
                       DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$reversed,
                       Treadle_IntAttr:$feature_groups,
                       Treadle_IntAttr:$batch_groups,
                       OptionalAttr<Treadle_Precision>:$precision);
  let results = (outs Treadle_NumberTensor:$result);
  let assemblyFormat = [{
    $input $input_layout `,` $kernel $kernel_layout `->` $result_layout
    `strides` $strides `low` $low `high` $high
    `input_dilations` $input_dilations `dilations` $dilations
    `reversed` $reversed `feature_groups` $feature_groups
    `batch_groups` $batch_groups (`precision` $precision^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def ReduceWindowOp : Treadle_ReducingOp<"reduce_window", [{
      `sizes` $sizes `strides` $strides `low` $low `high` $high
      `input_dilations` $input_dilations `dilations` $dilations
    }], [Treadle_PermutablePooling]> {
  let summary = "Reduce each window of the inputs";
  let description = [{
    The inputs are dilated and padded with their inits.

    ```mlir
    %r = treadle.reduce_window (%x) inits (%lowest) sizes [2] strides [2]
        low [0] high [0] input_dilations [1] dilations [1]
        : (tensor<8xf32>, tensor<f32>) -> tensor<4xf32>
        body(%a: tensor<f32>, %b: tensor<f32>) {
      %max = treadle.max %a, %b : tensor<f32>
      treadle.yield %max : tensor<f32>
    }
    ```

    The first three constraints of `treadle.reduce` hold, and:

    - (reduce_window_c1) Each dimension has padding, and a positive size, stride
      and dilations.
    - (reduce_window_c2) The results have an element for each window position.
  }];
  let arguments = !con(operandLists,
      (ins DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$strides,
           DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high,
           DenseI64ArrayAttr:$input_dilations, DenseI64ArrayAttr:$dilations));
}

def SelectAndScatterOp : Treadle_Op<"select_and_scatter",
    [Treadle_ScalarRegions, Treadle_PermutablePooling,
     AllTypesMatch<["input", "result"]>]> {
  let summary = "Send a value to one chosen element of each window";
  let description = [{
    The gradient of pooling. `select` says whether to keep the element chosen so
    far over the next one; padding is never chosen. The result starts as `init`,
    and `scatter` combines each window's element of `source` into it.

    ```mlir
    %r = treadle.select_and_scatter %x, %source, %zero sizes [2] strides [2]
        low [0] high [0]
        : (tensor<8xf32>, tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
        select(%a: tensor<f32>, %b: tensor<f32>) {
      %keep = treadle.compare ge %a, %b : tensor<f32>
      treadle.yield %keep : tensor<i1>
    } scatter(%a: tensor<f32>, %b: tensor<f32>) {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    }
    ```

    - (select_and_scatter_c1) Each dimension has padding, and a positive size
      and stride.
    - (select_and_scatter_c2) `source` has an element for each window position,
      and `init` is a scalar, both of the input's element type.
    - (select_and_scatter_c3) `select` maps two such scalars to a boolean, and
      `scatter` maps them to a third.
    - (select_and_scatter_c4) The result has the input's type.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_Tensor:$source,
                       Treadle_Tensor:$init, DenseI64ArrayAttr:$sizes,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$low,
                       DenseI64ArrayAttr:$high);
  let results = (outs Treadle_Tensor:$result);
  let regions = (region SizedRegion<1>:$select, SizedRegion<1>:$scatter);
  let assemblyFormat = [{
    $input `,` $source `,` $init `sizes` $sizes `strides` $strides `low` $low
    `high` $high attr-dict `:` functional-type(operands, results)
    `select` `` custom<Body>($select) `scatter` `` custom<Body>($scatter)
  }];
  let hasVerifier = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_WINDOWOPS_TD
