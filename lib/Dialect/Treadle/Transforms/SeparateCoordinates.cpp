//===- SeparateCoordinates.cpp - Store points by coordinate for all pairs -===//

#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace treadle {
#define GEN_PASS_DEF_SEPARATECOORDINATESPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// More coordinates fill a vector themselves.
static constexpr int64_t kMaxCoordinates = 7;
/// Both the points, and the times that each is read.
static constexpr int64_t kMinPoints = 32;
static constexpr int kMaxOpsBeforeReduction = 4;

/// Whether a reduction follows. Only then is no tensor of pairs stored.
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

static void separateCoordinates(BroadcastOp op) {
  ArrayRef<int64_t> shape = getShape(op.getInput());
  int64_t rank = std::ssize(shape), last = op.getType().getRank() - 1;
  if (rank < 2 || getNumElements(op) == 0 ||
      op.getDimensions().take_back(2) != ArrayRef({last - 1, last}) ||
      shape.back() < 2 || shape.back() > kMaxCoordinates ||
      shape[rank - 2] < kMinPoints ||
      getNumElements(op) / getNumElements(op.getInput()) < kMinPoints ||
      !llvm::all_of(op->getUsers(), combinesPairs))
    return;
  auto order = llvm::to_vector(llvm::seq(rank));
  std::swap(order[rank - 2], order[rank - 1]);
  OpBuilder builder(op);
  op.getInputMutable().assign(TensorBuilder(builder, op.getLoc())
                                  .storeTransposed(op.getInput(), order));
  op.setDimensions(applyPermutation(op.getDimensions(), order));
}

namespace {
struct SeparateCoordinates
    : treadle::impl::SeparateCoordinatesPassBase<SeparateCoordinates> {
  void runOnOperation() override { getOperation().walk(separateCoordinates); }
};
} // namespace
