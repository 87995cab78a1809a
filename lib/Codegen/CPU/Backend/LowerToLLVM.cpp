//===- LowerToLLVM.cpp - Leave only the LLVM dialect ----------------------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/LLVMLowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

using namespace mlir;

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_LOWERTOLLVMPASS
#include "Codegen/CPU/Passes.h.inc"

namespace {

struct LowerToLLVMPass : impl::LowerToLLVMPassBase<LowerToLLVMPass> {
  LogicalResult initialize(MLIRContext *context) override {
    lowering = std::make_shared<LLVMLowering>(context);
    return success();
  }

  void runOnOperation() override {
    if (failed(lowering->run(getOperation())))
      signalPassFailure();
  }

  std::shared_ptr<LLVMLowering> lowering;
};

} // namespace
} // namespace treadle::codegen::cpu
