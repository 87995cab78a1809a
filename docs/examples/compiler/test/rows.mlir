// Each of two devices has two of the points, and needs nothing of the other's.

// RUN: example-opt %s --treadle-propagate-shardings --mlir-print-local-scope | FileCheck %s --check-prefix=SHARDED
// SHARDED: example.distances {{.*}}[{"x"}, {}]
// SHARDED: treadle.add {{.*}}[{"x"}, {}]

// RUN: example-opt %s --treadle-propagate-shardings --treadle-partition --treadle-fuse | FileCheck %s --check-prefix=FUSED
// FUSED: treadle.fusion
// FUSED-NEXT: example.distances {{.*}} -> tensor<2x2xf32>
// FUSED-NEXT: treadle.add
// FUSED-NEXT: treadle.yield
// FUSED-NEXT: }
// FUSED-NEXT: return

// RUN: example-opt %s --convert-treadle-to-linalg | mlir-opt | FileCheck %s --check-prefix=LINALG
// LINALG: linalg.generic
// LINALG: scf.for
// LINALG: arith.subf

// Row i is 3i, 3i + 1, 3i + 2, so twice its distance from row j is 54 (i - j)^2.
// RUN: example-run < %s | FileCheck %s
// CHECK: partitions: 2
// CHECK-NEXT: 0 54 54 0 216 54 486 216

#rows = #treadle.sharding<#treadle.mesh<"mesh", ["x" = 2]>, [{"x"}, {}]>

func.func @main(%points: tensor<4x3xf32> {treadle.sharding = #rows}, %centres: tensor<2x3xf32>) -> tensor<4x2xf32> {
  %distances = example.distances %points, %centres : (tensor<4x3xf32>, tensor<2x3xf32>) -> tensor<4x2xf32>
  %twice = treadle.add %distances, %distances : tensor<4x2xf32>
  return %twice : tensor<4x2xf32>
}
