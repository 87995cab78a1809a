// RUN: treadle-opt %s --convert-stablehlo-to-treadle --treadle-simplify | FileCheck %s

!vector = tensor<?xf32, #stablehlo.bounds<7>>

// The padding gets the identity, and the true size is an argument.
// CHECK-LABEL: @sum(%arg0: tensor<7xf32> {treadle.least_shape = array<i64: 0>}, %arg1: tensor<1xi64>) -> tensor<f32>
// CHECK-DAG: %[[POSITIONS:.*]] = treadle.iota dimension 0 : tensor<7xi32>
// CHECK-DAG: %[[INSIDE:.*]] = treadle.compare lt %[[POSITIONS]],
// CHECK-DAG: %[[IDENTITY:.*]] = treadle.constant dense<-0.000000e+00>
// CHECK: %[[MASKED:.*]] = treadle.select %[[INSIDE]], %arg0, %[[IDENTITY]] :
// CHECK-NEXT: treadle.reduce (%[[MASKED]])
func.func @sum(%x: !vector) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (!vector, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// The runtime compares the sizes of arguments, and the lower bound serves both.
// CHECK-LABEL: @equal
// CHECK-SAME: -> (tensor<5xf32> {treadle.least_shape = array<i64: 0>}, tensor<1xi64>)
// CHECK-SAME: treadle.equal_sizes = array<i64: 0, 0>
// CHECK-NEXT: %[[SHORTER:.*]] = treadle.slice %arg0 starts [0] limits [5]
// CHECK-NEXT: treadle.add %[[SHORTER]], %arg1
// CHECK-NOT: treadle.check
func.func @equal(%x: !vector, %y: tensor<?xf32, #stablehlo.bounds<5>>) -> !vector {
  %z = "stablehlo.add"(%x, %y) : (!vector, tensor<?xf32, #stablehlo.bounds<5>>) -> !vector
  return %z : !vector
}

// A reversal would move the padding to the front.
// CHECK-LABEL: @reverse
// CHECK: %[[HIDDEN:.*]] = treadle.select {{.*}}, %arg0, {{.*}} {treadle.hides_padding}
// CHECK-NEXT: %[[RESULT:.*]] = treadle.gather %[[HIDDEN]]
// CHECK-NEXT: return %[[RESULT]], %arg1
func.func @reverse(%x: !vector) -> !vector {
  %y = stablehlo.reverse %x, dims = [0] : !vector
  return %y : !vector
}
