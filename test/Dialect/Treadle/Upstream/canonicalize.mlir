// RUN: %mlir-opt %s --canonicalize --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @transposes_cancel
// CHECK-NEXT: return %arg0
func.func @transposes_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = treadle.transpose %x permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = treadle.transpose %0 permutation [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @arithmetic_keeps_its_location
// CHECK-NEXT: treadle.mul %arg0, %arg0 : tensor<3xf32> loc("square")
// CHECK-NEXT: treadle.broadcast
func.func @arithmetic_keeps_its_location(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %two = treadle.constant dense<2.0> : tensor<2x3xf32>
  %rows = treadle.broadcast %x dimensions [1] : tensor<3xf32> -> tensor<2x3xf32>
  %0 = treadle.pow %rows, %two : tensor<2x3xf32> loc("square")
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @control
// CHECK-NEXT: treadle.while (%arg0) :
// CHECK: body
// CHECK-NEXT: treadle.add %{{.*}}, %arg1
// CHECK-NEXT: treadle.yield
func.func @control(%x: tensor<f32>, %step: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %true = treadle.constant dense<true> : tensor<i1>
  %r:2 = treadle.while (%x, %step) : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>) cond(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %p : tensor<i1>
  } body(%a: tensor<f32>, %b: tensor<f32>) {
    %next = treadle.if %true : (tensor<i1>) -> tensor<f32> {
      %sum = treadle.add %a, %b : tensor<f32>
      treadle.yield %sum : tensor<f32>
    } else {
      treadle.yield %a : tensor<f32>
    }
    treadle.yield %next, %b : tensor<f32>, tensor<f32>
  }
  return %r#0 : tensor<f32>
}

// The unused result still ties its operand, and nothing is seen through the barrier.
// CHECK-LABEL: @barrier
// CHECK-NEXT: treadle.transpose
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.barrier (%0, %1)
// CHECK-NEXT: treadle.transpose
func.func @barrier(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = treadle.transpose %x permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = treadle.exp %x : tensor<2x3xf32>
  %2:2 = treadle.barrier (%0, %1) : (tensor<3x2xf32>, tensor<2x3xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>)
  %3 = treadle.transpose %2#0 permutation [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

#pinned = #treadle.sharding<device 1>

// Without its sharding, each of these ops would be removed or rebuilt.
// CHECK-LABEL: @shardings_stay
// CHECK: treadle.transpose {{.*}}<device 1>
// CHECK-NEXT: treadle.transpose
// CHECK-NEXT: treadle.reshape {{.*}}<device 1>
// CHECK-NEXT: treadle.mul {{.*}}<device 1>
// CHECK-NEXT: treadle.concatenate {{.*}}<device 1>
// CHECK-NEXT: treadle.pad {{.*}}<device 1>
// CHECK-NEXT: treadle.dynamic_update_slice {{.*}}<device 1>
// CHECK-NEXT: treadle.if {{.*}}<device 1>{{.*}}<device 1>
func.func @shardings_stay(%x: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>, %p: tensor<i1>) -> tensor<2x3xf32> {
  %one = treadle.constant dense<1.0> : tensor<2x3xf32>
  %0 = treadle.transpose %x permutation [1, 0] {treadle.sharding = [#pinned]} : tensor<2x3xf32> -> tensor<3x2xf32>
  %1 = treadle.transpose %0 permutation [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %2 = treadle.reshape %1 {treadle.sharding = [#pinned]} : tensor<2x3xf32> -> tensor<2x3xf32>
  %3 = treadle.mul %2, %one {treadle.sharding = [#pinned]} : tensor<2x3xf32>
  %4 = treadle.concatenate %3 dimension 0 {treadle.sharding = [#pinned]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %5 = treadle.pad %4, %s low [0, 0] high [0, 0] interior [0, 0] {treadle.sharding = [#pinned]} : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %6 = treadle.dynamic_update_slice %x[%i, %i], %5 {treadle.sharding = [#pinned]} : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  %7:2 = treadle.if %p {treadle.sharding = [#pinned, #pinned]} : (tensor<i1>) -> (tensor<2x3xf32>, tensor<f32>) {
    treadle.yield %6, %s : tensor<2x3xf32>, tensor<f32>
  } else {
    treadle.yield %x, %s : tensor<2x3xf32>, tensor<f32>
  }
  return %7#0 : tensor<2x3xf32>
}

// CHECK-LABEL: @unused_effects_stay
// CHECK-NEXT: treadle.all_reduce
// CHECK-NEXT: treadle.external_call "kept"
// CHECK-NEXT: return
func.func @unused_effects_stay(%x: tensor<f32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<f32>
  %1 = treadle.external_call "dropped" (%x) : (tensor<f32>) -> tensor<f32>
  %2 = treadle.external_call "kept" (%x) {has_effects} : (tensor<f32>) -> tensor<f32>
  return
}

// Our pattern for empty results must not touch an op of another dialect.
// CHECK-LABEL: @other_dialects
// CHECK-NOT: treadle.constant
// CHECK: tensor.empty
func.func @other_dialects(%x: tensor<f32>) -> (tensor<0xf32>, tensor<f32>) {
  %0 = tensor.empty() : tensor<0xf32>
  %1 = treadle.exp %x : tensor<f32>
  return %0, %1 : tensor<0xf32>, tensor<f32>
}
