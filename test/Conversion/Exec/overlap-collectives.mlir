// RUN: treadle-opt %s --treadle-fuse --treadle-plan-buffers | FileCheck %s --implicit-check-not=finish_collective
// RUN: treadle-opt %s --treadle-fuse --treadle-plan-buffers=arena-limit=100000 | not grep slot

module attributes {treadle.replicas = 2} {
// Each weight arrives while the one before it is used. The first has nothing to overlap.
// CHECK-LABEL: exec.program @layers
// CHECK: exec.call "treadle.all_gather" {{.*}} group_size = 2 : i64} :
// CHECK: exec.call "treadle.all_gather" {{.*}}slot = 1
// CHECK: exec.dispatch
// CHECK: exec.call "treadle.finish_collective" {{.*}}slot = 1
// CHECK: exec.call "treadle.all_gather" {{.*}}slot = 0
// CHECK: exec.dispatch
// CHECK: exec.call "treadle.finish_collective" {{.*}}slot = 0
// CHECK: exec.dispatch
func.func @layers(%x: tensor<2062xf32>, %u: tensor<1031xf32>, %v: tensor<1031xf32>, %w: tensor<1031xf32>) -> tensor<2062xf32> {
  %0 = treadle.all_gather %u dimension 0 groups [[0, 1]] : tensor<1031xf32> -> tensor<2062xf32>
  %1 = treadle.mul %x, %0 : tensor<2062xf32>
  %2 = treadle.barrier(%1) : (tensor<2062xf32>) -> tensor<2062xf32>
  %3 = treadle.all_gather %v dimension 0 groups [[0, 1]] : tensor<1031xf32> -> tensor<2062xf32>
  %4 = treadle.mul %2, %3 : tensor<2062xf32>
  %5 = treadle.barrier(%4) : (tensor<2062xf32>) -> tensor<2062xf32>
  %6 = treadle.all_gather %w dimension 0 groups [[0, 1]] : tensor<1031xf32> -> tensor<2062xf32>
  %7 = treadle.mul %5, %6 : tensor<2062xf32>
  return %7 : tensor<2062xf32>
}

// The kernel in between would overwrite the operand, which dies there, if the finish did not keep it.
// CHECK-LABEL: exec.program @operand_is_kept
// CHECK: exec.call "treadle.all_gather" reads(%[[SENT:[0-9]+]])
// CHECK-NOT: writes(%[[SENT]])
// CHECK: exec.call "treadle.finish_collective"
func.func @operand_is_kept(%x: tensor<1031xf32>) -> (tensor<2062xf32>, tensor<1031xf32>) {
  %0 = treadle.exp %x : tensor<1031xf32>
  %1 = treadle.barrier(%0) : (tensor<1031xf32>) -> tensor<1031xf32>
  %2 = treadle.all_gather %1 dimension 0 groups [[0, 1]] : tensor<1031xf32> -> tensor<2062xf32>
  %3 = treadle.tanh %1 : tensor<1031xf32>
  %4 = treadle.barrier(%3) : (tensor<1031xf32>) -> tensor<1031xf32>
  %5 = treadle.reverse %4 dimensions [0] : tensor<1031xf32> -> tensor<1031xf32>
  return %2, %5 : tensor<2062xf32>, tensor<1031xf32>
}

// The kernel that takes the sum is small, so it moves below the other.
// CHECK-LABEL: exec.program @mean
// CHECK: exec.call "treadle.all_reduce" {{.*}}slot = 0
// CHECK-NEXT: exec.dispatch {{.*}} reads(%arg1)
// CHECK-NEXT: exec.call "treadle.finish_collective"
// CHECK-NEXT: exec.dispatch
func.func @mean(%x: tensor<1021xf32>, %y: tensor<1031xf32>) -> (tensor<1021xf32>, tensor<1031xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<1021xf32>
  %1 = treadle.neg %0 : tensor<1021xf32>
  %2 = treadle.exp %y : tensor<1031xf32>
  return %1, %2 : tensor<1021xf32>, tensor<1031xf32>
}

// The sum is made in place, so it stays below the other reader, and needs no copy.
// CHECK-LABEL: exec.program @in_place
// CHECK-NEXT: exec.dispatch
// CHECK-NEXT: exec.dispatch
// CHECK-NEXT: exec.call "treadle.all_reduce"
func.func @in_place(%x: tensor<1031xf32>) -> (tensor<1031xf32>, tensor<1031xf32>) {
  %0 = treadle.exp %x : tensor<1031xf32>
  %1 = treadle.barrier(%0) : (tensor<1031xf32>) -> tensor<1031xf32>
  %2 = treadle.tanh %1 : tensor<1031xf32>
  %3 = treadle.all_reduce add %1 groups [[0, 1]] : tensor<1031xf32>
  return %2, %3 : tensor<1031xf32>, tensor<1031xf32>
}

// CHECK-LABEL: exec.program @another_effect
func.func @another_effect(%x: tensor<1031xf32>) -> (tensor<1031xf32>, tensor<1031xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<1031xf32>
  treadle.external_call "print" (%x) {has_effects} : (tensor<1031xf32>) -> ()
  %1 = treadle.exp %x : tensor<1031xf32>
  return %0, %1 : tensor<1031xf32>, tensor<1031xf32>
}
}
