//===- TileLocality.h - Which tensors a fusion uses tile by tile ----------===//

#ifndef TREADLE_CODEGEN_TILELOCALITY_H
#define TREADLE_CODEGEN_TILELOCALITY_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/BitVector.h"

namespace treadle::codegen {

/// Cuts the fusion's loops, and each tensor in row-major order, into `tiles`
/// equal parts. For each input and then each result, tells whether part `i` of
/// the loops touches only part `i` of it. The loops of a contraction are
/// cut along its batch and the rows of its left operand.
llvm::BitVector findLocalTensors(FusionOp fusion, int64_t tiles);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_TILELOCALITY_H
