//===- AosToSoa.cpp - Store points by coordinate for all-pairs loops ------===//

#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace treadle {
#define GEN_PASS_DEF_AOSTOSOAPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// With more coordinates than this, vectorising along them is good enough.
static constexpr int64_t kMaxCoordinates = 7;
/// The least number of points, and of reads of each, for which the copy pays.
static constexpr int64_t kMinPoints = 32;
static constexpr int kMaxOpsBeforeReduction = 4;

/// Whether a reduction follows within `steps` elementwise ops. Otherwise the
/// tensor of all pairs is stored, and its layout decides the loops.
static bool leadsToReduction(Operation *op, int steps,
                             DenseSet<Operation *> &seen) {
  if (isa<ReduceOp>(op))
    return true;
  return steps != 0 && isa<ElementwiseOpInterface>(op) &&
         seen.insert(op).second &&
         llvm::any_of(op->getUsers(), [&](Operation *user) {
           return leadsToReduction(user, steps - 1, seen);
         });
}

static bool combinesPairs(Operation *op) {
  DenseSet<Operation *> seen;
  return op->getNumOperands() == 2 && isa<ElementwiseOpInterface>(op) &&
         llvm::all_of(op->getOperands(),
                      [](Value operand) {
                        return operand.getDefiningOp<BroadcastOp>();
                      }) &&
         leadsToReduction(op, kMaxOpsBeforeReduction, seen);
}

/// Returns whether the input of the broadcast was transposed.
static bool storeByCoordinate(BroadcastOp op) {
  ArrayRef<int64_t> shape = getShape(op.getInput());
  int64_t rank = std::ssize(shape), last = op.getType().getRank() - 1;
  if (rank < 2 || getNumElements(op) == 0 ||
      op.getDimensions().take_back(2) != ArrayRef({last - 1, last}) ||
      shape.back() < 2 || shape.back() > kMaxCoordinates ||
      shape[rank - 2] < kMinPoints ||
      getNumElements(op) / getNumElements(op.getInput()) < kMinPoints ||
      !llvm::all_of(op->getUsers(), combinesPairs))
    return false;
  auto order = llvm::to_vector(llvm::seq(rank));
  std::swap(order[rank - 2], order[rank - 1]);
  OpBuilder builder(op);
  op.getInputMutable().assign(TensorBuilder(builder, op.getLoc())
                                  .storeTransposed(op.getInput(), order));
  op.setDimensions(applyPermutation(op.getDimensions(), order));
  return true;
}

namespace {
struct AosToSoaPass : treadle::impl::AosToSoaPassBase<AosToSoaPass> {
  void runOnOperation() override {
    getOperation().walk(
        [&](BroadcastOp op) { numTransposed += storeByCoordinate(op); });
  }
};
} // namespace
