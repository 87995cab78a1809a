//===- PTX.h - From NVVM to PTX -------------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_PTX_H
#define TREADLE_CODEGEN_CUDA_PTX_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace treadle::codegen::cuda {

/// Those that PTX can be generated for. The first is the default, and the
/// driver compiles its code for any newer GPU.
inline constexpr llvm::StringLiteral kArchitectures[] = {
    "sm_80", "sm_86", "sm_87", "sm_89", "sm_90"};

mlir::FailureOr<std::string> generatePTX(mlir::gpu::GPUModuleOp module,
                                         llvm::StringRef architecture);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_PTX_H
