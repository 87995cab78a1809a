//===- Extents.h - Loops over the indices that a run needs ----------------===//

#ifndef TREADLE_CODEGEN_CPU_EXTENTS_H
#define TREADLE_CODEGEN_CPU_EXTENTS_H

#include "Codegen/KernelExtents.h"

namespace treadle::codegen::cpu {

/// The number of row-major positions up to the last one within `extents`, if
/// only the first dimension of more than one element counts as limited.
Index countLeading(llvm::ArrayRef<Index> extents, IntegersRef shape);
Index multiplyAll(LoopBuilder &builder, llvm::ArrayRef<Index> extents);
/// The index that comes at `number` among those within `extents`.
Indices delinearize(LoopBuilder &builder, Index number,
                    llvm::ArrayRef<Index> extents, IntegersRef shape);

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_EXTENTS_H
