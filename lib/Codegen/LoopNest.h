//===- LoopNest.h - The public LoopNestBuilder, over any target -----------===//

#ifndef TREADLE_CODEGEN_LOOPNEST_H
#define TREADLE_CODEGEN_LOOPNEST_H

#include "Codegen/FusionEmitter.h"
#include "Codegen/Strategies.h"

namespace treadle::codegen {

/// Builds the iteration at `index` of a parallel loop that the anchor op of
/// `fusion` has supplied. `allocate` gives memory that no other iteration uses
/// at the same time.
mlir::LogicalResult
buildLoopNest(FusionEmitter &builder, BuiltKernel &kernel, FusionOp fusion,
              const KernelStrategies::Body &body, llvm::ArrayRef<Index> index,
              llvm::function_ref<Buffer(mlir::Type, int64_t)> allocate);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_LOOPNEST_H
