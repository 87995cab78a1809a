// RUN: treadle-opt %s --treadle-fuse --treadle-cpu-double-buffer --treadle-plan-buffers | FileCheck %s

!state = tensor<65536xf32>

// The first step writes to the arena and the second writes back. Only a last, odd step is copied.
// CHECK-LABEL: @mirror
// CHECK: } do {
// CHECK-NEXT: %[[HALFWAY:.*]] = exec.temporary
// CHECK-NEXT: exec.dispatch @[[STEP:.*]] reads(%result0) writes(%[[HALFWAY]])
// CHECK-NEXT: exec.switch
// CHECK-NEXT: exec.dispatch @{{.*}} reads(%[[HALFWAY]]) writes(%result0)
// CHECK-NEXT: }, {
// CHECK-NEXT: exec.dispatch @[[STEP]] reads(%[[HALFWAY]]) writes(%result0)
// CHECK-NEXT: }
// CHECK-NEXT: }
func.func @mirror(%x: !state, %more: tensor<i1>) -> !state {
  %0 = treadle.while (%x) : (!state) -> !state cond(%s: !state) {
    treadle.yield %more : tensor<i1>
  } body(%s: !state) {
    %next = treadle.reverse %s dimensions [0] : !state -> !state
    treadle.yield %next : !state
  }
  return %0 : !state
}

// CHECK-LABEL: @in_place
// CHECK-NOT: exec.switch
func.func @in_place(%x: !state, %more: tensor<i1>) -> !state {
  %0 = treadle.while (%x) : (!state) -> !state cond(%s: !state) {
    treadle.yield %more : tensor<i1>
  } body(%s: !state) {
    %next = treadle.exp %s : !state
    treadle.yield %next : !state
  }
  return %0 : !state
}
