// RUN: treadle-opt %s --treadle-simplify | FileCheck %s

// CHECK-LABEL: @one_broadcast
// CHECK-NEXT: treadle.broadcast %arg0 dimensions [2] : tensor<3xf32> -> tensor<2x10x3xf32>
// CHECK-NEXT: return
func.func @one_broadcast(%x: tensor<3xf32>) -> tensor<2x10x3xf32> {
  %0 = treadle.broadcast %x dimensions [0] : tensor<3xf32> -> tensor<3x1xf32>
  %1 = treadle.broadcast %0 dimensions [1, 2] : tensor<3x1xf32> -> tensor<4x3x5xf32>
  %2 = treadle.transpose %1 permutation [2, 0, 1] : tensor<4x3x5xf32> -> tensor<5x4x3xf32>
  %3 = treadle.reshape %2 : tensor<5x4x3xf32> -> tensor<2x10x3xf32>
  return %3 : tensor<2x10x3xf32>
}

// The dimension of size 3 is a different one after the reshape.
// CHECK-LABEL: @reshape_across_a_broadcast
// CHECK-NEXT: treadle.broadcast
// CHECK-NEXT: treadle.reshape
func.func @reshape_across_a_broadcast(%x: tensor<3xf32>) -> tensor<3x2xf32> {
  %0 = treadle.broadcast %x dimensions [1] : tensor<3xf32> -> tensor<2x3xf32>
  %1 = treadle.reshape %0 : tensor<2x3xf32> -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @one_transpose
// CHECK-NEXT: treadle.transpose %arg0 permutation [2, 1, 0]
// CHECK-NEXT: return
func.func @one_transpose(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = treadle.transpose %x permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  %1 = treadle.transpose %0 permutation [1, 0, 2] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  return %1 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @one_reshape
// CHECK-NEXT: treadle.reshape %arg0 : tensor<6xf32> -> tensor<2x3x1xf32>
// CHECK-NEXT: return
func.func @one_reshape(%x: tensor<6xf32>) -> tensor<2x3x1xf32> {
  %0 = treadle.reshape %x : tensor<6xf32> -> tensor<1x2x3xf32>
  %1 = treadle.transpose %0 permutation [1, 2, 0] : tensor<1x2x3xf32> -> tensor<2x3x1xf32>
  return %1 : tensor<2x3x1xf32>
}

// Elements 3, 5, 7, ... and of those the second and the fifth: 5 and 11.
// CHECK-LABEL: @one_slice
// CHECK-NEXT: treadle.slice %arg0 starts [5] limits [12] strides [6]
// CHECK-NEXT: return
func.func @one_slice(%x: tensor<20xf32>) -> tensor<2xf32> {
  %0 = treadle.slice %x starts [3] limits [20] strides [2] : tensor<20xf32> -> tensor<9xf32>
  %1 = treadle.slice %0 starts [1] limits [7] strides [3] : tensor<9xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: @slice_of_broadcast
// CHECK-NEXT: %[[PART:.*]] = treadle.slice %arg0 starts [0, 2] limits [1, 5]
// CHECK-NEXT: treadle.broadcast %[[PART]] dimensions [0, 1] : tensor<1x3xf32> -> tensor<2x3xf32>
func.func @slice_of_broadcast(%x: tensor<1x8xf32>) -> tensor<2x3xf32> {
  %0 = treadle.broadcast %x dimensions [0, 1] : tensor<1x8xf32> -> tensor<4x8xf32>
  %1 = treadle.slice %0 starts [1, 2] limits [3, 5] strides [1, 1] : tensor<4x8xf32> -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @slice_of_concatenate
// CHECK-NEXT: %[[BOTH:.*]] = treadle.concatenate
// CHECK-NEXT: treadle.slice %arg1 starts [1] limits [3]
// CHECK-NEXT: treadle.slice %[[BOTH]] starts [3] limits [5]
func.func @slice_of_concatenate(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = treadle.concatenate %x, %y dimension 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %1 = treadle.slice %0 starts [5] limits [7] strides [1] : tensor<8xf32> -> tensor<2xf32>
  %2 = treadle.slice %0 starts [3] limits [5] strides [1] : tensor<8xf32> -> tensor<2xf32>
  return %1, %2 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @constant_starts_are_clamped
// CHECK-NEXT: treadle.slice %arg0 starts [0, 6] limits [2, 8]
func.func @constant_starts_are_clamped(%x: tensor<8x8xf32>) -> tensor<2x2xf32> {
  %negative = treadle.constant dense<-1> : tensor<i8>
  %large = treadle.constant dense<255> : tensor<ui8>
  %r = treadle.dynamic_slice %x[%negative, %large] : (tensor<8x8xf32>, tensor<i8>, tensor<ui8>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}

// CHECK-LABEL: @shorter_sort
// CHECK-NEXT: %[[TOP:.*]] = treadle.sort (%arg0) dimension 0 : (tensor<9xf32>) -> tensor<3xf32>
// CHECK: %[[BEST:.*]] = treadle.slice %[[TOP]] starts [0] limits [1]
// CHECK-NEXT: return %[[TOP]], %[[BEST]]
func.func @shorter_sort(%x: tensor<9xf32>) -> (tensor<3xf32>, tensor<1xf32>) {
  %0 = treadle.sort (%x) dimension 0 : (tensor<9xf32>) -> tensor<9xf32> comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %p = treadle.compare gt %a, %b : tensor<f32>
    treadle.yield %p : tensor<i1>
  }
  %1 = treadle.slice %0 starts [0] limits [3] strides [1] : tensor<9xf32> -> tensor<3xf32>
  %2 = treadle.slice %0 starts [0] limits [1] strides [1] : tensor<9xf32> -> tensor<1xf32>
  return %1, %2 : tensor<3xf32>, tensor<1xf32>
}

// CHECK-LABEL: @transposes_become_factors
// CHECK-NEXT: treadle.contract %arg0 [3, 0, 1], %arg1 [2, 3] -> [1, 2, 0] precision high
// CHECK-NEXT: return
func.func @transposes_become_factors(%x: tensor<2x2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = treadle.transpose %x permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  %1 = treadle.transpose %y permutation [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %2 = treadle.contract %0 [0, 1, 3], %1 [3, 2] -> [0, 1, 2] precision high : (tensor<2x2x2xf32>, tensor<2x2xf32>) -> tensor<2x2x2xf32>
  %3 = treadle.transpose %2 permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  return %3 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @transposed_difference_of_products
// CHECK-NEXT: %[[A:.*]] = treadle.contract %arg0 [0, 2], %arg1 [2, 1] -> [1, 0]
// CHECK-NEXT: %[[B:.*]] = treadle.contract %arg1 [0, 2], %arg0 [2, 1] -> [1, 0]
// CHECK-NEXT: treadle.sub %[[A]], %[[B]]
// CHECK-NEXT: return
func.func @transposed_difference_of_products(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = treadle.contract %x [0, 2], %y [2, 1] -> [0, 1] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = treadle.contract %y [0, 2], %x [2, 1] -> [0, 1] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = treadle.sub %0, %1 : tensor<2x2xf32>
  %3 = treadle.transpose %2 permutation [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}
