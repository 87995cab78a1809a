// RUN: treadle-opt %s --treadle-lower-collectives | FileCheck %s

module attributes {treadle.partitions = 2} {
  // CHECK-LABEL: @gather
  // CHECK-NEXT: treadle.reshape
  // CHECK-NEXT: treadle.all_gather {{.*}} dimension 0 {{.*}} : tensor<1x3x4xf32> -> tensor<2x3x4xf32>
  // CHECK-NEXT: treadle.transpose {{.*}} [1, 0, 2]
  // CHECK-NEXT: treadle.reshape {{.*}} -> tensor<3x8xf32>
  func.func @gather(%x: tensor<3x4xf32>) -> tensor<3x8xf32> {
    %0 = treadle.all_gather %x dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x8xf32>
    return %0 : tensor<3x8xf32>
  }

  // CHECK-LABEL: @small_sum
  // CHECK-NEXT: treadle.convert
  // CHECK-NEXT: treadle.all_reduce add {{.*}} : tensor<4xf32>
  // CHECK-NEXT: treadle.convert
  func.func @small_sum(%x: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
    %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<4xf8E5M2>
    return %0 : tensor<4xf8E5M2>
  }

  // CHECK-LABEL: @alone
  // CHECK-NEXT: return %arg0
  func.func @alone(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = treadle.all_reduce add %x groups [[0], [1]] : tensor<4xf32>
    %1 = treadle.permute %0 pairs [[0, 0], [1, 1]] : tensor<4xf32>
    return %1 : tensor<4xf32>
  }
}
