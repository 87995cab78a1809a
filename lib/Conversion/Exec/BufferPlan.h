//===- BufferPlan.h - Give each tensor a place in memory ------------------===//

#ifndef TREADLE_CONVERSION_EXEC_BUFFERPLAN_H
#define TREADLE_CONVERSION_EXEC_BUFFERPLAN_H

#include "Conversion/Exec/ArenaLayout.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace treadle {

/// A range of memory, which holds one tensor after another.
struct PlannedBuffer {
  enum Kind : uint8_t { Argument, Result, Constant, Temporary };

  Kind kind;
  /// Of an argument or a result.
  unsigned number = 0;
  /// Of a temporary.
  ArenaSlot slot = {};

  // The rest is the planner's state.

  /// The block whose ops may write here.
  mlir::Block *writer = nullptr;
  /// It is one of that block's destinations, so other values must not take it.
  bool isDestination = false;
  /// The time of the last use of the tensor that it now holds.
  int64_t busyUntil = -1;
};

struct BufferPlan {
  std::deque<PlannedBuffer> buffers;
  llvm::DenseMap<mlir::Value, PlannedBuffer *> bufferOf;
  int64_t arenaBytes = 0;
  unsigned numCopies = 0;
};

/// Expects a function whose ops are fused and scheduled, and inserts into it
/// the copies that the plan needs.
mlir::LogicalResult planBuffers(mlir::func::FuncOp function, BufferPlan &plan);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_BUFFERPLAN_H
