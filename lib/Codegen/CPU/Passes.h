//===- Passes.h - The CPU's kernels ---------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_PASSES_H
#define TREADLE_CODEGEN_CPU_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle::codegen::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/CPU/Passes.h.inc"

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_PASSES_H
