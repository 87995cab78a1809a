//===- LibraryProduct.cpp - Contractions that cuBLASLt can compute --------===//

#include "Codegen/CUDA/LibraryProduct.h"

#include "Codegen/CUDA/Microkernels.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

using List = ArrayRef<int64_t>;

/// Below this, fusing what follows gains more than a better kernel would.
static constexpr double kMinMultiplies = 1 << 24;
static constexpr int64_t kMinSide = 16;

/// The one stride at which a group of factors runs through a tensor.
static std::optional<int64_t> getStride(const ContractionFactors &factors,
                                        List tensor, List group) {
  SmallVector<int64_t> strides = computeSuffixProduct(factors.getShape(tensor));
  int64_t innermost = 0, next = 0;
  for (int64_t factor : llvm::reverse(group)) {
    if (factors.sizes.at(factor) == 1)
      continue;
    int64_t stride = strides[llvm::find(tensor, factor) - tensor.begin()];
    if (innermost == 0)
      innermost = stride;
    else if (stride != next)
      return std::nullopt;
    next = stride * factors.sizes.at(factor);
  }
  return innermost;
}

static std::optional<TreadleCudaMatrix>
describeMatrix(const ContractionFactors &factors, Value value, List tensor,
               List rows, List columns) {
  std::optional<int64_t> batch = getStride(factors, tensor, factors.batch);
  std::optional<int64_t> row = getStride(factors, tensor, rows);
  std::optional<int64_t> column = getStride(factors, tensor, columns);
  if (!batch || !row || !column || (row != 1 && column != 1))
    return std::nullopt;
  Type element = getElementTypeOrSelf(value);
  TreadleElementType type = element.isF16()    ? TreadleF16
                            : element.isBF16() ? TreadleBF16
                            : element.isF32()  ? TreadleF32
                                               : TreadleF64;
  return TreadleCudaMatrix{type, *batch, *row, *column};
}

std::optional<TreadleCudaProduct> cuda::describeLibraryProduct(ContractOp op) {
  ContractionFactors factors(op);
  int64_t batch = factors.getSize(factors.batch);
  int64_t m = factors.getSize(factors.m), n = factors.getSize(factors.n);
  int64_t k = factors.getSize(factors.k);
  Type operand = getElementTypeOrSelf(op.getLhs());
  Type result = op.getType().getElementType();
  double multiplies =
      static_cast<double>(getNumElements(op)) * static_cast<double>(k);
  if (!isa<FloatType>(operand) || (result != operand && !result.isF32()) ||
      multiplies < kMinMultiplies || std::min({m, n, k}) < kMinSide ||
      !llvm::isInt<32>(std::max({batch, m, n, k})))
    return std::nullopt;
  auto lhs = describeMatrix(factors, op.getLhs(), op.getLhsFactors(), factors.m,
                            factors.k);
  auto rhs = describeMatrix(factors, op.getRhs(), op.getRhsFactors(), factors.k,
                            factors.n);
  auto sums =
      describeMatrix(factors, op, op.getResultFactors(), factors.m, factors.n);
  if (!lhs || !rhs || !sums || sums->columnStride != 1)
    return std::nullopt;
  return TreadleCudaProduct{batch, m, n, k, allowsTF32(op), *lhs, *rhs, *sums};
}

std::optional<TreadleCudaProduct>
cuda::describeLibraryProduct(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  auto op = dyn_cast<ContractOp>(body.front());
  if (!op || !llvm::equal(op->getOperands(), body.getArguments()) ||
      !llvm::equal(op->getResults(), body.back().getOperands()))
    return std::nullopt;
  return describeLibraryProduct(op);
}
