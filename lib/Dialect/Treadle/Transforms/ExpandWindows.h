//===- ExpandWindows.h - Convolution and pooling --------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H

#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Replaces a convolution, a reduce_window or a select_and_scatter by simpler
/// ops, and erases it.
void expandWindows(mlir::Operation *op);

/// If the op is a cumulative reduction, in which each window reaches from one
/// element to the end of a dimension, returns that dimension. Such an op
/// becomes a scan.
std::optional<int64_t> matchCumulative(ReduceWindowOp op);

// ConvolutionPhases.cpp

/// Whether `op` dilates its input, as a transposed convolution and the gradient
/// of a strided one do, and is large enough for `splitIntoPhases` to pay.
bool hasPhases(ConvolutionOp op);

/// Interleaves the results of convolutions of the undilated input, each with
/// the taps that meet its elements. `expand` gives the value of each of those.
mlir::Value
splitIntoPhases(TensorBuilder &b, ConvolutionOp op,
                llvm::function_ref<mlir::Value(ConvolutionOp)> expand);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_EXPANDWINDOWS_H
