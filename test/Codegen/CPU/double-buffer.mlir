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

// After two steps of (previous, current), each is back in its own buffer. Only a last, odd step has copies.
// CHECK-LABEL: @multistep
// CHECK: } do {
// CHECK-NEXT: exec.dispatch @[[STEP:.*]] reads(%result{{[01]}}, %result{{[01]}}) writes(%result0)
// CHECK-NEXT: exec.switch
// CHECK: }, {
// CHECK-NEXT: exec.dispatch @[[STEP]] reads(%result{{[01]}}, %result{{[01]}}) writes(%result1)
// CHECK-NEXT: }
// CHECK-NEXT: }
func.func @multistep(%x: !state, %y: !state, %more: tensor<i1>) -> (!state, !state) {
  %0:2 = treadle.while (%x, %y) : (!state, !state) -> (!state, !state) cond(%previous: !state, %current: !state) {
    treadle.yield %more : tensor<i1>
  } body(%previous: !state, %current: !state) {
    %mirrored = treadle.reverse %current dimensions [0] : !state -> !state
    %next = treadle.sub %mirrored, %previous : !state
    treadle.yield %current, %next : !state, !state
  }
  return %0#0, %0#1 : !state, !state
}
