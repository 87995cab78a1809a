//===- SlowInstructions.h - Steer LLVM away from poor choices -------------===//

#ifndef TREADLE_CODEGEN_CPU_BACKEND_SLOWINSTRUCTIONS_H
#define TREADLE_CODEGEN_CPU_BACKEND_SLOWINSTRUCTIONS_H

#include "llvm/IR/Function.h"

namespace treadle::codegen::cpu {

/// Rewrites what LLVM would give a branch that cannot be predicted or, without
/// mask registers, a masked store, which takes some CPUs a dozen cycles.
void avoidSlowInstructions(llvm::Function &function, bool hasMaskRegisters);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_BACKEND_SLOWINSTRUCTIONS_H
