//===- Effects.h - Tokens and transfers -----------------------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_EFFECTS_H
#define TREADLE_CONVERSION_STABLEHLO_EFFECTS_H

#include "Conversion/StableHLO/Conversions.h"

namespace treadle::stablehlo {

Conversion infeed, outfeed, receive, replicaId, send, token;

bool isToken(mlir::Type type);
/// Returns the tensor type that stands for a token.
mlir::Type getTokenTensor(mlir::MLIRContext *context);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_EFFECTS_H
