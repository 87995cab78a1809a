// RUN: treadle-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @identity_views
// CHECK-NEXT: return %arg0
func.func @identity_views(%x: tensor<1x4xf32>, %s: tensor<f32>, %i: tensor<i32>, %other: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %0 = treadle.broadcast %x dimensions [0, 1] : tensor<1x4xf32> -> tensor<1x4xf32>
  %1 = treadle.reshape %0 : tensor<1x4xf32> -> tensor<1x4xf32>
  %2 = treadle.transpose %1 permutation [0, 1] : tensor<1x4xf32> -> tensor<1x4xf32>
  %3 = treadle.slice %2 starts [0, 0] limits [1, 4] strides [1, 1] : tensor<1x4xf32> -> tensor<1x4xf32>
  %4 = treadle.reverse %3 dimensions [0] : tensor<1x4xf32> -> tensor<1x4xf32>
  %5 = treadle.pad %4, %s low [0, 0] high [0, 0] interior [0, 0] : (tensor<1x4xf32>, tensor<f32>) -> tensor<1x4xf32>
  %6 = treadle.concatenate %5 dimension 0 : (tensor<1x4xf32>) -> tensor<1x4xf32>
  %7 = treadle.dynamic_slice %6[%i, %i] : (tensor<1x4xf32>, tensor<i32>, tensor<i32>) -> tensor<1x4xf32>
  %8 = treadle.dynamic_update_slice %other[%i, %i], %7 : (tensor<1x4xf32>, tensor<1x4xf32>, tensor<i32>, tensor<i32>) -> tensor<1x4xf32>
  %9 = treadle.windows %8 dimensions [] sizes [] strides [] dilations [] : tensor<1x4xf32> -> tensor<1x4xf32>
  return %9 : tensor<1x4xf32>
}

// CHECK-LABEL: @same_type_is_not_identity
// CHECK-NEXT: treadle.broadcast
// CHECK-NEXT: treadle.reverse
// CHECK-NEXT: treadle.transpose
// CHECK-NEXT: treadle.pad
func.func @same_type_is_not_identity(%x: tensor<2x2xf32>, %s: tensor<f32>) -> tensor<2x2xf32> {
  %0 = treadle.broadcast %x dimensions [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %1 = treadle.reverse %0 dimensions [0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %2 = treadle.transpose %1 permutation [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %3 = treadle.pad %2, %s low [1, 0] high [-1, 0] interior [0, 0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}

// CHECK-LABEL: @float_identities
// CHECK-NEXT: return %arg0
func.func @float_identities(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %one = treadle.constant dense<1.0> : tensor<4xf32>
  %zero = treadle.constant dense<0.0> : tensor<4xf32>
  %minus_zero = treadle.constant dense<-0.0> : tensor<4xf32>
  %lowest = treadle.constant dense<0xFF800000> : tensor<4xf32>
  %false = treadle.constant dense<false> : tensor<4xi1>
  %0 = treadle.mul %one, %x : tensor<4xf32>
  %1 = treadle.div %0, %one : tensor<4xf32>
  %2 = treadle.add %1, %minus_zero : tensor<4xf32>
  %3 = treadle.sub %2, %zero : tensor<4xf32>
  %4 = treadle.max %lowest, %3 : tensor<4xf32>
  %5 = treadle.select %false, %y, %4 : tensor<4xf32>
  %6 = treadle.convert %5 : tensor<4xf32> -> tensor<4xf32>
  %7 = treadle.neg %6 : tensor<4xf32>
  %8 = treadle.neg %7 : tensor<4xf32>
  return %8 : tensor<4xf32>
}

// Each of these changes a NaN, an infinity or the sign of a zero.
// CHECK-LABEL: @not_float_identities
// CHECK: treadle.add %arg0
// CHECK-NEXT: treadle.sub
// CHECK-NEXT: treadle.mul
// CHECK-NEXT: treadle.sub
// CHECK-NEXT: treadle.div
func.func @not_float_identities(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = treadle.constant dense<0.0> : tensor<4xf32>
  %minus_zero = treadle.constant dense<-0.0> : tensor<4xf32>
  %0 = treadle.add %x, %zero : tensor<4xf32>
  %1 = treadle.sub %0, %minus_zero : tensor<4xf32>
  %2 = treadle.mul %1, %zero : tensor<4xf32>
  %3 = treadle.sub %2, %2 : tensor<4xf32>
  %4 = treadle.div %3, %3 : tensor<4xf32>
  return %4 : tensor<4xf32>
}

// CHECK-LABEL: @integer_identities
// CHECK-NEXT: %[[ZERO:.*]] = treadle.constant dense<0> : tensor<i8>
// CHECK-NEXT: %[[CLAMPED:.*]] = treadle.max %arg0, %[[ZERO]]
// CHECK-NEXT: return %[[CLAMPED]], %[[ZERO]], %arg1
func.func @integer_identities(%x: tensor<i8>, %u: tensor<ui8>) -> (tensor<i8>, tensor<i8>, tensor<ui8>) {
  %zero = treadle.constant dense<0> : tensor<i8>
  %ones = treadle.constant dense<-1> : tensor<i8>
  %largest = treadle.constant dense<127> : tensor<i8>
  %unsigned_zero = treadle.constant dense<0> : tensor<ui8>
  %0 = treadle.add %x, %zero : tensor<i8>
  %1 = treadle.and %0, %ones : tensor<i8>
  %2 = treadle.min %1, %largest : tensor<i8>
  %3 = treadle.shift_left %2, %zero : tensor<i8>
  %4 = treadle.max %3, %zero : tensor<i8>
  %5 = treadle.mul %x, %zero : tensor<i8>
  %6 = treadle.max %u, %unsigned_zero : tensor<ui8>
  return %4, %5, %6 : tensor<i8>, tensor<i8>, tensor<ui8>
}

// CHECK-LABEL: @splats_of_any_size
// CHECK-NEXT: treadle.constant dense<9.000000e+00> : tensor<1000000000000xf32>
// CHECK-NEXT: return
func.func @splats_of_any_size() -> tensor<1000000000000xf32> {
  %three = treadle.constant dense<3.0> : tensor<f32>
  %0 = treadle.broadcast %three dimensions [] : tensor<f32> -> tensor<1000000x1000000xf32>
  %1 = treadle.mul %0, %0 : tensor<1000000x1000000xf32>
  %2 = treadle.reshape %1 : tensor<1000000x1000000xf32> -> tensor<1000000000000xf32>
  return %2 : tensor<1000000000000xf32>
}

// CHECK-LABEL: @one_element
// CHECK-DAG: treadle.constant dense<6> : tensor<1x1xi32>
// CHECK-DAG: treadle.constant dense<0.000000e+00> : tensor<1x4xf32>
func.func @one_element() -> (tensor<1x1xi32>, tensor<1x4xf32>) {
  %table = treadle.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %0 = treadle.slice %table starts [1, 2] limits [2, 3] strides [1, 1] : tensor<2x3xi32> -> tensor<1x1xi32>
  %1 = treadle.iota dimension 0 : tensor<1x4xf32>
  return %0, %1 : tensor<1x1xi32>, tensor<1x4xf32>
}

// CHECK-LABEL: @not_large_or_inexact
// CHECK: treadle.neg
// CHECK: treadle.exp
func.func @not_large_or_inexact() -> (tensor<17xi8>, tensor<f32>) {
  %large = treadle.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]> : tensor<17xi8>
  %one = treadle.constant dense<1.0> : tensor<f32>
  %0 = treadle.neg %large : tensor<17xi8>
  %1 = treadle.exp %one : tensor<f32>
  return %0, %1 : tensor<17xi8>, tensor<f32>
}
