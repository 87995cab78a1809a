//===- HoistInvariants.h - Loop-invariant code motion ---------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_HOISTINVARIANTS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_HOISTINVARIANTS_H

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace treadle {

/// Moves the invariant ops that are worth storing to before the loop, and
/// returns their number.
size_t hoistInvariants(mlir::LoopLikeOpInterface loop);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_HOISTINVARIANTS_H
