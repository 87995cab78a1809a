// Weights that are bound once get the widest panels that divide their columns.

// RUN: treadle-opt %s --treadle-choose-layouts=panel-bytes=256 | FileCheck %s

// CHECK-LABEL: @three_vectors
// CHECK: treadle.transpose {{.*}} -> tensor<3x37x48xf32>
func.func @three_vectors(%a: tensor<13x37xf32>, %w: tensor<144x37xf32> {treadle.weight = tensor<144x37xf32>}) -> tensor<13x144xf32> {
  %0 = treadle.contract %a [0, 2], %w [1, 2] -> [0, 1] : (tensor<13x37xf32>, tensor<144x37xf32>) -> tensor<13x144xf32>
  return %0 : tensor<13x144xf32>
}

// CHECK-LABEL: @two_vectors
// CHECK: treadle.transpose {{.*}} -> tensor<5x37x32xf32>
func.func @two_vectors(%a: tensor<13x37xf32>, %w: tensor<37x160xf32> {treadle.weight = tensor<37x160xf32>}) -> tensor<13x160xf32> {
  %0 = treadle.contract %a [0, 2], %w [2, 1] -> [0, 1] : (tensor<13x37xf32>, tensor<37x160xf32>) -> tensor<13x160xf32>
  return %0 : tensor<13x160xf32>
}

// One vector is too narrow, so these are only transposed.
// CHECK-LABEL: @one_panel
// CHECK: treadle.transpose {{.*}} -> tensor<1x37x80xf32>
func.func @one_panel(%a: tensor<13x37xf32>, %w: tensor<80x37xf32> {treadle.weight = tensor<80x37xf32>}) -> tensor<13x80xf32> {
  %0 = treadle.contract %a [0, 2], %w [1, 2] -> [0, 1] : (tensor<13x37xf32>, tensor<80x37xf32>) -> tensor<13x80xf32>
  return %0 : tensor<13x80xf32>
}

// CHECK-LABEL: @in_order
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: return
func.func @in_order(%a: tensor<13x37xf32>, %w: tensor<37x67xf32> {treadle.weight = tensor<37x67xf32>}) -> tensor<13x67xf32> {
  %0 = treadle.contract %a [0, 2], %w [2, 1] -> [0, 1] : (tensor<13x37xf32>, tensor<37x67xf32>) -> tensor<13x67xf32>
  return %0 : tensor<13x67xf32>
}
