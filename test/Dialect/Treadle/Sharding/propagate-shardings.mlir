// RUN: treadle-opt %s --split-input-file --treadle-propagate-shardings --mlir-print-local-scope | FileCheck %s

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Forwards to the product, sideways to the weights, and backwards from the result.
// CHECK-LABEL: @product
// CHECK-SAME: %arg1: tensor<4x6xf32> {treadle.sharding = #treadle.sharding<{{.*}}, [{}, {"y"}]>, treadle.sharding_origin = loc("result 0"
// CHECK: treadle.contract {{.*}} [{"x"}, {"y"}]>], treadle.sharding_origin = [loc(fused["rows", "result 0"
func.func @product(%a: tensor<8x4xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>} loc("rows"), %b: tensor<4x6xf32>)
    -> (tensor<8x6xf32> {treadle.sharding = #treadle.sharding<#m, [{?}, {"y"}]>}) {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<8x4xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
  return %0 : tensor<8x6xf32>
}

// CHECK-LABEL: @reshape
// CHECK: treadle.reshape {{.*}} [{"x"}, {"y"}]>]{{.*}} -> tensor<2x6xf32>
// CHECK: treadle.reshape %arg0 : tensor<12xf32> -> tensor<3x4xf32>
func.func @reshape(%a: tensor<12xf32> {treadle.sharding = #treadle.sharding<#m, [{"x", "y"}]>}) -> (tensor<2x6xf32>, tensor<3x4xf32>) {
  %0 = treadle.reshape %a : tensor<12xf32> -> tensor<2x6xf32>
  %1 = treadle.reshape %a : tensor<12xf32> -> tensor<3x4xf32>
  return %0, %1 : tensor<2x6xf32>, tensor<3x4xf32>
}

// A closed dimension, a replicated axis and a caller's uneven shard each stop an axis.
// CHECK-LABEL: @limits
// CHECK-SAME: -> (tensor<8xf32> {{.*}} [{}]>}, tensor<8xf32> {{.*}} [{"x"}]>}, tensor<6xf32> {{.*}} [{"x"}]>
// CHECK: treadle.slice {{.*}} [{"x", "y"}]>]
func.func @limits(%a: tensor<8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x", "y"}]>})
    -> (tensor<8xf32> {treadle.sharding = #treadle.sharding<#m, [{}]>},
        tensor<8xf32> {treadle.sharding = #treadle.sharding<#m, [{?}], replicated {"y"}>}, tensor<6xf32>) {
  %0 = treadle.slice %a starts [0] limits [6] strides [1] : tensor<8xf32> -> tensor<6xf32>
  return %a, %a, %0 : tensor<8xf32>, tensor<8xf32>, tensor<6xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2]>

// Backwards out of a call, and then out of the loop around it.
// CHECK-LABEL: @main
// CHECK-SAME: %arg0: tensor<8xf32> {treadle.sharding = #treadle.sharding<{{.*}}, [{"x"}]>, treadle.sharding_origin = loc("inside")}
// CHECK: treadle.while {{.*}} [{"x"}]>]
func.func @main(%a: tensor<8xf32>, %p: tensor<i1>) -> tensor<8xf32> {
  %0 = treadle.while (%a) : (tensor<8xf32>) -> tensor<8xf32> cond(%s: tensor<8xf32>) {
    treadle.yield %p : tensor<i1>
  } body(%s: tensor<8xf32>) {
    %next = func.call @step(%s) : (tensor<8xf32>) -> tensor<8xf32>
    treadle.yield %next : tensor<8xf32>
  }
  return %0 : tensor<8xf32>
}

func.func private @step(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = treadle.constrain %a <#m, [{"x"}]> : tensor<8xf32> loc("inside")
  return %0 : tensor<8xf32>
}

// -----

#line = #treadle.mesh<"line", ["all" = 4]>
#grid = #treadle.mesh<"grid", ["x" = 2, "y" = 2]>

// CHECK-LABEL: @two_meshes
// CHECK-SAME: %arg0: tensor<8xf32> {treadle.sharding = #treadle.sharding<#treadle.mesh<"grid", ["x" = 2, "y" = 2]>, [{"x", "y"}]>}
// CHECK-SAME: -> (tensor<8xf32> {{.*}} [{"x", "y"}]>})
func.func @two_meshes(%a: tensor<8xf32> {treadle.sharding = #treadle.sharding<#line, [{"all"}]>})
    -> (tensor<8xf32> {treadle.sharding = #treadle.sharding<#grid, [{"x", ?}]>}) {
  return %a : tensor<8xf32>
}

// CHECK-LABEL: @alike
// CHECK-SAME: %arg1: tensor<8xf32> {{.*}} [{"y"}]>
func.func @alike(%a: tensor<8xf32> {treadle.sharding = #treadle.sharding<#grid, [{"y"}]>}, %b: tensor<8xf32>) {
  treadle.shard_alike %a group 0 : tensor<8xf32>
  treadle.shard_alike %b group 0 : tensor<8xf32>
  return
}

// CHECK-LABEL: @constant_alike
// CHECK-SAME: -> (tensor<8xf32> {{.*}} [{"y"}]>
func.func @constant_alike(%a: tensor<8xf32> {treadle.sharding = #treadle.sharding<#grid, [{"y"}]>}) -> tensor<8xf32> {
  %zeros = treadle.constant dense<0.0> : tensor<8xf32>
  treadle.shard_alike %a group 0 : tensor<8xf32>
  treadle.shard_alike %zeros group 0 : tensor<8xf32>
  return %zeros : tensor<8xf32>
}
