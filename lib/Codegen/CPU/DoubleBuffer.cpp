//===- DoubleBuffer.cpp - Unroll a loop to avoid copying its state --------===//
//
// A stencil cannot update its state in place, so each iteration would write a
// second buffer and copy it back. With two iterations in the body, the first
// writes from A to B and the second from B to A:
//
//   while cond(a): b = step(a); a = cond(b) ? step(b) : b
//
// Values of the state that change places, as (previous, current) do in a
// multistep method, are treated alike. The body is repeated once for each
// buffer in the longest such rotation.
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
  auto result = dyn_cast<OpResult>(next);
  auto fusion = result ? dyn_cast<FusionOp>(result.getOwner()) : FusionOp();
  if (!fusion)
    return false;
  return llvm::any_of(fusion->getOpOperands(), [&](OpOperand &input) {
    return getMemoryOwner(input.get()) == state &&
           !OverwriteAnalysis(fusion).canOverwrite(result.getResultNumber(),
                                                   input.getOperandNumber());
  });
}

/// The number of buffers that the contents of `state` pass through, if no value
/// is copied. It is 1 if that would be too many.
static unsigned getPeriod(BlockArgument state) {
  Block *body = state.getOwner();
  BlockArgument current = state;
  for (unsigned period = 1; period <= kMaxRotatedBuffers; ++period) {
    Value next = body->getTerminator()->getOperand(current.getArgNumber());
    while (next.getParentBlock() == body && getInPlaceSource(next))
      next = getInPlaceSource(next);
    if (next == state)
      return period;
    if (next.getParentBlock() != body)
      break;
    current = dyn_cast<BlockArgument>(next);
    // A new value goes where the oldest was, unless it needs that one to stay.
    if (!current) {
      period += cannotBeInPlace(state, next) ? 1 : 0;
      return period <= kMaxRotatedBuffers ? period : 1;
    }
  }
  return 1;
}

static unsigned chooseUnrollFactor(WhileOp loop) {
  for (Region &region : loop->getRegions())
    if (!llvm::hasNItemsOrLess(region.front(), kMaxDoubleBufferedOps) ||
        !llvm::all_of(region.front(),
                      llvm::IsaPred<BarrierOp, FusionOp, ReshapeOp, YieldOp>))
      return 1;
  unsigned factor = 1;
  for (BlockArgument state : loop.getBody().getArguments())
    if (getByteSize(state) >= kMinDoubleBufferedBytes)
      factor = std::max(factor, getPeriod(state));
  return factor;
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

/// Builds up to `count` more iterations, each under the loop's condition.
static SmallVector<Value> buildIterations(WhileOp loop, Block &body,
                                          OpBuilder builder, ValueRange state,
                                          unsigned count) {
  if (count == 0)
    return state;
  OperationState branch(loop.getLoc(), IfOp::getOperationName(),
                        cloneOps(builder, loop.getCond().front(), state),
                        loop.getResultTypes());
  OpBuilder inner(loop.getContext());
  inner.createBlock(branch.addRegion());
  SmallVector<Value> next = cloneOps(inner, body, state);
  YieldOp::create(inner, loop.getLoc(),
                  buildIterations(loop, body, inner, next, count - 1));
  inner.createBlock(branch.addRegion());
  YieldOp::create(inner, loop.getLoc(), state);
  return builder.create(branch)->getResults();
}

static void unroll(WhileOp loop, unsigned factor) {
  Region original;
  IRMapping mapping;
  loop.getBody().cloneInto(&original, mapping);
  Operation *yield = loop.getBody().front().getTerminator();
  yield->setOperands(buildIterations(loop, original.front(), OpBuilder(yield),
                                     yield->getOperands(), factor - 1));
}

namespace {
struct DoubleBufferPass : cpu::impl::DoubleBufferPassBase<DoubleBufferPass> {
  void runOnOperation() override {
    getOperation().walk([&](WhileOp loop) {
      if (unsigned factor = chooseUnrollFactor(loop); factor > 1) {
        unroll(loop, factor);
        ++numUnrolled;
      }
    });
  }
};
} // namespace
