//===- ExpandWindows.h - Convolution and pooling --------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H

#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Replaces a convolution, a reduce_window or a select_and_scatter by simpler
/// ops, and erases it.
void expandWindows(mlir::Operation *op);

/// If the op is a cumulative reduction, in which each window reaches from one
/// element to the end of a dimension, moves its body into an equal scan before
/// it. Otherwise returns null.
ScanOp buildScan(ReduceWindowOp op);

// TransposedConvolution.cpp

/// Computes a convolution without most of its products with the holes and the
/// padding of its input. Returns null if that would not pay.
mlir::Value skipZeroProducts(ArrayBuilder &b, ConvolutionOp op);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
