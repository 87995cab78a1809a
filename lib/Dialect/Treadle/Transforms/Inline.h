//===- Inline.h - Replace a call by what it calls -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_INLINE_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_INLINE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Replaces a call by a copy of the callee's body, and appends the calls in
/// that copy to `calls`.
void inlineCall(mlir::func::CallOp call, mlir::func::FuncOp callee,
                llvm::SmallVectorImpl<mlir::func::CallOp> &calls);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_INLINE_H
