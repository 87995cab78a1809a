//===- Remarks.h - Decisions that a report explains -----------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_REMARKS_H
#define TREADLE_DIALECT_TREADLE_IR_REMARKS_H

#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// On a module that is compiled for a report.
inline constexpr llvm::StringLiteral kExplainAttrName = "treadle.explain";

/// Whether a pass should emit a remark for each decision that costs the user
/// time or memory. The report lists it under the source of its location.
inline bool wantsRemarks(mlir::Operation *op) {
  auto module = op->getParentOfType<mlir::ModuleOp>();
  return module && module->hasAttr(kExplainAttrName);
}

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_REMARKS_H
