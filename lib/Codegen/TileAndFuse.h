//===- TileAndFuse.h - Join fusions that work on the same rows ------------===//
//
// Tile-and-fuse, on fusions. Softmax is a fusion that finds the maximum of each
// row, one that sums the exponentials, and one that divides. Row i of each
// needs only row i of those before it. So they become the inner fusions of one
// outer fusion, whose kernel takes a tile of whole rows through all of them
// while it is still in cache or in shared memory.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_TILEANDFUSE_H
#define TREADLE_CODEGEN_TILEANDFUSE_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::codegen {

/// Says which groups of fusions a target can compute tile by tile, and profits
/// from.
class TileAndFusePolicy {
public:
  virtual ~TileAndFusePolicy() = default;

  /// The rows of a group that would start with `fusion`, or 0 if none may.
  virtual int64_t countRows(FusionOp fusion) = 0;
  /// Whether the last fusion of `group` may join the others. This is asked
  /// before the costlier question of which rows it reads.
  virtual bool accepts(llvm::ArrayRef<FusionOp> group, int64_t rows) = 0;
  /// Whether the last fusion of a group may write outside its own tile of the
  /// results.
  virtual bool mayScatterResults(FusionOp) { return false; }
  /// Returns the number of tiles, which divides `rows`, or 0 to leave the
  /// fusions apart.
  virtual int64_t countTiles(llvm::ArrayRef<FusionOp> group, int64_t rows) = 0;
};

/// Replaces each group that the policy accepts with a fusion that has `tiles`,
/// and returns how many there were.
unsigned tileAndFuse(mlir::Region &region, TileAndFusePolicy &policy);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_TILEANDFUSE_H
