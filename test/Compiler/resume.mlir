// What any stage prints can be compiled further, to the same machine code.
// RUN: rm -rf %t && mkdir %t && cd %t
// DEFINE: %{code} = grep -E "^[[:space:]][a-z]"
// RUN: treadle-compile %s --target-cpu haswell --emit asm | %{code} > whole.s
// DEFINE: %{stage} =
// DEFINE: %{resume} = treadle-compile %s --target-cpu haswell --emit %{stage} -o %{stage}.mlir && \
// DEFINE:   treadle-compile %{stage}.mlir --target-cpu haswell --emit asm | %{code} | diff - whole.s
// REDEFINE: %{stage} = fuse
// RUN: %{resume}
// REDEFINE: %{stage} = buffers
// RUN: %{resume}
// REDEFINE: %{stage} = kernels
// RUN: %{resume}
// REDEFINE: %{stage} = describe
// RUN: %{resume}
// REDEFINE: %{stage} = llvm
// RUN: %{resume}
// RUN: FileCheck %s --check-prefix=ASM < whole.s
// ASM: vfmadd{{.*}}ymm

// Generated code keeps the target that it was generated for.
// RUN: treadle-compile kernels.mlir --target-cpu x86-64 --emit asm | %{code} | diff - whole.s
// RUN: treadle-compile llvm.mlir --target-cpu x86-64 --emit asm | %{code} | diff - whole.s
// RUN: FileCheck %s --check-prefix=TARGET < kernels.mlir
// TARGET: module attributes {exec.target = #exec.target<triple = "x86_64-{{.*}}", cpu = "haswell",

// Stock tools read the last stage.
// RUN: mlir-translate --mlir-to-llvmir llvm.mlir | FileCheck %s --check-prefix=LLVM
// RUN: treadle-compile %s --emit llvm-ir | FileCheck %s --check-prefix=LLVM
// LLVM: define internal {{.*}}@treadle_entry

// A plan is verified before it is run. Generated code cannot be, so it is not run.
// RUN: treadle-run buffers.mlir | FileCheck %s --check-prefix=VALUES
// VALUES: 2.71828
// RUN: not treadle-run kernels.mlir 2>&1 | FileCheck %s --check-prefix=NATIVE
// NATIVE: error: the program has generated code, which only treadle-compile accepts

// RUN: not treadle-compile kernels.mlir --emit fuse 2>&1 | FileCheck %s --check-prefix=PAST
// PAST: error: the program is already past the stage that was asked for
// RUN: not treadle-compile buffers.mlir --devices 2 -o x.o 2>&1 | FileCheck %s --check-prefix=DEVICES
// DEVICES: the program is for 1 replicas of 1 partitions, but 1 of 2 were asked for

// RUN: treadle-compile %s -o x.o --mlir-print-ir-after-all --mlir-timing 2>&1 | FileCheck %s --check-prefix=DEBUG
// DEBUG: IR Dump After FusePass
// DEBUG: IR Dump After LowerToLLVMPass
// DEBUG: Execution time report
// DEBUG: %) Parser
// DEBUG: %) PlanBuffersPass
// DEBUG: %) LLVM

// RUN: treadle-compile %s --emit import --mlir-elide-elementsattrs-if-larger=2 | FileCheck %s --check-prefix=ELIDED
// ELIDED: dense_resource<__elided__>

func.func @main() -> (tensor<1024xf32>, tensor<3xf32>) {
  %x = treadle.iota dimension 0 : tensor<1024xf32>
  %kept = treadle.barrier (%x) : (tensor<1024xf32>) -> tensor<1024xf32>
  %0 = treadle.exp %kept : tensor<1024xf32>
  %1 = treadle.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  return %0, %1 : tensor<1024xf32>, tensor<3xf32>
}
