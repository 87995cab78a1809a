//===- Faults.cpp - Makes one of the compiler's passes go wrong -----------===//
//
// TREADLE_TEST_FAULT names the pass. Each fault leaves IR that is valid.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

static bool isNamed(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

/// A rule that fuses a producer into the wrong operand of its user.
static void swapFusedOperands(Operation *op) {
  if (isNamed(op, "treadle.sub") &&
      isNamed(op->getOperand(0).getDefiningOp(), "treadle.exp"))
    op->setOperands({op->getOperand(1), op->getOperand(0)});
}

/// A planner that updates a temporary in place while it is still needed.
static void dropCopy(Operation *op) {
  if (!isNamed(op, "exec.dispatch") ||
      !isNamed(op->getOperand(0).getDefiningOp(), "exec.temporary"))
    return;
  Operation *kernel =
      SymbolTable::lookupSymbolIn(op->getParentOfType<ModuleOp>(),
                                  op->getAttrOfType<SymbolRefAttr>("kernel"));
  Operation &fusion = kernel->getRegion(0).front().front();
  if (!llvm::hasSingleElement(fusion.getRegion(0).front()) ||
      !op->getOperand(1).getDefiningOp())
    return;
  op->getOperand(1).replaceAllUsesWith(op->getOperand(0));
  op->erase();
}

/// A reduction kernel that loses one of its partial sums.
static void dropAddition(Operation *op) {
  auto strategy = op->getAttrOfType<StringAttr>("strategy");
  if (!strategy || !strategy.getValue().contains("reduce"))
    return;
  op->getAttr("launches").walk([&](SymbolRefAttr callee) {
    SymbolTable::lookupSymbolIn(op->getParentOp(), callee)
        ->walk([](Operation *add) {
          if (!isNamed(add, "arith.addf"))
            return WalkResult::advance();
          add->getResult(0).replaceAllUsesWith(add->getOperand(0));
          return WalkResult::interrupt();
        });
  });
}

extern "C" [[gnu::visibility("default")]] void plantFault(PassManager *passes) {
  passes->getContext()->registerActionHandler(
      [](function_ref<void()> run, const tracing::Action &action) {
        run();
        const auto *execution = dyn_cast<PassExecutionAction>(&action);
        StringRef pass = std::getenv("TREADLE_TEST_FAULT");
        if (execution && execution->getPass().getArgument() == pass)
          execution->getOp()->walk(pass == "treadle-fuse" ? swapFusedOperands
                                   : pass == "treadle-plan-buffers"
                                       ? dropCopy
                                       : dropAddition);
      });
}
