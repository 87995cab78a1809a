//===- LibraryProduct.h - Contractions that cuBLASLt can compute ----------===//

#ifndef TREADLE_CODEGEN_CUDA_LIBRARYPRODUCT_H
#define TREADLE_CODEGEN_CUDA_LIBRARYPRODUCT_H

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Runtime/ExecutableABI.h"

namespace treadle::codegen::cuda {

/// Nothing unless the contraction is large, of floats, and a batch of strided
/// matrices.
std::optional<TreadleCudaProduct> describeLibraryProduct(ContractOp op);

/// The same for a fusion that is just such a contraction of its two inputs.
std::optional<TreadleCudaProduct> describeLibraryProduct(FusionOp fusion);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_LIBRARYPRODUCT_H
