// RUN: treadle-opt %s --treadle-extract-sort-keys | FileCheck %s

// CHECK-LABEL: @by_magnitude(
// CHECK-SAME: %[[X:.*]]: tensor<2000xf32>)
// CHECK: %[[KEY:.*]] = treadle.abs %[[X]] : tensor<2000xf32>
// CHECK: %[[SORTED:.*]]:2 = treadle.sort (%[[KEY]], %[[X]])
// CHECK-NEXT: treadle.compare gt
// CHECK: return %[[SORTED]]#1
func.func @by_magnitude(%x: tensor<2000xf32>) -> tensor<2000xf32> {
  %0 = treadle.sort (%x) dimension 0 : (tensor<2000xf32>) -> tensor<2000xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %1 = treadle.abs %a : tensor<f32>
    %2 = treadle.abs %b : tensor<f32>
    %3 = treadle.compare gt %1, %2 : tensor<f32>
    treadle.yield %3 : tensor<i1>
  }
  return %0 : tensor<2000xf32>
}

// CHECK-LABEL: @total_order
// CHECK: treadle.sort {{.*}} (tensor<2000xi16>, tensor<2000xf16>) -> (tensor<5xi16>, tensor<5xf16>)
// CHECK-NEXT: treadle.compare lt {{[^ ]*}}, {{[^ ]*}} : tensor<i16>
func.func @total_order(%x: tensor<2000xf16>) -> tensor<5xf16> {
  %0 = treadle.sort (%x) dimension 0 : (tensor<2000xf16>) -> tensor<5xf16>
      comparator(%a: tensor<f16>, %b: tensor<f16>) {
    %1 = treadle.compare lt %a, %b total_order : tensor<f16>
    treadle.yield %1 : tensor<i1>
  }
  return %0 : tensor<5xf16>
}

// CHECK-LABEL: @sides_differ
// CHECK-NEXT: treadle.sort (%arg0) dimension
func.func @sides_differ(%x: tensor<2000xf32>) -> tensor<2000xf32> {
  %0 = treadle.sort (%x) dimension 0 : (tensor<2000xf32>) -> tensor<2000xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %1 = treadle.abs %a : tensor<f32>
    %2 = treadle.neg %b : tensor<f32>
    %3 = treadle.compare lt %1, %2 : tensor<f32>
    treadle.yield %3 : tensor<i1>
  }
  return %0 : tensor<2000xf32>
}
