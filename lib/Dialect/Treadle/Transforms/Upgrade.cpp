//===- Upgrade.cpp - Bring stored IR up to date ---------------------------===//

#include "Dialect/Treadle/Transforms/Upgrade.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

namespace treadle {
#define GEN_PASS_DEF_UPGRADEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

void treadle::upgradeStoredIR(ModuleOp module) {
  // In version 1, a barrier is a call.
  module.walk([](ExternalCallOp call) {
    if (call.getTarget() != "treadle.barrier" ||
        !llvm::equal(call.getOperandTypes(), call.getResultTypes()))
      return;
    OpBuilder builder(call);
    auto barrier = BarrierOp::create(builder, call.getLoc(), call.getInputs());
    barrier->setDiscardableAttrs(call->getDiscardableAttrDictionary());
    call.replaceAllUsesWith(barrier);
    call.erase();
  });
}

namespace {
struct Upgrade : treadle::impl::UpgradePassBase<Upgrade> {
  void runOnOperation() override { upgradeStoredIR(getOperation()); }
};
} // namespace
