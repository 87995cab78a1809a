// RUN: treadle-opt %s --treadle-choose-layouts=panel-bytes=64 | FileCheck %s

// CHECK-LABEL: @already_best(
// CHECK-SAME: %[[A:.*]]: tensor<32x16xf32>, %[[B:.*]]: tensor<16x64xf32>)
// CHECK-NEXT: treadle.contract %[[A]] [0, 2], %[[B]] [2, 1] -> [0, 1]
// CHECK-NEXT: return
func.func @already_best(%a: tensor<32x16xf32>, %b: tensor<16x64xf32>) -> tensor<32x64xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<32x16xf32>, tensor<16x64xf32>) -> tensor<32x64xf32>
  return %0 : tensor<32x64xf32>
}

// CHECK-LABEL: @operands_change_places(
// CHECK-SAME: %[[A:.*]]: tensor<32x16xf32>, %[[B:.*]]: tensor<16x64xf32>)
// CHECK-NEXT: treadle.contract %[[B]] [2, 1], %[[A]] [0, 2] -> [1, 0]
// CHECK-NEXT: return
func.func @operands_change_places(%a: tensor<32x16xf32>, %b: tensor<16x64xf32>) -> tensor<64x32xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [1, 0] : (tensor<32x16xf32>, tensor<16x64xf32>) -> tensor<64x32xf32>
  return %0 : tensor<64x32xf32>
}

// CHECK-LABEL: @batch_innermost
// CHECK-NEXT: treadle.contract {{.*}} -> [0, 3, 1]
// CHECK-NEXT: treadle.transpose {{.*}} permutation [0, 2, 1]
func.func @batch_innermost(%a: tensor<3x32x16xf32>, %b: tensor<3x16x64xf32>) -> tensor<32x64x3xf32> {
  %0 = treadle.contract %a [3, 0, 2], %b [3, 2, 1] -> [0, 1, 3]
      : (tensor<3x32x16xf32>, tensor<3x16x64xf32>) -> tensor<32x64x3xf32>
  return %0 : tensor<32x64x3xf32>
}

// CHECK-LABEL: @matrix_times_vector
// CHECK-NOT: treadle.contract
// CHECK: treadle.mul {{.*}} : tensor<32x16xf32>
// CHECK: treadle.reduce {{.*}} dimensions [1]
// CHECK: treadle.convert {{.*}} -> tensor<32xbf16>
func.func @matrix_times_vector(%a: tensor<32x16xbf16>, %v: tensor<16xbf16>) -> tensor<32xbf16> {
  %0 = treadle.contract %a [0, 1], %v [1] -> [0] : (tensor<32x16xbf16>, tensor<16xbf16>) -> tensor<32xbf16>
  return %0 : tensor<32xbf16>
}

// CHECK-LABEL: @weights_are_packed_before_the_loop
// CHECK: %[[PANELS:.*]] = treadle.transpose {{.*}} -> tensor<4x64x16xf32>
// CHECK: treadle.while
// CHECK: treadle.contract {{.*}}, %[[PANELS]]
func.func @weights_are_packed_before_the_loop(%x: tensor<8x64xf32>, %w: tensor<64x64xf32>, %more: tensor<i1>)
    -> tensor<8x64xf32> {
  %0 = treadle.while (%x) : (tensor<8x64xf32>) -> tensor<8x64xf32> cond(%h: tensor<8x64xf32>) {
    treadle.yield %more : tensor<i1>
  } body(%h: tensor<8x64xf32>) {
    %next = treadle.contract %h [0, 2], %w [2, 1] -> [0, 1] : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
    treadle.yield %next : tensor<8x64xf32>
  }
  return %0 : tensor<8x64xf32>
}

// CHECK-LABEL: @constant_weights(
// CHECK-NEXT: %[[B:.*]] = treadle.constant dense<{{.+}}0, 1, 2, 3, 4, 5, 6, 7], [16, 17, {{.*}}]], {{.}}[8, 9, {{.*}}], [24, {{.*}} : tensor<2x5x8xi64>
// CHECK-NEXT: treadle.contract %{{.*}} [0, 2], %[[B]] [3, 2, 1] -> [0, 3, 1]
func.func @constant_weights(%a: tensor<64x5xi64>) -> tensor<64x16xi64> {
  %b = treadle.constant dense<[
      [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
      [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31],
      [32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47],
      [48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63],
      [64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79]]> : tensor<5x16xi64>
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<64x5xi64>, tensor<5x16xi64>) -> tensor<64x16xi64>
  return %0 : tensor<64x16xi64>
}

// CHECK-LABEL: @few_terms
// CHECK-NOT: treadle.contract
// CHECK: treadle.reduce
func.func @few_terms(%a: tensor<512x3xf32>, %b: tensor<3x512xf32>) -> tensor<512x512xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<512x3xf32>, tensor<3x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// CHECK-LABEL: @terms_follow_the_larger_operand
// CHECK-NEXT: treadle.transpose {{.*}} -> tensor<3x32x16xf32>
// CHECK-NEXT: treadle.contract %{{.*}} [0, 2, 3], %{{.*}} [2, 3, 1] -> [0, 1]
func.func @terms_follow_the_larger_operand(%a: tensor<512x3x32xf32>, %b: tensor<16x32x3xf32>) -> tensor<512x16xf32> {
  %0 = treadle.contract %a [0, 2, 3], %b [1, 3, 2] -> [0, 1]
      : (tensor<512x3x32xf32>, tensor<16x32x3xf32>) -> tensor<512x16xf32>
  return %0 : tensor<512x16xf32>
}

// CHECK-LABEL: @small_matrix_in_a_loop
// CHECK: treadle.transpose {{.*}} -> tensor<127x23xf32>
// CHECK: treadle.while
func.func @small_matrix_in_a_loop(%w: tensor<23x127xf32>, %x: tensor<127xf32>, %more: tensor<i1>) -> tensor<127xf32> {
  %0 = treadle.while (%x) : (tensor<127xf32>) -> tensor<127xf32> cond(%h: tensor<127xf32>) {
    treadle.yield %more : tensor<i1>
  } body(%h: tensor<127xf32>) {
    %y = treadle.contract %w [0, 1], %h [1] -> [0] : (tensor<23x127xf32>, tensor<127xf32>) -> tensor<23xf32>
    %zero = treadle.constant dense<0.0> : tensor<f32>
    %next = treadle.pad %y, %zero low [0] high [104] interior [0] : (tensor<23xf32>, tensor<f32>) -> tensor<127xf32>
    treadle.yield %next : tensor<127xf32>
  }
  return %0 : tensor<127xf32>
}

// CHECK-LABEL: @wide_matrix_in_a_loop
// CHECK-NOT: treadle.transpose
// CHECK: treadle.while
func.func @wide_matrix_in_a_loop(%w: tensor<23x131xf32>, %x: tensor<131xf32>, %more: tensor<i1>) -> tensor<131xf32> {
  %0 = treadle.while (%x) : (tensor<131xf32>) -> tensor<131xf32> cond(%h: tensor<131xf32>) {
    treadle.yield %more : tensor<i1>
  } body(%h: tensor<131xf32>) {
    %y = treadle.contract %w [0, 1], %h [1] -> [0] : (tensor<23x131xf32>, tensor<131xf32>) -> tensor<23xf32>
    %zero = treadle.constant dense<0.0> : tensor<f32>
    %next = treadle.pad %y, %zero low [0] high [108] interior [0] : (tensor<23xf32>, tensor<f32>) -> tensor<131xf32>
    treadle.yield %next : tensor<131xf32>
  }
  return %0 : tensor<131xf32>
}

// The barrier parts what the runtime does once from the view that the kernel reads through.
// CHECK-LABEL: @bound_narrow_weights(
// CHECK: treadle.transpose {{.*}} -> tensor<4x37x16x1xbf16>
// CHECK-NEXT: treadle.barrier
// CHECK-NEXT: treadle.transpose
// CHECK-NEXT: %[[B:.*]] = treadle.reshape {{.*}} -> tensor<37x64xbf16>
// CHECK-NEXT: treadle.contract %{{.*}} [0, 2], %[[B]] [2, 1]
func.func @bound_narrow_weights(%a: tensor<31x37xbf16>, %b: tensor<37x64xbf16> {treadle.weight = tensor<37x64xbf16>}) -> tensor<31x64xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<31x37xbf16>, tensor<37x64xbf16>) -> tensor<31x64xf32>
  return %0 : tensor<31x64xf32>
}

// Bound weights take the order of an image's channels, however few pixels it has. Other weights keep their own.
// CHECK-LABEL: @few_rows_decide_the_order_of_bound_weights
// CHECK: treadle.contract {{.*}}, tensor<4x3x19x16xf32>)
// CHECK: treadle.contract {{.*}}, tensor<64x19x3xf32>)
func.func @few_rows_decide_the_order_of_bound_weights(%x: tensor<13x19xf32>,
    %bound: tensor<64x19x3xf32> {treadle.weight = tensor<64x19x3xf32>}, %fed: tensor<64x19x3xf32>)
    -> (tensor<11x64xf32>, tensor<11x64xf32>) {
  %0 = treadle.windows %x dimensions [0] sizes [3] strides [1] dilations [1] : tensor<13x19xf32> -> tensor<11x19x3xf32>
  %1 = treadle.contract %0 [0, 2, 3], %bound [1, 2, 3] -> [0, 1] : (tensor<11x19x3xf32>, tensor<64x19x3xf32>) -> tensor<11x64xf32>
  %2 = treadle.contract %0 [0, 2, 3], %fed [1, 2, 3] -> [0, 1] : (tensor<11x19x3xf32>, tensor<64x19x3xf32>) -> tensor<11x64xf32>
  return %1, %2 : tensor<11x64xf32>, tensor<11x64xf32>
}

// A sum over a batch of products becomes part of the product. One over its rows does not.
// CHECK-LABEL: @sum_over_a_batch(
// CHECK: treadle.contract {{.*}} -> tensor<31x37xf32>
// CHECK-NOT: treadle.reduce
// CHECK: treadle.contract {{.*}} -> tensor<5x31x37xf32>
// CHECK-NEXT: treadle.reduce
func.func @sum_over_a_batch(%a: tensor<5x19x31xf32>, %b: tensor<5x19x37xf32>) -> (tensor<31x37xf32>, tensor<5x37xf32>) {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %0 = treadle.contract %a [0, 3, 1], %b [0, 3, 2] -> [0, 1, 2] : (tensor<5x19x31xf32>, tensor<5x19x37xf32>) -> tensor<5x31x37xf32>
  %1 = treadle.reduce (%0) inits (%zero) dimensions [0] : (tensor<5x31x37xf32>, tensor<f32>) -> tensor<31x37xf32> body(%x: tensor<f32>, %y: tensor<f32>) {
    %sum = treadle.add %x, %y : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %2 = treadle.contract %a [0, 3, 1], %b [0, 3, 2] -> [0, 1, 2] : (tensor<5x19x31xf32>, tensor<5x19x37xf32>) -> tensor<5x31x37xf32>
  %3 = treadle.reduce (%2) inits (%zero) dimensions [1] : (tensor<5x31x37xf32>, tensor<f32>) -> tensor<5x37xf32> body(%x: tensor<f32>, %y: tensor<f32>) {
    %sum = treadle.add %x, %y : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %1, %3 : tensor<31x37xf32>, tensor<5x37xf32>
}

// The windows of one feature are summed along their channels, if those fill a vector.
// CHECK-LABEL: @one_feature
// CHECK: treadle.mul {{.*}} : tensor<37x3x11xf32>
// CHECK: treadle.mul {{.*}} : tensor<37x7x3xf32>
func.func @one_feature(%x: tensor<39x11xf32>, %w: tensor<11x3xf32>, %y: tensor<39x7xf32>, %v: tensor<7x3xf32>)
    -> (tensor<37xf32>, tensor<37xf32>) {
  %0 = treadle.windows %x dimensions [0] sizes [3] strides [1] dilations [1] : tensor<39x11xf32> -> tensor<37x11x3xf32>
  %1 = treadle.contract %0 [0, 1, 2], %w [1, 2] -> [0] : (tensor<37x11x3xf32>, tensor<11x3xf32>) -> tensor<37xf32>
  %2 = treadle.windows %y dimensions [0] sizes [3] strides [1] dilations [1] : tensor<39x7xf32> -> tensor<37x7x3xf32>
  %3 = treadle.contract %2 [0, 1, 2], %v [1, 2] -> [0] : (tensor<37x7x3xf32>, tensor<7x3xf32>) -> tensor<37xf32>
  return %1, %3 : tensor<37xf32>, tensor<37xf32>
}
