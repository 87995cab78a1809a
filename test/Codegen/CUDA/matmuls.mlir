// RUN: sed 's/TYPE/bf16/g; s/PRECISION//' %s | treadle-compile --platform cuda --emit ptx -o - - | FileCheck %s --check-prefix=BF16
// BF16: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// RUN: sed 's/TYPE/f16/g; s/PRECISION//' %s | treadle-compile --platform cuda --emit ptx -o - - | FileCheck %s --check-prefix=F16
// F16: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// RUN: sed 's/TYPE/f32/g; s/PRECISION/precision high/' %s | treadle-compile --platform cuda --emit ptx -o - - | FileCheck %s --check-prefix=TF32
// TF32: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32

// An f32 product is narrowed only when it asks to be.
// RUN: sed 's/TYPE/f32/g; s/PRECISION//' %s | treadle-compile --platform cuda --emit ptx -o - - | FileCheck %s --check-prefix=F32 --implicit-check-not=mma
// F32: fma.rn.f32

func.func @main(%a: tensor<200x100xTYPE>, %b: tensor<100x300xTYPE>) -> tensor<200x300xTYPE> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] PRECISION
      : (tensor<200x100xTYPE>, tensor<100x300xTYPE>) -> tensor<200x300xTYPE>
  return %0 : tensor<200x300xTYPE>
}
