//===- Passes.cpp - The CPU's kernels -------------------------------------===//

#include "Codegen/CPU/Passes.h"

namespace treadle::codegen::cpu {
namespace {
#define GEN_PASS_REGISTRATION
#include "Codegen/CPU/Passes.h.inc"
} // namespace

void registerCodegenPasses() { registerPasses(); }

} // namespace treadle::codegen::cpu
