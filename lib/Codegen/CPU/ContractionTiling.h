//===- ContractionTiling.h - Tile sizes for matrix products ---------------===//

#ifndef TREADLE_CODEGEN_CPU_CONTRACTIONTILING_H
#define TREADLE_CODEGEN_CPU_CONTRACTIONTILING_H

#include "Codegen/CPU/Subroutines.h"

namespace treadle::codegen::cpu {

/// `batch` products of an m x k matrix A with a k x n matrix B.
struct ProductShape {
  int64_t batch, m, n, k;
  int64_t elementBytes;
  /// Whether threads share its blocks.
  bool isShared = true;
  /// Whether B is read along its rows.
  bool isRhsByRows = false;
};

struct ContractionTiling {
  RegisterTile tile;
  /// A unit of work is a block of `rows` by `columns` results, which are whole
  /// tiles. It sums `depth` terms at a time.
  int64_t rows, columns, depth;
  bool packsLhs, packsRhs;
  /// For each tile and term.
  double cycles;
};

/// `getRhsStride` gives the distance between the rows of a panel of B with so
/// many columns, if they are contiguous and evenly spaced in memory.
ContractionTiling chooseTiling(
    const ProductShape &shape, const Target &target, bool packsLhs,
    llvm::function_ref<std::optional<int64_t>(int64_t columns)> getRhsStride);

/// The width of the register tile that large products get.
int64_t getPanelBytes(const Target &target);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_CONTRACTIONTILING_H
