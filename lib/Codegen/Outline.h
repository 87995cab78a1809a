//===- Outline.h - Make a fusion of chosen ops ----------------------------===//

#ifndef TREADLE_CODEGEN_OUTLINE_H
#define TREADLE_CODEGEN_OUTLINE_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace treadle::codegen {

/// The ops from `first` on in its block that `value` depends on, in order.
llvm::SetVector<mlir::Operation *> getSliceFrom(mlir::Operation *first,
                                                mlir::Value value);

/// Copies `ops`, which are in topological order, into a fusion before `place`.
/// Its results take over the uses of `outputs`. Ops that its inputs depend on
/// are moved before it, and so must have no effects.
FusionOp outline(const llvm::SetVector<mlir::Operation *> &ops,
                 mlir::ValueRange outputs, mlir::Operation *place);

/// Erases what that has left without a use.
void eraseDeadOps(mlir::Operation *root);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_OUTLINE_H
