//===- SortScatters.cpp - Sort updates by where they land -----------------===//

#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Dialect/Treadle/Transforms/ScatterPieces.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_SORTSCATTERSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Returns whether it was worth sorting.
static bool sortScatter(ScatterOp op) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  ScatterPieces pieces(b, op);
  int64_t steps = llvm::product_of(
      pieces.getPieceShape().drop_front(pieces.countIndependentDims()));
  if (op.getIsSorted() || !pieces.hasPlaces() ||
      pieces.countMeetingWindows() <= 1 || steps <= kMaxStepsInOrder)
    return false;
  auto [keys, rows] = pieces.sortPieces();
  ScatterOp sorted = pieces.scatterRows(rows, keys);
  sorted.getBody().takeBody(op.getBody());
  sorted.setIsSorted(true);
  op.replaceAllUsesWith(sorted);
  op.erase();
  return true;
}

namespace {
struct SortScattersPass : cuda::impl::SortScattersPassBase<SortScattersPass> {
  void runOnOperation() override {
    getOperation().walk([&](ScatterOp op) {
      if (sortScatter(op))
        ++numSorted;
    });
  }
};
} // namespace
