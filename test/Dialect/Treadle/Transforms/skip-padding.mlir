// RUN: treadle-opt %s --treadle-fuse --treadle-skip-padding | FileCheck %s --check-prefixes=CHECK,ENDS
// RUN: treadle-opt %s --treadle-fuse --treadle-skip-padding=ends-sums=false | FileCheck %s --check-prefixes=CHECK,WHOLE

// CHECK-LABEL: @rows_of_a_result
// CHECK: %[[N:.*]] = treadle.fusion (%arg1) : (tensor<1xi64>) -> tensor<i64>
// CHECK: treadle.fusion (%arg0, %[[N]])
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.extents = array<i64: 13, 1, 3, -1>
func.func @rows_of_a_result(%x: tensor<13x3xf32> {treadle.least_shape = array<i64: 1, 3>}, %n: tensor<1xi64>)
    -> (tensor<13x3xf32> {treadle.least_shape = array<i64: 1, 3>}, tensor<1xi64>) {
  %y = treadle.exp %x : tensor<13x3xf32>
  return %y, %n : tensor<13x3xf32>, tensor<1xi64>
}

// CHECK-LABEL: @also_needed_whole
// CHECK-NOT: treadle.extents
func.func @also_needed_whole(%x: tensor<13xf32> {treadle.least_shape = array<i64: 1>}, %n: tensor<1xi64>)
    -> (tensor<13xf32> {treadle.least_shape = array<i64: 1>}, tensor<13xf32>, tensor<1xi64>) {
  %y = treadle.exp %x : tensor<13xf32>
  return %y, %y, %n : tensor<13xf32>, tensor<13xf32>, tensor<1xi64>
}

// A product with zero can be NaN, so a sum ends only where both sides are masked.
// CHECK-LABEL: @sums
// CHECK: treadle.contract
// ENDS-NEXT: treadle.extents = array<i64: 131, {{[0-9]+}}>
// WHOLE-NOT: treadle.extents
// CHECK: treadle.contract
// CHECK-NOT: treadle.extents
func.func @sums(%x: tensor<131xf32> {treadle.least_shape = array<i64: 1>}, %y: tensor<131xf32>, %n: tensor<1xi64>)
    -> (tensor<f32>, tensor<f32>) {
  %positions = treadle.iota dimension 0 : tensor<131xi64>
  %limit = treadle.broadcast %n dimensions [0] : tensor<1xi64> -> tensor<131xi64>
  %inside = treadle.compare lt %positions, %limit : tensor<131xi64>
  %zeros = treadle.constant dense<0.0> : tensor<131xf32>
  %masked = treadle.select %inside, %x, %zeros : tensor<131xf32>
  %both = treadle.contract %masked [0], %masked [0] -> [] : (tensor<131xf32>, tensor<131xf32>) -> tensor<f32>
  %one = treadle.contract %masked [0], %y [0] -> [] : (tensor<131xf32>, tensor<131xf32>) -> tensor<f32>
  return %both, %one : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @stale_extents
// CHECK-NOT: treadle.extents
func.func @stale_extents(%x: tensor<13xf32>, %n: tensor<i64>) -> tensor<13xf32> {
  %y = treadle.fusion (%x, %n) : (tensor<13xf32>, tensor<i64>) -> tensor<13xf32> body(%a: tensor<13xf32>, %b: tensor<i64>) {
    %e = treadle.exp %a : tensor<13xf32>
    treadle.yield %e {treadle.extents = array<i64: 13, 1>} : tensor<13xf32>
  }
  return %y : tensor<13xf32>
}
