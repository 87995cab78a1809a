//===- PrepareProducts.cpp - Shape contractions for a GPU -----------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryProduct.h"
#include "Codegen/CUDA/Passes.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

namespace treadle::cuda {
#define GEN_PASS_DEF_PREPAREPRODUCTSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::cuda;

using Integers = SmallVector<int64_t>;
using Values = TensorBuilder::Values;

static constexpr int64_t kResultsPerBlock = int64_t{64} * 64;
static constexpr int64_t kMinTermsPerPiece = 512;

static Value isolate(TensorBuilder &b, ContractOp op) {
  auto fusion = b.make<FusionOp>(op->getResultTypes(), op->getOperands());
  b.fill(fusion.getBody(), op->getOperandTypes(), [&](ValueRange operands) {
    return Values{b.make<ContractOp>(
        op.getType(), operands[0], operands[1], op.getLhsFactors(),
        op.getRhsFactors(), op.getResultFactors(), op.getPrecisionAttr())};
  });
  return fusion.getResult(0);
}

/// Makes the outer part of the longest summed factor a batch factor. Returns
/// null if that would not pay.
static Value splitTerms(TensorBuilder &b, ContractOp op) {
  ContractionFactors factors(op);
  if (factors.k.empty() || getNumElements(op) == 0)
    return {};
  int64_t cut = *llvm::max_element(factors.k, [&](int64_t lhs, int64_t rhs) {
    return factors.sizes.at(lhs) < factors.sizes.at(rhs);
  });
  int64_t blocks = llvm::divideCeilSigned(getNumElements(op), kResultsPerBlock);
  int64_t pieces = std::min(2 * kWantedBlocks / blocks,
                            factors.getSize(factors.k) / kMinTermsPerPiece);
  while (pieces > 1 && factors.sizes[cut] % pieces != 0)
    --pieces;
  int64_t piece = *llvm::max_element(llvm::make_first_range(factors.sizes)) + 1;
  if (pieces < 4 || piece >= kFactorLimit)
    return {};

  factors.sizes[cut] /= pieces;
  factors.sizes[piece] = pieces;
  Integers lhs(op.getLhsFactors()), rhs(op.getRhsFactors()), result = {piece};
  for (Integers *list : {&lhs, &rhs})
    list->insert(llvm::find(*list, cut), piece);
  llvm::append_range(result, op.getResultFactors());
  Type element = op.getType().getElementType();
  Type wide = isa<FloatType>(element) && getElementBytes(element) < 4
                  ? Float32Type::get(op.getContext())
                  : element;
  Value first = b.reshape(op.getLhs(), factors.getShape(lhs));
  Value parts =
      b.make<ContractOp>(RankedTensorType::get(factors.getShape(result), wide),
                         first, b.reshape(op.getRhs(), factors.getShape(rhs)),
                         lhs, rhs, result, op.getPrecisionAttr());
  return b.convert(b.sumAlong(parts, {0}), element);
}

namespace {
struct PrepareProducts : cuda::impl::PrepareProductsPassBase<PrepareProducts> {
  void runOnOperation() override {
    getOperation().walk([](ContractOp op) {
      if (op->getParentOfType<FusionOp>())
        return;
      OpBuilder builder(op);
      TensorBuilder b(builder, op.getLoc());
      bool isForLibrary = describeLibraryProduct(op) &&
                          llvm::none_of(op->getOperands(), isWindows);
      if (Value result = isForLibrary ? isolate(b, op) : splitTerms(b, op)) {
        op.replaceAllUsesWith(result);
        op.erase();
      }
    });
  }
};
} // namespace
