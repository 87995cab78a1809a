// RUN: treadle-opt %s --treadle-schedule | FileCheck %s

// CHECK-LABEL: @readers_go_before_an_update
// CHECK: treadle.exp
// CHECK: treadle.dynamic_update_slice
func.func @readers_go_before_an_update(%x: tensor<64xf32>, %u: tensor<8xf32>, %i: tensor<i32>)
    -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = treadle.fusion (%x, %u, %i) : (tensor<64xf32>, tensor<8xf32>, tensor<i32>) -> tensor<64xf32>
      body(%a: tensor<64xf32>, %b: tensor<8xf32>, %c: tensor<i32>) {
    %r = treadle.dynamic_update_slice %a[%c], %b : (tensor<64xf32>, tensor<8xf32>, tensor<i32>) -> tensor<64xf32>
    treadle.yield %r : tensor<64xf32>
  }
  %1 = treadle.fusion (%x) : (tensor<64xf32>) -> tensor<64xf32> body(%a: tensor<64xf32>) {
    %r = treadle.exp %a : tensor<64xf32>
    treadle.yield %r : tensor<64xf32>
  }
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}

// CHECK-LABEL: @large_result_waits_for_its_user
// CHECK: treadle.exp
// CHECK: treadle.iota
// CHECK: treadle.add
func.func @large_result_waits_for_its_user(%x: tensor<64xf32>) -> tensor<64xf32> {
  %0 = treadle.fusion () : () -> tensor<64xf32> body() {
    %r = treadle.iota dimension 0 : tensor<64xf32>
    treadle.yield %r : tensor<64xf32>
  }
  %1 = treadle.fusion (%x) : (tensor<64xf32>) -> tensor<64xf32> body(%a: tensor<64xf32>) {
    %r = treadle.exp %a : tensor<64xf32>
    treadle.yield %r : tensor<64xf32>
  }
  %2 = treadle.fusion (%0, %1) : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
      body(%a: tensor<64xf32>, %b: tensor<64xf32>) {
    %r = treadle.add %a, %b : tensor<64xf32>
    treadle.yield %r : tensor<64xf32>
  }
  return %2 : tensor<64xf32>
}

// Each slice frees a tensor, but only the first is large enough to move for that.
// CHECK-LABEL: @freeing_memory_goes_first
// CHECK: treadle.exp
// CHECK: treadle.slice {{.*}}tensor<16411xf32>
// CHECK: treadle.tanh
// CHECK: treadle.neg
// CHECK: treadle.slice {{.*}}tensor<16381xf32>
func.func @freeing_memory_goes_first(%x: tensor<16411xf32>, %y: tensor<16381xf32>)
    -> (tensor<16381xf32>, tensor<1xf32>, tensor<1xf32>) {
  %0 = treadle.fusion (%x) : (tensor<16411xf32>) -> tensor<16411xf32> body(%a: tensor<16411xf32>) {
    %r = treadle.exp %a : tensor<16411xf32>
    treadle.yield %r : tensor<16411xf32>
  }
  %1 = treadle.fusion (%y) : (tensor<16381xf32>) -> tensor<16381xf32> body(%a: tensor<16381xf32>) {
    %r = treadle.tanh %a : tensor<16381xf32>
    treadle.yield %r : tensor<16381xf32>
  }
  %2 = treadle.fusion (%y) : (tensor<16381xf32>) -> tensor<16381xf32> body(%a: tensor<16381xf32>) {
    %r = treadle.neg %a : tensor<16381xf32>
    treadle.yield %r : tensor<16381xf32>
  }
  %3 = treadle.fusion (%0) : (tensor<16411xf32>) -> tensor<1xf32> body(%a: tensor<16411xf32>) {
    %r = treadle.slice %a starts [0] limits [1] strides [1] : tensor<16411xf32> -> tensor<1xf32>
    treadle.yield %r : tensor<1xf32>
  }
  %4 = treadle.fusion (%1) : (tensor<16381xf32>) -> tensor<1xf32> body(%a: tensor<16381xf32>) {
    %r = treadle.slice %a starts [0] limits [1] strides [1] : tensor<16381xf32> -> tensor<1xf32>
    treadle.yield %r : tensor<1xf32>
  }
  return %2, %3, %4 : tensor<16381xf32>, tensor<1xf32>, tensor<1xf32>
}
