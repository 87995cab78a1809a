//===- ControlFlow.h - Queries on ops with regions ------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CONTROLFLOW_H
#define TREADLE_DIALECT_TREADLE_IR_CONTROLFLOW_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace treadle {

/// Whether the op runs one of its regions, and is not a loop.
bool isBranch(mlir::Operation *op);

/// Whether the op's regions compute on single elements, inside its kernel.
bool hasScalarRegions(mlir::Operation *op);

/// The op's operands, and the values from above that its regions use.
llvm::SetVector<mlir::Value> getUsedValues(mlir::Operation *op);

/// The same value, as it would be named if no ops had been fused.
mlir::Value lookThroughFusions(mlir::Value value);

/// The results and block arguments that `use` may be forwarded to, if it is an
/// operand of an op with RegionBranchOpInterface or of one of its terminators.
llvm::SmallVector<mlir::Value> getForwardedValues(mlir::OpOperand &use);

/// The result among those. It is null for a condition, which is not forwarded.
mlir::OpResult getForwardedResult(mlir::OpOperand &use);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_CONTROLFLOW_H
