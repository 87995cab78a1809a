// RUN: %mlir-opt %s --split-input-file --remove-dead-values --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @unused_result
// CHECK-NEXT: treadle.if %{{.*}} : (tensor<i1>) -> tensor<f32>
// CHECK-NEXT: treadle.yield
func.func @unused_result(%x: tensor<f32>, %y: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %r:2 = treadle.if %p : (tensor<i1>) -> (tensor<f32>, tensor<f32>) {
    %e = treadle.exp %x : tensor<f32>
    treadle.yield %e, %x : tensor<f32>, tensor<f32>
  } else {
    treadle.yield %x, %y : tensor<f32>, tensor<f32>
  }
  return %r#1 : tensor<f32>
}

// -----

// The liveness analysis learns late that the first loop is needed, and does not revisit its condition.
func.func @loop_feeds_loop(%x: tensor<f32>, %n: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{expected cond to yield (tensor<i1>), but got a value that was erased (while_c1)}}
  %step = treadle.while (%x) : (tensor<f32>) -> tensor<f32> cond(%a: tensor<f32>) {
    %more = treadle.compare lt %a, %n : tensor<f32>
    treadle.yield %more : tensor<i1>
  } body(%a: tensor<f32>) {
    %next = treadle.exp %a : tensor<f32>
    treadle.yield %next : tensor<f32>
  }
  %r:2 = treadle.while (%x, %x) : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>) cond(%a: tensor<f32>, %b: tensor<f32>) {
    %more = treadle.compare lt %a, %n : tensor<f32>
    treadle.yield %more : tensor<i1>
  } body(%a: tensor<f32>, %b: tensor<f32>) {
    %next = treadle.add %a, %b : tensor<f32>
    treadle.yield %next, %step : tensor<f32>, tensor<f32>
  }
  return %r#0 : tensor<f32>
}
