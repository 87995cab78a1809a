//===- ConvolutionPhases.h - Skip the holes of a dilated input ------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_CONVOLUTIONPHASES_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_CONVOLUTIONPHASES_H

#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle {

/// Whether `op` dilates its input, as a transposed convolution and the gradient
/// of a strided one do, and is large enough for `splitIntoPhases` to pay.
bool hasPhases(ConvolutionOp op);

/// Interleaves the results of convolutions of the undilated input, each with
/// the taps that meet its elements. `expand` gives the value of each of those.
mlir::Value
splitIntoPhases(TensorBuilder &b, ConvolutionOp op,
                llvm::function_ref<mlir::Value(ConvolutionOp)> expand);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_CONVOLUTIONPHASES_H
