//===- LibraryMatmul.cpp - Contractions that cuBLASLt can compute ---------===//

#include "Codegen/CUDA/LibraryMatmul.h"

#include "Codegen/CUDA/Microkernels.h"
#include "Codegen/CUDA/Tuning.h"
#include "Codegen/Host/DataBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

using List = ArrayRef<int64_t>;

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

/// The element type, and the strides of the batch, the rows and the columns.
static DenseI64ArrayAttr describeMatrix(const ContractionFactors &factors,
                                        Value value, List tensor, List rows,
                                        List columns) {
  std::optional<int64_t> batch = getStride(factors, tensor, factors.batch);
  std::optional<int64_t> row = getStride(factors, tensor, rows);
  std::optional<int64_t> column = getStride(factors, tensor, columns);
  if (!batch || !row || !column || (row != 1 && column != 1))
    return {};
  return DenseI64ArrayAttr::get(
      value.getContext(),
      {getElementCode(getElementTypeOrSelf(value)), *batch, *row, *column});
}

DictionaryAttr cuda::describeLibraryMatmul(ContractOp op) {
  ContractionFactors factors(op);
  int64_t batch = factors.getSize(factors.batch);
  int64_t m = factors.getSize(factors.m), n = factors.getSize(factors.n);
  int64_t k = factors.getSize(factors.k);
  Type operand = getElementTypeOrSelf(op.getLhs());
  Type result = op.getType().getElementType();
  double multiplies =
      static_cast<double>(getNumElements(op)) * static_cast<double>(k);
  if (!isa<FloatType>(operand) || (result != operand && !result.isF32()) ||
      multiplies < kMinLibraryMultiplies ||
      std::min({m, n, k}) < kMinLibrarySide ||
      !llvm::isInt<32>(std::max({batch, m, n, k})))
    return {};
  auto lhs = describeMatrix(factors, op.getLhs(), op.getLhsFactors(), factors.m,
                            factors.k);
  auto rhs = describeMatrix(factors, op.getRhs(), op.getRhsFactors(), factors.k,
                            factors.n);
  auto output =
      describeMatrix(factors, op, op.getResultFactors(), factors.m, factors.n);
  if (!lhs || !rhs || !output || output.asArrayRef().back() != 1)
    return {};
  Builder b(op);
  return b.getDictionaryAttr(
      {b.getNamedAttr("matmul", b.getDenseI64ArrayAttr({batch, m, n, k})),
       b.getNamedAttr("allows_tf32", b.getI64IntegerAttr(allowsTF32(op))),
       b.getNamedAttr("lhs", lhs), b.getNamedAttr("rhs", rhs),
       b.getNamedAttr("result", output)});
}

DictionaryAttr cuda::describeLibraryMatmul(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  auto op = dyn_cast<ContractOp>(body.front());
  if (!op || !llvm::equal(op->getOperands(), body.getArguments()) ||
      !llvm::equal(op->getResults(), body.back().getOperands()))
    return {};
  return describeLibraryMatmul(op);
}
