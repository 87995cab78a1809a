//===- Widening.h - Run the body of an op in wider floats -----------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_WIDENING_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_WIDENING_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// The type with its floats, real or complex, at least as wide as
/// `accumulator`.
mlir::Type getWidenedType(mlir::Type type, mlir::FloatType accumulator);

/// Whether the op's regions round in a type narrower than `accumulator`, and
/// would have the same meaning in that type. A region that reads the bits of a
/// float would not.
bool canWiden(mlir::Operation *op, mlir::FloatType accumulator);

/// Converts the op's operands, runs its regions on the wider values, and rounds
/// its results once.
void widenOp(mlir::Operation *op, mlir::FloatType accumulator);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_WIDENING_H
