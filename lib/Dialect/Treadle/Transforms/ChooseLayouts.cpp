//===- ChooseLayouts.cpp - Give each contraction its best form ------------===//
//
// A contraction is a batch of m x k by k x n matmuls. See ContractionFactors.h.
// If it is too small or too thin to fill a register block, it becomes a
// multiplication and a reduction. Otherwise it is put in the form that the
// matmul kernels expect: n is innermost in the result, and the k factors have
// the order of the right operand, which is packed ahead of time if it is
// constant or loop-invariant. One row times a large matrix of narrow weights is
// a matmul too, as its kernel can unpack them in registers. A sum over the
// batch becomes part of k first.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"
#include "Dialect/Treadle/Transforms/Prepack.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/DebugLog.h"

namespace treadle {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// A matmul with fewer results, or with fewer multiplications, would not fill
/// one register block.
static constexpr int64_t kMinMatmulResults = 32;
static constexpr int64_t kMinMatmulMultiplies = 1024;
/// Sums this short are unrolled in a plain loop. So are those of up to
/// kMaxUnrolledReduction elements, if the rows or the columns are as few.
static constexpr int64_t kMaxReductionK = 4;
/// One row times a matrix of narrow elements is a matmul from this size on, if
/// the matrix has so many columns, and enough of them adjoin to fill a vector.
static constexpr int64_t kMinNarrowMatrix = 16384, kMinNarrowColumns = 64,
                         kMinAdjoiningColumns = 16;
/// The most steps along k that share a lane of a dot-product instruction.
static constexpr int64_t kMaxGroupSize = 4;
/// Weights that take less memory once they are unpacked stay in the cache, so a
/// loop is better off if they are unpacked before it.
static constexpr int64_t kMinUnpackedInLoopBytes = int64_t{256} * 1024;
/// Adding up the lanes is a small part of a longer sum, and fewer results than
/// this do not fill a vector.
static constexpr int64_t kMaxTransposedK = 128, kMinTransposedColumns = 4;
/// Panels that are narrower than the target's own are a multiple of its widest
/// vector. A register block has at least two of those.
static constexpr int64_t kPanelStepBytes = 64;
/// Fewer channels do not fill a vector, so a sum is not taken along them.
static constexpr int64_t kMinSummedChannels = 8;

/// The last factor of `group` whose size is more than 1, or -1 if there is
/// none.
static int64_t getInnermost(IntegersRef group,
                            const ContractionFactors &factors) {
  for (int64_t factor : llvm::reverse(group))
    if (factors.sizes.at(factor) > 1)
      return factor;
  return -1;
}

/// An operand's factors without the taps of its windows, if it has any. Those
/// that are left have their order in memory.
static IntegersRef getStoredFactors(Value operand, IntegersRef own) {
  if (auto reverse = operand.getDefiningOp<ReverseOp>())
    operand = reverse.getInput();
  auto windows = operand.getDefiningOp<WindowsOp>();
  return own.drop_back(windows ? windows.getDimensions().size() : 0);
}

static bool isWorthAMatmul(const ContractionFactors &factors) {
  int64_t m = factors.getSize(factors.m), n = factors.getSize(factors.n);
  int64_t k = factors.getSize(factors.k);
  if (k <= kMaxReductionK ||
      std::max(k, std::min(m, n)) <= kMaxUnrolledReduction)
    return false;
  return m > 1 && n > 1 && m * n >= kMinMatmulResults &&
         k >= kMinMatmulMultiplies / (m * n);
}

static bool isNarrow(Value matrix) {
  if (auto convert = matrix.getDefiningOp<ConvertOp>();
      convert && getElementBytes(convert->getOperand(0).getType()) < 4)
    return true;
  return getElementBytes(matrix.getType()) < 4 ||
         !findUnpacking(matrix).empty();
}

/// Whether this is one row times a large matrix of narrow elements, of which a
/// vector has several columns.
static bool isRowTimesNarrow(ContractOp op, const ContractionFactors &factors) {
  bool isLhs = factors.getSize(factors.n) == 1;
  Value matrix = op->getOperand(isLhs ? 0 : 1);
  IntegersRef columns = isLhs ? factors.m : factors.n;
  int64_t n = factors.getSize(columns), k = factors.getSize(factors.k);
  if (factors.getSize(isLhs ? factors.n : factors.m) != 1 ||
      n < kMinNarrowColumns || k <= kMaxUnrolledReduction ||
      n * k < kMinNarrowMatrix || llvm::any_of(op->getOperands(), isWindows) ||
      !isNarrow(matrix))
    return false;
  Integers own(isLhs ? op.getLhsFactors() : op.getRhsFactors());
  if (int64_t last = getInnermost(own, factors);
      last == getInnermost(factors.k, factors) &&
      factors.sizes.at(last) <= kMaxGroupSize)
    llvm::erase(own, last);
  int64_t column = getInnermost(own, factors);
  return column == getInnermost(op.getResultFactors(), factors) &&
         llvm::is_contained(columns, column) &&
         factors.sizes.at(column) >= kMinAdjoiningColumns;
}

/// The widest panel that divides a row of B.
static std::optional<int64_t> findPanelBytes(int64_t rowBytes, int64_t widest) {
  for (int64_t bytes = widest; bytes >= std::min(widest, 2 * kPanelStepBytes);
       bytes -= kPanelStepBytes)
    if (rowBytes % bytes == 0)
      return bytes;
  return std::nullopt;
}

/// Stores `operand` with `factor` innermost, and updates its factors.
static Value storeWithInnermost(TensorBuilder &b, Value operand, Integers &own,
                                int64_t factor) {
  Integers before = own;
  llvm::erase(own, factor);
  own.push_back(factor);
  return b.storeTransposed(operand, findPositions(before, own));
}

using MatrixCopies = DenseMap<std::tuple<Operation *, Value, int64_t>, Value>;

/// A product of a small matrix and a vector is fastest with one result in each
/// lane, as no lanes then have to be added up. So if a loop does not change the
/// matrix, it is stored that way before the loop.
/// `copies` has those that exist, by their loop, matrix and innermost
/// dimension.
static void transposeInvariantMatrix(ContractOp op,
                                     const ContractionFactors &factors,
                                     MatrixCopies &copies) {
  bool isLhs = getNumElements(op.getLhs()) > getNumElements(op.getRhs());
  OpOperand &matrix = op->getOpOperand(isLhs ? 0 : 1);
  Integers own(isLhs ? op.getLhsFactors() : op.getRhsFactors());
  int64_t column = getInnermost(op.getResultFactors(), factors);
  Prepacker packer(op, matrix.get());
  if (!packer.isInvariant() || !llvm::is_contained(own, column) ||
      !llvm::is_contained(factors.k, getInnermost(own, factors)) ||
      factors.sizes.at(column) < kMinTransposedColumns ||
      factors.getSize(factors.k) > kMaxTransposedK)
    return;
  LoopLikeOpInterface loop = packer.getLoop();
  OpBuilder builder(loop);
  TensorBuilder b(builder, op.getLoc());
  int64_t *position = llvm::find(own, column);
  Value &copy = copies[{loop, matrix.get(), position - own.begin()}];
  if (copy)
    std::rotate(position, position + 1, own.end());
  else
    copy = storeWithInnermost(b, matrix.get(), own, column);
  matrix.set(copy);
  isLhs ? op.setLhsFactors(own) : op.setRhsFactors(own);
}

/// Rewrites a contraction as a multiplication and a reduction. Those can fuse
/// with more of the ops around them than a matmul can.
static Value expandToReduction(TensorBuilder &b, ContractOp op,
                               const ContractionFactors &factors) {
  // The k factors go innermost if the larger operand has them there, and
  // otherwise just outside the innermost factor of the result.
  bool isLhsLarger = getNumElements(op.getLhs()) > getNumElements(op.getRhs());
  IntegersRef larger = isLhsLarger ? op.getLhsFactors() : op.getRhsFactors();
  Integers summed = llvm::filter_to_vector(larger, [&](int64_t factor) {
    return llvm::is_contained(factors.k, factor);
  });
  // Windows list their taps last, but it is their channels that adjoin.
  int64_t adjoining =
      getInnermost(getStoredFactors(op.getLhs(), op.getLhsFactors()), factors);
  bool sumsChannels = isLhsLarger && llvm::is_contained(summed, adjoining) &&
                      adjoining != getInnermost(summed, factors) &&
                      factors.sizes.at(adjoining) >= kMinSummedChannels;
  if (sumsChannels) {
    llvm::erase(summed, adjoining);
    summed.push_back(adjoining);
  }
  Integers all(op.getResultFactors());
  bool isKInnermost = llvm::is_contained(summed, getInnermost(larger, factors));
  all.insert(isKInnermost ? all.end()
                          : llvm::find(all, getInnermost(all, factors)),
             summed.begin(), summed.end());

  Type result = op.getType().getElementType();
  Type element = isa<FloatType>(result) && getElementBytes(result) < 4
                     ? Float32Type::get(op.getContext())
                     : result;
  auto spread = [&](Value operand, IntegersRef own) {
    return b.convert(
        b.broadcast(operand, factors.getShape(all), findPositions(all, own)),
        element);
  };
  Value lhs = spread(op.getLhs(), op.getLhsFactors());
  // In a convolution that is depthwise or has one feature, each window reads
  // all the weights, a vector of channels at a time. So the weights are stored
  // with the channels innermost.
  Value rhs = op.getRhs();
  Integers rhsFactors(op.getRhsFactors());
  int64_t channel =
      sumsChannels ? adjoining : getInnermost(op.getResultFactors(), factors);
  if (isWindows(op.getLhs()) &&
      factors.getSize(factors.m) >= kMinMatmulResults &&
      (sumsChannels || llvm::is_contained(factors.batch, channel)) &&
      channel != getInnermost(rhsFactors, factors) &&
      getNumElements(rhs) < getNumElements(op))
    rhs = storeWithInnermost(b, rhs, rhsFactors, channel);
  Value products = b.make<MulOp>(lhs, spread(rhs, rhsFactors));
  return b.convert(b.sumAlong(products, findPositions(all, summed)), result);
}

/// Gives the op its own copy of the ops that unpack quantised weights, just
/// before it. They can then be fused into it, although they have other users,
/// or were moved out of its loop. `isReused` says that each element serves
/// several products.
static void sinkUnpacking(OpOperand &operand, bool isReused) {
  Producers producers = findUnpacking(operand.get());
  Operation *op = operand.getOwner();
  if (producers.empty() ||
      (isReused && operand.get().getParentBlock() != op->getBlock() &&
       getByteSize(operand.get()) < kMinUnpackedInLoopBytes))
    return;
  OpBuilder builder(op);
  IRMapping copies;
  for (Operation *producer : producers)
    builder.clone(*producer, copies);
  operand.set(copies.lookup(operand.get()));
  for (Operation *producer : llvm::reverse(producers))
    if (producer->use_empty())
      producer->erase();
}

/// Follows the ops that only `use` needs back to the narrow tensor that they
/// compute it from, element by element. Returns the use of that tensor, or
/// `use` itself if there is none.
static OpOperand *findStoredWeights(OpOperand &use) {
  Producers producers = findUnpacking(use.get());
  auto follow = [&](auto &self, OpOperand &next) -> OpOperand * {
    Operation *op = next.get().getDefiningOp();
    if (!producers.contains(op) && !isa_and_present<ConvertOp>(op))
      return getElementBytes(next.get().getType()) < 4 ? &next : nullptr;
    if (!op->hasOneUse() || op->getBlock() != use.getOwner()->getBlock() ||
        !isa<ElementwiseOpInterface, ReshapeOp>(op))
      return nullptr;
    for (OpOperand &operand : op->getOpOperands())
      if (getNumElements(operand.get()) == getNumElements(op->getResult(0)))
        if (OpOperand *found = self(self, operand))
          return found;
    return nullptr;
  };
  OpOperand *found = follow(follow, use);
  return found ? found : &use;
}

/// The gradient of a matrix that a batched product has broadcast is a batch of
/// products, and then their sum. One longer product need not store the batch.
static void sumWithinContraction(ReduceOp sum) {
  auto op = sum.getInputs().front().getDefiningOp<ContractOp>();
  if (!op || !op->hasOneUse() || op->getBlock() != sum->getBlock() ||
      findCombiner(sum.getBody()) != Combiner::Add ||
      !matchPattern(sum.getInits().front(), m_PosZeroFloat()))
    return;
  ContractionFactors factors(op);
  for (int64_t factor : lookUp(op.getResultFactors(), sum.getDimensions()))
    if (!llvm::is_contained(factors.batch, factor))
      return;
  op.setResultFactors(without(op.getResultFactors(), sum.getDimensions()));
  op.getResult().setType(cast<RankedTensorType>(sum.getType(0)));
  sum->replaceAllUsesWith(op);
  sum.erase();
}

namespace {

/// A contraction that is being rewritten.
class MatmulRewriter {
public:
  explicit MatmulRewriter(ContractOp op)
      : op(op), factors(op), lhs(op.getLhs()), rhs(op.getRhs()),
        lhsFactors(op.getLhsFactors()), rhsFactors(op.getRhsFactors()),
        resultFactors(op.getResultFactors()) {}

  /// Makes the result's innermost factor one of the right operand alone.
  void orient() {
    int64_t innermost = getInnermost(resultFactors, factors);
    if (isWindows(lhs) == isWindows(rhs)
            ? llvm::is_contained(factors.m, innermost)
            : isWindows(rhs)) {
      std::swap(lhs, rhs);
      std::swap(lhsFactors, rhsFactors);
      std::swap(factors.m, factors.n);
    }
    if (llvm::is_contained(factors.n, innermost))
      return;
    llvm::erase_if(resultFactors, [&](int64_t factor) {
      return llvm::is_contained(factors.n, factor);
    });
    resultFactors.append(factors.n);
  }

  /// The kernel walks the k factors in the order of the right operand. If the
  /// left operand is the larger, or the right one is packed for nothing, the
  /// innermost k factor of the left is moved to the end of that order, so that
  /// the left operand is read contiguously.
  void orderKFactors() {
    int64_t innermost =
        getInnermost(getStoredFactors(lhs, lhsFactors), factors);
    int64_t last = getInnermost(factors.k, factors);
    if (!llvm::is_contained(factors.k, innermost) || innermost == last ||
        factors.sizes[innermost] < factors.sizes[last] ||
        (factors.getSize(factors.m) < factors.getSize(factors.n) &&
         !Prepacker(op, rhs).isFree()))
      return;
    llvm::erase(factors.k, innermost);
    factors.k.push_back(innermost);
  }

  /// Packs the right operand as [other factors, panel, k, column in the panel].
  void prepack(int64_t panelBytes) {
    Prepacker packer(op, rhs);
    int64_t bytes = getElementBytes(rhs.getType());
    int64_t column = getInnermost(factors.n, factors);
    int64_t panel = factors.getUnused();
    if (factors.getSize(factors.m) == 1 || panelBytes < bytes ||
        panel >= kFactorLimit || (!packer.isFree() && !packer.isInvariant()))
      return;
    int64_t columns = factors.getSize(factors.n);
    std::optional<int64_t> fitting =
        findPanelBytes(factors.sizes[column] * bytes, panelBytes);
    // Failing that, all the columns are one panel, which saves a transposition.
    int64_t width = fitting ? *fitting / bytes : columns;
    bool isInOrder = getInnermost(rhsFactors, factors) == column &&
                     llvm::is_sorted(findPositions(rhsFactors, factors.k));
    if (width > factors.sizes[column] || (width == columns && isInOrder))
      return;
    unsplitShape = factors.getShape(resultFactors);
    unsplitFactors = resultFactors;
    factors.sizes[panel] = factors.sizes[column] / width;
    factors.sizes[column] = width;
    for (Integers *list : {&rhsFactors, &resultFactors})
      list->insert(llvm::find(*list, column), panel);

    Integers packed = llvm::filter_to_vector(rhsFactors, [&](int64_t factor) {
      return factor != column && !llvm::is_contained(factors.k, factor);
    });
    packed = join(packed, factors.k, column);
    rhs = packer.rearrange(factors.getShape(rhsFactors),
                           findPositions(rhsFactors, packed));
    rhsFactors = packed;
  }

  /// Packs the narrow tensor that the right operand is, or is computed from, as
  /// [other factors, panel, k, column in the panel, step in a group along k].
  /// Its users get a view of that in the old order, so they need not change.
  /// Returns false if there is no such tensor.
  bool prepackNarrow(int64_t width, int64_t groupSize) {
    OpOperand &use = op->getOpOperand(rhs == op.getRhs() ? 1 : 0);
    OpOperand &stored = *findStoredWeights(use);
    if (getElementBytes(stored.get().getType()) >= 4)
      return false;
    Prepacker packer(stored.getOwner(), stored.get());
    int64_t column = getInnermost(factors.n, factors);
    int64_t step = getInnermost(factors.k, factors);
    if (width < 1 || getElementBytes(op.getType()) > 4 ||
        factors.sizes[column] <= width || factors.sizes[column] % width != 0 ||
        (!packer.isFree() && !packer.isInvariant()))
      return true;

    ContractionFactors split = factors;
    Integers own = rhsFactors;
    auto splitOff = [&](int64_t factor, int64_t size) {
      int64_t inner = split.getUnused();
      split.sizes[inner] = size;
      split.sizes[factor] /= size;
      own.insert(llvm::find(own, factor) + 1, inner);
      return inner;
    };
    Integers packed = llvm::filter_to_vector(own, [&](int64_t factor) {
      return !llvm::is_contained(factors.k, factor);
    });
    packed.append(factors.k);
    packed.push_back(splitOff(column, width));
    packed.push_back(
        splitOff(step, factors.sizes[step] % groupSize == 0 ? groupSize : 1));

    OpBuilder builder(stored.getOwner());
    TensorBuilder b(builder, op.getLoc());
    Value view = b.transpose(
        packer.rearrange(split.getShape(own), findPositions(own, packed)),
        findPositions(packed, own));
    stored.set(b.reshape(view, getShape(stored.get())));
    rhs = use.get();
    return true;
  }

  Value build(TensorBuilder &b) {
    if (!llvm::is_sorted(findPositions(rhsFactors, factors.k))) {
      Integers ordered = join(factors.batch, factors.k, factors.n);
      rhs = b.transpose(rhs, findPositions(rhsFactors, ordered));
      rhsFactors = ordered;
    }
    Value sums = b.make<ContractOp>(
        getTypeLike(op, factors.getShape(resultFactors)), lhs, rhs, lhsFactors,
        rhsFactors, resultFactors, op.getPrecisionAttr());
    if (!unsplitFactors.empty()) {
      sums = b.reshape(sums, unsplitShape);
      resultFactors = unsplitFactors;
    }
    return b.transpose(sums,
                       findPositions(resultFactors, op.getResultFactors()));
  }

private:
  ContractOp op;
  ContractionFactors factors;
  Value lhs, rhs;
  Integers lhsFactors, rhsFactors, resultFactors;
  /// The result before its columns were split into panels, if they were.
  Integers unsplitShape, unsplitFactors;
};

struct ChooseLayoutsPass
    : treadle::impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  using Base::Base;

  /// How many steps along k the target's kernel takes in one instruction.
  int64_t getGroupSize(ContractOp op) {
    Type element = getElementTypeOrSelf(op.getLhs());
    if (isa<FloatType>(element))
      return element.isBF16() && pairsBf16 ? 2 : 1;
    if (getElementBytes(op.getType()) > 4)
      return 1;
    IntegerRange lhs = findIntegerRange(op.getLhs()),
                 rhs = findIntegerRange(op.getRhs());
    if (groupsBytes && ((lhs.fitsUnsignedByte() && rhs.fitsSigned(8)) ||
                        (lhs.fitsSigned(8) && rhs.fitsUnsignedByte())))
      return 4;
    return lhs.fitsSigned(16) && rhs.fitsSigned(16) ? 2 : 1;
  }

  Value rewrite(ContractOp op, MatrixCopies &copies) {
    OpBuilder builder(op);
    TensorBuilder b(builder, op.getLoc());
    if (getNumElements(op.getLhs()) == 0 || getNumElements(op.getRhs()) == 0)
      return b.zeros(op.getType());
    ContractionFactors factors(op);
    for (OpOperand &operand : op->getOpOperands())
      sinkUnpacking(operand, /*isReused=*/isWorthAMatmul(factors));
    bool isMatmul = isWorthAMatmul(factors) ||
                    (panelBytes != 0 && isRowTimesNarrow(op, factors));
    LDBG("treadle-choose-layouts")
        << "m = " << factors.getSize(factors.m)
        << ", n = " << factors.getSize(factors.n)
        << ", k = " << factors.getSize(factors.k) << " at " << op.getLoc()
        << (isMatmul ? ": a matmul" : ": a reduction");
    ++(isMatmul ? numMatmuls : numReductions);
    if (!isMatmul) {
      if (panelBytes != 0)
        transposeInvariantMatrix(op, factors, copies);
      return expandToReduction(b, op, factors);
    }
    MatmulRewriter matmul(op);
    matmul.orient();
    if (panelBytes != 0)
      matmul.orderKFactors();
    // Narrow elements have accumulators of four bytes.
    if (!matmul.prepackNarrow(panelBytes / 4, getGroupSize(op)))
      matmul.prepack(panelBytes);
    return matmul.build(b);
  }

  void runOnOperation() override {
    getOperation().walk(sumWithinContraction);
    MatrixCopies copies;
    getOperation().walk([&](ContractOp op) {
      op.replaceAllUsesWith(rewrite(op, copies));
      op.erase();
    });
    // Erase the originals of the constants that were packed.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isa<ConstantOp, ReshapeOp>(op) && op->use_empty())
            op->erase();
        });
  }
};

} // namespace
