//===- Passes.h - The way out to upstream ---------------------------------===//

#ifndef TREADLE_CONVERSION_LINALG_PASSES_H
#define TREADLE_CONVERSION_LINALG_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "treadle/Conversion/Linalg/Passes.h.inc"

} // namespace treadle

#endif // TREADLE_CONVERSION_LINALG_PASSES_H
