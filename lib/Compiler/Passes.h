//===- Passes.h - The compiler's own steps --------------------------------===//

#ifndef TREADLE_COMPILER_PASSES_H
#define TREADLE_COMPILER_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Compiler/Passes.h.inc"

} // namespace treadle

#endif // TREADLE_COMPILER_PASSES_H
