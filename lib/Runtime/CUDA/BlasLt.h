//===- BlasLt.h - Matmuls through cuBLASLt, if it loads -------------------===//

#ifndef TREADLE_RUNTIME_CUDA_BLASLT_H
#define TREADLE_RUNTIME_CUDA_BLASLT_H

#include "Runtime/CUDA/Driver.h"
#include "treadle/Runtime/ExecutableABI.h"

#include <cublasLt.h>
#include <span>

namespace treadle::cuda {

/// The strides are in elements, and that of the rows or of the columns is 1.
struct StridedMatrix {
  int64_t elementType;
  int64_t batchStride, rowStride, columnStride, callStride;
  /// Which of the launch's buffers has it.
  int64_t buffer;
};

/// Several calls, each a batch of matmuls of an m x k with a k x n matrix.
struct Matmul {
  int64_t batch, m, n, k, calls;
  /// The buffer of a vector that is added to each row, or -1.
  int64_t bias;
  bool hasGelu, allowsTF32;
  StridedMatrix lhs, rhs, result;
};

/// As in "cuBLASLt 13.0.2", or "no cuBLASLt".
std::string describeBlasLt();

/// The cuBLASLt algorithm for one matmul. The GPU's context must be current in
/// every call.
class LibraryMatmul {
public:
  /// Null if the library is missing, fails, or has no algorithm for this.
  static std::unique_ptr<LibraryMatmul>
  create(CUdevice device, const Matmul &matmul, size_t workspaceBytes);
  ~LibraryMatmul();

  absl::Status launch(CUstream stream, void *const *buffers,
                      std::span<std::byte> workspace) const;

private:
  explicit LibraryMatmul(const Matmul &matmul) : matmul(matmul) {}

  /// Tells whether there is an algorithm.
  absl::StatusOr<bool> prepare(size_t workspaceBytes);

  const Matmul matmul;
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatrixLayout_t first = nullptr, second = nullptr, result = nullptr;
  cublasLtMatmulHeuristicResult_t algorithm{};
};

} // namespace treadle::cuda

#endif // TREADLE_RUNTIME_CUDA_BLASLT_H
