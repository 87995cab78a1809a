//===- Interpreter.h - Runs one op on constants ---------------------------===//
//
// All arithmetic on constants is done here, both for the dialect's folders and
// for the front ends' evaluator. Each element is built from `arith` and `math`
// ops, as a kernel would build it, and those ops are then folded. So an op
// needs only `IndexingOpInterface` to be interpreted, and it has one
// definition.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_INTERPRETER_H
#define TREADLE_DIALECT_TREADLE_IR_INTERPRETER_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace treadle {

using KnownTensors = llvm::DenseMap<mlir::Value, mlir::DenseElementsAttr>;

/// Adds the results of `op` to `known`, which must have its operands. The op's
/// regions must be valid, and its results not empty. Fails on complex numbers,
/// on a scalar op that does not fold, and on a contraction, convolution or
/// sort.
mlir::LogicalResult interpret(mlir::Operation *op, KnownTensors &known);

/// Returns the bits of the integer or float at a row-major position.
llvm::APInt getBitsAt(mlir::DenseElementsAttr tensor, int64_t position);
/// Returns a constant with the bits of each element, or of one for a splat.
mlir::DenseElementsAttr fromBits(mlir::Type tensor,
                                 llvm::ArrayRef<llvm::APInt> bits);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_INTERPRETER_H
