//===- Passes.h - From fusions to NVVM ------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_PASSES_H
#define TREADLE_CODEGEN_CUDA_PASSES_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace treadle::codegen::cuda {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/CUDA/Passes.h.inc"

/// Adds the passes that turn the `gpu.module` into a `gpu.binary`.
void buildPTXPipeline(mlir::OpPassManager &passes);

/// Of the `gpu.module`, and then of the `gpu.binary` that replaces it.
inline constexpr llvm::StringLiteral kGpuModuleName = "kernels";

/// Of a module that `treadle-cuda-embed-ptx` has just run on.
mlir::StringAttr getEmbeddedPTX(mlir::ModuleOp module);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_PASSES_H
