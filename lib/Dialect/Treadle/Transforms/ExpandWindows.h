//===- ExpandWindows.h - Convolution and pooling --------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Replaces a convolution, a reduce_window or a select_and_scatter by simpler
/// ops, and erases it.
void expandWindows(mlir::Operation *op);

/// If the op is a cumulative reduction, in which each window reaches from one
/// element to the end of a dimension, returns that dimension. Such an op
/// becomes a scan.
std::optional<int64_t> matchCumulative(ReduceWindowOp op);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
