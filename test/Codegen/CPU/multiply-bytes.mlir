// RUN: treadle-opt %s --treadle-cpu-multiply-bytes | FileCheck %s

// The sums of the columns are a product too, and come before the one that they correct.
// CHECK-LABEL: @zero_point
// CHECK: %[[A:.*]] = treadle.convert %arg0 : tensor<16x16xui8> -> tensor<16x16xi32>
// CHECK-NOT: treadle.sub
// CHECK: treadle.contract {{.*}} -> tensor<16xi32>
// CHECK: %[[CORRECTION:.*]] = treadle.mul
// CHECK: %[[PRODUCTS:.*]] = treadle.contract %[[A]]
// CHECK: treadle.sub %[[PRODUCTS]], %[[CORRECTION]]
func.func @zero_point(%a: tensor<16x16xui8>, %b: tensor<16x16xi8>, %zero: tensor<16xi16>) -> tensor<16x16xi32> {
  %0 = treadle.convert %a : tensor<16x16xui8> -> tensor<16x16xi32>
  %1 = treadle.convert %zero : tensor<16xi16> -> tensor<16xi32>
  %2 = treadle.broadcast %1 dimensions [0] : tensor<16xi32> -> tensor<16x16xi32>
  %3 = treadle.sub %0, %2 : tensor<16x16xi32>
  %4 = treadle.convert %b : tensor<16x16xi8> -> tensor<16x16xi32>
  %5 = treadle.contract %3 [0, 2], %4 [2, 1] -> [0, 1] : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
  return %5 : tensor<16x16xi32>
}

// The smaller operand changes its sign.
// CHECK-LABEL: @both_signed
// CHECK: %[[A:.*]] = treadle.convert %arg0
// CHECK: %[[SHIFT:.*]] = treadle.constant dense<128> : tensor<17x19xi32>
// CHECK: %[[UNSIGNED:.*]] = treadle.add %[[A]], %[[SHIFT]]
// CHECK: treadle.contract {{.*}} -> tensor<23xi32>
// CHECK: treadle.contract %[[UNSIGNED]]
func.func @both_signed(%a: tensor<17x19xi8>, %b: tensor<19x23xi8>) -> tensor<17x23xi32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<17x19xi8>, tensor<19x23xi8>) -> tensor<17x23xi32>
  return %0 : tensor<17x23xi32>
}

// CHECK-LABEL: @one_side_is_short
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: return
func.func @one_side_is_short(%a: tensor<15x17xi8>, %b: tensor<17x17xi8>) -> (tensor<15x17xi32>, tensor<17x15xi32>, tensor<17x17xi32>) {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<15x17xi8>, tensor<17x17xi8>) -> tensor<15x17xi32>
  %1 = treadle.contract %b [0, 2], %a [1, 2] -> [0, 1] : (tensor<17x17xi8>, tensor<15x17xi8>) -> tensor<17x15xi32>
  %2 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<15x17xi8>, tensor<15x17xi8>) -> tensor<17x17xi32>
  return %0, %1, %2 : tensor<15x17xi32>, tensor<17x15xi32>, tensor<17x17xi32>
}

// CHECK-LABEL: @varies_along_k
// CHECK: %[[CENTRED:.*]] = treadle.sub
// CHECK: treadle.contract %[[CENTRED]]
// CHECK-NEXT: return
func.func @varies_along_k(%a: tensor<16x16xui8>, %b: tensor<16x16xi8>, %zero: tensor<16xi32>) -> tensor<16x16xi32> {
  %0 = treadle.convert %a : tensor<16x16xui8> -> tensor<16x16xi32>
  %1 = treadle.broadcast %zero dimensions [1] : tensor<16xi32> -> tensor<16x16xi32>
  %2 = treadle.sub %0, %1 : tensor<16x16xi32>
  %3 = treadle.convert %b : tensor<16x16xi8> -> tensor<16x16xi32>
  %4 = treadle.contract %2 [0, 2], %3 [2, 1] -> [0, 1] : (tensor<16x16xi32>, tensor<16x16xi32>) -> tensor<16x16xi32>
  return %4 : tensor<16x16xi32>
}
