//===- Signature.h - What a function's attributes tell its callers --------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_SIGNATURE_H
#define TREADLE_CONVERSION_STABLEHLO_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle::stablehlo {

/// Gives `target` the tuples, donations and memory kinds of the function that
/// it came from. Refuses a layout that is not row-major.
mlir::LogicalResult convertSignature(mlir::Operation *source,
                                     mlir::func::FuncOp target);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_SIGNATURE_H
