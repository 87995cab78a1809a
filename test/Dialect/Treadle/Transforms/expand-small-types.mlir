// RUN: treadle-opt %s --treadle-expand-small-types --treadle-simplify | FileCheck %s

// Moving floats does not decode them.
// CHECK: func @move(%arg0: tensor<4xui8>) -> tensor<4xui8>
// CHECK-SAME: treadle.declared_type = (tensor<4xf8E5M2>) -> tensor<4xf8E5M2>
// CHECK-NEXT: %0 = treadle.reverse %arg0
// CHECK-NEXT: return %0
func.func @move(%x: tensor<4xf8E5M2>) -> tensor<4xf8E5M2> {
  %r = treadle.reverse %x dimensions [0] : tensor<4xf8E5M2> -> tensor<4xf8E5M2>
  return %r : tensor<4xf8E5M2>
}

// 7 + 2 wraps to -7, whose low bits are 9.
// CHECK: func @wrap() -> (tensor<i8>, tensor<i32>)
// CHECK-DAG: %[[BITS:.*]] = treadle.constant dense<9> : tensor<i8>
// CHECK-DAG: %[[VALUE:.*]] = treadle.constant dense<-7> : tensor<i32>
// CHECK: return %[[BITS]], %[[VALUE]]
func.func @wrap() -> (tensor<i4>, tensor<i32>) {
  %a = treadle.constant dense<7> : tensor<i4>
  %b = treadle.constant dense<2> : tensor<i4>
  %sum = treadle.add %a, %b : tensor<i4>
  %wide = treadle.convert %sum : tensor<i4> -> tensor<i32>
  return %sum, %wide : tensor<i4>, tensor<i32>
}

// An index is sign-extended, and the elements that it moves are not.
// CHECK: func @index
// CHECK: %[[START:.*]] = treadle.shift_right_arithmetic {{.*}} : tensor<i8>
// CHECK-NEXT: %[[PART:.*]] = treadle.dynamic_slice %arg0[%[[START]]]
// CHECK-NEXT: return %[[PART]]
func.func @index(%x: tensor<9xi4>, %start: tensor<i4>) -> tensor<2xi4> {
  %r = treadle.dynamic_slice %x[%start] : (tensor<9xi4>, tensor<i4>) -> tensor<2xi4>
  return %r : tensor<2xi4>
}
