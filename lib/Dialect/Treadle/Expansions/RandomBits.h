//===- RandomBits.h - Counter-based random generators ---------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_RANDOMBITS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_RANDOMBITS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

#include <array>

namespace treadle {

/// Joins two tensors of ui32 into one of ui64.
Array joinHalves(Array low, Array high);

/// Returns the four ui32 words of the Philox block at each of `steps` after the
/// 128-bit counter (`low`, `high`). The arguments are ui64, and broadcast.
std::array<Array, 4> getPhiloxBlocks(Array key, Array low, Array high,
                                     Array steps);

/// Asks the runtime for a generator's state, as three ui64. It keeps a counter
/// for each such call, and advances it by `step` on every run. Seeds that are
/// both zero stand for random ones.
Array takeRandomState(ArrayBuilder &b, Sizes seeds, int64_t step);

struct RandomBits {
  Array state, bits;
};

/// These give the same bits as XLA, and the next state. The state is a vector
/// of ui64: the key, and then a counter of one word, or of two for Philox.
/// `type` has unsigned integers.
RandomBits generateThreefry(Array state, mlir::RankedTensorType type);
RandomBits generatePhilox(Array state, mlir::RankedTensorType type);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_RANDOMBITS_H
