// RUN: treadle-opt %s --treadle-fuse | FileCheck %s

// CHECK-LABEL: @scaled_bytes
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.fusion
// CHECK: return
func.func @scaled_bytes(%x: tensor<37x67xf32>, %q: tensor<67x1031xi8>, %s: tensor<1031xf32>) -> tensor<37x1031xf32> {
  %0 = treadle.convert %q : tensor<67x1031xi8> -> tensor<67x1031xf32>
  %1 = treadle.broadcast %s dimensions [1] : tensor<1031xf32> -> tensor<67x1031xf32>
  %2 = treadle.mul %0, %1 : tensor<67x1031xf32>
  %3 = treadle.contract %x [0, 2], %2 [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x1031xf32>) -> tensor<37x1031xf32>
  return %3 : tensor<37x1031xf32>
}

// CHECK-LABEL: @left_of_few_columns
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.fusion
// CHECK: return
func.func @left_of_few_columns(%q: tensor<37x67xi8>, %w: tensor<67x509xf32>) -> tensor<37x509xf32> {
  %0 = treadle.convert %q : tensor<37x67xi8> -> tensor<37x67xf32>
  %1 = treadle.neg %0 : tensor<37x67xf32>
  %2 = treadle.contract %1 [0, 2], %w [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x509xf32>) -> tensor<37x509xf32>
  return %2 : tensor<37x509xf32>
}

// Each block of columns would compute the small operand again.
// CHECK-LABEL: @left_of_many_columns
// CHECK: treadle.neg
// CHECK: treadle.fusion
// CHECK: treadle.contract
func.func @left_of_many_columns(%q: tensor<37x67xi8>, %w: tensor<67x521xf32>) -> tensor<37x521xf32> {
  %0 = treadle.convert %q : tensor<37x67xi8> -> tensor<37x67xf32>
  %1 = treadle.neg %0 : tensor<37x67xf32>
  %2 = treadle.contract %1 [0, 2], %w [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x521xf32>) -> tensor<37x521xf32>
  return %2 : tensor<37x521xf32>
}

// CHECK-LABEL: @costly_unpacking
// CHECK: treadle.exp
// CHECK: treadle.fusion
// CHECK: treadle.contract
func.func @costly_unpacking(%x: tensor<37x67xf32>, %q: tensor<67x131xi8>) -> tensor<37x131xf32> {
  %0 = treadle.convert %q : tensor<67x131xi8> -> tensor<67x131xf32>
  %1 = treadle.exp %0 : tensor<67x131xf32>
  %2 = treadle.contract %x [0, 2], %1 [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x131xf32>) -> tensor<37x131xf32>
  return %2 : tensor<37x131xf32>
}

// CHECK-LABEL: @nothing_saved
// CHECK: treadle.neg
// CHECK: treadle.fusion
// CHECK: treadle.contract
func.func @nothing_saved(%x: tensor<37x67xf32>, %q: tensor<67x131xi32>) -> tensor<37x131xf32> {
  %0 = treadle.convert %q : tensor<67x131xi32> -> tensor<67x131xf32>
  %1 = treadle.neg %0 : tensor<67x131xf32>
  %2 = treadle.contract %x [0, 2], %1 [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x131xf32>) -> tensor<37x131xf32>
  return %2 : tensor<37x131xf32>
}

// CHECK-LABEL: @masks
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.fusion
// CHECK: return
func.func @masks(%a: tensor<37x67xf32>, %b: tensor<67x131xf32>, %n: tensor<i32>) -> tensor<37x131xf32> {
  %0 = treadle.iota dimension 0 : tensor<67xi32>
  %1 = treadle.broadcast %n dimensions [] : tensor<i32> -> tensor<67xi32>
  %2 = treadle.compare lt %0, %1 : tensor<67xi32>
  %3 = treadle.broadcast %2 dimensions [1] : tensor<67xi1> -> tensor<37x67xi1>
  %4 = treadle.constant dense<0.0> : tensor<37x67xf32>
  %5 = treadle.select %3, %a, %4 : tensor<37x67xf32>
  %6 = treadle.broadcast %2 dimensions [0] : tensor<67xi1> -> tensor<67x131xi1>
  %7 = treadle.constant dense<0.0> : tensor<67x131xf32>
  %8 = treadle.select %6, %b, %7 : tensor<67x131xf32>
  %9 = treadle.contract %5 [0, 2], %8 [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x131xf32>) -> tensor<37x131xf32>
  return %9 : tensor<37x131xf32>
}

// The mask is free in the kernel that stores the operand, which is then read in place.
// CHECK-LABEL: @mask_joins_its_producer
// CHECK: treadle.exp
// CHECK-NOT: treadle.fusion
// CHECK: treadle.select
// CHECK: treadle.fusion
// CHECK: treadle.contract
func.func @mask_joins_its_producer(%a: tensor<37x67xf32>, %b: tensor<67x131xf32>, %n: tensor<i32>) -> tensor<37x131xf32> {
  %0 = treadle.iota dimension 1 : tensor<37x67xi32>
  %1 = treadle.broadcast %n dimensions [] : tensor<i32> -> tensor<37x67xi32>
  %2 = treadle.compare lt %0, %1 : tensor<37x67xi32>
  %3 = treadle.exp %a : tensor<37x67xf32>
  %4 = treadle.constant dense<0.0> : tensor<37x67xf32>
  %5 = treadle.select %2, %3, %4 : tensor<37x67xf32>
  %6 = treadle.contract %5 [0, 2], %b [2, 1] -> [0, 1] : (tensor<37x67xf32>, tensor<67x131xf32>) -> tensor<37x131xf32>
  return %6 : tensor<37x131xf32>
}

// CHECK-LABEL: @left_operand_of_16_bits_is_stored
// CHECK: treadle.sub
// CHECK: treadle.fusion
// CHECK: treadle.sub
// CHECK-NOT: treadle.fusion
// CHECK: treadle.contract
func.func @left_operand_of_16_bits_is_stored(%a: tensor<37x67xui8>, %b: tensor<67x131xi8>) -> tensor<37x131xi32> {
  %0 = treadle.convert %a : tensor<37x67xui8> -> tensor<37x67xi16>
  %1 = treadle.constant dense<3> : tensor<37x67xi16>
  %2 = treadle.sub %0, %1 : tensor<37x67xi16>
  %3 = treadle.convert %b : tensor<67x131xi8> -> tensor<67x131xi16>
  %4 = treadle.constant dense<5> : tensor<67x131xi16>
  %5 = treadle.sub %3, %4 : tensor<67x131xi16>
  %6 = treadle.contract %2 [0, 2], %5 [2, 1] -> [0, 1] : (tensor<37x67xi16>, tensor<67x131xi16>) -> tensor<37x131xi32>
  return %6 : tensor<37x131xi32>
}
