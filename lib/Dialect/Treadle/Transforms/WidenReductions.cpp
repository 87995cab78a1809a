//===- WidenReductions.cpp - Accumulate reductions in a wider type --------===//

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/Transforms/ExpandWindows.h"
#include "Dialect/Treadle/Transforms/Widening.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

namespace treadle {
#define GEN_PASS_DEF_WIDENREDUCTIONSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// Programs search such sums to draw samples, so they must not step where an
/// element is zero. In f32, each block and each lane would round its own way.
static bool isCumulativeSum(Operation *op) {
  auto window = dyn_cast<ReduceWindowOp>(op);
  return (isa<ScanOp>(op) || (window && matchCumulative(window))) &&
         llvm::all_of(op->getRegion(0).getOps(), llvm::IsaPred<AddOp, YieldOp>);
}

/// Whether several windows can choose one element.
static bool haveOverlaps(SelectAndScatterOp op) {
  return !llvm::equal(op.getSizes(), op.getStrides(), std::less_equal());
}

namespace {
struct WidenReductions
    : treadle::impl::WidenReductionsPassBase<WidenReductions> {
  void runOnOperation() override {
    Builder types(&getContext());
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      auto gradient = dyn_cast<SelectAndScatterOp>(op);
      if (isa<ReduceOp, ReduceWindowOp, ScanOp>(op) ||
          (gradient && haveOverlaps(gradient)))
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      FloatType accumulator =
          isCumulativeSum(op) ? types.getF64Type() : types.getF32Type();
      if (canWiden(op, accumulator))
        widenOp(op, accumulator);
    }
  }
};
} // namespace
