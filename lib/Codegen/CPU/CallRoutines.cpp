//===- CallRoutines.cpp - Leave some ops to the runtime's routines --------===//

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/CallTargets.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_CALLROUTINESPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Whether the tensor is stored whatever reads it, so that nothing is lost if
/// it cannot be fused.
static bool isStoredAnyway(Value tensor) {
  auto op = getMemoryOwner(tensor).getDefiningOp<IndexingOpInterface>();
  return !op || op.getIndexing().kind != LoopKind::Loop;
}

/// Returns the op's new results, or none if it is better as a kernel.
static Values callRoutine(ArrayBuilder &b, ConcatenateOp op) {
  int64_t numStored = llvm::count_if(op.getInputs(), isStoredAnyway);
  int64_t least = getNumElements(op) >= kMinCopiedElements
                      ? kMinCopiedPieces
                      : kMinSmallCopiedPieces;
  if (numStored < least || 2 * numStored < std::ssize(op.getInputs()) ||
      getNumElements(op) == 0)
    return {};
  int64_t rows = llvm::product_of(getShape(op).take_front(op.getDimension()));
  return b
      .make<ExternalCallOp>(
          op->getResultTypes(), TREADLE_CONCATENATE, op.getInputs(),
          NamedAttribute("rows", b.getBuilder().getI64IntegerAttr(rows)))
      .getResults();
}

static Values callRoutine(ArrayBuilder &b, SortOp op) {
  int64_t dim = op.getDimension();
  Array keys(b, op.getInputs().front());
  int64_t length = keys.size(dim), kept = getShape(op.getResult(0))[dim];
  std::optional<Direction> order = SortKeys(op).matchIntegerOrder();
  bool isSelection = length >= kMinSelectedRow + kSelectedRowPerKept * kept;
  if (!order || getNumElements(op.getResult(0)) == 0 ||
      !llvm::isInt<32>(length) || (!isSelection && length < kMinRadixRow))
    return {};

  Array rows = reshape(moveAxis(keys, dim, -1), {-1, length});
  RankedTensorType sorted =
      getTypeLike(rows, {rows.size(0), isSelection ? kept : length});
  SmallVector<Type> types;
  for (int pair = 0; pair < (isSelection ? 1 : 2); ++pair)
    types.append({sorted, sorted.clone(b.getBuilder().getI32Type())});
  auto call = b.make<ExternalCallOp>(
      types, isSelection ? TREADLE_TOP_K : TREADLE_RADIX_SORT, ValueRange(rows),
      NamedAttribute("descending",
                     b.getBuilder().getBoolAttr(order == Direction::GT)));
  auto getResult = [&](unsigned number) {
    return reshape(sliceAxis({b, call.getResult(number)}, 1, 0, kept),
                   join(without(keys.shape(), dim), kept));
  };

  Values results(op.getNumResults());
  for (auto [result, input, old] :
       llvm::zip(results, op.getInputs(), op.getResults())) {
    if (old.use_empty())
      continue;
    int64_t last = keys.rank() - 1;
    result = moveAxis(input == Value(keys)
                          ? getResult(0)
                          : gather(moveAxis({b, input}, dim, last),
                                   getResult(1), last, /*batchRank=*/last),
                      last, dim);
  }
  return results;
}

namespace {
struct CallRoutinesPass : cpu::impl::CallRoutinesPassBase<CallRoutinesPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      // A kernel cannot make a call.
      if (!isa<ConcatenateOp, SortOp>(op) || op->getParentOfType<FusionOp>() ||
          op->getParentOfType<IndexingOpInterface>())
        return;
      OpBuilder builder(op);
      ArrayBuilder b(builder, op->getLoc());
      Values results = isa<SortOp>(op)
                           ? callRoutine(b, cast<SortOp>(op))
                           : callRoutine(b, cast<ConcatenateOp>(op));
      if (results.empty())
        return;
      for (auto [old, result] : llvm::zip(op->getResults(), results))
        if (result)
          old.replaceAllUsesWith(result);
      op->erase();
      ++numCalls;
    });
  }
};
} // namespace
