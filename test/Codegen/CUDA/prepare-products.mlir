// RUN: treadle-opt %s --treadle-cuda-prepare-products | FileCheck %s

// CHECK-LABEL: @large_and_plain
// CHECK-NEXT: treadle.fusion
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: treadle.yield
func.func @large_and_plain(%a: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = treadle.contract %a [0, 2], %a [1, 2] -> [0, 1] : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// No one stride runs through both batch dimensions.
// CHECK-LABEL: @batch_in_two_places
// CHECK-NEXT: treadle.contract
func.func @batch_in_two_places(%q: tensor<8x256x4x64xf32>) -> tensor<8x4x256x256xf32> {
  %0 = treadle.contract %q [0, 2, 1, 4], %q [0, 3, 1, 4] -> [0, 1, 2, 3]
      : (tensor<8x256x4x64xf32>, tensor<8x256x4x64xf32>) -> tensor<8x4x256x256xf32>
  return %0 : tensor<8x4x256x256xf32>
}
