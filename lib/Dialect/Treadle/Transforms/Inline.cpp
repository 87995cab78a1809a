//===- Inline.cpp - Make a program one function ---------------------------===//
//
// Callees are copied into `main` from the top down, and never into one another,
// so the work is linear in the size of the result. Upstream's `--inline` works
// on this dialect too, but the pipeline does not use it. It inlines from the
// bottom up, so a chain of n calls costs n^2 copies, each with a longer
// location. It also keeps a recursive call without an error, and has no limit
// on the size of its result.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Transforms/Inline.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/Support/DebugLog.h"

using namespace mlir;

namespace treadle {

#define GEN_PASS_DEF_INLINEPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"

/// Nested calls can make the inlined program exponentially large.
constexpr int64_t kMaxOps = int64_t(1) << 24;

/// Checks that every call below `entry` can be inlined: that none is recursive,
/// and that the result is not too large.
static LogicalResult checkCalls(func::FuncOp entry, SymbolTable &symbols) {
  struct Visit {
    func::FuncOp function;
    SmallVector<func::CallOp> calls;
    int64_t ops = 0;
  };
  constexpr int64_t kInProgress = -1;
  DenseMap<Operation *, int64_t> inlinedOps;
  SmallVector<Visit> stack;
  auto enter = [&](func::FuncOp function, Location loc) -> LogicalResult {
    if (!function.getBody().hasOneBlock() ||
        !isa<func::ReturnOp>(function.front().back()))
      return emitError(loc) << "expected '" << function.getName()
                            << "' to have a body of one block that returns";
    inlinedOps[function] = kInProgress;
    Visit &visit = stack.emplace_back(Visit{function, {}});
    function.walk([&](Operation *op) {
      ++visit.ops;
      if (auto call = dyn_cast<func::CallOp>(op))
        visit.calls.push_back(call);
    });
    return success();
  };

  if (failed(enter(entry, entry.getLoc())))
    return failure();
  while (!stack.empty()) {
    Visit &visit = stack.back();
    if (visit.calls.empty()) {
      inlinedOps[visit.function] = visit.ops;
      stack.pop_back();
      continue;
    }
    func::CallOp call = visit.calls.back();
    auto callee = symbols.lookup<func::FuncOp>(call.getCalleeAttr().getAttr());
    auto known = inlinedOps.find(callee);
    if (known == inlinedOps.end()) {
      if (failed(enter(callee, call.getLoc())))
        return failure();
      continue;
    }
    if (known->second == kInProgress)
      return emitError(call.getLoc())
             << "recursive call of '" << callee.getName()
             << "' is not supported";
    visit.calls.pop_back();
    if ((visit.ops += known->second) > kMaxOps)
      return emitError(call.getLoc())
             << "inlining '" << callee.getName() << "' gives more than "
             << kMaxOps << " ops";
  }
  return success();
}

/// The call stack for the ops that replace `call`. MLIR walks locations
/// recursively, so beyond a certain depth the innermost frame is left out.
static Location getCallers(func::CallOp call) {
  constexpr int kMaxCallers = 200;
  Location outer = call.getLoc();
  for (int depth = 0; depth < kMaxCallers; ++depth) {
    auto site = dyn_cast<CallSiteLoc>(outer);
    if (!site)
      return call.getLoc();
    outer = site.getCaller();
  }
  return cast<CallSiteLoc>(call.getLoc()).getCaller();
}

void inlineCall(func::CallOp call, func::FuncOp callee,
                SmallVectorImpl<func::CallOp> &calls) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  Location callers = getCallers(call);
  for (Operation &op : callee.front().without_terminator())
    builder.clone(op, mapping)->walk([&](Operation *copy) {
      copy->setLoc(CallSiteLoc::get(copy->getLoc(), callers));
      if (auto nested = dyn_cast<func::CallOp>(copy))
        calls.push_back(nested);
    });
  for (auto [result, returned] :
       llvm::zip(call.getResults(), callee.front().back().getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

namespace {
struct InlinePass : impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    auto entry = symbols.lookup<func::FuncOp>("main");
    if (!entry) {
      emitError(module.getLoc(), "expected a function named 'main'");
      return signalPassFailure();
    }
    if (failed(checkCalls(entry, symbols)))
      return signalPassFailure();

    SmallVector<func::CallOp> calls;
    entry.walk([&](func::CallOp call) { calls.push_back(call); });
    while (!calls.empty()) {
      func::CallOp call = calls.pop_back_val();
      LDBG("treadle-inline")
          << "inlining " << call.getCalleeAttr() << " at " << call.getLoc();
      ++numCalls;
      inlineCall(call,
                 symbols.lookup<func::FuncOp>(call.getCalleeAttr().getAttr()),
                 calls);
    }
    for (auto function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (function != entry)
        function.erase();
  }
};
} // namespace

} // namespace treadle
