//===- Simplify.cpp - Canonicalization, CSE and hoisting ------------------===//
//
// This is `--canonicalize`, `--loop-invariant-code-motion` and `--cse` in one
// pass, with these differences:
// - It collects the patterns of this dialect only, and leaves each constant
// where
//   it is, with its location.
// - Hoisting has a cost model. See HoistInvariants.cpp.
// - CSE works within each block. Upstream's replaces an op in a loop by an
// equal one
//   before the loop, which would undo what that cost model decided.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/HoistInvariants.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/DebugLog.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_SIMPLIFYPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

namespace {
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
      function.walk(
          [&](LoopLikeOpInterface loop) { hoisted += hoistInvariants(loop); });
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
