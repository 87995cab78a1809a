// RUN: treadle-opt %s --treadle-cpu-split-scatters | FileCheck %s --implicit-check-not=treadle.reduce

// CHECK-LABEL: @long
// CHECK: treadle.scatter {{.*}} batching_dims [0] -> [0] {{.*}} tensor<2x16386xf32>, {{.*}} -> tensor<2x131xf32>
// CHECK: treadle.reduce
func.func @long(%x: tensor<131xf32>, %i: tensor<32771xi32>, %u: tensor<32771xf32>) -> tensor<131xf32> {
  %0 = treadle.scatter (%x)[%i], (%u) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<131xf32>, tensor<32771xf32>, tensor<32771xi32>) -> tensor<131xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    %r = treadle.add %old, %new : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<131xf32>
}

// CHECK-LABEL: @short
func.func @short(%x: tensor<131xf32>, %i: tensor<32767xi32>, %u: tensor<32767xf32>) -> tensor<131xf32> {
  %0 = treadle.scatter (%x)[%i], (%u) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<131xf32>, tensor<32767xf32>, tensor<32767xi32>) -> tensor<131xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    %r = treadle.add %old, %new : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<131xf32>
}

// Two copies would be larger than the updates.
// CHECK-LABEL: @sparse
func.func @sparse(%x: tensor<32771xf32>, %i: tensor<65537xi32>, %u: tensor<65537xf32>) -> tensor<32771xf32> {
  %0 = treadle.scatter (%x)[%i], (%u) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<32771xf32>, tensor<65537xf32>, tensor<65537xi32>) -> tensor<32771xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    %r = treadle.add %old, %new : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<32771xf32>
}

// Threads share these windows by pages.
// CHECK-LABEL: @wide
func.func @wide(%x: tensor<131x64xf32>, %i: tensor<32771xi32>, %u: tensor<32771x64xf32>) -> tensor<131x64xf32> {
  %0 = treadle.scatter (%x)[%i], (%u) window_dims [1] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<131x64xf32>, tensor<32771x64xf32>, tensor<32771xi32>) -> tensor<131x64xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    %r = treadle.add %old, %new : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<131x64xf32>
}

// The last update of an element must win.
// CHECK-LABEL: @overwrites
func.func @overwrites(%x: tensor<131xf32>, %i: tensor<32771xi32>, %u: tensor<32771xf32>) -> tensor<131xf32> {
  %0 = treadle.scatter (%x)[%i], (%u) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<131xf32>, tensor<32771xf32>, tensor<32771xi32>) -> tensor<131xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    treadle.yield %new : tensor<f32>
  }
  return %0 : tensor<131xf32>
}
