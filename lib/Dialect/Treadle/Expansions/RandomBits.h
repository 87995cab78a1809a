//===- RandomBits.h - Counter-based random generators ---------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_RANDOMBITS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_RANDOMBITS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

#include <array>

namespace treadle {

/// The block ciphers of Salmon et al., "Parallel random numbers: as easy as 1,
/// 2, 3". Each word is a tensor of ui32.
std::array<Array, 2> threefry2x32(std::array<Array, 2> counter,
                                  std::array<Array, 2> key);
std::array<Array, 4> philox4x32(std::array<Array, 4> counter,
                                std::array<Array, 2> key);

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
