//===- ViewPatterns.cpp - Merge chains of views ---------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Canonicalize/Patterns.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace treadle {

/// The entries for the dimensions whose size is not 1.
static Integers dropUnits(ArrayRef<int64_t> entries, ArrayRef<int64_t> shape) {
  Integers kept;
  for (auto [entry, size] : llvm::zip(entries, shape))
    if (size != 1)
      kept.push_back(entry);
  return kept;
}

/// If the op can be written as a broadcast, returns the result dimension of
/// each input dimension. Such an op only reorders dimensions, adds them, or
/// stretches those of size 1.
static std::optional<Integers> matchBroadcast(Operation *op) {
  if (auto broadcast = dyn_cast_if_present<BroadcastOp>(op))
    return Integers(broadcast.getDimensions());
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
    return invertPermutationVector(transpose.getPermutation());
  auto reshape = dyn_cast_if_present<ReshapeOp>(op);
  if (!reshape || getNumElements(reshape) == 0)
    return std::nullopt;
  ArrayRef<int64_t> input = getShape(reshape.getInput());
  Integers dimensions;
  for (auto [dimension, size] : llvm::enumerate(getShape(reshape)))
    if (dimensions.size() < input.size() && size == input[dimensions.size()])
      dimensions.push_back(dimension);
  if (dimensions.size() < input.size())
    return std::nullopt;
  return dimensions;
}

/// A broadcast or transpose that moves no element is a reshape.
template <typename Op>
static LogicalResult makeReshape(Op op, PatternRewriter &rewriter) {
  Value input = op.getInput();
  if (getNumElements(input) != getNumElements(op) ||
      !llvm::is_sorted(dropUnits(*matchBroadcast(op), getShape(input))))
    return rewriter.notifyMatchFailure(op, "it moves or repeats elements");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op, b.reshape(input, getShape(op)));
}

static LogicalResult mergeIntoBroadcast(BroadcastOp op,
                                        PatternRewriter &rewriter) {
  Operation *inner = op.getInput().getDefiningOp();
  std::optional<Integers> dimensions = matchBroadcast(inner);
  if (!dimensions)
    return rewriter.notifyMatchFailure(op, "the input is not broadcast-like");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op,
                 b.broadcast(inner->getOperand(0), getShape(op),
                             lookUp(op.getDimensions(), *dimensions)));
}

static LogicalResult mergeIntoTranspose(TransposeOp op,
                                        PatternRewriter &rewriter) {
  TensorBuilder b(rewriter, op.getLoc());
  if (auto inner = op.getInput().getDefiningOp<TransposeOp>())
    return replace(rewriter, op,
                   b.transpose(inner.getInput(), lookUp(inner.getPermutation(),
                                                        op.getPermutation())));
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return rewriter.notifyMatchFailure(
        op, "the input is no transpose or broadcast");
  return replace(
      rewriter, op,
      b.broadcast(inner.getInput(), getShape(op),
                  lookUp(*matchBroadcast(op), inner.getDimensions())));
}

static LogicalResult mergeIntoReshape(ReshapeOp op, PatternRewriter &rewriter) {
  TensorBuilder b(rewriter, op.getLoc());
  if (auto inner = op.getInput().getDefiningOp<ReshapeOp>())
    return replace(rewriter, op, b.reshape(inner.getInput(), getShape(op)));
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  if (!inner || getNumElements(op) == 0)
    return rewriter.notifyMatchFailure(op,
                                       "the input is no reshape or broadcast");

  // A dimension of the broadcast survives the reshape if a dimension of the
  // result has the same size and the same stride.
  ArrayRef<int64_t> source = getShape(inner.getInput()), shape = getShape(op);
  Integers before = computeStrides(getShape(inner));
  Integers after = computeStrides(shape), dimensions;
  for (int64_t old : dropUnits(inner.getDimensions(), source)) {
    auto candidates = llvm::seq<int64_t>(shape.size());
    auto same = llvm::find_if(candidates, [&](int64_t i) {
      return shape[i] == getShape(inner)[old] && after[i] == before[old];
    });
    if (same == candidates.end())
      return rewriter.notifyMatchFailure(
          op, "it regroups a dimension of the source");
    dimensions.push_back(*same);
  }
  Value squeezed = b.reshape(inner.getInput(), dropUnits(source, source));
  return replace(rewriter, op, b.broadcast(squeezed, shape, dimensions));
}

/// Builds the slice whose result has `shape`, which must not be empty.
static Value buildSlice(TensorBuilder b, Value input, ArrayRef<int64_t> starts,
                        Integers strides, ArrayRef<int64_t> shape) {
  Integers limits;
  for (auto [start, stride, size] : llvm::zip(starts, strides, shape))
    limits.push_back(start + (size - 1) * stride + 1);
  return b.make<SliceOp>(input, starts, limits, strides);
}

static Value sliceSlice(TensorBuilder b, SliceOp op, SliceOp inner) {
  Integers starts(inner.getStarts()), strides(inner.getStrides());
  for (auto [i, size] : llvm::enumerate(getShape(op))) {
    starts[i] += op.getStarts()[i] * strides[i];
    strides[i] = size == 1 ? 1 : strides[i] * op.getStrides()[i];
  }
  return buildSlice(b, inner.getInput(), starts, strides, getShape(op));
}

static Value sliceBroadcast(TensorBuilder b, SliceOp op, BroadcastOp inner) {
  ArrayRef<int64_t> dimensions = inner.getDimensions();
  Integers starts = lookUp(op.getStarts(), dimensions);
  Integers shape = lookUp(getShape(op), dimensions);
  for (auto [i, size] : llvm::enumerate(getShape(inner.getInput())))
    if (size == 1)
      std::tie(starts[i], shape[i]) = std::pair(0, 1);
  Value part = buildSlice(b, inner.getInput(), starts,
                          lookUp(op.getStrides(), dimensions), shape);
  return b.broadcast(part, getShape(op), dimensions);
}

static Value sliceConcatenate(TensorBuilder b, SliceOp op,
                              ConcatenateOp inner) {
  // If every piece has a slice, searching all pieces each time is quadratic.
  constexpr size_t kMaxPieces = 64;
  int64_t dimension = inner.getDimension();
  Integers starts(op.getStarts());
  int64_t &start = starts[dimension];
  int64_t reach = (getShape(op)[dimension] - 1) * op.getStrides()[dimension];
  for (Value piece : inner.getInputs().take_front(kMaxPieces)) {
    int64_t size = getShape(piece)[dimension];
    if (start >= 0 && start + reach < size)
      return buildSlice(b, piece, starts, Integers(op.getStrides()),
                        getShape(op));
    start -= size;
  }
  return {};
}

static LogicalResult mergeIntoSlice(SliceOp op, PatternRewriter &rewriter) {
  TensorBuilder b(rewriter, op.getLoc());
  Operation *inner = op.getInput().getDefiningOp();
  if (!inner || getNumElements(op) == 0)
    return rewriter.notifyMatchFailure(op, "it is empty, or of an argument");
  Value merged;
  if (auto slice = dyn_cast<SliceOp>(inner))
    merged = sliceSlice(b, op, slice);
  else if (auto broadcast = dyn_cast<BroadcastOp>(inner))
    merged = sliceBroadcast(b, op, broadcast);
  else if (auto concatenate = dyn_cast<ConcatenateOp>(inner))
    merged = sliceConcatenate(b, op, concatenate);
  return merged ? replace(rewriter, op, merged)
                : rewriter.notifyMatchFailure(
                      op, "the input cannot take the slice");
}

/// Whether the value is a concatenation that is only a piece of another along
/// the same dimension.
static bool isNestedPiece(Value value) {
  auto inner = value.getDefiningOp<ConcatenateOp>();
  auto outer = inner && value.hasOneUse()
                   ? dyn_cast<ConcatenateOp>(*value.user_begin())
                   : ConcatenateOp();
  return outer && outer.getDimension() == inner.getDimension() &&
         outer->getBlock() == inner->getBlock() && !hasSharding(inner);
}

/// Drops empty pieces, and merges a tree of concatenations, such as JAX makes
/// of a long list. Only the root is rewritten, so that a chain takes linear
/// time.
static LogicalResult flattenPieces(ConcatenateOp op,
                                   PatternRewriter &rewriter) {
  if (getNumElements(op) == 0 || isNestedPiece(op))
    return rewriter.notifyMatchFailure(op,
                                       "it is empty, or a piece of another");
  Values pieces;
  for (Values rest(llvm::reverse(op.getInputs())); !rest.empty();) {
    Value piece = rest.pop_back_val();
    if (isNestedPiece(piece))
      llvm::append_range(rest,
                         llvm::reverse(piece.getDefiningOp()->getOperands()));
    else if (getNumElements(piece) != 0)
      pieces.push_back(piece);
  }
  if (llvm::equal(pieces, op.getInputs()))
    return rewriter.notifyMatchFailure(op, "no piece is empty or nested");
  rewriter.replaceOpWithNewOp<ConcatenateOp>(op, pieces, op.getDimension());
  return success();
}

static LogicalResult makeSliceStatic(DynamicSliceOp op,
                                     PatternRewriter &rewriter) {
  if (getNumElements(op) == 0)
    return rewriter.notifyMatchFailure(op, "the result is empty");
  Integers starts;
  for (auto [start, whole, size] :
       llvm::zip(op.getStarts(), getShape(op.getInput()), getShape(op))) {
    APInt value;
    if (!matchPattern(start, m_ConstantInt(&value)))
      return rewriter.notifyMatchFailure(op, "a start is not constant");
    bool isNegative =
        !getElementTypeOrSelf(start).isUnsignedInteger() && value.isNegative();
    starts.push_back(isNegative ? 0 : value.getLimitedValue(whole - size));
  }
  return replace(rewriter, op,
                 buildSlice({rewriter, op.getLoc()}, op.getInput(), starts,
                            Integers(starts.size(), 1), getShape(op)));
}

/// If only slices use the results of a sort, it becomes a top-k that keeps just
/// the elements up to the end of the last slice.
static LogicalResult shortenSort(SortOp op, PatternRewriter &rewriter) {
  int64_t dimension = op.getDimension(), needed = 0;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice)
      return rewriter.notifyMatchFailure(op, "a user is not a slice");
    needed = std::max(needed, slice.getLimits()[dimension]);
  }
  Integers shape(getShape(op.getResult(0)));
  if (std::exchange(shape[dimension], needed) == needed)
    return rewriter.notifyMatchFailure(op, "the last element is used");
  auto shorter =
      SortOp::create(rewriter, op.getLoc(),
                     llvm::map_to_vector(op.getResults(),
                                         [&](Value result) -> Type {
                                           return getTypeLike(result, shape);
                                         }),
                     op.getInputs(), dimension);
  rewriter.inlineRegionBefore(op.getComparator(), shorter.getComparator(),
                              shorter.getComparator().end());
  return replace(rewriter, op, shorter.getResults());
}

/// A sum of no products is zero.
static LogicalResult contractNothing(ContractOp op, PatternRewriter &rewriter) {
  if (getNumElements(op.getLhs()) != 0 && getNumElements(op.getRhs()) != 0)
    return rewriter.notifyMatchFailure(op, "no operand is empty");
  TensorBuilder b(rewriter, op.getLoc());
  return replace(rewriter, op, b.zeros(op.getType()));
}

/// contract(transpose(a), b) -> contract(a, b), with the factors renumbered.
static LogicalResult absorbOperandTranspose(ContractOp op,
                                            PatternRewriter &rewriter) {
  for (int side : {0, 1}) {
    auto transpose = op.getOperand(side).getDefiningOp<TransposeOp>();
    if (!transpose)
      continue;
    Integers factors = lookUp(side ? op.getRhsFactors() : op.getLhsFactors(),
                              *matchBroadcast(transpose));
    rewriter.modifyOpInPlace(op, [&] {
      op.setOperand(side, transpose.getInput());
      side ? op.setRhsFactors(factors) : op.setLhsFactors(factors);
    });
    // The driver does not revisit what an op has stopped using.
    if (transpose->use_empty())
      rewriter.eraseOp(transpose);
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no operand is a transpose");
}

/// transpose(contract(a, b)) -> contract(a, b), with the factors reordered.
static LogicalResult absorbResultTranspose(TransposeOp op,
                                           PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<ContractOp>();
  if (!inner || !inner->hasOneUse())
    return rewriter.notifyMatchFailure(
        op, "the input is no contraction of one use");
  // The transpose may be in a loop that the contraction is not in.
  rewriter.setInsertionPoint(inner);
  rewriter.replaceOp(
      op, ContractOp::create(
              rewriter, inner.getLoc(), op.getType(), inner.getLhs(),
              inner.getRhs(), inner.getLhsFactors(), inner.getRhsFactors(),
              lookUp(inner.getResultFactors(), op.getPermutation()),
              inner.getPrecisionAttr()));
  return success();
}

/// transpose(a + b) -> transpose(a) + transpose(b), if both are contractions,
/// which then absorb the transposes. A complex matmul expands to such a sum.
static LogicalResult distributeTranspose(TransposeOp op,
                                         PatternRewriter &rewriter) {
  Operation *sum = op.getInput().getDefiningOp();
  if (!isa_and_nonnull<AddOp, SubOp>(sum) || !sum->hasOneUse() ||
      !llvm::all_of(sum->getOperands(), [](Value term) {
        return term.hasOneUse() && term.getDefiningOp<ContractOp>();
      }))
    return rewriter.notifyMatchFailure(op,
                                       "the input is no sum of contractions");
  rewriter.setInsertionPoint(sum);
  TensorBuilder b(rewriter, sum->getLoc());
  Value lhs = b.transpose(sum->getOperand(0), op.getPermutation());
  Value rhs = b.transpose(sum->getOperand(1), op.getPermutation());
  rewriter.replaceOp(op, isa<AddOp>(sum) ? Value(b.make<AddOp>(lhs, rhs))
                                         : Value(b.make<SubOp>(lhs, rhs)));
  rewriter.eraseOp(sum);
  return success();
}

TREADLE_CANONICALIZE(BroadcastOp, mergeIntoBroadcast, makeReshape<BroadcastOp>)
TREADLE_CANONICALIZE(ConcatenateOp, flattenPieces)
TREADLE_CANONICALIZE(ContractOp, absorbOperandTranspose, contractNothing)
TREADLE_CANONICALIZE(DynamicSliceOp, makeSliceStatic)
TREADLE_CANONICALIZE(ReshapeOp, mergeIntoReshape)
TREADLE_CANONICALIZE(SliceOp, mergeIntoSlice)
TREADLE_CANONICALIZE(SortOp, shortenSort)
TREADLE_CANONICALIZE(TransposeOp, absorbResultTranspose, distributeTranspose,
                     mergeIntoTranspose, makeReshape<TransposeOp>)

} // namespace treadle
