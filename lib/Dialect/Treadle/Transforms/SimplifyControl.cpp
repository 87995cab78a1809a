//===- SimplifyControl.cpp - Smaller loops and branches -------------------===//

#include "Dialect/Treadle/Transforms/Simplify.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Branches and loop state
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult takeKnownBranch(Op op, PatternRewriter &rewriter) {
  APInt selector;
  if (!matchPattern(op->getOperand(0), m_ConstantInt(&selector)))
    return failure();
  // A negative index is out of range as an unsigned number too.
  unsigned taken = std::is_same_v<Op, IfOp>
                       ? selector.isZero()
                       : selector.getLimitedValue(op->getNumRegions() - 1);
  Block &branch = op->getRegion(taken).front();
  Operation *yield = branch.getTerminator();
  rewriter.inlineBlockBefore(&branch, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

/// Whether the op is part of a body that a kernel runs on single elements.
static bool isInsideBody(Operation *op) {
  Operation *parent = op->getParentOp();
  while (isa<IfOp, CaseOp>(parent))
    parent = parent->getParentOp();
  return isa<PartialReduceOp, ReduceOp, ReduceWindowOp, ScanOp, ScatterOp,
             SelectAndScatterOp, SortOp>(parent);
}

/// The elements of a body are never in memory, so a barrier has nothing to do.
static LogicalResult dropBarrierInsideBody(BarrierOp op,
                                           PatternRewriter &rewriter) {
  if (!isInsideBody(op))
    return failure();
  rewriter.replaceOp(op, op.getInputs());
  return success();
}

/// A kernel runs a body on many elements at once, so it takes every branch.
template <typename Op>
static LogicalResult selectInsideBody(Op op, PatternRewriter &rewriter) {
  if (!isInsideBody(op) || !isMemoryEffectFree(op))
    return failure();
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

/// Rebuilds an op on `operands`, without some results, which are unused.
static LogicalResult dropResults(Operation *op, const BitVector &dropped,
                                 ValueRange operands,
                                 PatternRewriter &rewriter) {
  OperationState state(op->getLoc(), op->getName(), operands, {},
                       op->getAttrs());
  for (OpResult result : op->getResults())
    if (!dropped[result.getResultNumber()])
      state.addTypes(result.getType());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  ValueRange kept = rewriter.create(state)->getResults();
  for (OpResult result : op->getResults()) {
    if (dropped[result.getResultNumber()])
      continue;
    rewriter.replaceAllUsesWith(result, kept.front());
    kept = kept.drop_front();
  }
  rewriter.eraseOp(op);
  return success();
}

template <typename Op>
static LogicalResult dropUnusedResults(Op op, PatternRewriter &rewriter) {
  BitVector unused;
  for (Value result : op.getResults())
    unused.push_back(result.use_empty());
  if (unused.none())
    return failure();
  for (Region &branch : op->getRegions())
    dropYielded(branch, unused, rewriter);
  return dropResults(op, unused, op->getOperands(), rewriter);
}

/// State that never changes is captured instead, and state that nothing reads
/// is dropped.
static LogicalResult dropNeedlessState(WhileOp op, PatternRewriter &rewriter) {
  Block &cond = op.getCond().front(), &body = op.getBody().front();
  BitVector dropped;
  SmallVector<Value> inits;
  for (auto [i, init] : llvm::enumerate(op.getInits())) {
    Value next = body.getTerminator()->getOperand(i);
    Value views[] = {cond.getArgument(i), body.getArgument(i), op.getResult(i)};
    dropped.push_back(
        next == init || next == body.getArgument(i) ||
        getNumElements(init) == 0 ||
        llvm::all_of(views, [](Value view) { return view.use_empty(); }));
    if (!dropped.back()) {
      inits.push_back(init);
      continue;
    }
    for (Value view : views)
      rewriter.replaceAllUsesWith(view, init);
  }
  if (dropped.none())
    return failure();
  dropYielded(op.getBody(), dropped, rewriter);
  cond.eraseArguments(dropped);
  body.eraseArguments(dropped);
  return dropResults(op, dropped, inits, rewriter);
}

void addControlPatterns(RewritePatternSet &patterns) {
  patterns.add(takeKnownBranch<IfOp>)
      .add(takeKnownBranch<CaseOp>)
      .add(selectInsideBody<IfOp>)
      .add(selectInsideBody<CaseOp>)
      .add(dropUnusedResults<IfOp>)
      .add(dropUnusedResults<CaseOp>)
      .add(dropBarrierInsideBody)
      .add(dropNeedlessState);
}

//===----------------------------------------------------------------------===//
// Hoisting
//===----------------------------------------------------------------------===//

/// Whether the op makes more bytes than it reads at next to no cost, so that
/// redoing it on each trip is faster than reading its result from memory.
static bool isCheapExpansion(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.getValue().isSplat();
  if (!isa<IotaOp, BroadcastOp, WindowsOp, ConvertOp>(op))
    return false;
  auto getBytes = [](Value tensor) {
    return getNumElements(tensor) * getElementBytes(tensor.getType());
  };
  return getNumElements(op->getResult(0)) > 1 &&
         (isa<IotaOp>(op) ||
          getBytes(op->getResult(0)) > getBytes(op->getOperand(0)));
}

namespace {
/// Hoists out of one region of a loop.
class Hoister {
public:
  Hoister(WhileOp loop, Region &region) : loop(loop), region(region) {}

  bool run() {
    bool changed = false;
    for (Operation &op :
         llvm::make_early_inc_range(region.front().without_terminator())) {
      SetVector<Value> used(op.operand_begin(), op.operand_end());
      getUsedValuesDefinedAbove(op.getRegions(), used);
      if (!llvm::all_of(used,
                        [&](Value value) { return isInvariant(value); }) ||
          !canSpeculate(&op))
        continue;
      if (shouldStay(&op)) {
        staying.insert(&op);
        continue;
      }
      copyOut(used.takeVector());
      op.moveBefore(loop);
      op.walk([&](Operation *user) {
        for (OpOperand &operand : user->getOpOperands())
          operand.set(copies.lookupOrDefault(operand.get()));
      });
      changed = true;
    }
    for (Operation *op : llvm::reverse(staying))
      if (op->use_empty())
        op->erase();
    return changed;
  }

private:
  bool isInvariant(Value value) const {
    return value.getParentRegion() != &region ||
           staying.contains(value.getDefiningOp());
  }

  /// The loop may make no trips, and an inner one may never end. A barrier asks
  /// for what follows it to stay.
  static bool canSpeculate(Operation *op) {
    return isMemoryEffectFree(op) && !op->walk([](Operation *nested) {
                                          return isa<BarrierOp, WhileOp>(nested)
                                                     ? WalkResult::interrupt()
                                                     : WalkResult::advance();
                                        }).wasInterrupted();
  }

  bool shouldStay(Operation *op) const {
    if (isCheapExpansion(op))
      return true;
    auto isExpanded = [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      return source && (staying.contains(source) || isCheapExpansion(source));
    };
    return isa<ElementwiseOpInterface, ReshapeOp, TransposeOp, ReverseOp>(op) &&
           getNumElements(op->getResult(0)) > 1 &&
           llvm::all_of(op->getOperands(), isExpanded);
  }

  /// Gives the staying ops among `values`, and theirs, a copy before the loop.
  void copyOut(SmallVector<Value, 0> values) {
    auto lacksCopy = [&](Value value) {
      return staying.contains(value.getDefiningOp()) && !copies.contains(value);
    };
    OpBuilder builder(loop);
    while (!values.empty()) {
      if (!lacksCopy(values.back())) {
        values.pop_back();
        continue;
      }
      Operation *op = values.back().getDefiningOp();
      if (llvm::any_of(op->getOperands(), lacksCopy))
        llvm::append_range(values, op->getOperands());
      else
        builder.clone(*op, copies);
    }
  }

  WhileOp loop;
  Region &region;
  /// Ops that are invariant, but are better left in the loop.
  SetVector<Operation *> staying;
  IRMapping copies;
};
} // namespace

bool hoistInvariants(WhileOp loop) {
  bool changed = false;
  for (Region &region : loop->getRegions())
    changed |= Hoister(loop, region).run();
  return changed;
}

} // namespace treadle
