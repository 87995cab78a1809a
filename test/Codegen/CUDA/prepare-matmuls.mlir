// RUN: treadle-opt %s --treadle-cuda-prepare-matmuls | FileCheck %s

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

// CHECK-LABEL: @one_call
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.reduce
func.func @one_call(%a: tensor<8191x64xf32>) -> tensor<64x64xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8191x64xf32>, tensor<8191x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

// CHECK-LABEL: @long_sum
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.contract {{.*}} -> tensor<2x64x64xf32>
// CHECK: treadle.reduce
func.func @long_sum(%a: tensor<8209x64xf32>) -> tensor<64x64xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8209x64xf32>, tensor<8209x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}

// CHECK-LABEL: @one_call_of_halves
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.reduce
func.func @one_call_of_halves(%a: tensor<65521x64xbf16>) -> tensor<64x64xbf16> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<65521x64xbf16>, tensor<65521x64xbf16>) -> tensor<64x64xbf16>
  return %0 : tensor<64x64xbf16>
}

// CHECK-LABEL: @long_sum_of_halves
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.contract {{.*}} -> tensor<2x64x64xf32>
// CHECK: treadle.reduce
func.func @long_sum_of_halves(%a: tensor<65537x64xbf16>) -> tensor<64x64xbf16> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<65537x64xbf16>, tensor<65537x64xbf16>) -> tensor<64x64xbf16>
  return %0 : tensor<64x64xbf16>
}
