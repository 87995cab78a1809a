//===- ControlPatterns.cpp - Smaller loops and branches -------------------===//
//
// Upstream's patterns for RegionBranchOpInterface also drop unused results and
// loop state, but they would keep a `treadle.sharding` array that no longer has
// an entry for each result.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Canonicalize/Patterns.h"
#include "Dialect/Treadle/IR/ControlFlow.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace treadle {

/// Replaces a branch whose condition or index is constant by the region taken.
template <typename Op>
static LogicalResult takeKnownBranch(Op op, PatternRewriter &rewriter) {
  Attribute selector;
  SmallVector<RegionSuccessor> taken;
  if (matchPattern(op->getOperand(0), m_Constant(&selector)))
    op.getEntrySuccessorRegions(selector, taken);
  if (taken.size() != 1)
    return rewriter.notifyMatchFailure(op, "the selector is not constant");
  Block &branch = taken.front().getSuccessor()->front();
  Operation *yield = branch.getTerminator();
  rewriter.inlineBlockBefore(&branch, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

/// Whether the op is in a scalar region, with at most branches in between.
static bool isInsideBody(Operation *op) {
  Operation *parent = op->getParentOp();
  while (parent && isBranch(parent))
    parent = parent->getParentOp();
  return parent && hasScalarRegions(parent);
}

/// The values in a scalar region are never stored, so a barrier there is moot.
static LogicalResult dropBarrierInsideBody(BarrierOp op,
                                           PatternRewriter &rewriter) {
  if (!isInsideBody(op))
    return rewriter.notifyMatchFailure(op, "it is not in a scalar region");
  rewriter.replaceOp(op, op.getInputs());
  return success();
}

/// If-conversion. A kernel runs a scalar region on a vector of elements, whose
/// lanes may take different branches. So every branch is computed, and `select`
/// picks the results.
template <typename Op>
static LogicalResult selectInsideBody(Op op, PatternRewriter &rewriter) {
  if (!isInsideBody(op) || !isMemoryEffectFree(op))
    return rewriter.notifyMatchFailure(
        op, "it has effects, or is not in a scalar region");
  TensorBuilder b(rewriter, op.getLoc());
  Value selector = op->getOperand(0);
  SmallVector<Value> chosen;
  for (Region &branch : llvm::reverse(op->getRegions())) {
    Operation *yield = branch.front().getTerminator();
    rewriter.inlineBlockBefore(&branch.front(), op);
    Value isTaken = selector;
    if (std::is_same_v<Op, CaseOp>)
      isTaken = b.make<CompareOp>(
          selector, b.integers(selector.getType(), branch.getRegionNumber()),
          Direction::EQ);
    for (auto [value, own] : llvm::zip(chosen, yield->getOperands()))
      value = b.make<SelectOp>(b.broadcast(isTaken, getShape(own)), own, value);
    if (chosen.empty())
      chosen = llvm::to_vector(yield->getOperands());
    rewriter.eraseOp(yield);
  }
  rewriter.replaceOp(op, chosen);
  return success();
}

static void dropYielded(Region &region, const BitVector &dropped,
                        PatternRewriter &rewriter) {
  Operation *yield = region.front().getTerminator();
  SmallVector<Value> kept;
  for (OpOperand &value : yield->getOpOperands())
    if (!dropped[value.getOperandNumber()])
      kept.push_back(value.get());
  // Replacing the op makes the driver look for what has become dead.
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(yield);
  rewriter.replaceOpWithNewOp<YieldOp>(yield, kept);
}

template <typename Op>
static LogicalResult dropUnusedResults(Op op, PatternRewriter &rewriter) {
  BitVector unused;
  for (Value result : op.getResults())
    unused.push_back(result.use_empty());
  if (unused.none())
    return rewriter.notifyMatchFailure(op, "every result is used");
  for (Region &branch : op->getRegions())
    dropYielded(branch, unused, rewriter);
  rewriter.eraseOpResults(op, unused);
  return success();
}

/// Removes a loop-carried value that never changes, so that the regions use its
/// init directly, or that nothing reads.
static LogicalResult dropNeedlessState(WhileOp op, PatternRewriter &rewriter) {
  Block &cond = op.getCond().front(), &body = op.getBody().front();
  BitVector dropped;
  for (auto [i, init] : llvm::enumerate(op.getInits())) {
    Value next = body.getTerminator()->getOperand(i);
    Value views[] = {cond.getArgument(i), body.getArgument(i), op.getResult(i)};
    dropped.push_back(
        next == init || next == body.getArgument(i) ||
        getNumElements(init) == 0 ||
        llvm::all_of(views, [](Value view) { return view.use_empty(); }));
    if (dropped.back())
      for (Value view : views)
        rewriter.replaceAllUsesWith(view, init);
  }
  if (dropped.none())
    return rewriter.notifyMatchFailure(op, "all of the state is needed");
  dropYielded(op.getBody(), dropped, rewriter);
  cond.eraseArguments(dropped);
  body.eraseArguments(dropped);
  // The inits go last, so that the driver sees which of them have become dead.
  rewriter.eraseOpResults(op, dropped)->eraseOperands(dropped);
  return success();
}

TREADLE_CANONICALIZE(BarrierOp, dropBarrierInsideBody)
TREADLE_CANONICALIZE(CaseOp, takeKnownBranch, selectInsideBody,
                     dropUnusedResults)
TREADLE_CANONICALIZE(IfOp, takeKnownBranch, selectInsideBody, dropUnusedResults)
TREADLE_CANONICALIZE(WhileOp, dropNeedlessState)

} // namespace treadle
