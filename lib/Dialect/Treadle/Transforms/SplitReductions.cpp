//===- SplitReductions.cpp - Do long reductions in two steps --------------===//

#include "Dialect/Treadle/Transforms/SplitReductions.h"

#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/DebugLog.h"

#include <array>
#include <numeric>

namespace treadle {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// A smaller reduction takes less time than a second kernel would add.
static constexpr int64_t kMinElements = int64_t{128} * 1024;
/// A block of short sums has this many products in all, to pay for a work unit.
static constexpr int64_t kMinBlockProducts = 1 << 22;
/// Blocks start at a multiple of the most lanes that a kernel reduces at once.
static constexpr int64_t kBlockAlignment = 64;

/// Splits a reduction whose leading, unreduced dimensions give too few rows for
/// the threads. It is the outermost reduced dimension that is split, so that
/// each block is contiguous in memory. Returns whether the op changed.
static bool splitReduction(ReduceOp op,
                           const SplitReductionsPassOptions &options) {
  ArrayRef<int64_t> shape = getShape(op.getInputs().front());
  auto reduced = llvm::to_vector(op.getDimensions());
  llvm::sort(reduced);
  const int64_t *first =
      llvm::find_if(reduced, [&](int64_t dim) { return shape[dim] > 1; });
  if (first == reduced.end() || llvm::product_of(shape) < kMinElements)
    return false;
  int64_t rows = llvm::product_of(shape.take_front(*first));
  int64_t steps = llvm::product_of(shape) / getNumElements(op.getResult(0));
  bool isRow = llvm::product_of(shape.drop_front(reduced.back() + 1)) == 1;
  int64_t minSteps = isRow ? options.minRowSteps : options.minSteps;
  int64_t blocks = std::min(llvm::divideCeilSigned(options.wantedBlocks, rows),
                            steps / std::max<int64_t>(minSteps, 1));
  if (rows >= options.enoughRows || blocks <= 1)
    return false;

  // A dimension that is too short to give all the blocks is left whole to the
  // second step, and the next one is split.
  ArrayRef<int64_t> inner = reduced;
  while (shape[inner.front()] < blocks) {
    blocks /= shape[inner.front()];
    steps /= shape[inner.consume_front()];
  }
  int64_t size = shape[inner.front()];
  int64_t blockSize = llvm::divideCeilSigned(size, blocks);
  if (int64_t unit = kBlockAlignment / std::gcd(kBlockAlignment, steps / size);
      blockSize >= unit)
    blockSize = std::min(size, llvm::divideCeilSigned(blockSize, unit) * unit);

  OpBuilder builder(op);
  auto partial = PartialReduceOp::create(builder, op.getLoc(), op.getInputs(),
                                         inner, blockSize);
  IRMapping mapping;
  op.getBody().cloneInto(&partial.getBody(), mapping);
  op.getInputsMutable().assign(partial.getResults());
  op.setDimensions(ArrayRef(reduced).drop_back(inner.size() - 1));
  return true;
}

static int64_t countBlocks(ContractOp op,
                           const SplitReductionsPassOptions &options) {
  ContractionFactors factors(op);
  int64_t sums = std::max<int64_t>(getNumElements(op), 1);
  auto count = [&](int64_t wantedSums, int64_t products) {
    return std::min(wantedSums / sums, factors.getSize(factors.k) /
                                           std::max<int64_t>(products, 1));
  };
  return std::max(
      count(options.wantedSums, options.minProducts),
      count(options.wantedShortSums,
            std::max(options.minShortProducts, kMinBlockProducts / sums)));
}

bool treadle::splitContraction(ContractOp op, int64_t blocks) {
  ContractionFactors factors(op);
  if (blocks <= 1 || getNumElements(op) == 0)
    return false;
  int64_t blockFactor = factors.getUnused();
  if (blockFactor >= kFactorLimit)
    return false;
  SmallVector<int64_t> resultFactors;
  ArrayRef<int64_t> inner = factors.k;
  while (factors.sizes[inner.front()] < blocks) {
    blocks = llvm::divideCeilSigned(blocks, factors.sizes[inner.front()]);
    resultFactors.push_back(inner.consume_front());
  }
  resultFactors.push_back(blockFactor);
  auto summed = llvm::to_vector(llvm::seq(std::ssize(resultFactors)));
  llvm::append_range(resultFactors, op.getResultFactors());
  int64_t cut = inner.front(), size = factors.sizes[cut];
  // A remainder needs a contraction of its own, so prefer a somewhat smaller
  // number of blocks that divides the size, or else a somewhat larger one.
  for (int64_t fewer = blocks; 2 * fewer > blocks && size % blocks != 0;
       --fewer)
    if (size % fewer == 0)
      blocks = fewer;
  if (size % blocks != 0 && size < 2 * blocks)
    blocks = size;

  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  Type element = op.getType().getElementType();
  Type wide = isa<FloatType>(element) && getElementBytes(element) < 4
                  ? builder.getF32Type()
                  : element;
  auto sumBlocks = [&](int64_t start, int64_t count, int64_t length) {
    factors.sizes[blockFactor] = count;
    factors.sizes[cut] = length;
    auto cutOperand = [&](Value operand, SmallVector<int64_t> &own) {
      int64_t *position = llvm::find(own, cut);
      if (count * length != size)
        operand = b.slice(operand, position - own.begin(), start,
                          start + count * length);
      own.insert(position, blockFactor);
      return b.reshape(operand, factors.getShape(own));
    };
    SmallVector<int64_t> lhs(op.getLhsFactors()), rhs(op.getRhsFactors());
    std::array operands = {cutOperand(op.getLhs(), lhs),
                           cutOperand(op.getRhs(), rhs)};
    return b.sumAlong(
        b.make<ContractOp>(
            RankedTensorType::get(factors.getShape(resultFactors), wide),
            operands[0], operands[1], lhs, rhs, resultFactors,
            op.getPrecisionAttr()),
        summed);
  };
  Value total = sumBlocks(0, blocks, size / blocks);
  if (int64_t rest = size % blocks)
    total = b.make<AddOp>(total, sumBlocks(size - rest, 1, rest));
  op.replaceAllUsesWith(b.convert(total, element));
  op.erase();
  return true;
}

/// Splits a top-k of long rows. It first takes the top k of each short piece of
/// a row, and then the top k of those. The pieces stay in order, so the sort is
/// still stable. Returns whether the op changed.
static bool splitSort(SortOp op) {
  int64_t dim = op.getDimension(), kept = getShape(op.getResult(0))[dim];
  auto piece = static_cast<int64_t>(
      llvm::PowerOf2Ceil(std::max<int64_t>(8 * kept, 128)));
  OpBuilder builder(op);
  TensorBuilder b(builder, op.getLoc());
  Value unsplit = op.getInputs()[0];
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
  return op.getInputs()[0] != unsplit;
}

namespace {
struct SplitReductionsPass
    : treadle::impl::SplitReductionsPassBase<SplitReductionsPass> {
  using Base::Base;

  void runOnOperation() override {
    SplitReductionsPassOptions options{
        enoughRows, wantedBlocks, minSteps,        minRowSteps,
        wantedSums, minProducts,  wantedShortSums, minShortProducts};
    getOperation().walk([&](Operation *op) {
      // A fusion is one kernel, and stays so.
      if (op->getParentOfType<FusionOp>())
        return;
      Location loc = op->getLoc();
      bool isSplit = false;
      if (auto reduce = dyn_cast<ReduceOp>(op))
        isSplit = splitReduction(reduce, options);
      else if (auto contract = dyn_cast<ContractOp>(op))
        isSplit = splitContraction(contract, countBlocks(contract, options));
      else if (auto sort = dyn_cast<SortOp>(op))
        isSplit = splitSort(sort);
      if (!isSplit)
        return;
      LDBG("treadle-split-reductions") << "split the op at " << loc;
      ++numSplit;
    });
  }
};
} // namespace
