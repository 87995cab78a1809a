//===- LowerToLLVM.cpp - Leave only the LLVM dialect ----------------------===//

#include "Codegen/Host/Passes.h"
#include "Codegen/LLVMLowering.h"
#include "Codegen/Target.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

using namespace mlir;

namespace treadle::codegen::host {
#define GEN_PASS_DEF_LOWERTOLLVMPASS
#include "Codegen/Host/Passes.h.inc"

namespace {

struct LowerToLLVMPass : impl::LowerToLLVMPassBase<LowerToLLVMPass> {
  LogicalResult initialize(MLIRContext *context) override {
    lowering = std::make_shared<LLVMLowering>(context);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Target> target = Target::of(module);
    if (failed(target) || failed(lowering->run(module)))
      return signalPassFailure();
    target->attachForLLVM(module);
  }

  std::shared_ptr<LLVMLowering> lowering;
};

} // namespace

void buildLoweringPipeline(OpPassManager &passes) {
  // Narrow floats go first, as their math functions become those of f32.
  passes.addPass(createExpandNarrowFloatsPass());
  passes.addPass(createExpandMathPass());
  passes.addPass(createLowerToLLVMPass());
}

} // namespace treadle::codegen::host
