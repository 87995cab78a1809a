// RUN: %mlir-opt %s --cse | FileCheck %s

// A branch may use a value from above, but a fusion may not.
// CHECK-LABEL: @regions
// CHECK-NEXT: %[[E:.*]] = treadle.exp %arg0
// CHECK-NEXT: treadle.if
// CHECK-NEXT: treadle.yield %[[E]]
// CHECK: treadle.constant
// CHECK-NEXT: treadle.fusion
// CHECK-NEXT: treadle.constant
func.func @regions(%x: tensor<f32>, %p: tensor<i1>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = treadle.exp %x : tensor<f32>
  %1 = treadle.if %p : (tensor<i1>) -> tensor<f32> {
    %e = treadle.exp %x : tensor<f32>
    treadle.yield %e : tensor<f32>
  } else {
    treadle.yield %0 : tensor<f32>
  }
  %2 = treadle.constant dense<1.0> : tensor<f32>
  %3 = treadle.fusion () : () -> tensor<f32> body() {
    %one = treadle.constant dense<1.0> : tensor<f32>
    treadle.yield %one : tensor<f32>
  }
  return %1, %2, %3 : tensor<f32>, tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @effects_shardings_and_barriers
// CHECK-COUNT-2: treadle.all_reduce
// CHECK-COUNT-2: treadle.external_call
// CHECK-COUNT-2: treadle.exp %arg0
// CHECK-NEXT: treadle.barrier
// CHECK-NEXT: treadle.exp
func.func @effects_shardings_and_barriers(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<f32>
  %1 = treadle.all_reduce add %x groups [[0, 1]] : tensor<f32>
  %2 = treadle.external_call "next" (%x) {has_effects} : (tensor<f32>) -> tensor<f32>
  %3 = treadle.external_call "next" (%x) {has_effects} : (tensor<f32>) -> tensor<f32>
  %4 = treadle.exp %x : tensor<f32>
  %5 = treadle.exp %x {treadle.sharding = [#treadle.sharding<device 1>]} : tensor<f32>
  %again = treadle.barrier (%x) : (tensor<f32>) -> tensor<f32>
  %6 = treadle.exp %again : tensor<f32>
  return %4, %5, %6 : tensor<f32>, tensor<f32>, tensor<f32>
}
