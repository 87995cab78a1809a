//===- treadle-reduce.cpp - MLIR's test-case reducer ----------------------===//

#include "Compiler/Tool.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Registration.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Reducer/ReductionPatternInterface.h"
#include "mlir/Tools/mlir-reduce/MlirReduceMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/xxhash.h"

#include <map>

using namespace mlir;
using namespace treadle;

/// Replaces each result by an operand of the same type, or else by zeros.
static void bypass(Operation *op, RewriterBase &rewriter) {
  rewriter.setInsertionPoint(op);
  auto getReplacement = [&](Type type) {
    for (Value operand : op->getOperands())
      if (operand.getType() == type)
        return operand;
    return TensorBuilder(rewriter, op->getLoc()).zeros(type);
  };
  rewriter.replaceOp(op,
                     llvm::map_to_vector(op->getResultTypes(), getReplacement));
}

namespace {
/// Removes an op whose results are used, which the reducer cannot do by itself.
/// The reducer applies a pattern to all ops at once, and cannot go back if that
/// loses the fault. So each removal is first tried on a copy of the module.
struct BypassOp : RewritePattern {
  BypassOp(MLIRContext *context, Tester &tester)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/1, context),
        tester(tester) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (op->getNumResults() == 0 || op->hasTrait<OpTrait::ConstantLike>() ||
        !llvm::all_of(op->getResultTypes(), isTensorType))
      return rewriter.notifyMatchFailure(op, "it computes no tensors");
    IRMapping copies;
    OwningOpRef<ModuleOp> trial =
        cast<ModuleOp>(op->getParentOfType<ModuleOp>()->clone(copies));
    IRRewriter trialRewriter(op->getContext());
    bypass(copies.lookup(op), trialRewriter);
    std::string text;
    llvm::raw_string_ostream(text) << *trial;
    auto [verdict, isNew] = verdicts.try_emplace(llvm::xxh3_64bits(text));
    if (isNew)
      verdict->second = tester.isInteresting(*trial).first;
    if (verdict->second != Tester::Interestingness::True)
      return rewriter.notifyMatchFailure(op, "the test needs it");
    bypass(op, rewriter);
    return success();
  }

  Tester &tester;
  /// The reducer comes back to the same variants many times.
  mutable std::map<uint64_t, Tester::Interestingness> verdicts;
};

struct ReductionPatterns : DialectReductionPatternInterface {
  explicit ReductionPatterns(Dialect *dialect)
      : DialectReductionPatternInterface(dialect) {}

  void populateReductionPatterns(RewritePatternSet &) const override {}
  void populateReductionPatternsWithTester(RewritePatternSet &patterns,
                                           Tester &tester) const override {
    patterns.add<BypassOp>(patterns.getContext(), tester);
  }
};
} // namespace

int main(int argc, char **argv) {
  llvm::cl::HideUnrelatedOptions({});
  llvm::cl::SetVersionPrinter(printVersion);
  DialectRegistry registry;
  registerToolDialects(registry);
  registerToolPasses();
  MLIRContext context(registry);
  context.getOrLoadDialect<TreadleDialect>()
      ->addInterfaces<ReductionPatterns>();
  return failed(mlirReduceMain(argc, argv, context));
}
