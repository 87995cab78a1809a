//===- Passes.cpp - From fusions to the LLVM dialect ----------------------===//

#include "Codegen/CPU/Passes.h"

using namespace mlir;

namespace treadle::codegen::cpu {
namespace {
#define GEN_PASS_REGISTRATION
#include "Codegen/CPU/Passes.h.inc"
} // namespace

void buildLoweringPipeline(OpPassManager &passes, StringRef targetCpu) {
  // Narrow floats go first, as their math functions become those of f32.
  passes.addPass(createExpandNarrowFloatsPass({targetCpu.str()}));
  passes.addPass(createExpandMathPass({targetCpu.str()}));
  passes.addPass(createLowerToLLVMPass());
}

void registerCodegenPasses() { registerPasses(); }

FailureOr<Target> getTarget(StringRef cpu, Operation *op) {
  llvm::Expected<Target> target = Target::get(cpu);
  if (!target)
    return emitError(op->getLoc(), toString(target.takeError()));
  return std::move(*target);
}

} // namespace treadle::codegen::cpu
