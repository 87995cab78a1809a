// RUN: treadle-opt %s --split-input-file --convert-treadle-to-linalg --verify-diagnostics \
// RUN:   | mlir-opt --split-input-file --mlir-print-local-scope | FileCheck %s

// A contraction has the form that upstream recognises.
// RUN: treadle-opt %s --split-input-file --convert-treadle-to-linalg --verify-diagnostics \
// RUN:   | mlir-opt --split-input-file --linalg-specialize-generic-ops | FileCheck %s --check-prefix=NAMED
// NAMED: linalg.matmul

// CHECK-LABEL: func @layer
// CHECK: linalg.fill
// CHECK: iterator_types = ["parallel", "parallel", "reduction"]
// CHECK: indexing_maps = [affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>]
// CHECK: arith.addf
func.func @layer(%x: tensor<8x16xf32>, %w: tensor<16x4xf32>, %bias: tensor<4xf32>) -> tensor<8x4xf32> {
  %product = treadle.contract %x [0, 2], %w [2, 1] -> [0, 1] : (tensor<8x16xf32>, tensor<16x4xf32>) -> tensor<8x4xf32>
  %rows = treadle.broadcast %bias dimensions [1] : tensor<4xf32> -> tensor<8x4xf32>
  %sum = treadle.add %product, %rows : tensor<8x4xf32>
  return %sum : tensor<8x4xf32>
}

// -----

// CHECK-LABEL: func @windows
// CHECK: affine_map<(d0, d1) -> (d0 * 2 + d1)>
func.func @windows(%x: tensor<9xf32>) -> tensor<4x3xf32> {
  %r = treadle.windows %x dimensions [0] sizes [3] strides [2] dilations [1] : tensor<9xf32> -> tensor<4x3xf32>
  return %r : tensor<4x3xf32>
}

// -----

// CHECK-LABEL: func @signs(%{{.*}}: tensor<4xi8>) -> tensor<4xi8>
// CHECK: arith.maxui
func.func @signs(%x: tensor<4xui8> {treadle.sharding = #treadle.sharding<replicated>}) -> tensor<4xui8> {
  %r = treadle.fusion (%x) : (tensor<4xui8>) -> tensor<4xui8> body(%a: tensor<4xui8>) {
    %most = treadle.constant dense<200> : tensor<4xui8>
    %max = treadle.max %a, %most : tensor<4xui8>
    treadle.yield %max : tensor<4xui8>
  }
  %kept = treadle.constrain %r <replicated> : tensor<4xui8>
  return %kept : tensor<4xui8>
}

// -----

// CHECK-LABEL: func @complex(%{{.*}}: tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>>
// CHECK-DAG: complex.re
// CHECK-DAG: complex.im
// CHECK: complex.create
func.func @complex(%z: tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>> {
  %r = treadle.neg %z : tensor<4xcomplex<f64>>
  return %r : tensor<4xcomplex<f64>>
}

// -----

// CHECK-LABEL: func @table_in_a_body
// CHECK: %[[TABLE:.*]] = arith.constant dense<[3, 5, 7]>
// CHECK: linalg.generic
// CHECK: tensor.extract %[[TABLE]]
func.func @table_in_a_body(%x: tensor<4xi32>, %zero: tensor<i32>) -> tensor<i32> {
  %r = treadle.reduce (%x) inits (%zero) dimensions [0] : (tensor<4xi32>, tensor<i32>) -> tensor<i32>
      body(%a: tensor<i32>, %b: tensor<i32>) {
    %table = treadle.constant dense<[3, 5, 7]> : tensor<3xi32>
    %row = treadle.dynamic_slice %table[%b] : (tensor<3xi32>, tensor<i32>) -> tensor<1xi32>
    %entry = treadle.reshape %row : tensor<1xi32> -> tensor<i32>
    %sum = treadle.add %a, %entry : tensor<i32>
    treadle.yield %sum : tensor<i32>
  }
  return %r : tensor<i32>
}

// -----

// CHECK-LABEL: func @other_dialects_stay
// CHECK: arith.mulf %{{.*}} : tensor<4xf32>
// CHECK: math.exp %{{.*}} : f32
func.func @other_dialects_stay(%x: tensor<4xf32>) -> tensor<4xf32> {
  %square = arith.mulf %x, %x : tensor<4xf32>
  %r = treadle.exp %square : tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @call(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'treadle.external_call' op has no upstream form: it calls 'factorise' in Treadle's runtime}}
  %r = treadle.external_call "factorise" (%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @collective(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'treadle.all_reduce' op has no upstream form}}
  %r = treadle.all_reduce add %x groups [[0, 1]] : tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @product_in_a_body(%x: tensor<4xf32>, %zero: tensor<f32>) -> tensor<f32> {
  %r = treadle.reduce (%x) inits (%zero) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    // expected-error @below {{'treadle.contract' op is not supported inside 'treadle.reduce'}}
    %dot = treadle.contract %x [0], %x [0] -> [] : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
    treadle.yield %dot : tensor<f32>
  }
  return %r : tensor<f32>
}
