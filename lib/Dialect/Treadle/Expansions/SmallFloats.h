//===- SmallFloats.h - Floats of at most 8 bits, held in bytes ------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_SMALLFLOATS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_SMALLFLOATS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// The f32 that each ui8 stands for.
Array decodeSmallFloat(Array bytes, mlir::FloatType type);

/// Rounds f32 or f64 to the nearest value of `type`, as a ui8. What is too
/// large becomes an infinity or, lacking that, NaN or, lacking both, the
/// largest number.
Array encodeSmallFloat(Array x, mlir::FloatType type);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_SMALLFLOATS_H
