// RUN: treadle-opt %s --treadle-cuda-sort-scatters | FileCheck %s

// CHECK-LABEL: @many
// CHECK: %[[SORTED:.*]]:2 = treadle.sort
// CHECK: treadle.gather %{{.*}}[%[[SORTED]]#1]
// CHECK: treadle.scatter {{.*}} {is_sorted}
func.func @many(%x: tensor<9x4xf32>, %ids: tensor<100xi32>, %u: tensor<100x4xf32>) -> tensor<9x4xf32> {
  %r = treadle.scatter (%x)[%ids], (%u) window_dims [1] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<9x4xf32>, tensor<100x4xf32>, tensor<100xi32>) -> tensor<9x4xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    treadle.yield %new : tensor<f32>
  }
  return %r : tensor<9x4xf32>
}

// CHECK-LABEL: @few
// CHECK-NOT: treadle.sort
func.func @few(%x: tensor<9x4xf32>, %ids: tensor<5xi32>, %u: tensor<5x4xf32>) -> tensor<9x4xf32> {
  %r = treadle.scatter (%x)[%ids], (%u) window_dims [1] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<9x4xf32>, tensor<5x4xf32>, tensor<5xi32>) -> tensor<9x4xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    treadle.yield %new : tensor<f32>
  }
  return %r : tensor<9x4xf32>
}


// RUN: sed 's/100/257/g; s/treadle.yield %%new/%%total = treadle.add %%old, %%new : tensor<f32> treadle.yield %%total/' %s \
// RUN:   | treadle-opt --treadle-cuda-sort-scatters | FileCheck %s --check-prefix=LONG
// RUN: sed 's/100/256/g; s/treadle.yield %%new/%%total = treadle.add %%old, %%new : tensor<f32> treadle.yield %%total/' %s \
// RUN:   | treadle-opt --treadle-cuda-sort-scatters | FileCheck %s --implicit-check-not=treadle.scan
// LONG: %[[TOTALS:.*]]:2 = treadle.scan
// LONG: treadle.scatter {{.*}} (%[[TOTALS]]#1)
