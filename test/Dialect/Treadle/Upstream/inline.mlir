// RUN: %mlir-opt %s --inline --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --implicit-check-not=call{{.}}@

// CHECK-LABEL: func @into_regions
// CHECK: treadle.exp %arg0 {{.*}} loc(callsite("exp" at "first"))
// CHECK: treadle.if
// CHECK-NEXT: treadle.exp {{.*}} loc(callsite("exp" at "second"))
// CHECK: treadle.reduce
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.add
func.func @into_regions(%x: tensor<f32>, %p: tensor<i1>, %all: tensor<4xf32>) -> tensor<f32> {
  %0 = call @leaf(%x) : (tensor<f32>) -> tensor<f32> loc("first")
  %1 = treadle.if %p : (tensor<i1>) -> tensor<f32> {
    %e = func.call @leaf(%0) : (tensor<f32>) -> tensor<f32> loc("second")
    treadle.yield %e : tensor<f32>
  } else {
    treadle.yield %x : tensor<f32>
  }
  %2 = treadle.reduce (%all) inits (%1) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %e = func.call @leaf(%b) : (tensor<f32>) -> tensor<f32>
    %sum = treadle.add %a, %e : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %2 : tensor<f32>
}
func.func private @leaf(%x: tensor<f32>) -> tensor<f32> {
  %0 = treadle.exp %x : tensor<f32> loc("exp")
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @effects_and_shardings
// CHECK-NEXT: treadle.external_call "before"
// CHECK-NEXT: treadle.while
// CHECK: treadle.external_call "inside"
// CHECK: treadle.neg {{.*}}<device 1>
// CHECK-NEXT: treadle.external_call "after"
func.func @effects_and_shardings(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  treadle.external_call "before" () {has_effects} : () -> ()
  %0 = call @loop(%x, %p) : (tensor<f32>, tensor<i1>) -> tensor<f32>
  treadle.external_call "after" () {has_effects} : () -> ()
  return %0 : tensor<f32>
}
func.func private @loop(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  treadle.while () : () -> () cond() {
    treadle.yield %p : tensor<i1>
  } body() {
    treadle.external_call "inside" () {has_effects} : () -> ()
    treadle.yield
  }
  %0 = treadle.neg %x {treadle.sharding = [#treadle.sharding<device 1>]} : tensor<f32>
  return %0 : tensor<f32>
}

// Inlining would lose the sharding of the callee's argument.
// CHECK-LABEL: func @sharded_signature
// CHECK-NEXT: call @pinned
func.func @sharded_signature(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @pinned(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @pinned(%x: tensor<f32> {treadle.sharding = #treadle.sharding<device 1>}) -> tensor<f32> {
  %0 = treadle.exp %x : tensor<f32>
  return %0 : tensor<f32>
}

// A region of the dialect cannot hold a callee of several blocks.
// CHECK-LABEL: func @several_blocks
// CHECK-NEXT: treadle.if
// CHECK-NEXT: call @branching
func.func @several_blocks(%x: tensor<f32>, %p: tensor<i1>, %q: i1) -> tensor<f32> {
  %0 = treadle.if %p : (tensor<i1>) -> tensor<f32> {
    %1 = func.call @branching(%x, %q) : (tensor<f32>, i1) -> tensor<f32>
    treadle.yield %1 : tensor<f32>
  } else {
    treadle.yield %x : tensor<f32>
  }
  return %0 : tensor<f32>
}
func.func private @branching(%x: tensor<f32>, %q: i1) -> tensor<f32> {
  cf.cond_br %q, ^same, ^other
^same:
  return %x : tensor<f32>
^other:
  %0 = treadle.exp %x : tensor<f32>
  return %0 : tensor<f32>
}
