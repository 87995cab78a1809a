// RUN: treadle-opt %s --treadle-widen-scatters | FileCheck %s

// CHECK-LABEL: @one_update
// CHECK-NOT: treadle.convert
func.func @one_update(%x: tensor<7xbf16>, %ids: tensor<1xi32>, %updates: tensor<1xbf16>) -> tensor<7xbf16> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<7xbf16>, tensor<1xbf16>, tensor<1xi32>) -> tensor<7xbf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<7xbf16>
}

// CHECK-LABEL: @some_halves
// CHECK: treadle.scatter {{.*}} -> tensor<7xf32>
func.func @some_halves(%x: tensor<7xbf16>, %ids: tensor<4093xi32>, %updates: tensor<4093xbf16>) -> tensor<7xbf16> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<7xbf16>, tensor<4093xbf16>, tensor<4093xi32>) -> tensor<7xbf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<7xbf16>
}

// CHECK-LABEL: @many_halves
// CHECK: treadle.scatter {{.*}} -> tensor<7xf64>
func.func @many_halves(%x: tensor<7xbf16>, %ids: tensor<4099xi32>, %updates: tensor<4099xbf16>) -> tensor<7xbf16> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<7xbf16>, tensor<4099xbf16>, tensor<4099xi32>) -> tensor<7xbf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<7xbf16>
}

// CHECK-LABEL: @some_floats
// CHECK-NOT: treadle.convert
func.func @some_floats(%x: tensor<7xf32>, %ids: tensor<223xi32>, %updates: tensor<223xf32>) -> tensor<7xf32> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<223xf32>, tensor<223xi32>) -> tensor<7xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: @many_floats
// CHECK: treadle.scatter {{.*}} -> tensor<7xf64>
func.func @many_floats(%x: tensor<7xf32>, %ids: tensor<227xi32>, %updates: tensor<227xf32>) -> tensor<7xf32> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<227xf32>, tensor<227xi32>) -> tensor<7xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: @some_may_meet
// CHECK-NOT: treadle.convert
func.func @some_may_meet(%x: tensor<100003xf32>, %ids: tensor<262139xi32>, %updates: tensor<262139xf32>) -> tensor<100003xf32> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<100003xf32>, tensor<262139xf32>, tensor<262139xi32>) -> tensor<100003xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<100003xf32>
}

// CHECK-LABEL: @many_may_meet
// CHECK: treadle.scatter {{.*}} -> tensor<100003xf64>
func.func @many_may_meet(%x: tensor<100003xf32>, %ids: tensor<262147xi32>, %updates: tensor<262147xf32>) -> tensor<100003xf32> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<100003xf32>, tensor<262147xf32>, tensor<262147xi32>) -> tensor<100003xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<100003xf32>
}

// CHECK-LABEL: @dense
// CHECK: treadle.scatter {{.*}} -> tensor<18199xf32>
func.func @dense(%x: tensor<18199xbf16>, %ids: tensor<7xi32>, %updates: tensor<7xbf16>) -> tensor<18199xbf16> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<18199xbf16>, tensor<7xbf16>, tensor<7xi32>) -> tensor<18199xbf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<18199xbf16>
}

// CHECK-LABEL: @sparse
// CHECK: treadle.scatter {{.*}} -> tensor<7xf32>
// CHECK: treadle.scatter {{.*}} -> tensor<18211xbf16>
func.func @sparse(%x: tensor<18211xbf16>, %ids: tensor<7xi32>, %updates: tensor<7xbf16>) -> tensor<18211xbf16> {
  %0 = treadle.scatter (%x)[%ids], (%updates) window_dims [] inserted_dims [0] batching_dims [] -> []
      index_map [0] index_vector_dim 1 : (tensor<18211xbf16>, tensor<7xbf16>, tensor<7xi32>) -> tensor<18211xbf16> body(%a: tensor<bf16>, %b: tensor<bf16>) {
    %c = treadle.add %a, %b : tensor<bf16>
    treadle.yield %c : tensor<bf16>
  }
  return %0 : tensor<18211xbf16>
}
