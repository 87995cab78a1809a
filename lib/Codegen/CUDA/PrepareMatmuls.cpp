//===- PrepareMatmuls.cpp - Set large matmuls aside for cuBLASLt ----------===//

#include "Codegen/CUDA/LibraryMatmul.h"
#include "Codegen/CUDA/Microkernels.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/SplitReductions.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_PREPAREMATMULSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Puts the op in a fusion of its own, which the fusion pass then leaves alone.
static Value isolate(TensorBuilder &b, ContractOp op) {
  auto fusion = b.make<FusionOp>(op->getResultTypes(), op->getOperands());
  b.fill(fusion.getBody(), op->getOperandTypes(), [&](ValueRange operands) {
    return Values{b.make<ContractOp>(
        op.getType(), operands[0], operands[1], op.getLhsFactors(),
        op.getRhsFactors(), op.getResultFactors(), op.getPrecisionAttr())};
  });
  return fusion.getResult(0);
}

static bool isCandidate(ContractOp op) {
  return !op->getParentOfType<FusionOp>() &&
         llvm::none_of(op->getOperands(), isWindows) &&
         describeLibraryMatmul(op);
}

namespace {
struct PrepareMatmulsPass
    : cuda::impl::PrepareMatmulsPassBase<PrepareMatmulsPass> {
  void runOnOperation() override {
    // Split-K comes first. It gives a batch of shorter matmuls, and a sum of
    // them.
    getOperation().walk([&](ContractOp op) {
      if (!isCandidate(op))
        return;
      ContractionFactors factors(op);
      splitContraction(op, llvm::divideCeilSigned(factors.getSize(factors.k),
                                                  isCoarse(op) ? kMaxCoarseK
                                                               : kMaxLibraryK));
    });
    getOperation().walk([&](ContractOp op) {
      if (!isCandidate(op))
        return;
      OpBuilder builder(op);
      TensorBuilder b(builder, op.getLoc());
      op.replaceAllUsesWith(isolate(b, op));
      op.erase();
      ++numMatmuls;
    });
  }
};
} // namespace
