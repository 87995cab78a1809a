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
