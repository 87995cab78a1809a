// RUN: %mlir-opt %s --loop-invariant-code-motion | FileCheck %s

// CHECK-LABEL: @hoisted
// CHECK-NEXT: treadle.neg
// CHECK-NEXT: treadle.reduce
// CHECK: treadle.if
// CHECK: treadle.external_call "pure"
// CHECK-NEXT: treadle.while
// CHECK-NEXT: treadle.compare
// CHECK: body
// CHECK-NEXT: treadle.add
// CHECK-NEXT: treadle.yield
func.func @hoisted(%x: tensor<f32>, %all: tensor<4xf32>, %p: tensor<i1>) -> tensor<f32> {
  %r = treadle.while (%x) : (tensor<f32>) -> tensor<f32> cond(%state: tensor<f32>) {
    %limit = treadle.neg %x : tensor<f32>
    %more = treadle.compare lt %state, %limit : tensor<f32>
    treadle.yield %more : tensor<i1>
  } body(%state: tensor<f32>) {
    %0 = treadle.reduce (%all) inits (%x) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> body(%a: tensor<f32>, %b: tensor<f32>) {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    }
    %1 = treadle.if %p : (tensor<i1>) -> tensor<f32> {
      treadle.yield %0 : tensor<f32>
    } else {
      treadle.yield %x : tensor<f32>
    }
    %2 = treadle.external_call "pure" (%1) : (tensor<f32>) -> tensor<f32>
    %next = treadle.add %state, %2 : tensor<f32>
    treadle.yield %next : tensor<f32>
  }
  return %r : tensor<f32>
}

// All of these have invariant operands. The inner loop stays because it may never end.
// CHECK-LABEL: @kept
// CHECK-NEXT: treadle.while
// CHECK: body
// CHECK-NEXT: treadle.all_reduce
// CHECK-NEXT: treadle.external_call
// CHECK-NEXT: treadle.barrier
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.while
func.func @kept(%x: tensor<f32>, %p: tensor<i1>) {
  treadle.while () : () -> () cond() {
    treadle.yield %p : tensor<i1>
  } body() {
    %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<f32>
    treadle.external_call "print" (%x) {has_effects} : (tensor<f32>) -> ()
    %1 = treadle.barrier (%x) : (tensor<f32>) -> tensor<f32>
    %2 = treadle.exp %1 : tensor<f32>
    treadle.while () : () -> () cond() {
      treadle.yield %p : tensor<i1>
    } body() {
      treadle.yield
    }
    treadle.yield
  }
  return
}
