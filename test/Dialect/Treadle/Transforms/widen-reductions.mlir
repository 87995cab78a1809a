// RUN: treadle-opt %s --treadle-widen-reductions | FileCheck %s

// CHECK-LABEL: @sum
// CHECK: treadle.reduce {{.*}} : (tensor<7xf32>, tensor<f32>) -> tensor<f32>
// CHECK: treadle.convert {{.*}} -> tensor<bf16>
func.func @sum(%x: tensor<7xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<7xbf16>, tensor<bf16>) -> tensor<bf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<bf16>
}

// A maximum is exact.
// CHECK-LABEL: @maximum
// CHECK-NOT: treadle.convert
func.func @maximum(%x: tensor<7xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<7xbf16>, tensor<bf16>) -> tensor<bf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.max %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<bf16>
}

// CHECK-LABEL: @cumulative_sum
// CHECK: treadle.scan {{.*}} -> tensor<7xf64>
func.func @cumulative_sum(%x: tensor<7xf32>, %init: tensor<f32>) -> tensor<7xf32> {
  %0 = treadle.scan (%x) inits (%init) dimension 0 reverse false
      : (tensor<7xf32>, tensor<f32>) -> tensor<7xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<7xf32>
}
