//===- Passes.h - Passes that divide a program ----------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_PASSES_H
#define TREADLE_DIALECT_TREADLE_SHARDING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace treadle {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "treadle/Dialect/Treadle/Sharding/Passes.h.inc"

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_SHARDING_PASSES_H
