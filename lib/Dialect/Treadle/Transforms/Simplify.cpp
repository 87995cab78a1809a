//===- Simplify.cpp - Canonicalization, CSE and hoisting ------------------===//
//
// This is `--canonicalize`, `--loop-invariant-code-motion` and `--cse` in one
// pass, with these differences:
// - It collects the patterns of this dialect only, and leaves each constant
//   where it is, with its location.
// - Hoisting has a cost model. A hoisted tensor is stored, and read from memory
//   on every iteration. For a broadcast, that is slower than recomputing it
//   inside the kernel that uses it. Such an op stays in the loop. It still
//   counts as invariant, so its users can be hoisted, with a copy of it.
// - CSE works within each block. Upstream's replaces an op in a loop by an
//   equal one before the loop, which would undo what that cost model decided.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/Support/DebugLog.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_SIMPLIFYPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

/// Whether the op makes more bytes than it reads, at next to no cost: a splat,
/// an iota, a view that repeats elements, or a widening conversion.
static bool isCheapExpansion(Operation *op) {
  auto indexed = dyn_cast<IndexingOpInterface>(op);
  if (!indexed)
    return false;
  if (op->getNumOperands() == 0)
    return indexed.getIndexing().kind == LoopKind::Loop &&
           indexed.getIndexing().cost == 0;
  return op->getNumOperands() == 1 && getNumElements(op->getResult(0)) > 1 &&
         getByteSize(op->getResult(0)) > getByteSize(op->getOperand(0)) &&
         (isa<ElementwiseOpInterface>(op) || indexed.getIndexing().cost == 0);
}

/// A target that is not Treadle's own may fail on operands that a loop without
/// trips would never have given it.
static bool callsForeignTarget(Operation *op) {
  WalkResult walk = op->walk([](ExternalCallOp call) {
    return call.getTarget().starts_with("treadle.") ? WalkResult::advance()
                                                    : WalkResult::interrupt();
  });
  return walk.wasInterrupted();
}

namespace {
/// Hoists out of one region of a loop.
class Hoister {
public:
  explicit Hoister(LoopLikeOpInterface loop) : loop(loop) {}

  /// Returns the number of ops that were hoisted.
  size_t run(Region *region) {
    size_t numInvariant = moveLoopInvariantCode(
        region,
        [&](Value value, Region *) {
          return loop.isDefinedOutsideOfLoop(value) ||
                 staying.contains(value.getDefiningOp());
        },
        [&](Operation *op, Region *) {
          return !staying.contains(op) && isPure(op) && !callsForeignTarget(op);
        },
        [&](Operation *op, Region *) {
          if (shouldStay(op))
            staying.insert(op);
          else
            hoist(op);
        });
    for (Operation *op : llvm::reverse(staying))
      if (op->use_empty())
        op->erase();
    return numInvariant - staying.size();
  }

private:
  /// Whether the op is a cheap expansion, or only maps or reorders the elements
  /// of such expansions.
  bool shouldStay(Operation *op) const {
    if (isCheapExpansion(op))
      return true;
    auto isExpanded = [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      return source && (staying.contains(source) || isCheapExpansion(source));
    };
    auto indexed = dyn_cast<IndexingOpInterface>(op);
    if (!indexed || !llvm::all_of(op->getOperands(), isExpanded))
      return false;
    Indexing indexing = indexed.getIndexing();
    return indexing.kind == LoopKind::Loop &&
           getNumElements(op->getResult(0)) > 1 &&
           llvm::all_of(indexing.accesses, [](Access access) {
             return access <= Access::Permuted;
           });
  }

  void hoist(Operation *op) {
    copyOut(getUsedValues(op).takeVector());
    loop.moveOutOfLoop(op);
    op->walk([&](Operation *user) {
      for (OpOperand &operand : user->getOpOperands())
        operand.set(copies.lookupOrDefault(operand.get()));
    });
  }

  /// Copies to before the loop the staying ops that `values` are computed by.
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

  LoopLikeOpInterface loop;
  /// Ops that are invariant, but are better left in the loop.
  SetVector<Operation *> staying;
  /// The copies of staying ops that hoisted ops use.
  IRMapping copies;
};

struct SameComputation : DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *op) {
    return OperationEquivalence::computeHash(
        op, OperationEquivalence::directHashValue,
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
  }
  static bool isEqual(Operation *lhs, Operation *rhs) {
    if (lhs == rhs)
      return true;
    for (Operation *op : {lhs, rhs})
      if (op == getEmptyKey() || op == getTombstoneKey())
        return false;
    return lhs->getName() == rhs->getName() &&
           OperationEquivalence::isEquivalentTo(
               lhs, rhs, OperationEquivalence::IgnoreLocations);
  }
};
} // namespace

/// Runs CSE on each block by itself, and returns the number of ops erased.
static size_t eliminateCommonSubexpressions(Block &block) {
  size_t numErased = 0;
  DenseSet<Operation *, SameComputation> seen;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        numErased += eliminateCommonSubexpressions(nested);
    // The hash ignores regions, so all branches on one condition would collide,
    // and comparing them would take quadratic time.
    if (op.getNumResults() == 0 || isa<RegionBranchOpInterface>(op) ||
        !isMemoryEffectFree(&op))
      continue;
    auto [first, isNew] = seen.insert(&op);
    if (isNew)
      continue;
    op.replaceAllUsesWith(*first);
    op.erase();
    ++numErased;
  }
  return numErased;
}

namespace {
/// The greedy driver logs these events itself only if MLIR has assertions.
struct RewriteLogger : RewriterBase::Listener {
  void notifyOperationReplaced(Operation *op, ValueRange) override {
    LDBG("treadle-simplify")
        << "replaced '" << op->getName() << "' at " << op->getLoc();
  }
  void notifyMatchFailure(Location loc,
                          function_ref<void(Diagnostic &)> explain) override {
    Diagnostic reason(loc, DiagnosticSeverity::Remark);
    explain(reason);
    LDBG("treadle-simplify") << "no match at " << loc << ": " << reason.str();
  }
};

struct SimplifyPass : impl::SimplifyPassBase<SimplifyPass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet all(context);
    auto *dialect = context->getLoadedDialect<TreadleDialect>();
    dialect->getCanonicalizationPatterns(all);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (&name.getDialect() == dialect)
        name.getCanonicalizationPatterns(all, context);
    patterns = std::move(all);
    return success();
  }

  void runOnOperation() override {
    // One sweep of the greedy driver follows up its own rewrites, so another
    // round is needed only if CSE or hoisting changed something. The rounds are
    // bounded to keep the time linear.
    constexpr int kRounds = 3;
    auto oneSweep =
        GreedyRewriteConfig()
            .setUseTopDownTraversal()
            .setMaxIterations(1)
            .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)
            .enableConstantCSE(false);
    RewriteLogger logger;
    if (llvm::DebugFlag)
      oneSweep.setListener(&logger);
    func::FuncOp function = getOperation();
    bool changed = true;
    for (int round = 0; changed && round < kRounds; ++round) {
      (void)applyPatternsGreedily(function, patterns, oneSweep);
      size_t hoisted = 0, eliminated = 0;
      function.walk([&](LoopLikeOpInterface loop) {
        for (Region *region : loop.getLoopRegions())
          hoisted += Hoister(loop).run(region);
      });
      for (Block &block : function)
        eliminated += eliminateCommonSubexpressions(block);
      numHoisted += hoisted;
      numEliminated += eliminated;
      changed = hoisted + eliminated != 0;
    }
  }

  FrozenRewritePatternSet patterns;
};
} // namespace

} // namespace treadle
