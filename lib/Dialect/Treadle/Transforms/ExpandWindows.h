//===- ExpandWindows.h - Convolution and pooling --------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Replaces a convolution, a reduce_window or a select_and_scatter by simpler
/// ops, and erases it.
void expandWindows(mlir::Operation *op);

/// The dimension along which each window reaches from an element to one end,
/// if the op does nothing else. Such an op becomes a scan.
std::optional<int64_t> matchCumulative(ReduceWindowOp op);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
