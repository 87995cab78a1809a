// RUN: treadle-opt %s --treadle-place | FileCheck %s --check-prefix=FIRST
// RUN: sed 's/partition = 0/partition = 1/' %s | treadle-opt --treadle-place | FileCheck %s --check-prefix=SECOND

// The weights live where they are used, and both devices follow the loop.

// FIRST: @main(%arg0: tensor<4xf32> {{.*}}<device 0>{{.*}}, %arg1: tensor<0xf32> {{.*}}<device 1>
// FIRST: treadle.while (%arg2)
// FIRST: treadle.compare
// FIRST-NEXT: treadle.send {{.*}} pairs {{\[}}[0, 1]] : tensor<i1>
// FIRST: treadle.receive pairs {{\[}}[1, 0]] : tensor<4xf32>
// FIRST-NEXT: treadle.exp
// FIRST-NEXT: treadle.send {{.*}} pairs {{\[}}[0, 1]] : tensor<4xf32>
// FIRST-NOT: treadle.mul

// SECOND: @main(%arg0: tensor<0xf32> {{.*}}, %arg1: tensor<4xf32>
// SECOND: treadle.while
// SECOND-NEXT: treadle.receive pairs {{\[}}[0, 1]] : tensor<i1>
// SECOND: treadle.send {{.*}} pairs {{\[}}[1, 0]] : tensor<4xf32>
// SECOND-NEXT: treadle.receive pairs {{\[}}[0, 1]] : tensor<4xf32>
// SECOND-NEXT: treadle.mul {{.*}}, %arg1

#first = #treadle.sharding<device 0>
#second = #treadle.sharding<device 1>

module attributes {treadle.partition = 0} {
  func.func @main(%x: tensor<4xf32> {treadle.sharding = #first}, %w: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
    %r:2 = treadle.while (%x, %n) : (tensor<4xf32>, tensor<i32>) -> (tensor<4xf32>, tensor<i32>)
        cond(%s: tensor<4xf32>, %i: tensor<i32>) {
      %zero = treadle.constant dense<0> : tensor<i32>
      %more = treadle.compare gt %i, %zero : tensor<i32>
      treadle.yield %more : tensor<i1>
    } body(%s: tensor<4xf32>, %i: tensor<i32>) {
      %one = treadle.constant dense<1> : tensor<i32>
      %left = treadle.sub %i, %one : tensor<i32>
      %e = treadle.exp %s {treadle.sharding = [#first]} : tensor<4xf32>
      %m = treadle.mul %e, %w {treadle.sharding = [#second]} : tensor<4xf32>
      treadle.yield %m, %left : tensor<4xf32>, tensor<i32>
    }
    return %r#0 : tensor<4xf32>
  }
}
