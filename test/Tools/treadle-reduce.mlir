// The script calls a program interesting if it still has a kernel with a `tanh`.
// RUN: treadle-reduce %s --reduction-tree='traversal-mode=0 test=%S/Inputs/has-tanh.sh' -o %t.mlir
// RUN: FileCheck %s < %t.mlir --implicit-check-not=treadle.exp --implicit-check-not=treadle.contract --implicit-check-not=treadle.sin
// CHECK: treadle.tanh

func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = treadle.exp %x : tensor<4x4xf32>
  %1 = treadle.contract %0 [0, 2], %x [2, 1] -> [0, 1] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = treadle.tanh %1 : tensor<4x4xf32>
  %3 = treadle.sin %2 : tensor<4x4xf32>
  return %3 : tensor<4x4xf32>
}
