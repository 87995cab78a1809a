//===- Passes.h - The CPU's kernels ---------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_H
#define TREADLE_CODEGEN_CPU_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle::codegen::cpu {

#define GEN_PASS_DECL
#include "Codegen/CPU/Passes.h.inc"

void registerCodegenPasses();

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_PASSES_H
