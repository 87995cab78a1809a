//===- Passes.h - From fusions to the LLVM dialect ------------------------===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_H
#define TREADLE_CODEGEN_CPU_PASSES_H

#include "Codegen/CPU/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace treadle::codegen::cpu {

#define GEN_PASS_DECL
#include "Codegen/CPU/Passes.h.inc"

/// Adds the passes that leave only the LLVM dialect. They treat each function
/// alone, so they can run on the parts of a module in parallel.
void buildLoweringPipeline(mlir::OpPassManager &passes,
                           llvm::StringRef targetCpu);

void registerCodegenPasses();

/// Target::get for a pass: a failure is reported at `op`.
mlir::FailureOr<Target> getTarget(llvm::StringRef cpu, mlir::Operation *op);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_PASSES_H
