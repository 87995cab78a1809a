//===- SetTarget.cpp - Say which machine a module is compiled for ---------===//

#include "Codegen/Target.h"
#include "Compiler/Passes.h"
#include "Dialect/Exec/IR/Ops.h"

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_SETTARGETPASS
#include "Compiler/Passes.h.inc"

namespace {
struct SetTargetPass : impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<codegen::Target> target = codegen::Target::get(targetCpu);
    if (!target) {
      emitError(getOperation().getLoc(), toString(target.takeError()));
      return signalPassFailure();
    }
    target->gpu = gpu;
    ModuleOp module = getOperation();
    Attribute own = module->getAttr(exec::TargetAttr::kAttributeName);
    target->attachTo(module);
    Attribute wanted = module->getAttr(exec::TargetAttr::kAttributeName);
    if (own && own != wanted) {
      emitError(module.getLoc(), "the module is for ")
          << own << ", but the options ask for " << wanted;
      signalPassFailure();
    }
  }
};
} // namespace
} // namespace treadle
