//===- Quantized.h - StableHLO's quantised types --------------------------===//

#ifndef TREADLE_CONVERSION_QUANTIZED_QUANTIZED_H
#define TREADLE_CONVERSION_QUANTIZED_QUANTIZED_H

#include "mlir/IR/BuiltinOps.h"

namespace treadle::stablehlo {

/// Rewrites imported ops, which need not be valid, so that each quantised
/// tensor is its integers, and the scales and zero points are constants. The
/// ops must have had `flattenTextAttributes`.
llvm::LogicalResult lowerQuantizedTypes(mlir::ModuleOp module);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_QUANTIZED_QUANTIZED_H
