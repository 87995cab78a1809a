// RUN: treadle-opt %s --split-input-file --treadle-fuse --treadle-plan-buffers \
// RUN:   --treadle-cpu-emit-kernels=target-cpu=haswell --treadle-cpu-describe-executable | FileCheck %s

// Equal fusions share one kernel, which is as wide as the target's registers.
// CHECK-LABEL: module @shared_kernel
// CHECK: llvm.func internal @loop_0(
// CHECK: math.exp {{.*}} : vector<8xf32>
// CHECK-NOT: llvm.func
// CHECK: llvm.func internal @treadle_entry
// CHECK-COUNT-2: llvm.call @loop_0(
module @shared_kernel {
  func.func @main(%x: tensor<64xf32>, %y: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
    %0 = treadle.exp %x : tensor<64xf32>
    %1 = treadle.exp %y : tensor<64xf32>
    return %0, %1 : tensor<64xf32>, tensor<64xf32>
  }
}

// -----

// A large kernel is handed to the thread pool, and only its last vector is masked.
// CHECK-LABEL: module @parallel
// CHECK: llvm.func internal @loop_0(
// CHECK: llvm.load {{.*}} -> vector<4xf64>
// CHECK: } else {
// CHECK: llvm.intr.masked.load
// CHECK: llvm.mlir.addressof @loop_0
module @parallel {
  func.func @main(%x: tensor<100003xf64>) -> tensor<100003xf64> {
    %0 = treadle.neg %x : tensor<100003xf64>
    return %0 : tensor<100003xf64>
  }
}

// -----

// CHECK-LABEL: module @transpose
// CHECK-NOT: llvm.intr.masked.gather
// CHECK: llvm.call @transpose_8x8xi32(
module @transpose {
  func.func @main(%x: tensor<64x96xf32>) -> tensor<96x64xf32> {
    %0 = treadle.transpose %x permutation [1, 0] : tensor<64x96xf32> -> tensor<96x64xf32>
    return %0 : tensor<96x64xf32>
  }
}

// -----

// Matmuls of different shapes share a microkernel.
// CHECK-LABEL: module @contractions
// CHECK: llvm.func internal @[[MICROKERNEL:matmul_[0-9x]+f32_step1]](
// CHECK: math.fma {{.*}} : vector<8xf32>
// CHECK: llvm.func internal @contract_0(
// CHECK: llvm.call @[[MICROKERNEL]](
// CHECK: llvm.func internal @contract_1(
// CHECK: llvm.call @[[MICROKERNEL]](
// CHECK: math.tanh
module @contractions {
  func.func @main(%a: tensor<96x40xf32>, %b: tensor<40x64xf32>, %c: tensor<64x128xf32>) -> tensor<96x128xf32> {
    %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<96x40xf32>, tensor<40x64xf32>) -> tensor<96x64xf32>
    %1 = treadle.contract %0 [0, 2], %c [2, 1] -> [0, 1] : (tensor<96x64xf32>, tensor<64x128xf32>) -> tensor<96x128xf32>
    %2 = treadle.tanh %1 : tensor<96x128xf32>
    return %2 : tensor<96x128xf32>
  }
}

// -----

// A loop is native code that polls for cancellation, with small kernels inlined.
// CHECK-LABEL: module @loop
// CHECK: llvm.func internal @while_0(
// CHECK: scf.while
// CHECK: llvm.load {{.*}} atomic monotonic
// CHECK: scf.condition
// CHECK: llvm.call @{{.*}}_inlined(
module @loop {
  func.func @main(%x: tensor<4xf32>, %more: tensor<i1>) -> tensor<4xf32> {
    %0 = treadle.while (%x) : (tensor<4xf32>) -> tensor<4xf32> cond(%s: tensor<4xf32>) {
      treadle.yield %more : tensor<i1>
    } body(%s: tensor<4xf32>) {
      %next = treadle.mul %s, %s : tensor<4xf32>
      treadle.yield %next : tensor<4xf32>
    }
    return %0 : tensor<4xf32>
  }
}

// -----

// A microkernel is marked, so that a process compiles it once. A block of scores that the mask hides gets no call.
// CHECK-LABEL: module @masked_scores
// CHECK: llvm.func internal @matmul_{{.*}} attributes {treadle.microkernel}
// CHECK: llvm.func internal @contract_0(
// CHECK: vector.reduction <or>
// CHECK: scf.if
// CHECK: llvm.call @matmul_
module @masked_scores {
  func.func @main(%q: tensor<257x17xf32>, %mask: tensor<257x257xi1>) -> tensor<257x257xf32> {
    %low = treadle.constant dense<-1.0e9> : tensor<257x257xf32>
    %0 = treadle.contract %q [0, 2], %q [1, 2] -> [0, 1] : (tensor<257x17xf32>, tensor<257x17xf32>) -> tensor<257x257xf32>
    %1 = treadle.select %mask, %0, %low : tensor<257x257xf32>
    return %1 : tensor<257x257xf32>
  }
}
