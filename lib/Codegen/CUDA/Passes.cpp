//===- Passes.cpp - From fusions to NVVM ----------------------------------===//

#include "Codegen/CUDA/Passes.h"

namespace treadle::codegen::cuda {
namespace {
#define GEN_PASS_REGISTRATION
#include "Codegen/CUDA/Passes.h.inc"
} // namespace

void registerCodegenPasses() { registerPasses(); }

} // namespace treadle::codegen::cuda
