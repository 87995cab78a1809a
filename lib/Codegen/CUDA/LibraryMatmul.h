//===- LibraryMatmul.h - Contractions that cuBLASLt can compute -----------===//

#ifndef TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H
#define TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle::codegen::cuda {

/// The strategy that calls cuBLASLt, and has a kernel of ours to fall back on.
inline constexpr llvm::StringLiteral kLibraryStrategy = "matmul-cublaslt";

/// The attributes with which TREADLE_CUDA_LAUNCH offers a matmul to cuBLASLt.
/// Null unless the contraction is large, of floats, and a batch of strided
/// matrices.
mlir::DictionaryAttr describeLibraryMatmul(ContractOp op);

/// The same for a fusion that is just such a contraction of its two inputs.
mlir::DictionaryAttr describeLibraryMatmul(FusionOp fusion);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H
