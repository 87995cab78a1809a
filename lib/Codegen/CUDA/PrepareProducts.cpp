//===- PrepareProducts.cpp - Shape contractions for a GPU -----------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Codegen/CUDA/LibraryProduct.h"
#include "Codegen/CUDA/Passes.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_PREPAREPRODUCTSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

using Values = TensorBuilder::Values;

static Value isolate(TensorBuilder &b, ContractOp op) {
  auto fusion = b.make<FusionOp>(op->getResultTypes(), op->getOperands());
  b.fill(fusion.getBody(), op->getOperandTypes(), [&](ValueRange operands) {
    return Values{b.make<ContractOp>(
        op.getType(), operands[0], operands[1], op.getLhsFactors(),
        op.getRhsFactors(), op.getResultFactors(), op.getPrecisionAttr())};
  });
  return fusion.getResult(0);
}

namespace {
struct PrepareProducts : cuda::impl::PrepareProductsPassBase<PrepareProducts> {
  void runOnOperation() override {
    getOperation().walk([](ContractOp op) {
      if (op->getParentOfType<FusionOp>() || !describeLibraryProduct(op) ||
          llvm::any_of(op->getOperands(), isWindows))
        return;
      OpBuilder builder(op);
      TensorBuilder b(builder, op.getLoc());
      op.replaceAllUsesWith(isolate(b, op));
      op.erase();
    });
  }
};
} // namespace
