//===- Passes.td - From loops to the LLVM dialect ----------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_HOST_PASSES_TD
#define TREADLE_CODEGEN_HOST_PASSES_TD

include "mlir/Pass/PassBase.td"

class Host_Pass<string name> : Pass<"treadle-cpu-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Host_TargetPass<string name> : Host_Pass<name> {
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "LLVM's name for a CPU, in place of the module's target">,
  ];
}

def ExpandNarrowFloatsPass : Host_TargetPass<"expand-narrow-floats"> {
  let summary = "Hold f16 and bf16 as i16, and compute on them in f32";
  let description = [{
    Each op rounds its result to nearest even. LLVM would convert one lane at a
    time, through helpers that a process may not have.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect"];
}

def ExpandMathPass : Host_TargetPass<"expand-math"> {
  let summary = "Turn math functions into polynomials and library calls";
  let description = [{
    The common functions are inlined. The others call SLEEF for vectors and the
    C library for scalars. Vectors of integers of up to 32 bits are divided as
    floats, which is exact.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LowerToLLVMPass : Host_Pass<"lower-to-llvm"> {
  let summary = "Lower `arith`, `math`, `scf` and `vector` to the LLVM dialect";
  let description = [{
    The module's `exec.target` becomes `llvm.target`, so that stock tools can read
    the result.
  }];
  let dependentDialects = ["::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect"];
}

#endif // TREADLE_CODEGEN_HOST_PASSES_TD
