// RUN: treadle-opt %s --treadle-localize-accesses --treadle-simplify | FileCheck %s

// CHECK-LABEL: @select_of_an_update
// CHECK-DAG: %[[P:.*]] = treadle.dynamic_slice %arg0[%arg3]
// CHECK-DAG: %[[OLD:.*]] = treadle.dynamic_slice %arg1[%arg3]
// CHECK: %[[NEW:.*]] = treadle.select %[[P]], %[[OLD]], %arg2 : tensor<2xf32>
// CHECK-NEXT: %[[R:.*]] = treadle.dynamic_update_slice %arg1[%arg3], %[[NEW]]
// CHECK-NEXT: return %[[R]]
func.func @select_of_an_update(%p: tensor<17xi1>, %x: tensor<17xf32>, %u: tensor<2xf32>, %i: tensor<i32>) -> tensor<17xf32> {
  %y = treadle.dynamic_update_slice %x[%i], %u : (tensor<17xf32>, tensor<2xf32>, tensor<i32>) -> tensor<17xf32>
  %r = treadle.select %p, %x, %y : tensor<17xf32>
  return %r : tensor<17xf32>
}

// CHECK-LABEL: @most_of_the_tensor
// CHECK: treadle.select {{.*}} : tensor<13xf32>
func.func @most_of_the_tensor(%p: tensor<13xi1>, %x: tensor<13xf32>, %u: tensor<2xf32>, %i: tensor<i32>) -> tensor<13xf32> {
  %y = treadle.dynamic_update_slice %x[%i], %u : (tensor<13xf32>, tensor<2xf32>, tensor<i32>) -> tensor<13xf32>
  %r = treadle.select %p, %x, %y : tensor<13xf32>
  return %r : tensor<13xf32>
}

// Only the total that starts as +0 is updated in place.
// CHECK-LABEL: @totals
// CHECK: body(%[[A:[^:]*]]: tensor<17xf32>, %[[B:[^:]*]]: tensor<17xf32>
// CHECK-DAG: treadle.add %[[B]], {{.*}} : tensor<17xf32>
// CHECK-DAG: treadle.dynamic_slice %[[A]]
// CHECK-DAG: treadle.add {{.*}} : tensor<2xf32>
// CHECK-DAG: treadle.dynamic_update_slice %[[A]]
func.func @totals(%x: tensor<17xf32>, %u: tensor<2xf32>, %n: tensor<i32>) -> (tensor<17xf32>, tensor<17xf32>) {
  %zeros = treadle.constant dense<0.0> : tensor<17xf32>
  %one = treadle.constant dense<1> : tensor<i32>
  %r:3 = treadle.while (%zeros, %x, %n) : (tensor<17xf32>, tensor<17xf32>, tensor<i32>) -> (tensor<17xf32>, tensor<17xf32>, tensor<i32>)
      cond(%a: tensor<17xf32>, %b: tensor<17xf32>, %i: tensor<i32>) {
    %more = treadle.compare gt %i, %one : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%a: tensor<17xf32>, %b: tensor<17xf32>, %i: tensor<i32>) {
    %j = treadle.sub %i, %one : tensor<i32>
    %s = treadle.dynamic_update_slice %zeros[%i], %u : (tensor<17xf32>, tensor<2xf32>, tensor<i32>) -> tensor<17xf32>
    %t = treadle.dynamic_update_slice %zeros[%j], %u : (tensor<17xf32>, tensor<2xf32>, tensor<i32>) -> tensor<17xf32>
    %c = treadle.add %a, %s : tensor<17xf32>
    %d = treadle.add %b, %t : tensor<17xf32>
    treadle.yield %c, %d, %j : tensor<17xf32>, tensor<17xf32>, tensor<i32>
  }
  return %r#0, %r#1 : tensor<17xf32>, tensor<17xf32>
}

// CHECK-LABEL: @gather_of_a_decoded_table
// CHECK-NEXT: treadle.gather %arg0
// CHECK-NEXT: treadle.convert {{.*}} -> tensor<2xf32>
// CHECK-NEXT: treadle.exp {{.*}} : tensor<2xf32>
func.func @gather_of_a_decoded_table(%x: tensor<17xi8>, %at: tensor<2xi32>) -> tensor<2xf32> {
  %wide = treadle.convert %x : tensor<17xi8> -> tensor<17xf32>
  %table = treadle.exp %wide : tensor<17xf32>
  %r = treadle.gather %table[%at] offset_dims [] collapsed_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 slice_sizes [1] : (tensor<17xf32>, tensor<2xi32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// CHECK-LABEL: @last_rows_of_a_layer
// CHECK-NEXT: treadle.slice %arg0 {{.*}} -> tensor<3x2x7xf32>
// CHECK: treadle.contract {{.*}} -> tensor<3x2x5xf32>
// CHECK: treadle.reduce {{.*}} -> tensor<3x2xf32>
// CHECK: treadle.sub {{.*}} : tensor<3x2x5xf32>
// CHECK-NEXT: return
func.func @last_rows_of_a_layer(%x: tensor<3x17x7xf32>, %w: tensor<7x5xf32>, %zero: tensor<f32>) -> tensor<3x2x5xf32> {
  %0 = treadle.contract %x [0, 1, 3], %w [3, 2] -> [0, 1, 2] : (tensor<3x17x7xf32>, tensor<7x5xf32>) -> tensor<3x17x5xf32>
  %1 = treadle.reduce (%0) inits (%zero) dimensions [2] : (tensor<3x17x5xf32>, tensor<f32>) -> tensor<3x17xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %2 = treadle.broadcast %1 dimensions [0, 1] : tensor<3x17xf32> -> tensor<3x17x5xf32>
  %3 = treadle.sub %0, %2 : tensor<3x17x5xf32>
  %4 = treadle.slice %3 starts [0, 15, 0] limits [3, 17, 5] strides [1, 1, 1] : tensor<3x17x5xf32> -> tensor<3x2x5xf32>
  return %4 : tensor<3x2x5xf32>
}

// CHECK-LABEL: @slice_is_too_wide
// CHECK-NEXT: treadle.exp {{.*}} : tensor<17xf32>
func.func @slice_is_too_wide(%x: tensor<17xf32>) -> tensor<3xf32> {
  %0 = treadle.exp %x : tensor<17xf32>
  %1 = treadle.slice %0 starts [5] limits [8] strides [1] : tensor<17xf32> -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
