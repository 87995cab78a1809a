//===- LibraryMatmul.h - Contractions that cuBLASLt can compute -----------===//

#ifndef TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H
#define TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/SetVector.h"

#include <array>

namespace treadle::codegen::cuda {

/// The strategy that calls cuBLASLt, and has a kernel of ours to fall back on.
inline constexpr llvm::StringLiteral kLibraryStrategy = "matmul-cublaslt";

/// A large contraction of floats whose tensors are batches of strided matrices,
/// with as much of its epilogue as the library can compute.
struct LibraryMatmul {
  static std::optional<LibraryMatmul> match(ContractOp op);

  /// In elements: of the batch, the rows, the columns and the calls.
  using Strides = std::array<int64_t, 4>;

  ContractOp op;
  /// A batch whose dimensions lie apart takes several calls.
  int64_t calls, batch, m, n, k;
  Strides lhs, rhs, result;
  /// A vector that is added to each row, or null.
  mlir::Value bias;
  /// Whether the tanh form of GELU comes last.
  bool hasGelu;
  /// All those ops in order, but for splats. The last one gives the output.
  llvm::SetVector<mlir::Operation *> ops;
};

/// The attributes with which TREADLE_CUDA_LAUNCH offers a fusion to cuBLASLt.
/// Null unless it is just a LibraryMatmul of its inputs, perhaps reshaped.
mlir::DictionaryAttr describeLibraryMatmul(FusionOp fusion);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_LIBRARYMATMUL_H
