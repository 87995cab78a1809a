//===- Passes.cpp - From fusions to NVVM ----------------------------------===//

#include "Codegen/CUDA/Passes.h"

namespace treadle::codegen::cuda {
namespace {
#define GEN_PASS_REGISTRATION
#include "Codegen/CUDA/Passes.h.inc"
} // namespace

void buildPTXPipeline(mlir::OpPassManager &passes) {
  passes.addNestedPass<mlir::gpu::GPUModuleOp>(createLowerToNVVMPass());
  passes.addPass(createEmbedPTXPass());
}

void registerCodegenPasses() { registerPasses(); }

} // namespace treadle::codegen::cuda
