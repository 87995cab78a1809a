//===- Aliases.h - Short names for common lists ---------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_ALIASES_H
#define TREADLE_DIALECT_TREADLE_IR_ALIASES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace treadle {

/// A shape, or a list of dimensions or factors.
using Integers = llvm::SmallVector<int64_t>;
using IntegersRef = llvm::ArrayRef<int64_t>;
using Values = llvm::SmallVector<mlir::Value>;

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_ALIASES_H
