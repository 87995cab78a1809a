// One device has two coordinates of every point, and the other has the third.

// RUN: example-opt %s --treadle-propagate-shardings --treadle-partition | FileCheck %s --check-prefix=PARTITIONED
// PARTITIONED: example.distances {{.*}} : (tensor<2x2xf32>, tensor<20x2xf32>)
// PARTITIONED-NEXT: treadle.all_reduce add

// The distance from row i to row j is 27 (i - j)^2.
// RUN: example-run < %s | FileCheck %s
// CHECK: partitions: 2
// CHECK-NEXT: 0 27 108 243 432 675 972 1323 1728 2187 2700 3267 3888 4563 5292 6075 6912 7803 8748 9747
// CHECK-SAME: 27 0 27 108 243 432 675 972 1323 1728 2187 2700 3267 3888 4563 5292 6075 6912 7803 8748

#columns = #treadle.sharding<#treadle.mesh<"mesh", ["x" = 2]>, [{}, {"x"}]>

func.func @main(%points: tensor<2x3xf32> {treadle.sharding = #columns},
                %centres: tensor<20x3xf32> {treadle.sharding = #columns}) -> tensor<2x20xf32> {
  %distances = example.distances %points, %centres : (tensor<2x3xf32>, tensor<20x3xf32>) -> tensor<2x20xf32>
  return %distances : tensor<2x20xf32>
}
