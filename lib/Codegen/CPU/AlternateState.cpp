//===- AlternateState.cpp - Two trips at a time, to save a copy -----------===//

#include "Codegen/CPU/Passes.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/IR/IRMapping.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_ALTERNATESTATEPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// A smaller copy costs less than the second body takes to compile.
static constexpr int64_t kMinAlternatedBytes = int64_t{32} * 1024;
static constexpr size_t kMaxAlternatedOps = 64;

/// Whether the fusion that computes `next` needs all of `state` until it ends.
static bool cannotBeInPlace(Value state, Value next) {
  auto result = dyn_cast<OpResult>(getMemoryOwner(next));
  auto fusion = result ? dyn_cast<FusionOp>(result.getOwner()) : FusionOp();
  if (!fusion || !getOverwritten(fusion).empty())
    return false;
  return llvm::any_of(fusion->getOpOperands(), [&](OpOperand &input) {
    return getMemoryOwner(input.get()) == state &&
           !OverwriteAnalysis(fusion).canOverwrite(result.getResultNumber(),
                                                   input.getOperandNumber());
  });
}

static bool isWorthAlternating(WhileOp loop) {
  for (Region &region : loop->getRegions())
    if (!llvm::hasNItemsOrLess(region.front(), kMaxAlternatedOps) ||
        !llvm::all_of(region.front(),
                      llvm::IsaPred<FusionOp, ReshapeOp, YieldOp>))
      return false;
  Block &body = loop.getBody().front();
  return llvm::any_of(body.getArguments(), [&](BlockArgument state) {
    return getByteSize(state) >= kMinAlternatedBytes &&
           cannotBeInPlace(state, body.back().getOperand(state.getArgNumber()));
  });
}

/// Copies the ops of a block, and returns what it would yield.
static SmallVector<Value> cloneOps(OpBuilder &builder, Block &block,
                                   ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(block.back().getOperands(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

static void alternate(WhileOp loop) {
  Block &body = loop.getBody().front();
  Operation *yield = body.getTerminator();
  ValueRange halfway = yield->getOperands();
  OpBuilder builder(loop.getContext());
  OperationState state(loop.getLoc(), IfOp::getOperationName(), {},
                       loop.getResultTypes());
  builder.createBlock(state.addRegion());
  YieldOp::create(builder, loop.getLoc(), cloneOps(builder, body, halfway));
  builder.createBlock(state.addRegion());
  YieldOp::create(builder, loop.getLoc(), halfway);
  builder.setInsertionPoint(yield);
  state.addOperands(cloneOps(builder, loop.getCond().front(), halfway));
  yield->setOperands(builder.create(state)->getResults());
}

namespace {
struct AlternateState : cpu::impl::AlternateStatePassBase<AlternateState> {
  void runOnOperation() override {
    getOperation().walk([](WhileOp loop) {
      if (isWorthAlternating(loop))
        alternate(loop);
    });
  }
};
} // namespace
