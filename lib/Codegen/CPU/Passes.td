//===- Passes.td - From fusions to the LLVM dialect --------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_TD
#define TREADLE_CODEGEN_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPU_Pass<string name> : Pass<"treadle-cpu-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class CPU_TargetPass<string name> : CPU_Pass<name> {
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "LLVM's name for the CPU; the host if empty">,
  ];
}

def FuseTilesPass : Pass<"treadle-cpu-fuse-tiles", "::mlir::func::FuncOp"> {
  let summary = "Join reductions of rows with the fusions around them";
  let description = [{
    Each group becomes a fusion whose tiles fit the cache. Softmax and layer
    norm are then one kernel each, and attention never stores its scores.
  }];
  let options = [
    Option<"cacheBytes", "cache-bytes", "int64_t", "1048576",
           "Size of the second-level cache of a core">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

def AlternateStatePass
    : Pass<"treadle-cpu-alternate-state", "::mlir::func::FuncOp"> {
  let summary = "Unroll a loop whose state cannot be computed in place";
  let description = [{
    A stencil's step writes to other memory than it reads. With a second step
    in the body, under the loop's own condition, that one writes back, and the
    state is copied at most once. Both steps share their kernels.
  }];
}

def EmitKernelsPass : CPU_TargetPass<"emit-kernels"> {
  let summary = "Replace `main` with its kernels and a function that calls them";
  let description = [{
    Expects buffers to have been planned. Equal fusions share a kernel. The
    module gets the attributes from which the executable is described.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def DescribeExecutablePass : CPU_TargetPass<"describe-executable"> {
  let summary = "Emit the `TreadleExecutable` that the runtime reads";
  let description = [{
    The fields come from the module's `treadle.signature`,
    `treadle.arena_bytes`, `treadle.scratch_bytes` and
    `treadle.estimated_cycles`. The descriptor becomes the only exported symbol.
  }];
}

def ExpandNarrowFloatsPass : CPU_TargetPass<"expand-narrow-floats"> {
  let summary = "Hold f16 and bf16 as i16, and compute on them in f32";
  let description = [{
    Each op rounds its result to nearest even. LLVM would convert one lane at a
    time, through helpers that a process may not have.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def ExpandMathPass : CPU_TargetPass<"expand-math"> {
  let summary = "Turn math functions into polynomials and library calls";
  let description = [{
    The common f32 functions are inlined. The others call SLEEF for vectors and
    the C library for scalars.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerToLLVMPass : CPU_Pass<"lower-to-llvm"> {
  let summary = "Lower `arith`, `math`, `scf` and `vector` to the LLVM dialect";
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // TREADLE_CODEGEN_CPU_PASSES_TD
