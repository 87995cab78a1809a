// RUN: treadle-opt %s --treadle-cpu-split-scans | FileCheck %s --implicit-check-not=treadle.partial_reduce

// A prime length is padded, where the scan ends.
// CHECK-LABEL: @long
// CHECK: treadle.pad {{.*}} low [1017] high [0]
// CHECK: %[[TOTALS:.*]] = treadle.partial_reduce {{.*}} -> tensor<1024x1xf32>
// CHECK: treadle.scan (%[[TOTALS]]) inits (%arg1) dimension 0 reverse true
// CHECK: treadle.scan {{.*}} dimension 1 reverse true {{.*}} -> tensor<1024x1025xf32>
func.func @long(%x: tensor<1048583xf32>, %init: tensor<f32>) -> tensor<1048583xf32> {
  %0 = treadle.scan (%x) inits (%init) dimension 0 reverse true
      : (tensor<1048583xf32>, tensor<f32>) -> tensor<1048583xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<1048583xf32>
}

// CHECK-LABEL: @short
func.func @short(%x: tensor<1048573xf32>, %init: tensor<f32>) -> tensor<1048573xf32> {
  %0 = treadle.scan (%x) inits (%init) dimension 0 reverse false
      : (tensor<1048573xf32>, tensor<f32>) -> tensor<1048573xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<1048573xf32>
}

// CHECK-LABEL: @many_rows
func.func @many_rows(%x: tensor<8x131101xf32>, %init: tensor<f32>) -> tensor<8x131101xf32> {
  %0 = treadle.scan (%x) inits (%init) dimension 1 reverse false
      : (tensor<8x131101xf32>, tensor<f32>) -> tensor<8x131101xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<8x131101xf32>
}
