// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(func.func(treadle-simplify,treadle-fuse))' | FileCheck %s

// CHECK: treadle.fusion
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.add
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = treadle.exp %x : tensor<4xf32>
  %b = treadle.exp %x : tensor<4xf32>
  %sum = treadle.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}
