//===- Upgrade.cpp - Bring stored IR up to date ---------------------------===//
//
// In version 1, a barrier was an external call, and several properties of ops
// were discardable attributes. The configs of calls are left as they are, as
// the runtime has to upgrade those of stored executables anyway.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/Upgrade.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

namespace treadle {
#define GEN_PASS_DEF_UPGRADEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

static void upgradeAttributes(ExternalCallOp call) {
  if (auto rank = dyn_cast_or_null<IntegerAttr>(
          call->removeDiscardableAttr("treadle.batch_rank")))
    call.setBatchRank(rank.getValue().getLimitedValue(INT32_MAX));
  if (auto type = dyn_cast_or_null<TypeAttr>(
          call->removeDiscardableAttr("treadle.declared_type"));
      type && isa<FunctionType>(type.getValue()))
    call.setDeclaredTypeAttr(type);
}

static void upgradeBarrier(ExternalCallOp call) {
  if (call.getTarget() != "treadle.barrier" ||
      !llvm::equal(call.getOperandTypes(), call.getResultTypes()))
    return;
  OpBuilder builder(call);
  auto barrier = BarrierOp::create(builder, call.getLoc(), call.getInputs());
  barrier->setDiscardableAttrs(call->getDiscardableAttrDictionary());
  call.replaceAllUsesWith(barrier);
  call.erase();
}

LogicalResult treadle::upgradeStoredIR(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    // Buffer planning derives these again.
    if (!op->getRawDictionaryAttrs().empty())
      for (StringRef name :
           {"treadle.arena_bytes", "treadle.buffers", "treadle.trips"})
        op->removeDiscardableAttr(name);
    if (auto scatter = dyn_cast<ScatterOp>(op);
        scatter && op->removeDiscardableAttr("treadle.sorted"))
      scatter.setIsSorted(true);
    auto call = dyn_cast<ExternalCallOp>(op);
    if (!call)
      return WalkResult::advance();
    upgradeAttributes(call);
    if (failed(call.verify()))
      return WalkResult::interrupt();
    upgradeBarrier(call);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

namespace {
struct UpgradePass : treadle::impl::UpgradePassBase<UpgradePass> {
  void runOnOperation() override {
    if (failed(upgradeStoredIR(getOperation())))
      signalPassFailure();
  }
};
} // namespace
