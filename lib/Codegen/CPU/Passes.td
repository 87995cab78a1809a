//===- Passes.td - The CPU's kernels -----------------------*- tablegen -*-===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_TD
#define TREADLE_CODEGEN_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

class CPU_TargetPass<string name>
    : Pass<"treadle-cpu-" # name, "::mlir::ModuleOp"> {
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "LLVM's name for a CPU, in place of the module's target">,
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
  let summary = "Generate a function for each `exec.kernel`";
  let description = [{
    The function has loops of `scf` and `vector`. The kernel gets an
    `#exec.cpu_launch`, which says how to call it.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def DescribeExecutablePass : CPU_TargetPass<"describe-executable"> {
  let summary = "Replace the program with an entry point and a descriptor";
  let description = [{
    The entry point calls the kernels' functions, in the program's loops and
    branches. The descriptor is the `TreadleExecutable` that the runtime reads,
    and the only exported symbol.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::scf::SCFDialect"];
}

#endif // TREADLE_CODEGEN_CPU_PASSES_TD
