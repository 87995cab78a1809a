//===- EmbedPTX.cpp - Replace the GPU's functions with their PTX ----------===//

#include "Codegen/CUDA/PTX.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/Target.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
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

void cuda::buildPTXPipeline(OpPassManager &passes) {
  passes.addNestedPass<gpu::GPUModuleOp>(createLowerToNVVMPass());
  passes.addPass(createEmbedPTXPass());
}

StringAttr cuda::getEmbeddedPTX(ModuleOp module) {
  auto binary = module.lookupSymbol<gpu::BinaryOp>(kGpuModuleName);
  return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
}

namespace {
struct EmbedPTXPass : cuda::impl::EmbedPTXPassBase<EmbedPTXPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gpu::GPUDialect, NVVM::NVVMDialect>();
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto functions = module.lookupSymbol<gpu::GPUModuleOp>(kGpuModuleName);
    if (!functions) {
      emitError(module.getLoc(), "expected a gpu.module named '")
          << kGpuModuleName << "'";
      return signalPassFailure();
    }
    FailureOr<Target> target = Target::of(module);
    if (failed(target))
      return signalPassFailure();
    StringRef architecture = target->gpu.empty() ? StringRef(kArchitectures[0])
                                                 : StringRef(target->gpu);
    FailureOr<std::string> ptx = generatePTX(functions, architecture);
    if (failed(ptx))
      return signalPassFailure();
    OpBuilder b(functions);
    auto object = b.getAttr<gpu::ObjectAttr>(
        NVVM::NVVMTargetAttr::get(&getContext(), /*optLevel=*/2,
                                  "nvptx64-nvidia-cuda", architecture),
        gpu::CompilationTarget::Assembly, b.getStringAttr(*ptx),
        /*properties=*/nullptr, /*kernels=*/nullptr);
    gpu::BinaryOp::create(b, functions.getLoc(), kGpuModuleName,
                          /*offloadingHandler=*/nullptr,
                          ArrayRef<Attribute>(object));
    functions.erase();
  }
};
} // namespace
