//===- FuseMultiplyAdd.cpp - Form fused multiply-adds ---------------------===//

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace treadle {
#define GEN_PASS_DEF_FUSEMULTIPLYADDPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// Returns whether the `add` or `sub` was replaced.
static bool fuseProduct(Operation *sum) {
  Type element = getElementTypeOrSelf(sum->getResult(0));
  if (!element.isF32() && !element.isF64())
    return false;
  for (unsigned side : {0, 1}) {
    auto product = sum->getOperand(side).getDefiningOp<MulOp>();
    if (!product || !product->hasOneUse() ||
        product->getBlock() != sum->getBlock())
      continue;
    OpBuilder builder(sum);
    Value factor = product.getLhs();
    Value addend = sum->getOperand(1 - side);
    if (isa<SubOp>(sum)) {
      Value &negated = side == 0 ? addend : factor;
      negated = NegOp::create(builder, sum->getLoc(), negated);
    }
    sum->replaceAllUsesWith(FmaOp::create(builder, sum->getLoc(), factor,
                                          product.getRhs(), addend));
    sum->erase();
    product.erase();
    return true;
  }
  return false;
}

namespace {
struct FuseMultiplyAddPass
    : treadle::impl::FuseMultiplyAddPassBase<FuseMultiplyAddPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (isa<AddOp, SubOp>(op))
        numFmas += fuseProduct(op);
    });
  }
};
} // namespace
