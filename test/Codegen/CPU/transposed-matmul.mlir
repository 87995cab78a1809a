// A transposed A is packed a block at a time.

// RUN: rm -rf %t && split-file %s %t
// DEFINE: %{emit} = treadle-compile --emit kernels -o - --target-cpu haswell

// The next block is prefetched unless A fits in L2. Here, B and the result are too small to be prefetched.
// RUN: %{emit} %t/large | FileCheck %s --check-prefix=LARGE
// RUN: %{emit} %t/small | FileCheck %s --check-prefix=SMALL --implicit-check-not=llvm.intr.prefetch
// LARGE: llvm.intr.prefetch
// SMALL: llvm.call @matmul_

// B is packed for each block too, so four blocks are enough: each has 4 panels of B by 4 slabs of A.
// RUN: %{emit} %t/gradient | FileCheck %s --check-prefix=BLOCKS
// BLOCKS: units = 64, {{.*}} units_per_block = 16>

//--- large
func.func @main(%a: tensor<1009x1021xf32>, %b: tensor<1009x13xf32>) -> tensor<1021x13xf32> {
  %0 = treadle.contract %a [2, 0], %b [2, 1] -> [0, 1] : (tensor<1009x1021xf32>, tensor<1009x13xf32>) -> tensor<1021x13xf32>
  return %0 : tensor<1021x13xf32>
}

//--- small
func.func @main(%a: tensor<307x131xf32>, %b: tensor<307x13xf32>) -> tensor<131x13xf32> {
  %0 = treadle.contract %a [2, 0], %b [2, 1] -> [0, 1] : (tensor<307x131xf32>, tensor<307x13xf32>) -> tensor<131x13xf32>
  return %0 : tensor<131x13xf32>
}

//--- gradient
func.func @main(%a: tensor<509x96xf32>, %b: tensor<509x256xf32>) -> tensor<96x256xf32> {
  %0 = treadle.contract %a [2, 0], %b [2, 1] -> [0, 1] : (tensor<509x96xf32>, tensor<509x256xf32>) -> tensor<96x256xf32>
  return %0 : tensor<96x256xf32>
}
