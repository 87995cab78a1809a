//===- CheckStableHLO.cpp - Verify StableHLO without changing it ----------===//

#include "CheckStableHLO.h"

#include "Conversion/Passes.h"
#include "Import/StableHLO.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

static bool isStaticStableHLO(ModuleOp module) {
  bool isImported = false, isStatic = true;
  module.walk([&](Block *block) {
    isImported |=
        llvm::any_of(llvm::make_pointer_range(*block), treadle::isImported);
    for (Type type : block->getArgumentTypes())
      type.walk(
          [&](ShapedType shaped) { isStatic &= shaped.hasStaticShape(); });
  });
  return isImported && isStatic;
}

namespace {
struct CheckStableHLOPass : PassWrapper<CheckStableHLOPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckStableHLOPass)

  CheckStableHLOPass() {
    conversion.addPass(treadle::createConvertStableHLOToTreadlePass());
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    conversion.getDependentDialects(registry);
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto module = dyn_cast<ModuleOp>(getOperation());
    if (!module || !isStaticStableHLO(module))
      return;
    // A dynamic pipeline can run only on an op inside the pass's own.
    OwningOpRef<ModuleOp> copy = module.clone();
    module.push_back(*copy);
    if (failed(runPipeline(conversion, *copy)))
      signalPassFailure();
  }

  OpPassManager conversion{ModuleOp::getOperationName()};
};
} // namespace

std::unique_ptr<Pass> treadle::createCheckStableHLOPass() {
  return std::make_unique<CheckStableHLOPass>();
}
