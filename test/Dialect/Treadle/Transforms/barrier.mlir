// RUN: treadle-opt %s --treadle-upgrade --treadle-simplify --treadle-fuse | FileCheck %s
// RUN: treadle-opt %s --treadle-upgrade --treadle-fuse --treadle-schedule | FileCheck %s --check-prefix=SCHEDULED

// CHECK-LABEL: @tied
// CHECK: treadle.barrier
// CHECK: treadle.sin
// SCHEDULED-LABEL: @tied
// SCHEDULED-DAG: treadle.exp
// SCHEDULED-DAG: treadle.log
// SCHEDULED: treadle.barrier
// SCHEDULED: treadle.sin
func.func @tied(%x: tensor<8xf32>, %y: tensor<9xf32>) -> (tensor<8xf32>, tensor<9xf32>) {
  %0 = treadle.exp %x : tensor<8xf32>
  %1 = treadle.log %y : tensor<9xf32>
  %2:2 = treadle.barrier (%0, %1) : (tensor<8xf32>, tensor<9xf32>) -> (tensor<8xf32>, tensor<9xf32>)
  %3 = treadle.sin %2#0 : tensor<8xf32>
  return %3, %2#1 : tensor<8xf32>, tensor<9xf32>
}

// CHECK-LABEL: @version_1
// CHECK-NEXT: treadle.barrier (%arg0)
func.func @version_1(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = treadle.external_call "treadle.barrier" (%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @in_a_loop
// CHECK: treadle.while
// CHECK: treadle.barrier
// CHECK: treadle.exp
func.func @in_a_loop(%weights: tensor<8xf32>, %x: tensor<8xf32>, %p: tensor<i1>) -> tensor<8xf32> {
  %0 = treadle.while (%x) : (tensor<8xf32>) -> tensor<8xf32> cond(%state: tensor<8xf32>) {
    treadle.yield %p : tensor<i1>
  } body(%state: tensor<8xf32>) {
    %tied:2 = treadle.barrier (%weights, %state) : (tensor<8xf32>, tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
    %1 = treadle.exp %tied#0 : tensor<8xf32>
    %2 = treadle.mul %1, %tied#1 : tensor<8xf32>
    treadle.yield %2 : tensor<8xf32>
  }
  return %0 : tensor<8xf32>
}
