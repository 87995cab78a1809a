//===- PrepareMatmuls.cpp - Set large matmuls aside for cuBLASLt ----------===//

#include "Codegen/CUDA/LibraryMatmul.h"
#include "Codegen/CUDA/Microkernels.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Codegen/Outline.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Dialect/Treadle/Transforms/OperandProducers.h"
#include "Dialect/Treadle/Transforms/SplitReductions.h"

#include "mlir/IR/Matchers.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_PREPAREMATMULSPASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

static std::optional<LibraryMatmul> matchCandidate(ContractOp op) {
  if (op->getParentOfType<FusionOp>() ||
      llvm::any_of(op->getOperands(), isWindows))
    return std::nullopt;
  // The library would need quantised weights unpacked in memory.
  ContractionFactors factors(op);
  auto isBoundBy = [&](Value weights, ArrayRef<int64_t> rows) {
    return factors.getSize(rows) <= kMaxUnpackingRows &&
           isa<FloatType>(getElementTypeOrSelf(weights)) &&
           !findUnpacking(weights).empty();
  };
  if (isBoundBy(op.getRhs(), factors.m) || isBoundBy(op.getLhs(), factors.n))
    return std::nullopt;
  return LibraryMatmul::match(op);
}

/// Makes a fusion of the matmul, which the fusion pass then leaves alone.
static void isolate(const LibraryMatmul &matmul) {
  SetVector<Operation *> ops;
  for (Operation *op : llvm::drop_begin(matmul.ops))
    for (Value operand : op->getOperands())
      if (operand != matmul.bias && matchPattern(operand, m_Constant()))
        ops.insert(operand.getDefiningOp());
  ops.insert_range(matmul.ops);
  Operation *last = matmul.ops.back();
  outline(ops, last->getResults(), last);
}

namespace {
struct PrepareMatmulsPass
    : cuda::impl::PrepareMatmulsPassBase<PrepareMatmulsPass> {
  void runOnOperation() override {
    // Split-K comes first. It gives a batch of shorter matmuls, and a sum of
    // them.
    getOperation().walk([&](ContractOp op) {
      if (!matchCandidate(op))
        return;
      ContractionFactors factors(op);
      splitContraction(op, llvm::divideCeilSigned(factors.getSize(factors.k),
                                                  isCoarse(op) ? kMaxCoarseK
                                                               : kMaxLibraryK));
    });
    getOperation().walk([&](ContractOp op) {
      if (std::optional<LibraryMatmul> matmul = matchCandidate(op)) {
        isolate(*matmul);
        ++numMatmuls;
      }
    });
    eraseDeadOps(getOperation());
  }
};
} // namespace
