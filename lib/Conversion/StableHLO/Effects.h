//===- Effects.h - Tokens, transfers and donation -------------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_EFFECTS_H
#define TREADLE_CONVERSION_STABLEHLO_EFFECTS_H

#include "Conversion/StableHLO/Conversions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle::stablehlo {

Conversion infeed, outfeed, receive, replicaId, send, token;

bool isToken(mlir::Type type);
/// What a token becomes.
mlir::Type getTokenTensor(mlir::MLIRContext *context);

/// Gives `target` the tuples and donations of the function that it came from.
void convertSignature(mlir::Operation *source, mlir::func::FuncOp target);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_EFFECTS_H
