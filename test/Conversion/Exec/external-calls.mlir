// RUN: treadle-opt %s --treadle-simplify --treadle-fuse --treadle-schedule --treadle-plan-buffers | FileCheck %s

// CHECK-LABEL: @pure_calls_are_shared_and_dropped
// CHECK-NEXT: exec.call "f"
// CHECK-NEXT: exec.dispatch
// CHECK-NEXT: }
func.func @pure_calls_are_shared_and_dropped(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = treadle.external_call "f" (%x) : (tensor<4xf32>) -> tensor<4xf32>
  %b = treadle.external_call "f" (%x) : (tensor<4xf32>) -> tensor<4xf32>
  %unused = treadle.external_call "g" (%x) : (tensor<4xf32>) -> tensor<4xf32>
  %r = treadle.add %a, %b : tensor<4xf32>
  return %r : tensor<4xf32>
}

// The second call could have the memory of %e if it waited for the third.
// CHECK-LABEL: @effects_keep_their_number_and_order
// CHECK: exec.call "first"
// CHECK: exec.call "first"
// CHECK: exec.call "second"
// CHECK: exec.call "third"
// CHECK: exec.while
// CHECK: exec.call "each trip"
func.func @effects_keep_their_number_and_order(%x: tensor<4xf32>, %p: tensor<i1>) {
  %e = treadle.exp %x : tensor<4xf32>
  %a = treadle.external_call "first" (%x) {has_effects} : (tensor<4xf32>) -> tensor<4xf32>
  %b = treadle.external_call "first" (%x) {has_effects} : (tensor<4xf32>) -> tensor<4xf32>
  %c = treadle.external_call "second" (%e) {aliases = array<i64: 0>, has_effects} : (tensor<4xf32>) -> tensor<4xf32>
  treadle.external_call "third" (%e) {has_effects} : (tensor<4xf32>) -> ()
  treadle.while () : () -> () cond() {
    treadle.yield %p : tensor<i1>
  } body() {
    treadle.external_call "each trip" (%x) {has_effects} : (tensor<4xf32>) -> ()
    treadle.yield
  }
  return
}

// CHECK-LABEL: @a_dead_operand_is_overwritten
// CHECK-NEXT: exec.dispatch {{.*}} writes(%result1)
// CHECK-NEXT: exec.call "f" reads(%result1) writes(%result0, %result1)
// CHECK-NEXT: }
func.func @a_dead_operand_is_overwritten(%x: tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>) {
  %e = treadle.exp %x : tensor<4xf32>
  %r:2 = treadle.external_call "f" (%e) {aliases = array<i64: -1, 0>} : (tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>)
  return %r#0, %r#1 : tensor<f32>, tensor<4xf32>
}

// CHECK-LABEL: @a_borrowed_operand_is_copied
// CHECK-NEXT: exec.dispatch {{.*}} reads(%arg0) writes(%result0)
// CHECK-NEXT: exec.call "f" reads(%result0) writes(%result0)
func.func @a_borrowed_operand_is_copied(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = treadle.external_call "f" (%x) {aliases = array<i64: 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @a_string_is_the_attribute_config
// CHECK-NEXT: exec.call "f" reads() writes() has_effects config {config = "lower"}
// CHECK-NEXT: exec.call "g" reads() writes() has_effects config {scale = 2.500000e+00 : f32, sizes = array<i32: 1, 2>}
func.func @a_string_is_the_attribute_config() {
  treadle.external_call "f" () {config = "lower", has_effects} : () -> ()
  treadle.external_call "g" () {config = {scale = 2.5 : f32, sizes = array<i32: 1, 2>}, has_effects} : () -> ()
  return
}
