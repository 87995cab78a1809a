// RUN: treadle-opt %s --treadle-fuse | FileCheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT: treadle.fusion
// CHECK-DAG: treadle.transpose
// CHECK-DAG: treadle.broadcast
// CHECK: treadle.add
// CHECK-NEXT: treadle.tanh
// CHECK-NOT: treadle.fusion
func.func @chain(%x: tensor<64x32xf32>, %bias: tensor<64xf32>) -> tensor<32x64xf32> {
  %0 = treadle.transpose %x permutation [1, 0] : tensor<64x32xf32> -> tensor<32x64xf32>
  %1 = treadle.broadcast %bias dimensions [1] : tensor<64xf32> -> tensor<32x64xf32>
  %2 = treadle.add %0, %1 : tensor<32x64xf32>
  %3 = treadle.tanh %2 : tensor<32x64xf32>
  return %3 : tensor<32x64xf32>
}

// Fused, each exponential would be computed 32 times.
// CHECK-LABEL: @costly_op_under_a_broadcast
// CHECK-NEXT: treadle.fusion
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.yield
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.broadcast
func.func @costly_op_under_a_broadcast(%x: tensor<64xf32>) -> tensor<32x64xf32> {
  %0 = treadle.exp %x : tensor<64xf32>
  %1 = treadle.broadcast %0 dimensions [1] : tensor<64xf32> -> tensor<32x64xf32>
  return %1 : tensor<32x64xf32>
}

// The reduction's kernel also stores the value that it reduces.
// CHECK-LABEL: @prologue_and_epilogue_of_a_reduction
// CHECK-NEXT: %{{.*}}:2 = treadle.fusion
// CHECK: treadle.exp
// CHECK: treadle.reduce
// CHECK: treadle.log
// CHECK-NOT: treadle.fusion
func.func @prologue_and_epilogue_of_a_reduction(%x: tensor<32x64xf32>, %zero: tensor<f32>)
    -> (tensor<32x64xf32>, tensor<32xf32>) {
  %0 = treadle.exp %x : tensor<32x64xf32>
  %1 = treadle.reduce (%0) inits (%zero) dimensions [1]
      : (tensor<32x64xf32>, tensor<f32>) -> tensor<32xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %2 = treadle.log %1 : tensor<32xf32>
  return %0, %2 : tensor<32x64xf32>, tensor<32xf32>
}

// A contraction takes views before it, and anything aligned after it.
// CHECK-LABEL: @contraction
// CHECK-NEXT: treadle.fusion
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.yield
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.transpose
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: treadle.tanh
// CHECK-NOT: treadle.fusion
func.func @contraction(%a: tensor<32x32xf32>, %b: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %0 = treadle.exp %a : tensor<32x32xf32>
  %1 = treadle.transpose %b permutation [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
  %2 = treadle.contract %0 [0, 2], %1 [2, 1] -> [0, 1] : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  %3 = treadle.tanh %2 : tensor<32x32xf32>
  return %3 : tensor<32x32xf32>
}

// Only the update is computed in the kernel; the base must be in memory.
// CHECK-LABEL: @update
// CHECK-NEXT: %[[BASE:.*]] = treadle.fusion
// CHECK-NEXT: treadle.exp
// CHECK: treadle.fusion (%[[BASE]],
// CHECK-NEXT: treadle.tanh
// CHECK-NEXT: treadle.dynamic_update_slice
func.func @update(%x: tensor<64xf32>, %u: tensor<8xf32>, %i: tensor<i32>) -> tensor<64xf32> {
  %0 = treadle.exp %x : tensor<64xf32>
  %1 = treadle.tanh %u : tensor<8xf32>
  %2 = treadle.dynamic_update_slice %0[%i], %1 : (tensor<64xf32>, tensor<8xf32>, tensor<i32>) -> tensor<64xf32>
  return %2 : tensor<64xf32>
}

// CHECK-LABEL: @reshape_needs_no_kernel
// CHECK-NEXT: treadle.reshape
// CHECK-NEXT: return
func.func @reshape_needs_no_kernel(%x: tensor<64xf32>) -> tensor<8x8xf32> {
  %0 = treadle.reshape %x : tensor<64xf32> -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @siblings
// CHECK-NEXT: %[[BOTH:.*]]:2 = treadle.fusion (%arg0, %arg1)
// CHECK-NOT: treadle.fusion
// CHECK: return %[[BOTH]]#0, %[[BOTH]]#1
func.func @siblings(%x: tensor<64xf32>, %y: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = treadle.add %x, %y : tensor<64xf32>
  %1 = treadle.sub %y, %x : tensor<64xf32>
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}

// CHECK-LABEL: @sibling_needed_in_between
// CHECK-COUNT-3: = treadle.fusion
func.func @sibling_needed_in_between(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %0 = treadle.exp %x : tensor<8x8xf32>
  %1 = treadle.contract %0 [0, 2], %0 [2, 1] -> [0, 1] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %2 = treadle.tanh %x : tensor<8x8xf32>
  return %1, %2 : tensor<8x8xf32>, tensor<8x8xf32>
}

// Windows that do not overlap read each element once, so its producer is fused. If they overlap, it is stored.
// CHECK-LABEL: @windows_apart
// CHECK: treadle.fusion
// CHECK-NEXT: treadle.exp
// CHECK-NEXT: treadle.windows
func.func @windows_apart(%x: tensor<67xf32>) -> tensor<22x2xf32> {
  %0 = treadle.exp %x : tensor<67xf32>
  %1 = treadle.windows %0 dimensions [0] sizes [2] strides [3] dilations [2] : tensor<67xf32> -> tensor<22x2xf32>
  return %1 : tensor<22x2xf32>
}

// CHECK-LABEL: @windows_overlap
// CHECK: treadle.exp
// CHECK-NEXT: treadle.yield
// CHECK: treadle.windows
func.func @windows_overlap(%x: tensor<67xf32>) -> tensor<33x2xf32> {
  %0 = treadle.exp %x : tensor<67xf32>
  %1 = treadle.windows %0 dimensions [0] sizes [2] strides [2] dilations [2] : tensor<67xf32> -> tensor<33x2xf32>
  return %1 : tensor<33x2xf32>
}
