// RUN: treadle-opt %s --split-input-file --treadle-pack-weights | FileCheck %s

// CHECK: @main(%[[W:.*]]: tensor<3x5x4xf32> {treadle.layout = array<i64: 2, 0, 1>, treadle.weight = tensor<5x12xf32>})
// CHECK-NEXT: return %[[W]]
func.func @main(%w: tensor<5x12xf32> {treadle.weight = tensor<5x12xf32>}) -> tensor<3x5x4xf32> {
  %0 = treadle.reshape %w : tensor<5x12xf32> -> tensor<5x3x4xf32>
  %1 = treadle.transpose %0 permutation [1, 0, 2] : tensor<5x3x4xf32> -> tensor<3x5x4xf32>
  return %1 : tensor<3x5x4xf32>
}

// -----

// A weight that is also read as it is gets a second argument, before the sizes.
// CHECK: @main(%[[W:.*]]: tensor<2x3xf32> {treadle.name = "w", treadle.weight = tensor<2x3xf32>}, %{{.*}}: tensor<4xf32>
// CHECK-SAME: %[[PACKED:[^:]*]]: tensor<3x2xf32> {treadle.layout = array<i64: 0, 1>, treadle.name = "w", treadle.weight = tensor<2x3xf32>}, %{{.*}}: tensor<1xi64>)
// CHECK-NEXT: return %[[W]], %[[PACKED]]
func.func @main(%w: tensor<2x3xf32> {treadle.name = "w", treadle.weight = tensor<2x3xf32>},
                %x: tensor<4xf32> {treadle.least_shape = array<i64: 1>}, %sizes: tensor<1xi64>) -> (tensor<2x3xf32>, tensor<3x2xf32>) {
  %0 = treadle.transpose %w permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  return %w, %0 : tensor<2x3xf32>, tensor<3x2xf32>
}

// -----

// No layout describes the second transpose, and an argument that is not a weight has to keep its own.
// CHECK: @main(%{{.*}}: tensor<3x2xf32> {treadle.layout = array<i64: 0, 1>
// CHECK-COUNT-2: treadle.transpose
// CHECK-NOT: treadle.transpose
func.func @main(%w: tensor<2x3xf32> {treadle.weight = tensor<2x3xf32>}, %x: tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<3x2xf32>) {
  %0 = treadle.transpose %w permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = treadle.reshape %0 : tensor<3x2xf32> -> tensor<2x3xf32>
  %2 = treadle.transpose %1 permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %3 = treadle.transpose %x permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  return %2, %3 : tensor<3x2xf32>, tensor<3x2xf32>
}
