//===- SplitReductions.cpp - Do long sums with few results in two steps ---===//

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace treadle {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// Smaller reductions are over before a second kernel would pay.
static constexpr int64_t kMinElements = int64_t{128} * 1024;

/// Cuts the outermost reduced dimension if the dimensions outside it give too
/// few pieces. Each thread then reads memory that is contiguous.
static void split(ReduceOp op, const SplitReductionsPassOptions &options) {
  Operation *combiner = getCombiner(op.getBody());
  Value input = op.getInputs().front();
  if (!combiner || getNumElements(input) < kMinElements)
    return;
  SmallVector<int64_t> shape(getShape(input));
  int64_t outer = 1;
  int64_t dim = 0, rank = static_cast<int64_t>(shape.size());
  while (dim < rank &&
         (shape[dim] == 1 || !llvm::is_contained(op.getDimensions(), dim)))
    outer *= shape[dim++];
  if (dim == rank || outer >= options.wantedPieces)
    return;
  int64_t steps = getNumElements(input) / getNumElements(op.getResult(0));
  bool isRow = llvm::is_contained(op.getDimensions(), rank - 1);
  int64_t minSteps = isRow ? options.minRowSteps : options.minSteps;
  int64_t pieces =
      std::min(options.wantedPieces, steps / std::max<int64_t>(minSteps, 1));
  while (pieces > 1 && shape[dim] % pieces != 0)
    --pieces;
  if (pieces <= 1)
    return;

  shape[dim] /= pieces;
  shape.insert(shape.begin() + dim, pieces);
  SmallVector<int64_t> reduced;
  int64_t pieceDim = dim;
  for (int64_t old : op.getDimensions()) {
    reduced.push_back(old < dim ? old : old + 1);
    pieceDim -= old < dim ? 1 : 0;
  }

  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  TypedAttr identity = getIdentity(combiner);
  auto start = DenseElementsAttr::get(getRankZeroType(identity.getType()),
                                      Attribute(identity))
                   .bitcast(getElementTypeOrSelf(input));
  Value pieced = b.reshape(input, shape);
  auto first = b.make<ReduceOp>(ValueRange(pieced),
                                ValueRange(b.make<ConstantOp>(start)), reduced);
  IRMapping mapping;
  op.getBody().cloneInto(&first.getBody(), mapping);
  op.getInputsMutable().assign(first.getResult(0));
  op.setDimensions(pieceDim);
}

/// A sort that keeps few elements first keeps as many of each short piece. The
/// pieces stay in order, so it is still stable.
static void splitSort(SortOp op) {
  int64_t dim = op.getDimension(), kept = getShape(op.getResult(0))[dim];
  auto piece = static_cast<int64_t>(
      llvm::PowerOf2Ceil(std::max<int64_t>(8 * kept, 128)));
  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  while (kept != 0 && getShape(op.getInputs()[0])[dim] >= 2 * piece) {
    SmallVector<int64_t> flat(getShape(op.getInputs()[0])), shape = flat;
    int64_t length = flat[dim], pieces = length / piece;
    shape[dim] = piece;
    shape.insert(shape.begin() + dim, pieces);
    SmallVector<Value> inputs =
        llvm::map_to_vector(op.getInputs(), [&](Value input) {
          return b.reshape(b.slice(input, dim, 0, pieces * piece), shape);
        });
    shape[dim + 1] = kept;
    flat[dim] = pieces * kept;
    auto first = b.make<SortOp>(withShape(inputs, shape), inputs, dim + 1);
    IRMapping mapping;
    op.getComparator().cloneInto(&first.getComparator(), mapping);
    for (auto [input, best] :
         llvm::zip(op.getInputsMutable(), first.getResults())) {
      Value rest = b.slice(input.get(), dim, pieces * piece, length);
      input.set(b.reshape(best, flat));
      if (getNumElements(rest) != 0)
        input.set(b.make<ConcatenateOp>(ValueRange{input.get(), rest}, dim));
    }
  }
}

namespace {
struct SplitReductions
    : treadle::impl::SplitReductionsPassBase<SplitReductions> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk(
        [&](ReduceOp op) { split(op, {wantedPieces, minSteps, minRowSteps}); });
    getOperation().walk(splitSort);
  }
};
} // namespace
