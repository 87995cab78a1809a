// RUN: treadle-opt %s --treadle-cpu-describe-executable=target-cpu=haswell | FileCheck %s

// The field `deferrableBuffers` is at offset 72 of the context. Each dispatch that is not direct loads `parallelFor`,
// and calls it with five arguments.
// CHECK: llvm.func internal @treadle_entry
// CHECK: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NOT: %arg0[72]
// CHECK: llvm.call %{{.*}}(%arg0,
llvm.func @code(!llvm.ptr, i64, i64, !llvm.ptr)
exec.kernel @tiny(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    treadle.yield %a : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
} strategy "loop" launches [#exec.cpu_launch<callee = @code, units = 1, cost = 101>]
exec.kernel @narrow(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    treadle.yield %a : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
} strategy "loop" launches [#exec.cpu_launch<callee = @code, units = 61, cost = 1000003>]
exec.kernel @wide(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    treadle.yield %a : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
} strategy "loop" launches [#exec.cpu_launch<callee = @code, units = 67, cost = 1000003>]
exec.program @main(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>, %z: <type = tensor<32xf32>>) arena 384 {
  %low = exec.temporary offset 0 : tensor<32xf32>
  %high = exec.temporary offset 128 : tensor<32xf32>
  %last = exec.temporary offset 256 : tensor<32xf32>
  exec.dispatch @narrow reads(%x) writes(%low)
  exec.dispatch @tiny reads(%x) writes(%last)
  exec.dispatch @narrow reads(%x) writes(%high)
  // This reads a result of the group before, and the next overwrites half of what it reads.
  exec.dispatch @narrow reads(%low) writes(%y)
  %again = exec.temporary offset 64 : tensor<32xf32>
  exec.dispatch @narrow reads(%x) writes(%again)
  exec.dispatch @wide reads(%x) writes(%z)
  exec.dispatch @narrow reads(%x) writes(%last)
  // A tiny kernel that reads a result ends a group too, and so does any call.
  exec.dispatch @tiny reads(%last) writes(%y)
  exec.dispatch @narrow reads(%x) writes(%z)
  exec.call "f" reads() writes() : () -> ()
  exec.dispatch @narrow reads(%x) writes(%y)
}
