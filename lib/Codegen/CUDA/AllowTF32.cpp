//===- AllowTF32.cpp - Make TF32 the default precision --------------------===//

#include "Codegen/CUDA/Passes.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace treadle::codegen::cuda {
#define GEN_PASS_DEF_ALLOWTF32PASS
#include "Codegen/CUDA/Passes.h.inc"
} // namespace treadle::codegen::cuda

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

namespace {
struct AllowTF32Pass : cuda::impl::AllowTF32PassBase<AllowTF32Pass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *any) {
      TypeSwitch<Operation *>(any).Case<ContractOp, ConvolutionOp>([](auto op) {
        if (!op.getPrecision())
          op.setPrecision(Precision::High);
      });
    });
  }
};
} // namespace
