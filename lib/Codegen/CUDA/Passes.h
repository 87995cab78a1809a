//===- Passes.h - From fusions to NVVM ------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_PASSES_H
#define TREADLE_CODEGEN_CUDA_PASSES_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace treadle::codegen::cuda {

#define GEN_PASS_DECL
#include "Codegen/CUDA/Passes.h.inc"

void registerCodegenPasses();

/// Of a module that `treadle-cuda-embed-ptx` has run on.
llvm::StringRef getEmbeddedPTX(mlir::Operation *module);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_PASSES_H
