// RUN: treadle-opt %s --treadle-plan-buffers --split-input-file --verify-diagnostics | FileCheck %s

// A collective is an op until here. An all-reduce works in place.
// CHECK-LABEL: exec.program @main
// CHECK-SAME: attributes {replicas = 2 : i64}
// CHECK-NEXT: exec.call "treadle.all_gather" reads(%arg0) writes(%result0) has_effects
// CHECK-SAME: config {devices = array<i64: 1, 0>, group_size = 2 : i64}
// CHECK-NEXT: exec.call "treadle.all_reduce" reads(%result0) writes(%result0) has_effects
// CHECK-SAME: reduction = "max"
module attributes {treadle.replicas = 2} {
  func.func @main(%x: tensor<4xf32>) -> tensor<8xf32> {
    %0 = treadle.all_gather %x dimension 0 groups [[1, 0]] : tensor<4xf32> -> tensor<8xf32>
    %1 = treadle.all_reduce max %0 groups [[0, 1]] : tensor<8xf32>
    return %1 : tensor<8xf32>
  }
}

// -----

func.func @main(%x: tensor<3x4xf32>) -> tensor<3x8xf32> {
  // expected-error @below {{must work along dimension 0 before buffers are planned}}
  %0 = treadle.all_gather %x dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

// -----

module attributes {treadle.partitions = 2} {
  // expected-error @below {{must be partitioned before buffers are planned}}
  func.func @main() {
    return
  }
}
