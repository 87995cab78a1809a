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

/// Cumulative sums get an f64 accumulator. Programs draw samples by searching a
/// cumulative sum of probabilities, so it must not change at an element that is
/// zero. In f32 it could, as blocks and vector lanes round differently.
static bool isCumulativeSum(Operation *op) {
  return isa<ScanOp>(op) &&
         llvm::all_of(op->getRegion(0).getOps(), llvm::IsaPred<AddOp, YieldOp>);
}

/// Whether several windows can choose one element.
static bool haveOverlaps(SelectAndScatterOp op) {
  return !llvm::equal(op.getSizes(), op.getStrides(), std::less_equal());
}

namespace {
struct WidenReductionsPass
    : treadle::impl::WidenReductionsPassBase<WidenReductionsPass> {
  void runOnOperation() override {
    Builder types(&getContext());
    getOperation().walk([](ReduceWindowOp window) {
      if (ScanOp scan = buildScan(window)) {
        window.replaceAllUsesWith(scan);
        window.erase();
      }
    });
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
      if (!canWiden(op, accumulator))
        continue;
      ++numWidened;
      widenOp(op, accumulator);
    }
  }
};
} // namespace
