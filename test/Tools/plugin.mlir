// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin --mlir-print-local-scope \
// RUN:   --pass-pipeline='builtin.module(func.func(treadle-simplify),treadle-propagate-shardings)' | FileCheck %s --implicit-check-not=treadle.exp

#rows = #treadle.sharding<#treadle.mesh<"mesh", ["x" = 2]>, [{"x"}, {}]>

// CHECK: treadle.transpose {{.*}}[{}, {"x"}]
// CHECK-NEXT: treadle.add {{.*}}[{}, {"x"}]
func.func @main(%x: tensor<4x6xf32> {treadle.sharding = #rows}, %y: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %unused = treadle.exp %x : tensor<4x6xf32>
  %columns = treadle.transpose %x permutation [1, 0] : tensor<4x6xf32> -> tensor<6x4xf32>
  %sum = treadle.add %columns, %y : tensor<6x4xf32>
  return %sum : tensor<6x4xf32>
}
