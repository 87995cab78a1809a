// RUN: treadle-opt %s --treadle-cpu-lower-to-llvm | FileCheck %s --implicit-check-not='{{(arith|math|scf|vector)\.[a-z]+ }}' --implicit-check-not=fastmath

// CHECK-LABEL: @nested_control
// CHECK: llvm.icmp "slt"
// CHECK: llvm.cond_br
// CHECK: llvm.cond_br %arg1
// CHECK: llvm.icmp "ult"
// CHECK: llvm.mul
llvm.func @nested_control(%n: i64, %flag: i1) -> i64 {
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %one to %n step %one iter_args(%x = %one) -> i64 : i64 {
    %1 = scf.if %flag -> i64 {
      %2 = scf.while (%y = %x) : (i64) -> i64 {
        %more = arith.cmpi ult, %y, %n : i64
        scf.condition(%more) %y : i64
      } do {
      ^bb0(%y: i64):
        %next = arith.muli %y, %i : i64
        scf.yield %next : i64
      }
      scf.yield %2 : i64
    } else {
      scf.yield %x : i64
    }
    scf.yield %1 : i64
  }
  llvm.return %0 : i64
}

// CHECK-LABEL: @vectors
// CHECK: llvm.insertelement
// CHECK: llvm.shufflevector
// CHECK: llvm.intr.fma
// CHECK: llvm.shufflevector {{.*}} [3, 2, 1, 0]
// CHECK: llvm.extractelement
llvm.func @vectors(%x: f32, %v: vector<4xf32>) -> f32 {
  %0 = vector.broadcast %x : f32 to vector<4xf32>
  %1 = math.fma %0, %v, %v : vector<4xf32>
  %2 = vector.shuffle %1, %1 [3, 2, 1, 0] : vector<4xf32>, vector<4xf32>
  %3 = vector.extract %2[1] : f32 from vector<4xf32>
  llvm.return %3 : f32
}
