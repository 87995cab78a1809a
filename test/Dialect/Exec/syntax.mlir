// Each form survives printing, the generic syntax, bytecode and upstream's clean-ups.
// RUN: treadle-opt %s | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --mlir-print-op-generic | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --emit-bytecode | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --canonicalize --cse | FileCheck %s
// RUN: %python %S/../Treadle/IR/Inputs/find_untested.py %S/../../../lib/Dialect/Exec/IR %S

// CHECK: exec.kernel @reverse(%{{.*}}: tensor<32xf32>) {
// CHECK: exec.return %{{.*}} : tensor<32xf32>
exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}

// CHECK: exec.program @main(%arg0: <type = tensor<32xf32>, name = "x:0">, %arg1: <type = tensor<i1>>,
// CHECK-SAME: %arg2: <type = tensor<4x8xf32>, layout = [0, 1], aliases = 0, must_alias = true>)
// CHECK-SAME: -> (%result0: <type = tensor<32xf32>, memory_kind = "pinned_host">) arena 128 attributes {replicas = 2 : i64}
exec.program @main(%x: <type = tensor<32xf32>, name = "x:0">, %flag: <type = tensor<i1>>,
                   %donated: <type = tensor<4x8xf32>, layout = [0, 1], aliases = 0, must_alias = true>)
    -> (%y: <type = tensor<32xf32>, memory_kind = "pinned_host">) arena 128 attributes {replicas = 2} {
  // CHECK-NEXT: %[[C:.*]] = exec.constant dense<1.500000e+00> : tensor<32xf32>
  %c = exec.constant dense<1.5> : tensor<32xf32>
  // CHECK-NEXT: %[[T:.*]] = exec.temporary offset 0 : tensor<32xf32>
  %t = exec.temporary offset 0 : tensor<32xf32>
  // CHECK-NEXT: exec.dispatch @reverse reads(%[[C]]) writes(%[[T]])
  exec.dispatch @reverse reads(%c) writes(%t)
  // CHECK-NEXT: exec.while {
  // CHECK-NEXT: exec.condition %arg1
  exec.while {
    exec.condition %flag
  } do {
    // CHECK: exec.call "f" reads(%[[T]]) writes(%result0) has_effects config {n = 3 : i64}
    // CHECK-SAME: : (tensor<16xcomplex<f32>>) -> tensor<32xf32>
    exec.call "f" reads(%t) writes(%y) has_effects config {n = 3} : (tensor<16xcomplex<f32>>) -> tensor<32xf32>
  }
  // CHECK: exec.repeat 3 {
  exec.repeat 3 {
    // The first temporary is dead, so its memory is free.
    %u = exec.temporary offset 0 : tensor<32xf32>
    exec.dispatch @reverse reads(%x) writes(%u)
    // CHECK: exec.switch %arg1 {
    // CHECK-NEXT: }, {
    exec.switch %flag {
    }, {
      exec.dispatch @reverse reads(%u) writes(%y)
    }
  }
}
