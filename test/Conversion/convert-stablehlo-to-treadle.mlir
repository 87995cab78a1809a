// RUN: cp %s %t && %python %S/../Import/Inputs/serialize.py 1.17.0 %t
// RUN: treadle-opt %t.bc --convert-stablehlo-to-treadle -o %t.out
// RUN: FileCheck %s < %t.out
// A module that is converted already stays as it is.
// RUN: treadle-opt %t.out --convert-stablehlo-to-treadle | FileCheck %s
// RUN: treadle-opt %t.out --treadle-simplify | FileCheck %s --check-prefix=VALUE

// CHECK-LABEL: @clamp_and_select
// CHECK: %[[LOW:.*]] = treadle.broadcast %arg1 dimensions []
// CHECK: %[[RAISED:.*]] = treadle.max %arg0, %[[LOW]]
// CHECK: %[[CLAMPED:.*]] = treadle.min %[[RAISED]], %arg0
// CHECK: %[[ALL:.*]] = treadle.broadcast %arg2 dimensions []
// CHECK: treadle.select %[[ALL]], %[[CLAMPED]], %arg0
func.func @clamp_and_select(%x: tensor<4xf32>, %low: tensor<f32>, %p: tensor<i1>) -> tensor<4xf32> {
  %c = stablehlo.clamp %low, %x, %x : (tensor<f32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %r = stablehlo.select %p, %c, %x : tensor<i1>, tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @tuples(%arg0: tensor<f32>, %arg1: tensor<i32>, %arg2: tensor<i8>)
// CHECK-NEXT: %0 = treadle.barrier (%arg2)
// CHECK-NEXT: return %0, %arg0, %arg1
func.func @tuples(%t: tuple<tuple<tensor<f32>, tensor<i32>>, tensor<i8>>) -> tuple<tensor<i8>, tuple<tensor<f32>, tensor<i32>>> {
  %a = stablehlo.get_tuple_element %t[0] : (tuple<tuple<tensor<f32>, tensor<i32>>, tensor<i8>>) -> tuple<tensor<f32>, tensor<i32>>
  %b = stablehlo.get_tuple_element %t[1] : (tuple<tuple<tensor<f32>, tensor<i32>>, tensor<i8>>) -> tensor<i8>
  %c = stablehlo.optimization_barrier %b : tensor<i8>
  %r = stablehlo.tuple %c, %a : tuple<tensor<i8>, tuple<tensor<f32>, tensor<i32>>>
  return %r : tuple<tensor<i8>, tuple<tensor<f32>, tensor<i32>>>
}

// CHECK-LABEL: @dots
// CHECK: treadle.contract %arg0 [2, 0, 1], %arg1 [1, 3, 0] -> [0, 2, 3] : (tensor<2x5x3xbf16>, tensor<3x4x5xbf16>) -> tensor<5x2x4xf32>
// CHECK: treadle.convert %arg2 : tensor<3xi8> -> tensor<3xi32>
// CHECK: treadle.convert %arg3 : tensor<3xui8> -> tensor<3xi32>
// CHECK: treadle.contract {{.*}} [0], {{.*}} [0] -> []
// CHECK: %[[WIDE:.*]] = treadle.contract %arg4 [0], %arg4 [0] -> [] {{.*}} -> tensor<f32>
// CHECK: treadle.convert %[[WIDE]] : tensor<f32> -> tensor<bf16>
func.func @dots(%a: tensor<2x5x3xbf16>, %b: tensor<3x4x5xbf16>, %s: tensor<3xi8>, %u: tensor<3xui8>, %f: tensor<3xf32>) -> (tensor<5x2x4xf32>, tensor<i32>, tensor<bf16>) {
  %0 = stablehlo.dot_general %a, %b, batching_dims = [1] x [2], contracting_dims = [2] x [0] : (tensor<2x5x3xbf16>, tensor<3x4x5xbf16>) -> tensor<5x2x4xf32>
  %1 = stablehlo.dot %s, %u : (tensor<3xi8>, tensor<3xui8>) -> tensor<i32>
  %2 = stablehlo.dot %f, %f : (tensor<3xf32>, tensor<3xf32>) -> tensor<bf16>
  return %0, %1, %2 : tensor<5x2x4xf32>, tensor<i32>, tensor<bf16>
}

// CHECK-LABEL: @convolution
// CHECK: treadle.convolution %arg0 [0, 2, 1], %arg1 [2, 1, 0] -> [1, 0, 2] strides [2] low [1] high [-1] input_dilations [3] dilations [4] reversed [0] feature_groups 2 batch_groups 1
func.func @convolution(%x: tensor<1x4x5xf32>, %k: tensor<6x2x3xf32>) -> tensor<3x1x6xf32> {
  %r = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[0, b, f],
      window = {stride = [2], pad = [[1, -1]], lhs_dilate = [3], rhs_dilate = [4], reverse = [true]}
      {feature_group_count = 2 : i64, batch_group_count = 1 : i64} : (tensor<1x4x5xf32>, tensor<6x2x3xf32>) -> tensor<3x1x6xf32>
  return %r : tensor<3x1x6xf32>
}

// CHECK-LABEL: @promoting_reduce
// CHECK: %[[X:.*]] = treadle.convert %arg0 : tensor<4xbf16> -> tensor<4xf32>
// CHECK: %[[INIT:.*]] = treadle.convert %arg1 : tensor<bf16> -> tensor<f32>
// CHECK: treadle.reduce (%[[X]]) inits (%[[INIT]]) dimensions [0]
func.func @promoting_reduce(%x: tensor<4xbf16>, %init: tensor<bf16>) -> tensor<f32> {
  %r = "stablehlo.reduce"(%x, %init) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<4xbf16>, tensor<bf16>) -> tensor<f32>
  return %r : tensor<f32>
}

// CHECK-LABEL: @map
// CHECK: %[[TWOS:.*]] = treadle.broadcast {{.*}} -> tensor<4xf32>
// CHECK: %[[PRODUCT:.*]] = treadle.mul %arg0, %[[TWOS]] : tensor<4xf32>
// CHECK: %[[CAPTURED:.*]] = treadle.broadcast %arg1
// CHECK: treadle.compare lt %[[PRODUCT]], %[[CAPTURED]] total_order : tensor<4xf32>
func.func @map(%x: tensor<4xf32>, %y: tensor<f32>) -> tensor<4xi1> {
  %r = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    %two = stablehlo.constant dense<2.0> : tensor<f32>
    %m = stablehlo.multiply %a, %two : tensor<f32>
    %p = stablehlo.compare LT, %m, %y, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1>
  }) {dimensions = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xi1>
  return %r : tensor<4xi1>
}

// CHECK-LABEL: @composite
// CHECK: call @decomposition(%arg0)
func.func @composite(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = stablehlo.composite "my.op" %x {decomposition = @decomposition} : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
func.func private @decomposition(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK-LABEL: @split_bits
// CHECK: treadle.broadcast {{.*}} dimensions [0] : tensor<3xui32> -> tensor<3x4xui32>
// CHECK: treadle.iota dimension 1
// CHECK: treadle.constant dense<8>
// CHECK: treadle.shift_right_logical
// CHECK: treadle.convert {{.*}} -> tensor<3x4xui8>
func.func @split_bits(%x: tensor<3xf32>) -> tensor<3x4xi8> {
  %r = stablehlo.bitcast_convert %x : (tensor<3xf32>) -> tensor<3x4xi8>
  return %r : tensor<3x4xi8>
}

// The rest are checked by folding them. 1.0 has the bytes 00 00 80 3F.
// VALUE-LABEL: @join_bits
// VALUE-NEXT: dense<1.000000e+00> : tensor<f32>
func.func @join_bits() -> tensor<f32> {
  %x = stablehlo.constant dense<[0, 0, -128, 63]> : tensor<4xi8>
  %r = stablehlo.bitcast_convert %x : (tensor<4xi8>) -> tensor<f32>
  return %r : tensor<f32>
}

// Two ties, an overflow, an underflow and a NaN.
// VALUE-LABEL: @reduce_precision
// VALUE-NEXT: dense<[1.000000e+00, 1.500000e+00, 0xFF800000, -0.000000e+00, 0x7FC00001]>
func.func @reduce_precision() -> tensor<5xf32> {
  %x = stablehlo.constant dense<[1.125, 1.375, -70000.0, -1.0e-5, 0x7FC00001]> : tensor<5xf32>
  %r = stablehlo.reduce_precision %x, format = e5m2 : tensor<5xf32>
  return %r : tensor<5xf32>
}

// (7 - 1) / sqrt(3 + 1) * 5 + 2
// VALUE-LABEL: @batch_norm
// VALUE-NEXT: dense<1.700000e+01> : tensor<2x3xf64>
func.func @batch_norm() -> tensor<2x3xf64> {
  %x = stablehlo.constant dense<7.0> : tensor<2x3xf64>
  %scale = stablehlo.constant dense<5.0> : tensor<3xf64>
  %offset = stablehlo.constant dense<2.0> : tensor<3xf64>
  %mean = stablehlo.constant dense<1.0> : tensor<3xf64>
  %variance = stablehlo.constant dense<3.0> : tensor<3xf64>
  %r = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance) {epsilon = 1.0 : f32, feature_index = 1 : i64}
      : (tensor<2x3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>) -> tensor<2x3xf64>
  return %r : tensor<2x3xf64>
}

// VALUE-LABEL: @dimension_size
// VALUE-NEXT: dense<3> : tensor<2xi32>
func.func @dimension_size(%x: tensor<2x3xf32>) -> tensor<2xi32> {
  %n = stablehlo.get_dimension_size %x, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
  %r = stablehlo.broadcast %n, sizes = [2] : (tensor<i32>) -> tensor<2xi32>
  return %r : tensor<2xi32>
}
