// RUN: treadle-opt %s --treadle-cpu-describe-executable=target-cpu=haswell --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-NOT: exec.
// CHECK: llvm.func internal @treadle_entry
// CHECK: ("model\00")
// CHECK: ("cpu\00")
// CHECK: ("haswell\00")
// CHECK: ("{{.*}}+avx2,{{.*}}+fma,{{.*}}\00")
// CHECK: @[[SHAPE:[a-z_0-9]+]]("\02\00\00\00\00\00\00\00\03\00
// CHECK: @{{[a-z_0-9]+}}() {{.*}} !llvm.struct<(struct<(i32, i32, ptr, ptr)>, struct<(i32, i32, ptr, ptr)>)>
// CHECK-NEXT: constant(11 : i32)
// CHECK-NEXT: constant(2 : i32)
// CHECK-NEXT: addressof @[[SHAPE]]
// CHECK-NEXT: zero
// CHECK: constant(6 : i32)
// CHECK-NEXT: constant(0 : i32)
// CHECK: @[[RESULTS:[a-z_0-9]+]]()
// CHECK: addressof @[[SHAPE]]
// CHECK: llvm.mlir.global external constant @treadle_executable()
// CHECK: addressof @[[RESULTS]]
// CHECK: addressof @treadle_entry
// CHECK: constant(640 : i64)
module @model {
  exec.program @main(%x: <type = tensor<2x3xf32>>, %y: <type = tensor<ui8>>) -> (%z: <type = tensor<2x3xi1>>) arena 640 {
    exec.call "fill" reads() writes(%z) : () -> tensor<2x3xi1>
  }
}

// -----

// The descriptor asks for 0x1040 bytes of scratch memory on each of up to three
// threads, and estimates a cycle for every two instructions.
// CHECK: @[[SCRATCH:[a-z_0-9]+]]("@\10\00\00\00\00\00\00\03\00
// CHECK: llvm.mlir.global external constant @treadle_executable()
// CHECK: addressof @[[SCRATCH]]
// CHECK: constant(500001 : i64)
llvm.func @code(!llvm.ptr, i64, i64, !llvm.ptr)
exec.kernel @copy(%x: tensor<f32>) {
  %0 = treadle.fusion (%x) : (tensor<f32>) -> tensor<f32> body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  exec.return %0 : tensor<f32>
} strategy "loop" launches [#exec.cpu_launch<callee = @code, units = 3, cost = 1000003, scratch_bytes = 4160>]
exec.program @main(%x: <type = tensor<f32>>) -> (%y: <type = tensor<f32>>) arena 0 {
  exec.dispatch @copy reads(%x) writes(%y)
}

// -----

// expected-error @below {{expected an exec.program named 'main'}}
module {}

// -----

// expected-error @below {{expected one #exec.cpu_launch of a function in this module}}
exec.kernel @copy(%x: tensor<f32>) {
  %0 = treadle.fusion (%x) : (tensor<f32>) -> tensor<f32> body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  exec.return %0 : tensor<f32>
}
exec.program @main() -> () arena 0 {
}
