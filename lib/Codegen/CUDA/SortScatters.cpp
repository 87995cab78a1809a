//===- SortScatters.cpp - Sort updates by where they land -----------------===//

#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/Transforms/ScatterPieces.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_SORTSCATTERSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Whether the last update to an element is its result.
static bool overwrites(Region &body) {
  return llvm::equal(
      body.front().back().getOperands(),
      body.getArguments().drop_front(body.getNumArguments() / 2));
}

/// A segmented scan: each row becomes the total of its run of equal keys so
/// far.
static Value scanRuns(TensorBuilder &b, Value keys, Value rows,
                      Operation *combiner) {
  Type key = getRankZeroType(keys.getType());
  Type element = getRankZeroType(rows.getType());
  auto scan = b.make<ScanOp>(
      Values{b.broadcast(keys, getShape(rows), {0}), rows},
      Values{b.integers(key, -1), b.zeros(element)}, 0, /*reverse=*/false);
  b.fill(scan.getBody(), {key, element, key, element}, [&](ValueRange pairs) {
    Operation *both = b.getBuilder().create(scan.getLoc(),
                                            combiner->getName().getIdentifier(),
                                            {pairs[1], pairs[3]}, element);
    Value isSame = b.make<CompareOp>(pairs[0], pairs[2], Direction::EQ);
    return Values{pairs[2],
                  b.make<SelectOp>(isSame, both->getResult(0), pairs[3])};
  });
  return scan.getResult(1);
}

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
  // One thread would walk a whole run, however long. So where the body allows,
  // the last row of each run gets its total, and the others are dropped.
  Operation *combiner = getCombiner(op.getBody());
  if (steps > kMaxRunInOrder && (combiner || overwrites(op.getBody()))) {
    if (combiner)
      rows.front() = scanRuns(b, keys, rows.front(), combiner);
    Array all(b, keys);
    keys = select(all != padAxis(all, -1, 0, /*low=*/-1, /*high=*/1), all,
                  pieces.getNumPlaces());
  }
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
