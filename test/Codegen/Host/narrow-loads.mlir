// RUN: treadle-compile %s -o - --target-cpu znver4 --emit llvm-ir | FileCheck %s --implicit-check-not='call {{.*}}masked.load'

// Each piece fills half of a vector, and is loaded without a mask.
// CHECK-COUNT-2: load <4 x float>
func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<8xf32> {
  %0 = treadle.concatenate %x, %y dimension 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %1 = treadle.tanh %0 : tensor<8xf32>
  return %1 : tensor<8xf32>
}
