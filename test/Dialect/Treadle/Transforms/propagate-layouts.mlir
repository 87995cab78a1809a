// RUN: treadle-opt %s --treadle-propagate-layouts --treadle-simplify | FileCheck %s

!first = tensor<2x8x30xf32>
!kernel = tensor<8x8x1xf32>

// CHECK-LABEL: @between_convolutions
// CHECK-NOT: transpose
// CHECK: treadle.convolution %arg0 [0, 2, 1], %arg1 [2, 1, 0] -> [0, 1, 2]
// CHECK: treadle.broadcast %arg2 dimensions [2]
// CHECK: treadle.add {{.*}} : tensor<2x30x8xf32>
// CHECK: treadle.reduce {{.*}} dimensions [0, 1]
// CHECK: treadle.slice {{.*}} starts [0, 4, 0] limits [2, 30, 8]
// CHECK: treadle.pad {{.*}} low [0, 0, 0] high [0, 4, 0]
// CHECK: treadle.convolution {{.*}} [0, 1, 2], %arg1 [2, 1, 0] -> [0, 2, 1]
// CHECK-NOT: transpose
func.func @between_convolutions(%x: !first, %k: !kernel, %bias: tensor<8xf32>, %zero: tensor<f32>) -> (!first, tensor<8xf32>) {
  %y = treadle.convolution %x [0, 2, 1], %k [2, 1, 0] -> [0, 2, 1] strides [1] low [0] high [0] input_dilations [1]
      dilations [1] reversed [] feature_groups 1 batch_groups 1 : (!first, !kernel) -> !first
  %spread = treadle.broadcast %bias dimensions [1] : tensor<8xf32> -> !first
  %biased = treadle.add %y, %spread : !first
  %sums = treadle.reduce (%biased) inits (%zero) dimensions [0, 2] : (!first, tensor<f32>) -> tensor<8xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %late = treadle.slice %biased starts [0, 0, 4] limits [2, 8, 30] strides [1, 1, 1] : !first -> tensor<2x8x26xf32>
  %padded = treadle.pad %late, %zero low [0, 0, 0] high [0, 0, 4] interior [0, 0, 0] : (tensor<2x8x26xf32>, tensor<f32>) -> !first
  %z = treadle.convolution %padded [0, 2, 1], %k [2, 1, 0] -> [0, 2, 1] strides [1] low [0] high [0] input_dilations [1]
      dilations [1] reversed [] feature_groups 1 batch_groups 1 : (!first, !kernel) -> !first
  return %z, %sums : !first, tensor<8xf32>
}

// An argument and a result would be transposed, in place of one tensor.
// CHECK-LABEL: @not_worth_it
// CHECK-NEXT: treadle.convolution {{.*}} -> [0, 2, 1]
// CHECK-NEXT: treadle.add {{.*}} : tensor<2x8x30xf32>
// CHECK-NEXT: return
func.func @not_worth_it(%x: !first, %k: !kernel, %other: !first) -> !first {
  %y = treadle.convolution %x [0, 2, 1], %k [2, 1, 0] -> [0, 2, 1] strides [1] low [0] high [0] input_dilations [1]
      dilations [1] reversed [] feature_groups 1 batch_groups 1 : (!first, !kernel) -> !first
  %sum = treadle.add %y, %other : !first
  return %sum : !first
}
