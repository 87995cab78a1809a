//===- Passes.h - From loops to the LLVM dialect --------------------------===//

#ifndef TREADLE_CODEGEN_HOST_PASSES_H
#define TREADLE_CODEGEN_HOST_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace treadle::codegen::host {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/Host/Passes.h.inc"

/// Adds the passes that leave only the LLVM dialect. They treat each function
/// alone, so they can run on the parts of a module in parallel.
void buildLoweringPipeline(mlir::OpPassManager &passes);

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_PASSES_H
