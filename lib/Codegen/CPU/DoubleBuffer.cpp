//===- DoubleBuffer.cpp - Unroll a loop by 2 to avoid copying its state ---===//
//
// A stencil cannot update its state in place, so each iteration would write a
// second buffer and copy it back. With two iterations in the body, the first
// writes from A to B and the second from B to A:
//
//   while cond(a): b = step(a); a = cond(b) ? step(b) : b
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/IR/IRMapping.h"

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_DOUBLEBUFFERPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace treadle::codegen::cpu

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Whether the fusion that computes `next` reads `state` in a way that keeps it
/// from overwriting it.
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

static bool isWorthDoubleBuffering(WhileOp loop) {
  for (Region &region : loop->getRegions())
    if (!llvm::hasNItemsOrLess(region.front(), kMaxDoubleBufferedOps) ||
        !llvm::all_of(region.front(),
                      llvm::IsaPred<BarrierOp, FusionOp, ReshapeOp, YieldOp>))
      return false;
  Block &body = loop.getBody().front();
  return llvm::any_of(body.getArguments(), [&](BlockArgument state) {
    return getByteSize(state) >= kMinDoubleBufferedBytes &&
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

static void unrollByTwo(WhileOp loop) {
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
struct DoubleBufferPass : cpu::impl::DoubleBufferPassBase<DoubleBufferPass> {
  void runOnOperation() override {
    getOperation().walk([&](WhileOp loop) {
      if (isWorthDoubleBuffering(loop)) {
        unrollByTwo(loop);
        ++numUnrolled;
      }
    });
  }
};
} // namespace
