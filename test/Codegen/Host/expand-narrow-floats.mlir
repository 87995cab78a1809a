// RUN: treadle-opt %s --treadle-cpu-expand-narrow-floats=target-cpu=haswell | FileCheck %s --check-prefixes=CHECK,F16C --implicit-check-not=bf16
// RUN: treadle-opt %s --treadle-cpu-expand-narrow-floats=target-cpu=x86-64 | FileCheck %s --implicit-check-not=f16

// CHECK-LABEL: @only_moved
// CHECK: %[[ONE:.*]] = arith.constant dense<16256> : vector<8xi16>
// CHECK: scf.for {{.*}} iter_args(%[[LAST:.*]] = %[[ONE]]) -> (vector<8xi16>)
// CHECK-NEXT: %[[X:.*]] = llvm.load %arg0 : !llvm.ptr -> vector<8xi16>
// CHECK-NEXT: arith.select %arg2, %[[X]], %[[LAST]] : vector<8xi16>
llvm.func @only_moved(%p: !llvm.ptr, %n: i64, %flag: i1) {
  %one = arith.constant dense<1.0> : vector<8xbf16>
  %0 = scf.for %i = %n to %n step %n iter_args(%last = %one) -> vector<8xbf16> : i64 {
    %x = llvm.load %p : !llvm.ptr -> vector<8xbf16>
    %next = arith.select %flag, %x, %last : vector<8xbf16>
    scf.yield %next : vector<8xbf16>
  }
  llvm.store %0, %p : vector<8xbf16>, !llvm.ptr
  llvm.return
}

// CHECK-LABEL: @rounds_after_each_op
// CHECK: arith.mulf {{.*}} : f32
// CHECK: %[[ROUNDED:.*]] = arith.trunci {{.*}} : i32 to i16
// CHECK: arith.extui %[[ROUNDED]]
// CHECK: math.exp {{.*}} : f32
// CHECK: %[[RESULT:.*]] = arith.trunci
// CHECK: llvm.store %[[RESULT]]
llvm.func @rounds_after_each_op(%p: !llvm.ptr) {
  %x = llvm.load %p : !llvm.ptr -> bf16
  %0 = arith.mulf %x, %x : bf16
  %1 = math.exp %0 : bf16
  llvm.store %1, %p : bf16, !llvm.ptr
  llvm.return
}

// CHECK-LABEL: @conversion_instructions
// F16C: arith.extf {{.*}} : vector<8xf16> to vector<8xf32>
// CHECK: math.sqrt {{.*}} : vector<8xf32>
// F16C: arith.truncf {{.*}} : vector<8xf32> to vector<8xf16>
llvm.func @conversion_instructions(%p: !llvm.ptr) {
  %x = llvm.load %p : !llvm.ptr -> vector<8xf16>
  %0 = math.sqrt %x : vector<8xf16>
  llvm.store %0, %p : vector<8xf16>, !llvm.ptr
  llvm.return
}

// CHECK-LABEL: @rounds_to_odd_first
// CHECK: %[[NEAREST:.*]] = arith.truncf %arg1 : f64 to f32
// CHECK: %[[BACK:.*]] = arith.extf %[[NEAREST]]
// CHECK: arith.cmpf one, %arg1, %[[BACK]]
// CHECK: arith.ori
llvm.func @rounds_to_odd_first(%p: !llvm.ptr, %x: f64) {
  %0 = arith.truncf %x : f64 to bf16
  llvm.store %0, %p : bf16, !llvm.ptr
  llvm.return
}
