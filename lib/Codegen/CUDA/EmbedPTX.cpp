//===- EmbedPTX.cpp - Give the call that loads the kernels their PTX ------===//

#include "Codegen/CUDA/PTX.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/ProgramInterface.h"

#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_EMBEDPTXPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

StringRef cuda::getEmbeddedPTX(Operation *module) {
  return getCallConfig(module->getAttrOfType<ArrayAttr>(kCallsAttrName)[0]);
}

namespace {
struct EmbedPTX : cuda::impl::EmbedPTXPassBase<EmbedPTX> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto calls = module->getAttrOfType<ArrayAttr>(kCallsAttrName);
    auto kernels = module.getOps<gpu::GPUModuleOp>();
    if (!calls || calls.empty() || !llvm::hasSingleElement(kernels)) {
      emitError(module.getLoc(),
                "expected one gpu.module, and a call to load it");
      return signalPassFailure();
    }
    FailureOr<std::string> ptx = generatePTX(*kernels.begin());
    if (failed(ptx))
      return signalPassFailure();
    (*kernels.begin()).erase();
    SmallVector<Attribute> updated(calls.getValue());
    updated.front() = withCallConfig(updated.front(), *ptx);
    module->setAttr(kCallsAttrName, ArrayAttr::get(&getContext(), updated));
  }
};
} // namespace
