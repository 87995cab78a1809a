// What upstream's passes make of a program, before or after fusion, still compiles and gives the same values.
// DEFINE: %{passes} = %mlir-opt --inline --sccp --canonicalize --loop-invariant-code-motion --cse --symbol-dce
// RUN: treadle-run %s | FileCheck %s
// RUN: %{passes} %s -o %t.mlir && treadle-run %t.mlir | FileCheck %s
// RUN: treadle-opt %s --treadle-inline --treadle-simplify --treadle-fuse | %{passes} -o %t.mlir && treadle-run %t.mlir | FileCheck %s

// Each row is 0, 2, 4. Its sum saturates at 5, and the loop adds that three times.
// CHECK: [15, 15]
func.func @main() -> tensor<2xi32> {
  %zero = treadle.constant dense<0> : tensor<i32>
  %zeros = treadle.constant dense<0> : tensor<2xi32>
  %r:2 = treadle.while (%zero, %zeros) : (tensor<i32>, tensor<2xi32>) -> (tensor<i32>, tensor<2xi32>) cond(%i: tensor<i32>, %total: tensor<2xi32>) {
    %three = treadle.constant dense<3> : tensor<i32>
    %more = treadle.compare lt %i, %three : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%i: tensor<i32>, %total: tensor<2xi32>) {
    %one = treadle.constant dense<1> : tensor<i32>
    %next = treadle.add %i, %one : tensor<i32>
    %sums = func.call @sums() : () -> tensor<2xi32>
    %more = treadle.add %total, %sums : tensor<2xi32>
    treadle.yield %next, %more : tensor<i32>, tensor<2xi32>
  }
  return %r#1 : tensor<2xi32>
}

func.func private @sums() -> tensor<2xi32> {
  %zero = treadle.constant dense<0> : tensor<i32>
  %iota = treadle.iota dimension 0 : tensor<3x2xi32>
  %rows = treadle.transpose %iota permutation [1, 0] : tensor<3x2xi32> -> tensor<2x3xi32>
  %twice = treadle.add %rows, %rows : tensor<2x3xi32>
  %0 = treadle.reduce (%twice) inits (%zero) dimensions [1] : (tensor<2x3xi32>, tensor<i32>) -> tensor<2xi32> body(%a: tensor<i32>, %b: tensor<i32>) {
    %sum = treadle.add %a, %b : tensor<i32>
    %five = treadle.constant dense<5> : tensor<i32>
    %fits = treadle.compare lt %sum, %five : tensor<i32>
    %capped = treadle.if %fits : (tensor<i1>) -> tensor<i32> {
      treadle.yield %sum : tensor<i32>
    } else {
      treadle.yield %five : tensor<i32>
    }
    treadle.yield %capped : tensor<i32>
  }
  return %0 : tensor<2xi32>
}
