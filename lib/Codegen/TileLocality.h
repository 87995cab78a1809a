//===- TileLocality.h - Which tensors a fusion uses tile by tile ----------===//

#ifndef TREADLE_CODEGEN_TILELOCALITY_H
#define TREADLE_CODEGEN_TILELOCALITY_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/BitVector.h"

namespace treadle::codegen {

/// Imagines the fusion's loops, and each tensor in row-major order, cut into
/// `tiles` equal tiles. For each input and then each result, tells whether tile
/// `i` of the loops touches only tile `i` of that tensor. The loops of a
/// contraction are cut along batch and M.
llvm::BitVector findLocalTensors(FusionOp fusion, int64_t tiles);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_TILELOCALITY_H
