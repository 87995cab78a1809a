// RUN: treadle-opt %s | treadle-opt | FileCheck %s

#mesh = #treadle.mesh<"grid", ["x" = 2, "y" = 2], devices [0, 2, 1, 3]>

// CHECK: #mesh = #treadle.mesh<"grid", ["x" = 2, "y" = 2], devices [0, 2, 1, 3]>
// CHECK: {treadle.sharding = #treadle.sharding<#mesh, [{"x", "y"}, {}]>}
// CHECK-SAME: {treadle.sharding = #treadle.sharding<replicated>}
func.func @main(%x: tensor<4x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x", "y"}, {}]>})
    -> (tensor<4x4xf32> {treadle.sharding = #treadle.sharding<replicated>}) {
  // CHECK: [{"x", ?}, {?}], replicated {"y"}>
  %0 = treadle.neg %x {treadle.sharding = [#treadle.sharding<#mesh, [{"x", ?}, {?}], replicated {"y"}>]} : tensor<4x4xf32>
  // CHECK: [{}, {"y"}], manual {"x"}>
  %1 = treadle.neg %0 {treadle.sharding = [#treadle.sharding<#mesh, [{}, {"y"}], manual {"x"}>]} : tensor<4x4xf32>
  // CHECK: #treadle.sharding<device 3>
  %2 = treadle.neg %1 {treadle.sharding = [#treadle.sharding<device 3>]} : tensor<4x4xf32>
  // CHECK: #treadle.sharding<manual>
  %3 = treadle.neg %2 {treadle.sharding = [#treadle.sharding<manual>]} : tensor<4x4xf32>
  // CHECK: #treadle.sharding<open>
  %4 = treadle.neg %3 {treadle.sharding = [#treadle.sharding<open>]} : tensor<4x4xf32>
  // CHECK: [{"y"}, {}], unreduced {"x"}>
  %5 = treadle.neg %4 {treadle.sharding = [#treadle.sharding<#mesh, [{"y"}, {}], unreduced {"x"}>]} : tensor<4x4xf32>
  return %5 : tensor<4x4xf32>
}
