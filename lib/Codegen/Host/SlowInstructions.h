//===- SlowInstructions.h - Steer LLVM away from poor choices -------------===//

#ifndef TREADLE_CODEGEN_HOST_SLOWINSTRUCTIONS_H
#define TREADLE_CODEGEN_HOST_SLOWINSTRUCTIONS_H

#include "llvm/IR/Function.h"

namespace treadle::codegen::host {

/// Rewrites what LLVM would give a branch that cannot be predicted or, without
/// mask registers, a masked store, which takes some CPUs a dozen cycles.
void avoidSlowInstructions(llvm::Function &function, bool hasMaskRegisters);

} // namespace treadle::codegen::host

#endif // TREADLE_CODEGEN_HOST_SLOWINSTRUCTIONS_H
