//===- ShapeOps.td - Ops that make or move elements --------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHAPEOPS_TD
#define TREADLE_DIALECT_TREADLE_IR_SHAPEOPS_TD

include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/ViewLikeInterface.td"
include "treadle/Dialect/Treadle/IR/Dialect.td"

def ConstantOp : Treadle_Op<"constant", [Pure, ConstantLike,
    Treadle_BuildsElements, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor of given elements";
  let description = [{
    A splat takes no memory, whatever its size.

    ```mlir
    %r = treadle.constant dense<[1, 2]> : tensor<2xi32>
    ```

    - (constant_c1) The result has the value's type.
  }];
  let arguments = (ins Treadle_DenseAttr:$value);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

class Treadle_ShapeOp<string mnemonic, list<Trait> traits = []>
    : Treadle_Op<mnemonic, traits # [Pure, Treadle_BuildsElements]> {
  let results = (outs Treadle_Tensor:$result);
  let hasVerifier = 1;
  let hasFolder = 1;
}

// An op that only renumbers the elements of its one operand.
class Treadle_ViewOp<string mnemonic, string syntax, list<Trait> traits = []>
    : Treadle_ShapeOp<mnemonic, traits> {
  let assemblyFormat =
      "$input " # syntax # " attr-dict `:` type($input) `->` type($result)";
}

def IotaOp : Treadle_ShapeOp<"iota"> {
  let summary = "Each element's index along one dimension";
  let description = [{
    ```mlir
    %r = treadle.iota dimension 1 : tensor<2x3xi32>
    ```

    - (iota_c1) `dimension` is a dimension of the result.
  }];
  let arguments = (ins Treadle_IntAttr:$dimension);
  let results = (outs Treadle_NumberTensor:$result);
  let assemblyFormat = "`dimension` $dimension attr-dict `:` type($result)";
}

def BroadcastOp : Treadle_ViewOp<"broadcast", "`dimensions` $dimensions"> {
  let summary = "Repeat a tensor along new dimensions and those of size 1";
  let description = [{
    Input dimension `i` becomes result dimension `dimensions[i]`.

    ```mlir
    %r = treadle.broadcast %x dimensions [1] : tensor<3xf32> -> tensor<2x3xf32>
    ```

    - (broadcast_c1) The element type does not change.
    - (broadcast_c2) `dimensions` has a distinct result dimension for each input
      dimension.
    - (broadcast_c3) An input dimension has size 1, or the size that it has in
      the result.
  }];
  let arguments = (ins Treadle_Tensor:$input, DenseI64ArrayAttr:$dimensions);
  let hasCanonicalizer = 1;
}

// ViewLikeOpInterface says that the result can share the operand's memory.
def ReshapeOp : Treadle_ViewOp<"reshape", "", [ViewLikeOpInterface]> {
  let summary = "The same elements, in row-major order, in another shape";
  let description = [{
    ```mlir
    %r = treadle.reshape %x : tensor<6xf32> -> tensor<2x3xf32>
    ```

    - (reshape_c1) The element type does not change.
    - (reshape_c2) The number of elements does not change.
  }];
  let arguments = (ins Treadle_Tensor:$input);
  let extraClassDeclaration = [{
    ::mlir::Value getViewSource() { return getInput(); }
  }];
  let hasCanonicalizer = 1;
}

def TransposeOp : Treadle_ViewOp<"transpose", "`permutation` $permutation",
                                 [InferTypeOpAdaptor]> {
  let summary = "Reorder dimensions";
  let description = [{
    Result dimension `i` is input dimension `permutation[i]`.

    ```mlir
    %r = treadle.transpose %x permutation [1, 0]
        : tensor<2x3xf32> -> tensor<3x2xf32>
    ```

    - (transpose_c1) `permutation` has each input dimension once.
    - (transpose_c2) The result is the input's type, permuted.
  }];
  let arguments = (ins Treadle_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let hasCanonicalizer = 1;
}

def SliceOp : Treadle_ViewOp<"slice",
    "`starts` $starts `limits` $limits `strides` $strides",
    [InferTypeOpAdaptor, Treadle_Permutable]> {
  let summary = "A strided slice at a static position";
  let description = [{
    ```mlir
    %r = treadle.slice %x starts [1] limits [6] strides [2]
        : tensor<8xf32> -> tensor<3xf32>
    ```

    - (slice_c1) Each list has an entry for each dimension, and strides are
      positive.
    - (slice_c2) 0 <= start <= limit <= size.
    - (slice_c3) The result's sizes are ceil((limit - start) / stride).
  }];
  let arguments = (ins Treadle_Tensor:$input, DenseI64ArrayAttr:$starts,
                       DenseI64ArrayAttr:$limits, DenseI64ArrayAttr:$strides);
  let hasCanonicalizer = 1;
}

def ReverseOp : Treadle_ViewOp<"reverse", "`dimensions` $dimensions",
    [AllTypesMatch<["input", "result"]>, Treadle_Permutable]> {
  let summary = "Reverse the order of elements along some dimensions";
  let description = [{
    ```mlir
    %r = treadle.reverse %x dimensions [0] : tensor<4xf32> -> tensor<4xf32>
    ```

    - (reverse_c1) `dimensions` are distinct dimensions of the input.
    - (reverse_c2) The type does not change.
  }];
  let arguments = (ins Treadle_Tensor:$input, DenseI64ArrayAttr:$dimensions);
}

def WindowsOp : Treadle_ViewOp<"windows", [{
      `dimensions` $dimensions `sizes` $sizes `strides` $strides
      `dilations` $dilations
    }], [InferTypeOpAdaptor]> {
  let summary = "Every position of a sliding window";
  let description = [{
    The result has the input's dimensions, with each listed one replaced by the
    number of places where the window fits, and then one for each of `sizes`:
    `result[..p.., w] = input[..p * stride + w * dilation..]`.

    ```mlir
    %r = treadle.windows %x dimensions [0] sizes [3] strides [2] dilations [1]
        : tensor<9x5xf32> -> tensor<4x5x3xf32>
    ```

    - (windows_c1) `dimensions` are distinct dimensions of the input.
    - (windows_c2) Each has a positive size, stride and dilation.
    - (windows_c3) The result has the shape described above.
  }];
  let arguments = (ins Treadle_Tensor:$input, DenseI64ArrayAttr:$dimensions,
                       DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations);
}

def PadOp : Treadle_ShapeOp<"pad", [InferTypeOpAdaptor, Treadle_Permutable]> {
  let summary = "Put a value around and between elements";
  let description = [{
    A negative `low` or `high` removes elements, after the interior has been padded.

    ```mlir
    %r = treadle.pad %x, %zero low [1] high [-1] interior [1]
        : (tensor<3xf32>, tensor<f32>) -> tensor<5xf32>
    ```

    - (pad_c1) `value` is a scalar of the input's element type.
    - (pad_c2) Each list has an entry for each dimension.
    - (pad_c3) `interior` is not negative.
    - (pad_c4) The result's sizes are
      low + size + max(size - 1, 0) * interior + high.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_Tensor:$value,
                       DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high,
                       DenseI64ArrayAttr:$interior);
  let assemblyFormat = [{
    $input `,` $value `low` $low `high` $high `interior` $interior attr-dict
    `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 1;
}

def ConcatenateOp
    : Treadle_ShapeOp<"concatenate", [InferTypeOpAdaptor, Treadle_Permutable]> {
  let summary = "Join tensors along one dimension";
  let description = [{
    ```mlir
    %r = treadle.concatenate %x, %y dimension 0
        : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
    ```

    - (concatenate_c1) There is an input, and `dimension` is one of its
      dimensions.
    - (concatenate_c2) The inputs' types differ only in that dimension.
    - (concatenate_c3) In that dimension, the result's size is the sum of theirs.
  }];
  let arguments = (ins Variadic<Treadle_Tensor>:$inputs,
                       Treadle_IntAttr:$dimension);
  let assemblyFormat = [{
    $inputs `dimension` $dimension attr-dict
    `:` functional-type($inputs, results)
  }];
  let hasCanonicalizer = 1;
}

def DynamicSliceOp : Treadle_ShapeOp<"dynamic_slice"> {
  let summary = "A slice of the result's shape, at a computed position";
  let description = [{
    The starts are clamped so that the slice lies inside the input.

    ```mlir
    %r = treadle.dynamic_slice %x[%i]
        : (tensor<8xf32>, tensor<i32>) -> tensor<2xf32>
    ```

    - (dynamic_slice_c1) There is a scalar start for each dimension.
    - (dynamic_slice_c2) The result has the input's element type and rank, and
      fits inside it.
  }];
  let arguments = (ins Treadle_Tensor:$input,
                       Variadic<Treadle_IntegerTensor>:$starts);
  let assemblyFormat = [{
    $input `[` $starts `]` attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizer = 1;
}

def DynamicUpdateSliceOp : Treadle_Op<"dynamic_update_slice",
    [Pure, Treadle_OwnsLoops, AllTypesMatch<["input", "result"]>,
     DestinationStyleOpInterface]> {
  let summary = "Replace a slice at a computed position";
  let description = [{
    The starts are clamped so that the update lies inside the input.

    ```mlir
    %r = treadle.dynamic_update_slice %x[%i], %update
        : (tensor<8xf32>, tensor<2xf32>, tensor<i32>) -> tensor<8xf32>
    ```

    - (dynamic_update_slice_c1) There is a scalar start for each dimension.
    - (dynamic_update_slice_c2) The update has the input's element type and
      rank, and fits inside it.
    - (dynamic_update_slice_c3) The result has the input's type.
  }];
  let arguments = (ins Treadle_Tensor:$input, Treadle_Tensor:$update,
                       Variadic<Treadle_IntegerTensor>:$starts);
  let results = (outs Treadle_Tensor:$result);
  let assemblyFormat = [{
    $input `[` $starts `]` `,` $update attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getInputMutable();
    }
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

#endif // TREADLE_DIALECT_TREADLE_IR_SHAPEOPS_TD
