// RUN: treadle-opt %s --treadle-cpu-expand-math=target-cpu=skylake-avx512 | FileCheck %s --check-prefixes=CHECK,FMA,AVX512
// RUN: treadle-opt %s --treadle-cpu-expand-math=target-cpu=haswell | FileCheck %s --check-prefixes=CHECK,FMA,AVX2
// RUN: treadle-opt %s --treadle-cpu-expand-math=target-cpu=x86-64 | FileCheck %s --check-prefixes=CHECK,SSE

// CHECK-LABEL: @inlined
// CHECK-NOT: {{llvm.call @|math.(exp|log|tanh|erf|rsqrt)}}
// CHECK: llvm.return
llvm.func @inlined(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.expm1 %0 : vector<8xf32>
  %2 = math.log %1 : vector<8xf32>
  %3 = math.log1p %2 : vector<8xf32>
  %4 = math.tanh %3 : vector<8xf32>
  %5 = math.erf %4 : vector<8xf32>
  %6 = math.erfc %5 : vector<8xf32>
  %7 = math.rsqrt %6 : vector<8xf32>
  llvm.return %7 : vector<8xf32>
}

// CHECK-LABEL: @full_registers
// AVX512-COUNT-2: llvm.call_intrinsic "llvm.x86.avx512.mask.scalef.ps.512"
// AVX512-COUNT-2: llvm.call_intrinsic "llvm.x86.avx512.rsqrt14.ps.512"
// CHECK-NOT: llvm.call_intrinsic
// CHECK: llvm.return
llvm.func @full_registers(%x: vector<32xf32>) -> vector<32xf32> {
  %0 = math.exp %x : vector<32xf32>
  %1 = math.rsqrt %0 : vector<32xf32>
  llvm.return %1 : vector<32xf32>
}

// CHECK-LABEL: @large_angles
// FMA: vector.reduction <or>
// FMA: scf.if
// AVX512: llvm.call @Sleef_sinf16_u10avx512f
// AVX2: llvm.call @Sleef_sinf8_u10avx2
// FMA: arith.select
// FMA: } else {
// SSE-NOT: scf.if
// SSE-COUNT-2: llvm.call @Sleef_sinf4_u10sse2
llvm.func @large_angles(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.sin %x : vector<8xf32>
  llvm.return %0 : vector<8xf32>
}

// CHECK-LABEL: @native_width
// AVX512: vector.shuffle %arg0, %arg0 [0, 1, 2, 3, 0, 1, 2, 3]
// AVX512: %[[WIDE:.*]] = llvm.call @Sleef_powd8_u10avx512f
// AVX512: vector.shuffle %[[WIDE]], %[[WIDE]] [0, 1, 2, 3]
// AVX2-NEXT: llvm.call @Sleef_powd4_u10avx2(%arg0, %arg1)
// SSE: %[[LOW:.*]] = llvm.call @Sleef_powd2_u10sse2
// SSE: vector.shuffle %arg0, %arg0 [2, 3]
// SSE: %[[HIGH:.*]] = llvm.call @Sleef_powd2_u10sse2
// SSE: vector.shuffle %[[LOW]], %[[HIGH]] [0, 1, 2, 3]
// CHECK: scf.if
// CHECK: scf.for
// CHECK: llvm.call @pow(
llvm.func @native_width(%x: vector<4xf64>, %y: vector<4xf64>) -> vector<4xf64> {
  %0 = math.powf %x, %y : vector<4xf64>
  llvm.return %0 : vector<4xf64>
}

// CHECK-LABEL: @scalars
// CHECK-NEXT: llvm.call @tanf(%arg0)
// CHECK-NEXT: llvm.call @cbrt(%arg1)
// CHECK-NEXT: llvm.call @fmod(%arg1, %arg1)
// CHECK-NEXT: math.fma
llvm.func @scalars(%x: f32, %y: f64) {
  %0 = math.tan %x : f32
  %1 = math.cbrt %y : f64
  %2 = arith.remf %y, %y : f64
  %3 = math.fma %x, %x, %x : f32
  llvm.return
}

// CHECK-LABEL: @inline_f64
// CHECK-NOT: llvm.call
// CHECK: llvm.return
llvm.func @inline_f64(%x: vector<4xf64>) -> vector<4xf64> {
  %0 = math.exp %x : vector<4xf64>
  %1 = math.log1p %0 : vector<4xf64>
  %2 = math.tanh %1 : vector<4xf64>
  llvm.return %2 : vector<4xf64>
}

// CHECK-LABEL: @integer_division
// CHECK: arith.divf {{.*}} : vector<8xf64>
// CHECK: arith.divf {{.*}} : vector<8xf32>
// CHECK: arith.divsi {{.*}} : vector<8xi32>
// CHECK: arith.divsi {{.*}} : vector<4xi64>
llvm.func @integer_division(%x: vector<8xi32>, %short: vector<8xi16>, %long: vector<4xi64>) {
  %seven = arith.constant dense<7> : vector<8xi32>
  %0 = arith.divsi %x, %x : vector<8xi32>
  %1 = arith.remui %short, %short : vector<8xi16>
  %2 = arith.divsi %x, %seven : vector<8xi32>
  %3 = arith.divsi %long, %long : vector<4xi64>
  llvm.return
}
