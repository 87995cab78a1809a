// RUN: treadle-opt %s --treadle-cuda-prepare-matmuls | FileCheck %s

// CHECK-LABEL: @large_and_plain
// CHECK-NEXT: treadle.fusion
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: treadle.yield
func.func @large_and_plain(%a: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %0 = treadle.contract %a [0, 2], %a [1, 2] -> [0, 1] : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// No one stride runs through both batch dimensions, so one takes a call for each position.
// CHECK-LABEL: @sixteen_calls
// CHECK-NEXT: treadle.fusion
func.func @sixteen_calls(%q: tensor<17x256x16x64xf32>) -> tensor<17x16x256x256xf32> {
  %0 = treadle.contract %q [0, 2, 1, 4], %q [0, 3, 1, 4] -> [0, 1, 2, 3]
      : (tensor<17x256x16x64xf32>, tensor<17x256x16x64xf32>) -> tensor<17x16x256x256xf32>
  return %0 : tensor<17x16x256x256xf32>
}

// CHECK-LABEL: @too_many_calls
// CHECK-NEXT: treadle.contract
func.func @too_many_calls(%q: tensor<17x256x17x64xf32>) -> tensor<17x17x256x256xf32> {
  %0 = treadle.contract %q [0, 2, 1, 4], %q [0, 3, 1, 4] -> [0, 1, 2, 3]
      : (tensor<17x256x17x64xf32>, tensor<17x256x17x64xf32>) -> tensor<17x17x256x256xf32>
  return %0 : tensor<17x17x256x256xf32>
}

// With 11 x 11 tiles, and not 12 x 12, split-K comes first.
// CHECK-LABEL: @few_tiles
// CHECK-NEXT: treadle.fusion {{.*}} -> tensor<179x179xf32>
// CHECK-NOT: treadle.fusion
func.func @few_tiles(%a: tensor<8191x179xf32>, %b: tensor<8191x173xf32>) -> (tensor<179x179xf32>, tensor<173x173xf32>) {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8191x179xf32>, tensor<8191x179xf32>) -> tensor<179x179xf32>
  %1 = treadle.contract %b [2, 0], %b [2, 1] -> [0, 1] : (tensor<8191x173xf32>, tensor<8191x173xf32>) -> tensor<173x173xf32>
  return %0, %1 : tensor<179x179xf32>, tensor<173x173xf32>
}

// CHECK-LABEL: @one_call
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.reduce
func.func @one_call(%a: tensor<8191x256xf32>) -> tensor<256x256xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8191x256xf32>, tensor<8191x256xf32>) -> tensor<256x256xf32>
  return %0 : tensor<256x256xf32>
}

// CHECK-LABEL: @long_sum
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.contract {{.*}} -> tensor<2x256x256xf32>
// CHECK: treadle.reduce
func.func @long_sum(%a: tensor<8209x256xf32>) -> tensor<256x256xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8209x256xf32>, tensor<8209x256xf32>) -> tensor<256x256xf32>
  return %0 : tensor<256x256xf32>
}

// CHECK-LABEL: @one_call_of_halves
// CHECK-NEXT: treadle.fusion
// CHECK-NOT: treadle.reduce
func.func @one_call_of_halves(%a: tensor<65521x256xbf16>) -> tensor<256x256xbf16> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<65521x256xbf16>, tensor<65521x256xbf16>) -> tensor<256x256xbf16>
  return %0 : tensor<256x256xbf16>
}

// CHECK-LABEL: @long_sum_of_halves
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.contract {{.*}} -> tensor<2x256x256xf32>
// CHECK: treadle.reduce
func.func @long_sum_of_halves(%a: tensor<65537x256xbf16>) -> tensor<256x256xbf16> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<65537x256xbf16>, tensor<65537x256xbf16>) -> tensor<256x256xbf16>
  return %0 : tensor<256x256xbf16>
}
