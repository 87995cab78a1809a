//===- BlasLt.cpp - A stand-in for cuBLASLt -------------------------------===//
//
// It computes from the descriptors alone, as the library's documentation
// defines them.
//
//===----------------------------------------------------------------------===//

#include "Engine.h"
#include "Memory.h"
#include "NarrowFloats.h"

#include <cmath>
#include <cstring>
#include <cublasLt.h>
#include <numbers>

using namespace treadle::emulator;

namespace {

struct Layout {
  size_t getElementBytes() const {
    return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
  }
  size_t getBytes() const {
    return getElementBytes() *
           ((batch - 1) * batchStride + (columns - 1) * leading + rows);
  }
  /// In bytes. Matrices are column-major.
  size_t getOffset(int64_t matrix, int64_t row, int64_t column) const {
    return getElementBytes() * (matrix * batchStride + column * leading + row);
  }

  cudaDataType type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batchStride = 0;
};

struct Operation {
  cublasComputeType_t compute;
  int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  Address bias = 0;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

} // namespace

template <typename T, typename Handle>
static T &unwrap(Handle handle) {
  return *reinterpret_cast<T *>(handle);
}

template <typename Handle, typename T>
static cublasStatus_t create(Handle *handle, T object) {
  *handle = reinterpret_cast<Handle>(new T(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Handle>
static cublasStatus_t destroy(Handle handle) {
  delete &unwrap<T>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T>
static cublasStatus_t set(T &field, const void *value, size_t bytes) {
  if (bytes != sizeof(T))
    return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

static double load(const std::byte *address, const Layout &layout,
                   const Operation &operation) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, layout.getElementBytes());
  if (layout.type == CUDA_R_64F)
    return std::bit_cast<double>(bits);
  if (layout.type != CUDA_R_32F)
    return layout.type == CUDA_R_16F ? decodeHalf(bits) : decodeBFloat(bits);
  auto value = std::bit_cast<float>(static_cast<uint32_t>(bits));
  return operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32
             ? decodeTF32(roundToTF32(value))
             : value;
}

static void store(std::byte *address, const Layout &layout, double value) {
  uint64_t bits = layout.type == CUDA_R_64F ? std::bit_cast<uint64_t>(value)
                  : layout.type == CUDA_R_32F
                      ? std::bit_cast<uint32_t>(static_cast<float>(value))
                  : layout.type == CUDA_R_16F ? roundToHalf(value)
                                              : roundToBFloat(value);
  std::memcpy(address, &bits, layout.getElementBytes());
}

static bool isValid(const Operation &operation, const Layout &a,
                    const Layout &b, const Layout &d) {
  auto getShape = [](const Layout &layout, int32_t transpose) {
    return transpose == CUBLAS_OP_N ? std::pair(layout.rows, layout.columns)
                                    : std::pair(layout.columns, layout.rows);
  };
  auto [m, k] = getShape(a, operation.transposeA);
  bool isDouble = operation.compute == CUBLAS_COMPUTE_64F;
  bool isKnown = operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                 (operation.epilogue & ~CUBLASLT_EPILOGUE_GELU_BIAS) == 0;
  return isKnown &&
         getShape(b, operation.transposeB) == std::pair(k, d.columns) &&
         m == d.rows && a.batch == d.batch && b.batch == d.batch &&
         a.type == b.type &&
         (d.type == a.type || (d.type == CUDA_R_32F && !isDouble)) &&
         isDouble == (a.type == CUDA_R_64F) &&
         (operation.compute != CUBLAS_COMPUTE_32F_FAST_TF32 ||
          a.type == CUDA_R_32F);
}

static double computeGelu(double x) {
  double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x * (1 + std::tanh(inner)) / 2;
}

/// D = op(A) op(B), and then the epilogue. A bias has an element for each row.
static void multiply(const Operation &operation, const Layout &a,
                     const std::byte *dataA, const Layout &b,
                     const std::byte *dataB, const Layout &d, std::byte *dataD,
                     const std::byte *bias) {
  bool isPlainA = operation.transposeA == CUBLAS_OP_N,
       isPlainB = operation.transposeB == CUBLAS_OP_N;
  int64_t depth = isPlainA ? a.columns : a.rows;
  std::vector<double> left(d.rows * depth), sums;
  for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t row = 0; row < d.rows; ++row)
        left[k * d.rows + row] =
            load(dataA + (isPlainA ? a.getOffset(matrix, row, k)
                                   : a.getOffset(matrix, k, row)),
                 a, operation);
    for (int64_t column = 0; column < d.columns; ++column) {
      sums.assign(d.rows, 0);
      for (int64_t k = 0; k < depth; ++k) {
        double right = load(dataB + (isPlainB ? b.getOffset(matrix, k, column)
                                              : b.getOffset(matrix, column, k)),
                            b, operation);
        for (int64_t row = 0; row < d.rows; ++row)
          sums[row] += left[k * d.rows + row] * right;
      }
      for (int64_t row = 0; row < d.rows; ++row) {
        if (bias)
          sums[row] += load(bias + d.getOffset(0, row, 0), d, {});
        if ((operation.epilogue & CUBLASLT_EPILOGUE_GELU) != 0)
          sums[row] = computeGelu(sums[row]);
        store(dataD + d.getOffset(matrix, row, column), d, sums[row]);
      }
    }
  }
}

size_t cublasLtGetVersion() { return 120103; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  if (getSetting("CUBLAS", 1) == 0)
    return CUBLAS_STATUS_NOT_INITIALIZED;
  static char object;
  *handle = reinterpret_cast<cublasLtHandle_t>(&object);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t compute,
                                        cudaDataType scale) {
  if (scale != (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return create(operation, Operation{compute});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy<Operation>(operation);
}

cublasStatus_t
cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                               cublasLtMatmulDescAttributes_t attribute,
                               const void *value, size_t bytes) {
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA)
    return set(unwrap<Operation>(operation).transposeA, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB)
    return set(unwrap<Operation>(operation).transposeB, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE)
    return set(unwrap<Operation>(operation).epilogue, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER)
    return set(unwrap<Operation>(operation).bias, value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout,
                                          cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  if (std::cmp_less(ld, rows))
    return CUBLAS_STATUS_INVALID_VALUE;
  return create(layout, Layout{type, static_cast<int64_t>(rows),
                               static_cast<int64_t>(cols), ld});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy<Layout>(layout);
}

cublasStatus_t
cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                 cublasLtMatrixLayoutAttribute_t attribute,
                                 const void *value, size_t bytes) {
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
    return set(unwrap<Layout>(layout).batch, value, bytes);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
    return set(unwrap<Layout>(layout).batchStride, value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t
cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return create(preference, Preference());
}

cublasStatus_t
cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreference_t handle,
    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
    size_t bytes) {
  auto &preference = unwrap<Preference>(handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return set(preference.workspaceBytes, value, bytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return set(preference.schemes, value, bytes);
  if (attribute >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
      attribute <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    return set(
        preference
            .alignments[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES],
        value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

/// The algorithm relies on all that the preference allows.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int requested,
    cublasLtMatmulHeuristicResult_t results[], int *count) {
  if (requested < 1 || !isValid(unwrap<Operation>(operation), unwrap<Layout>(a),
                                unwrap<Layout>(b), unwrap<Layout>(d)))
    return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&results[0].algo, preference, sizeof(Preference));
  results[0].state = getSetting("CUBLAS", 1) == 2 ? CUBLAS_STATUS_NOT_SUPPORTED
                                                  : CUBLAS_STATUS_SUCCESS;
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle,
                              const void *alpha, const void *dataA,
                              cublasLtMatrixLayout_t layoutA, const void *dataB,
                              cublasLtMatrixLayout_t layoutB, const void *beta,
                              const void *, cublasLtMatrixLayout_t, void *dataD,
                              cublasLtMatrixLayout_t layoutD,
                              const cublasLtMatmulAlgo_t *algorithm,
                              void *workspace, size_t workspaceBytes,
                              cudaStream_t stream) {
  Operation operation = unwrap<Operation>(handle);
  Layout a = unwrap<Layout>(layoutA), b = unwrap<Layout>(layoutB),
         d = unwrap<Layout>(layoutD);
  const auto &needs = unwrap<const Preference>(algorithm);
  auto getScale = [&](const void *scale) {
    return operation.compute == CUBLAS_COMPUTE_64F
               ? *static_cast<const double *>(scale)
               : *static_cast<const float *>(scale);
  };
  auto toAddress = [](const void *pointer) {
    return reinterpret_cast<Address>(pointer);
  };
  if (getScale(alpha) != 1 || getScale(beta) != 0)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (!stream || !isValid(operation, a, b, d) ||
      workspaceBytes < needs.workspaceBytes ||
      toAddress(workspace) % 256 != 0 ||
      toAddress(dataA) % needs.alignments[0] != 0 ||
      toAddress(dataB) % needs.alignments[1] != 0 ||
      toAddress(dataD) % needs.alignments[3] != 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  // Some versions take no batch beyond the limit of a grid's third dimension.
  if (getSetting("CUBLAS", 1) != 1 || d.batch > 65535)
    return CUBLAS_STATUS_EXECUTION_FAILED;
  count("library products");
  stream->add([=, device = stream->device] {
    std::byte *first = translate(toAddress(dataA), a.getBytes(), device),
              *second = translate(toAddress(dataB), b.getBytes(), device);
    std::byte *result = translate(toAddress(dataD), d.getBytes(), device),
              *scratch =
                  translate(toAddress(workspace), workspaceBytes, device);
    bool hasBias = (operation.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0;
    std::byte *bias =
        hasBias ? translate(operation.bias, d.getOffset(0, d.rows, 0), device)
                : nullptr;
    if (first && second && result && scratch && (bias || !hasBias)) {
      std::memset(scratch, 0xFF, workspaceBytes);
      multiply(operation, a, first, b, second, d, result, bias);
    } else {
      raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a matrix product is out of bounds");
    }
    return true;
  });
  return CUBLAS_STATUS_SUCCESS;
}
