//===- Passes.cpp - From loops to the LLVM dialect ------------------------===//

#include "Codegen/Host/Passes.h"

using namespace mlir;

namespace treadle::codegen::host {
namespace {
#define GEN_PASS_REGISTRATION
#include "Codegen/Host/Passes.h.inc"
} // namespace

void buildLoweringPipeline(OpPassManager &passes) {
  // Narrow floats go first, as their math functions become those of f32.
  passes.addPass(createExpandNarrowFloatsPass());
  passes.addPass(createExpandMathPass());
  passes.addPass(createLowerToLLVMPass());
}

void registerCodegenPasses() { registerPasses(); }

} // namespace treadle::codegen::host
