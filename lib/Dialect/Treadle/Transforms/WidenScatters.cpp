//===- WidenScatters.cpp - Accumulate scatters in a wider type ------------===//
//
// A scatter applies its updates one after another, as it cannot know which of
// them land on the same element. So it cannot add them in a tree, as a
// reduction does, and gets its accuracy from a wider accumulator instead.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Transforms/ScatterPieces.h"
#include "Dialect/Treadle/Transforms/Widening.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace treadle {
#define GEN_PASS_DEF_WIDENSCATTERSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// If the average element gets more updates than this, a serial sum in f32 is
/// less accurate than a reduction's tree.
static constexpr int64_t kMaxMeanUpdates = 32;
/// Up to this many additions, the error in f32 is below the rounding of f16.
static constexpr int64_t kMaxNarrowUpdates = 4096;
/// With few updates for the average element, f64 can double the time, and helps
/// only if most of them land on one element. It is used anyway above this many
/// updates, where the error of f32 could then reach one percent.
static constexpr int64_t kMaxUpdates = 1 << 18;
/// The costs of `compactScatter`: for each element of the updates, for each
/// key, and for its extra kernels. The unit is the cost of converting one
/// element of the input, which is what the alternative does.
static constexpr int64_t kCostOfUpdate = 4, kCostOfKey = 256,
                         kCostOfKernels = 16384;

static FloatType chooseAccumulator(ScatterGeometry &scatter) {
  Builder types(scatter.op);
  Value result = scatter.op.getResult(0);
  int64_t meeting = scatter.countMeetingWindows();
  bool isLong = getElementBytes(result.getType()) < 4
                    ? meeting > kMaxNarrowUpdates
                    : meeting > kMaxUpdates ||
                          getNumElements(scatter.op.getUpdates().front()) >
                              kMaxMeanUpdates * getNumElements(result);
  return isLong ? types.getF64Type() : types.getF32Type();
}

static bool isSparse(ScatterPieces &pieces) {
  return pieces.hasPlaces() &&
         getNumElements(pieces.op.getResult(0)) >
             kCostOfUpdate * getNumElements(pieces.op.getUpdates().front()) +
                 kCostOfKey * llvm::product_of(pieces.getPieceShape()) +
                 kCostOfKernels;
}

/// Replaces the scatter by one into a compact copy of the rows that it touches,
/// and returns that one. A second scatter writes the rows back.
static ScatterOp compactScatter(TensorBuilder &b, ScatterPieces &pieces) {
  ScatterOp op = pieces.op;
  auto [sortedKeys, rows] = pieces.sortPieces();
  Array keys(b, sortedKeys);
  Type key = getRankZeroType(sortedKeys.getType());

  // Equal keys are now adjacent, and the first of them holds their total.
  Array previous = padAxis(keys, -1, 0, /*low=*/1, /*high=*/-1);
  Array isFirst = keys != previous;
  Array positions = iota(b, keys.shape(), 0, keys.element());
  Value starts = select(isFirst, positions, 0);
  auto firsts = b.make<ScanOp>(starts, b.zeros(key), 0, /*reverse=*/false);
  fill(b, firsts.getBody(), keys.element(), apply<MaxOp>);

  Values touched = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return pieces.gatherRows(input, keys);
  });
  auto totals = b.make<ScatterOp>(
      touched, rows, firsts.getResult(0), range(1, getShape(rows[0]).size()),
      IntegersRef{0}, IntegersRef(), IntegersRef(), IntegersRef{0},
      /*index_vector_dim=*/1);
  totals.getBody().takeBody(op.getBody());

  ScatterOp written = pieces.scatterRows(
      totals.getResults(), select(isFirst, keys, pieces.getNumPlaces()));
  b.fill(written.getBody(), totals.getBody().getArgumentTypes(),
         [&](ValueRange pairs) {
           return Values(pairs.take_back(op.getNumResults()));
         });
  op.replaceAllUsesWith(written);
  op.erase();
  return totals;
}

namespace {
struct WidenScattersPass
    : treadle::impl::WidenScattersPassBase<WidenScattersPass> {
  void runOnOperation() override {
    SmallVector<ScatterOp> ops;
    getOperation().walk([&](ScatterOp op) { ops.push_back(op); });
    for (ScatterOp op : ops) {
      OpBuilder builder(op);
      TensorBuilder b(builder, op.getLoc());
      ScatterPieces pieces(b, op);
      FloatType accumulator = chooseAccumulator(pieces);
      if (pieces.countMeetingWindows() <= 1 || !canWiden(op, accumulator))
        continue;
      ++numWidened;
      widenOp(isSparse(pieces) ? compactScatter(b, pieces) : op, accumulator);
    }
  }
};
} // namespace
