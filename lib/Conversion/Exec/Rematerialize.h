//===- Rematerialize.h - Trade time for memory ----------------------------===//

#ifndef TREADLE_CONVERSION_EXEC_REMATERIALIZE_H
#define TREADLE_CONVERSION_EXEC_REMATERIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// Copies fusions of a scheduled function so that they run again, until the
/// arena of its buffer plan has at most `limit` bytes. If that cannot be done,
/// it reports what is alive at the peak.
mlir::LogicalResult fitArena(mlir::func::FuncOp function, int64_t limit);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_REMATERIALIZE_H
