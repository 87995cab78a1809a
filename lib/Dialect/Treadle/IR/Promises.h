//===- Promises.h - What a user requires of the compiled program ----------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_PROMISES_H
#define TREADLE_DIALECT_TREADLE_IR_PROMISES_H

#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// On a module, a function or any other op: a dictionary of what is required of
/// it and of all that it contains or calls.
inline constexpr llvm::StringLiteral kPromiseAttrName = "treadle.promise";
/// In StableHLO, a promise may also be the name of a front-end attribute or of
/// a scope, which is this followed by "TERMS:FILE:LINE".
inline constexpr llvm::StringLiteral kPromisePrefix = "treadle_promise:";
/// On a module whose promises have moved into the locations of its ops.
inline constexpr llvm::StringLiteral kHasPromisesAttrName =
    "treadle.has_promises";

/// Whether passes must keep what `treadle-verify-promises` reads in locations.
inline bool hasPromises(mlir::Operation *op) {
  auto module = op->getParentOfType<mlir::ModuleOp>();
  return module && module->hasAttr(kHasPromisesAttrName);
}

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_PROMISES_H
