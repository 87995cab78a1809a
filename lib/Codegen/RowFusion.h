//===- RowFusion.h - Join fusions that work on the same rows --------------===//

#ifndef TREADLE_CODEGEN_ROWFUSION_H
#define TREADLE_CODEGEN_ROWFUSION_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::codegen {

/// What a target can take through several stages, some rows at a time.
class RowPolicy {
public:
  virtual ~RowPolicy() = default;

  /// The rows of a group that would start with `fusion`, or 0 if none may.
  virtual int64_t countRows(FusionOp fusion) = 0;
  /// Whether the last stage may join the others. This is asked before the
  /// costlier question of which rows it reads.
  virtual bool accepts(llvm::ArrayRef<FusionOp> stages, int64_t rows) = 0;
  /// Whether a last stage may write its results in another order than by rows.
  virtual bool mayScatterResults(FusionOp) { return false; }
  /// A divisor of `rows`, or 0 to leave the stages apart.
  virtual int64_t countTiles(llvm::ArrayRef<FusionOp> stages, int64_t rows) = 0;
};

/// Replaces each group with a fusion that has tiles.
void fuseRows(mlir::Region &region, RowPolicy &policy);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_ROWFUSION_H
