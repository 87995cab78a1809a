//===- BlasLt.cpp - Matmuls through cuBLASLt, if it loads -----------------===//

#include "Runtime/CUDA/BlasLt.h"

#include "Runtime/CUDA/Libraries.h"
#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/Shape.h"

#include "absl/strings/str_cat.h"

#include <dlfcn.h>
#include <map>
#include <numeric>
#include <optional>

using namespace treadle;
using namespace treadle::cuda;

// clang-format off
#define TREADLE_BLAS_FUNCTIONS(X) \
  X(cublasLtCreate) \
  X(cublasLtGetVersion) \
  X(cublasLtMatmul) \
  X(cublasLtMatmulAlgoGetHeuristic) \
  X(cublasLtMatmulDescCreate) \
  X(cublasLtMatmulDescDestroy) \
  X(cublasLtMatmulDescSetAttribute) \
  X(cublasLtMatmulPreferenceCreate) \
  X(cublasLtMatmulPreferenceDestroy) \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate) \
  X(cublasLtMatrixLayoutDestroy) \
  X(cublasLtMatrixLayoutSetAttribute)
// clang-format on

#define TREADLE_BLAS(function, ...)                                            \
  checkBlas(getLibrary()->function(__VA_ARGS__), #function)
#define TREADLE_BLAS_SET(function, object, attribute, value)                   \
  TREADLE_RETURN_IF_ERROR(                                                     \
      TREADLE_BLAS(function, object, attribute, &(value), sizeof(value)))

/// Some versions put the batch in a dimension of the grid that has this limit.
static constexpr int64_t kMaxBatch = 65535;

namespace {
struct Library {
  TREADLE_BLAS_FUNCTIONS(TREADLE_DECLARE_POINTER)
};
} // namespace

static std::optional<Library> loadLibrary() {
  // A library needs a driver of at least its own major version.
  int version = 0;
  driver.cuDriverGetVersion(&version);
  void *file =
      version >= 13000 ? openNvidiaLibrary("libcublasLt.so.13") : nullptr;
  if (!file)
    file = openNvidiaLibrary("libcublasLt.so.12");
  if (!file)
    return std::nullopt;
  Library library{};
#define TREADLE_LOAD(function)                                                 \
  library.function =                                                           \
      reinterpret_cast<decltype(library.function)>(dlsym(file, #function));    \
  if (!library.function)                                                       \
    return std::nullopt;
  TREADLE_BLAS_FUNCTIONS(TREADLE_LOAD)
#undef TREADLE_LOAD
  return library;
}

static const std::optional<Library> &getLibrary() {
  static const std::optional<Library> library = loadLibrary();
  return library;
}

std::string cuda::describeBlasLt() {
  if (!getLibrary())
    return "no cuBLASLt";
  size_t version = getLibrary()->cublasLtGetVersion();
  return absl::StrCat("cuBLASLt ", version / 10000, ".", version / 100 % 100,
                      ".", version % 100);
}

static absl::Status checkBlas(cublasStatus_t status, const char *function) {
  if (status == CUBLAS_STATUS_SUCCESS)
    return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(function, " failed with status ", status));
}

/// Returns the GPU's handle, or null if the library does not work with this
/// driver. A handle is never destroyed: creating one takes milliseconds, and
/// destroying it waits for the whole GPU.
static cublasLtHandle_t getHandle(CUdevice device) {
  static std::mutex mutex;
  static auto &handles = *new std::map<CUdevice, cublasLtHandle_t>;
  std::lock_guard lock(mutex);
  auto [entry, isNew] = handles.try_emplace(device);
  // The handle outlives our devices, so it needs its own reference to the
  // context.
  CUcontext kept = nullptr;
  if (isNew && (!TREADLE_CUDA(cuDevicePrimaryCtxRetain, &kept, device).ok() ||
                !TREADLE_BLAS(cublasLtCreate, &entry->second).ok()))
    entry->second = nullptr;
  return entry->second;
}

static cudaDataType getDataType(const StridedMatrix &matrix) {
  switch (matrix.elementType) {
  case TreadleF16:
    return CUDA_R_16F;
  case TreadleBF16:
    return CUDA_R_16BF;
  case TreadleF64:
    return CUDA_R_64F;
  default:
    return CUDA_R_32F;
  }
}

/// How far the matrix of one call lies from that of the call before.
static int64_t getCallBytes(const StridedMatrix &matrix) {
  return matrix.callStride *
         static_cast<int64_t>(getElementBytes(
             static_cast<TreadleElementType>(matrix.elementType)));
}

/// cuBLASLt's matrices are column-major, so a row-major matrix is described as
/// its transpose.
static absl::Status describe(cublasLtMatrixLayout_t &layout,
                             const StridedMatrix &matrix, int64_t rows,
                             int64_t columns, int32_t batch) {
  bool isRowMajor = matrix.columnStride == 1;
  TREADLE_RETURN_IF_ERROR(
      TREADLE_BLAS(cublasLtMatrixLayoutCreate, &layout, getDataType(matrix),
                   isRowMajor ? columns : rows, isRowMajor ? rows : columns,
                   isRowMajor ? matrix.rowStride : matrix.columnStride));
  TREADLE_BLAS_SET(cublasLtMatrixLayoutSetAttribute, layout,
                   CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  TREADLE_BLAS_SET(cublasLtMatrixLayoutSetAttribute, layout,
                   CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                   matrix.batchStride);
  return absl::OkStatus();
}

/// The result is row-major, so cuBLASLt computes its transpose: C^T = B^T A^T.
absl::StatusOr<bool> LibraryMatmul::prepare(size_t workspaceBytes) {
  bool isDouble = matmul.result.elementType == TreadleF64;
  cublasComputeType_t compute = isDouble ? CUBLAS_COMPUTE_64F
                                : matmul.allowsTF32
                                    ? CUBLAS_COMPUTE_32F_FAST_TF32
                                    : CUBLAS_COMPUTE_32F;
  TREADLE_RETURN_IF_ERROR(TREADLE_BLAS(cublasLtMatmulDescCreate, &operation,
                                       compute,
                                       isDouble ? CUDA_R_64F : CUDA_R_32F));
  for (auto [attribute, matrix] :
       {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, &matmul.rhs),
        std::pair(CUBLASLT_MATMUL_DESC_TRANSB, &matmul.lhs)}) {
    int32_t transposition =
        matrix->columnStride == 1 ? CUBLAS_OP_N : CUBLAS_OP_T;
    TREADLE_BLAS_SET(cublasLtMatmulDescSetAttribute, operation, attribute,
                     transposition);
  }
  uint32_t epilogue = (matmul.bias >= 0 ? CUBLASLT_EPILOGUE_BIAS : 0) |
                      (matmul.hasGelu ? CUBLASLT_EPILOGUE_GELU : 0);
  if (epilogue != 0)
    TREADLE_BLAS_SET(cublasLtMatmulDescSetAttribute, operation,
                     CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  // The search for an algorithm reads only the alignment of this address.
  if (uintptr_t bias = TREADLE_ALIGNMENT; matmul.bias >= 0)
    TREADLE_BLAS_SET(cublasLtMatmulDescSetAttribute, operation,
                     CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  auto batch = static_cast<int32_t>(matmul.batch);
  TREADLE_RETURN_IF_ERROR(
      describe(first, matmul.rhs, matmul.k, matmul.n, batch));
  TREADLE_RETURN_IF_ERROR(
      describe(second, matmul.lhs, matmul.m, matmul.k, batch));
  TREADLE_RETURN_IF_ERROR(
      describe(result, matmul.result, matmul.m, matmul.n, batch));

  TREADLE_RETURN_IF_ERROR(
      TREADLE_BLAS(cublasLtMatmulPreferenceCreate, &preference));
  TREADLE_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference,
                   CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspaceBytes);
  // The other schemes keep partial sums in the result's type, which may be
  // narrow.
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  TREADLE_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference,
                   CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes);
  for (auto [attribute, matrix] :
       {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &matmul.rhs),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &matmul.lhs),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &matmul.result),
        std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
                  &matmul.result)}) {
    uint32_t alignment =
        std::gcd<int64_t>(TREADLE_ALIGNMENT, getCallBytes(*matrix));
    TREADLE_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference,
                     attribute, alignment);
  }

  int count = 0;
  cublasStatus_t status = getLibrary()->cublasLtMatmulAlgoGetHeuristic(
      handle, operation, first, second, result, result, preference, 1,
      &algorithm, &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED)
    return false;
  TREADLE_RETURN_IF_ERROR(checkBlas(status, "cublasLtMatmulAlgoGetHeuristic"));
  return count != 0 && algorithm.state == CUBLAS_STATUS_SUCCESS;
}

std::unique_ptr<LibraryMatmul> LibraryMatmul::create(CUdevice device,
                                                     const Matmul &matmul,
                                                     size_t workspaceBytes) {
  if (!getLibrary() || !getHandle(device)) {
    warnOnce("cuBLASLt is missing or does not start, so large matmuls will be "
             "slower; `pip install nvidia-cublas` has it for CUDA 13, and "
             "`nvidia-cublas-cu12` for CUDA 12");
    return nullptr;
  }
  if (matmul.batch > kMaxBatch)
    return nullptr;
  std::unique_ptr<LibraryMatmul> prepared(new LibraryMatmul(matmul));
  prepared->handle = getHandle(device);
  absl::StatusOr<bool> isPossible = prepared->prepare(workspaceBytes);
  if (isPossible.value_or(false))
    return prepared;
  warnOnce(std::string(isPossible.ok()
                           ? "cuBLASLt has no algorithm for a matmul"
                           : isPossible.status().message()) +
           ", so a slower kernel is used");
  return nullptr;
}

// These only free host memory, and cannot fail.
LibraryMatmul::~LibraryMatmul() {
  for (cublasLtMatrixLayout_t layout : {first, second, result})
    if (layout)
      getLibrary()->cublasLtMatrixLayoutDestroy(layout);
  if (preference)
    getLibrary()->cublasLtMatmulPreferenceDestroy(preference);
  if (operation)
    getLibrary()->cublasLtMatmulDescDestroy(operation);
}

absl::Status LibraryMatmul::launch(CUstream stream, void *const *buffers,
                                   std::span<std::byte> workspace) const {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  auto getScale = [&](int value) -> const void * {
    if (matmul.result.elementType == TreadleF64)
      return &kDoubles[value];
    return &kFloats[value];
  };
  if (matmul.bias >= 0)
    TREADLE_BLAS_SET(cublasLtMatmulDescSetAttribute, operation,
                     CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffers[matmul.bias]);
  for (int64_t call = 0; call < matmul.calls; ++call) {
    auto locate = [&](const StridedMatrix &matrix) {
      return static_cast<std::byte *>(buffers[matrix.buffer]) +
             call * getCallBytes(matrix);
    };
    TREADLE_RETURN_IF_ERROR(TREADLE_BLAS(
        cublasLtMatmul, handle, operation, getScale(1), locate(matmul.rhs),
        first, locate(matmul.lhs), second, getScale(0), locate(matmul.result),
        result, locate(matmul.result), result, &algorithm.algo,
        workspace.data(), workspace.size(), stream));
  }
  return absl::OkStatus();
}
