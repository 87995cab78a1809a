//===- ChooseLayouts.cpp - Give each contraction its best form ------------===//
//
// A contraction is a batch of m x k by k x n matmuls. See ContractionFactors.h.
// If it is too small or too thin to fill a register block, it becomes a
// multiplication and a reduction. Otherwise it is put in the form that the
// matmul kernels expect: n is innermost in the result, and the k factors have
// the order of the right operand, which is packed ahead of time if it is
// constant or loop-invariant.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Iterators.h"
#include "llvm/Support/DebugLog.h"

#include <cstring>
#include <vector>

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
/// A packed copy lives as long as its loop, so it must not be large.
static constexpr int64_t kMaxPrepackedBytes = int64_t{8} << 20;
/// Adding up the lanes is a small part of a longer sum, and fewer results than
/// this do not fill a vector.
static constexpr int64_t kMaxTransposedK = 128, kMinTransposedColumns = 4;

/// The last factor of `group` whose size is more than 1, or -1 if there is
/// none.
static int64_t getInnermost(IntegersRef group,
                            const ContractionFactors &factors) {
  for (int64_t factor : llvm::reverse(group))
    if (factors.sizes.at(factor) > 1)
      return factor;
  return -1;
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

/// Stores `operand` with `factor` innermost, and updates its factors.
static Value storeWithInnermost(TensorBuilder &b, Value operand, Integers &own,
                                int64_t factor) {
  Integers before = own;
  llvm::erase(own, factor);
  own.push_back(factor);
  return b.storeTransposed(operand, findPositions(before, own));
}

/// The outermost loop around `op` that does not change `value`.
static LoopLikeOpInterface findInvariantLoop(Operation *op, Value value) {
  LoopLikeOpInterface outermost;
  for (auto loop = op->getParentOfType<LoopLikeOpInterface>();
       loop && loop.isDefinedOutsideOfLoop(value);
       loop = loop->getParentOfType<LoopLikeOpInterface>())
    outermost = loop;
  return outermost;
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
  LoopLikeOpInterface loop = findInvariantLoop(op, matrix.get());
  if (!loop || !llvm::is_contained(own, column) ||
      !llvm::is_contained(factors.k, getInnermost(own, factors)) ||
      factors.sizes.at(column) < kMinTransposedColumns ||
      factors.getSize(factors.k) > kMaxTransposedK ||
      getByteSize(matrix.get()) > kMaxPrepackedBytes)
    return;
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
  // In a depthwise convolution, each window reads all the weights, a vector of
  // channels at a time. So the weights are stored with the channels innermost.
  Value rhs = op.getRhs();
  Integers rhsFactors(op.getRhsFactors());
  int64_t channel = getInnermost(op.getResultFactors(), factors);
  if (isWindows(op.getLhs()) &&
      factors.getSize(factors.m) >= kMinMatmulResults &&
      llvm::is_contained(factors.batch, channel) &&
      channel != getInnermost(rhsFactors, factors) &&
      getNumElements(rhs) < getNumElements(op))
    rhs = storeWithInnermost(b, rhs, rhsFactors, channel);
  Value products = b.make<MulOp>(lhs, spread(rhs, rhsFactors));
  return b.convert(b.sumAlong(products, findPositions(all, summed)), result);
}

/// If `value` is a constant, perhaps reshaped, that has no other use and is not
/// a splat, returns its elements.
static DenseElementsAttr findOwnConstant(Value value) {
  while (value.hasOneUse() && value.getDefiningOp<ReshapeOp>())
    value = value.getDefiningOp<ReshapeOp>().getInput();
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && value.hasOneUse() && !constant.getValue().isSplat()
             ? constant.getValue()
             : DenseElementsAttr();
}

/// Reshapes a constant to `shape` and transposes it. Unlike other folding, this
/// is done at any size, as it is only one pass of copies.
static DenseElementsAttr transposeConstant(DenseElementsAttr constant,
                                           IntegersRef shape,
                                           IntegersRef permutation) {
  Integers sizes = applyPermutation(shape, permutation);
  Integers strides = applyPermutation(computeStrides(shape), permutation);
  auto type = constant.getType().clone(sizes);
  int64_t bytes = getElementBytes(type);
  int64_t run = strides.back() == 1 ? std::exchange(sizes.back(), 1) : 1;
  std::vector<char> copy(constant.getRawData().size());
  Integers index(sizes.size());
  for (size_t done = 0; done < copy.size(); done += run * bytes) {
    std::memcpy(&copy[done],
                &constant.getRawData()[mlir::linearize(index, strides) * bytes],
                run * bytes);
    for (size_t axis = sizes.size();
         axis-- > 0 && ++index[axis] == sizes[axis];)
      index[axis] = 0;
  }
  return DenseElementsAttr::getFromRawBuffer(type, copy);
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
  /// left operand is the larger, its innermost k factor is moved to the end of
  /// that order, so that the left operand is read contiguously.
  void orderKFactors() {
    ArrayRef<int64_t> stored = lhsFactors;
    Value view = lhs;
    if (auto reverse = view.getDefiningOp<ReverseOp>())
      view = reverse.getInput();
    if (auto windows = view.getDefiningOp<WindowsOp>())
      stored = stored.drop_back(windows.getDimensions().size());
    int64_t innermost = getInnermost(stored, factors);
    if (!llvm::is_contained(factors.k, innermost) ||
        innermost == getInnermost(factors.k, factors) ||
        factors.sizes[innermost] <
            factors.sizes[getInnermost(factors.k, factors)] ||
        factors.getSize(factors.m) < factors.getSize(factors.n))
      return;
    llvm::erase(factors.k, innermost);
    factors.k.push_back(innermost);
  }

  /// Packs the right operand as [other factors, panel, k, column in the panel].
  void prepack(int64_t panelBytes) {
    LoopLikeOpInterface loop = findInvariantLoop(op, rhs);
    DenseElementsAttr weights = findOwnConstant(rhs);
    int64_t bytes = getElementBytes(rhs.getType());
    int64_t width = panelBytes / bytes;
    int64_t column = getInnermost(factors.n, factors);
    int64_t panel =
        *llvm::max_element(llvm::make_first_range(factors.sizes)) + 1;
    bool isWorthIt =
        weights ? factors.sizes[column] > width
                : loop && getNumElements(rhs) * bytes <= kMaxPrepackedBytes;
    if (!isWorthIt || bytes < 4 || width < 1 ||
        factors.sizes[column] % width != 0 || panel >= kFactorLimit)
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
    OpBuilder builder(loop ? loop.getOperation() : op);
    TensorBuilder b(builder, op.getLoc());
    Integers shape = factors.getShape(rhsFactors);
    Integers order = findPositions(rhsFactors, packed);
    rhs = weights ? b.make<ConstantOp>(transposeConstant(weights, shape, order))
                  : b.transpose(b.reshape(rhs, shape), order);
    rhsFactors = packed;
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

  Value rewrite(ContractOp op, MatrixCopies &copies) {
    OpBuilder builder(op);
    TensorBuilder b(builder, op.getLoc());
    if (getNumElements(op.getLhs()) == 0 || getNumElements(op.getRhs()) == 0)
      return b.zeros(op.getType());
    ContractionFactors factors(op);
    bool isMatmul = isWorthAMatmul(factors);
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
    matmul.prepack(panelBytes);
    return matmul.build(b);
  }

  void runOnOperation() override {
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
