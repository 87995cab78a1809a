//===- PrepareProducts.cpp - Shape contractions for a GPU -----------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryProduct.h"
#include "Codegen/CUDA/Passes.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/SplitReductions.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_PREPAREPRODUCTSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

using Values = TensorBuilder::Values;

/// The library may add all the terms of a sum in one chain, so it gets a longer
/// sum in blocks. Beside the rounding of TF32 or of a 16-bit result, the error
/// of a chain matters later.
static constexpr int64_t kTermsPerCall = 1 << 13, kCoarseTermsPerCall = 1 << 16;

static Value isolate(TensorBuilder &b, ContractOp op) {
  auto fusion = b.make<FusionOp>(op->getResultTypes(), op->getOperands());
  b.fill(fusion.getBody(), op->getOperandTypes(), [&](ValueRange operands) {
    return Values{b.make<ContractOp>(
        op.getType(), operands[0], operands[1], op.getLhsFactors(),
        op.getRhsFactors(), op.getResultFactors(), op.getPrecisionAttr())};
  });
  return fusion.getResult(0);
}

static std::optional<TreadleCudaProduct> describeCandidate(ContractOp op) {
  if (op->getParentOfType<FusionOp>() ||
      llvm::any_of(op->getOperands(), isWindows))
    return std::nullopt;
  return describeLibraryProduct(op);
}

namespace {
struct PrepareProducts : cuda::impl::PrepareProductsPassBase<PrepareProducts> {
  void runOnOperation() override {
    getOperation().walk([](ContractOp op) {
      if (std::optional<TreadleCudaProduct> product = describeCandidate(op)) {
        bool isCoarse =
            product->allowsTF32 || getElementBytes(op.getType()) < 4;
        splitContraction(op, llvm::divideCeilSigned(
                                 product->k, isCoarse ? kCoarseTermsPerCall
                                                      : kTermsPerCall));
      }
    });
    getOperation().walk([](ContractOp op) {
      if (!describeCandidate(op))
        return;
      OpBuilder builder(op);
      TensorBuilder b(builder, op.getLoc());
      op.replaceAllUsesWith(isolate(b, op));
      op.erase();
    });
  }
};
} // namespace
