// RUN: treadle-opt %s --treadle-fuse --treadle-schedule --treadle-plan-buffers | FileCheck %s
// RUN: not treadle-opt %s --treadle-plan-buffers 2>&1 | FileCheck %s --check-prefix=UNFUSED
// UNFUSED: 'treadle.contract' op must be in a fusion before buffers are planned

// The first temporary is dead when the third is made. Equal fusions share a kernel.
// CHECK-LABEL: @arena_is_reused
// CHECK-SAME: arena 8192
// CHECK-NEXT: %[[A:.*]] = exec.temporary offset [[FIRST:[0-9]+]] : tensor<32x32xf32>
// CHECK-NEXT: exec.dispatch @kernel_0 reads(%arg0) writes(%[[A]])
// CHECK-NEXT: %[[B:.*]] = exec.temporary
// CHECK-NEXT: exec.dispatch @kernel_1 reads(%[[A]], %arg0) writes(%[[B]])
// CHECK-NEXT: %[[C:.*]] = exec.temporary offset [[FIRST]] :
// CHECK-NEXT: exec.dispatch @kernel_1 reads(%[[B]], %arg0) writes(%[[C]])
// CHECK-NEXT: exec.dispatch @kernel_1 reads(%[[C]], %arg0) writes(%result0)
!matrix = tensor<32x32xf32>
func.func @arena_is_reused(%x: !matrix) -> !matrix {
  %0 = treadle.contract %x [0, 2], %x [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %1 = treadle.contract %0 [0, 2], %x [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %2 = treadle.contract %1 [0, 2], %x [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %3 = treadle.contract %2 [0, 2], %x [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  return %3 : !matrix
}

// An argument is borrowed, so it is copied once, and the loop updates the copy.
// CHECK-LABEL: @loop_updates_in_place
// CHECK-SAME: arena 0
// CHECK-NEXT: exec.dispatch {{.*}} reads(%arg0) writes(%result0)
// CHECK-NEXT: exec.while {
// CHECK-NEXT: exec.condition %arg3
// CHECK-NEXT: } do {
// CHECK-NEXT: exec.dispatch {{.*}} reads(%result0, {{.*}}) writes(%result0)
// CHECK-NEXT: }
func.func @loop_updates_in_place(%x: tensor<64xf32>, %u: tensor<8xf32>, %i: tensor<i32>, %more: tensor<i1>)
    -> tensor<64xf32> {
  %0 = treadle.while (%x) : (tensor<64xf32>) -> tensor<64xf32> cond(%s: tensor<64xf32>) {
    treadle.yield %more : tensor<i1>
  } body(%s: tensor<64xf32>) {
    %next = treadle.dynamic_update_slice %s[%i], %u : (tensor<64xf32>, tensor<8xf32>, tensor<i32>) -> tensor<64xf32>
    treadle.yield %next : tensor<64xf32>
  }
  return %0 : tensor<64xf32>
}

// Reading the state in another order rules out writing over it.
// CHECK-LABEL: @loop_that_cannot_be_in_place
// CHECK: } do {
// CHECK-NEXT: %[[NEXT:.*]] = exec.temporary offset 0
// CHECK-NEXT: exec.dispatch {{.*}} reads(%result0) writes(%[[NEXT]])
// CHECK-NEXT: exec.dispatch {{.*}} reads(%[[NEXT]]) writes(%result0)
func.func @loop_that_cannot_be_in_place(%x: tensor<64xf32>, %more: tensor<i1>) -> tensor<64xf32> {
  %0 = treadle.while (%x) : (tensor<64xf32>) -> tensor<64xf32> cond(%s: tensor<64xf32>) {
    treadle.yield %more : tensor<i1>
  } body(%s: tensor<64xf32>) {
    %next = treadle.reverse %s dimensions [0] : tensor<64xf32> -> tensor<64xf32>
    treadle.yield %next : tensor<64xf32>
  }
  return %0 : tensor<64xf32>
}

// CHECK-LABEL: @result_returned_twice
// CHECK-NEXT: reads(%arg0) writes(%result0)
// CHECK-NEXT: reads(%result0) writes(%result1)
func.func @result_returned_twice(%x: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = treadle.exp %x : tensor<64xf32>
  return %0, %0 : tensor<64xf32>, tensor<64xf32>
}

// The `else` region comes first, as false is 0. The barrier leaves no trace.
// CHECK-LABEL: @branch
// CHECK-NEXT: exec.switch %arg1 {
// CHECK-NEXT: reads(%arg2) writes(%result0)
// CHECK-NEXT: }, {
// CHECK-NEXT: reads(%arg0) writes(%result0)
func.func @branch(%x: tensor<64xf32>, %p: tensor<i1>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %kept = treadle.barrier (%x) : (tensor<64xf32>) -> tensor<64xf32>
  %0 = treadle.if %p : (tensor<i1>) -> tensor<64xf32> {
    treadle.yield %kept : tensor<64xf32>
  } else {
    treadle.yield %y : tensor<64xf32>
  }
  return %0 : tensor<64xf32>
}
