//===- Backend.cpp - The CPU's part of the pipeline -----------------------===//

#include "Codegen/Backend.h"

#include "Codegen/CPU/MatmulBlocking.h"
#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tuning.h"
#include "Conversion/Exec/Passes.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

using namespace mlir;

namespace treadle::codegen::cpu {
namespace {

struct CpuBackend : Backend {
  using Backend::Backend;

  void addSimplifyPasses(OpPassManager &passes) const override {
    passes.addPass(createLowerCollectivesPass());
  }

  void addLayoutPasses(OpPassManager &passes) const override {
    OpPassManager &functions = passes.nest<func::FuncOp>();
    bool multipliesBytes =
        findDotProduct(target, DotOperand::U8, DotOperand::S8) != nullptr;
    if (multipliesBytes)
      functions.addPass(createMultiplyBytesPass());
    functions.addPass(createChooseLayoutsPass(
        {.panelBytes = getPanelBytes(target),
         .pairsBf16 = findDotProduct(target, DotOperand::Bf16,
                                     DotOperand::Bf16) != nullptr,
         .groupsBytes = multipliesBytes}));
    functions.addPass(createAosToSoaPass());
    functions.addPass(createCallRoutinesPass());
    functions.addPass(createSplitScansPass());
    functions.addPass(createSplitScattersPass());
    functions.addPass(createSplitReductionsPass(kSplitReductions));
  }

  void addFusePasses(OpPassManager &passes) const override {
    OpPassManager &functions = passes.nest<func::FuncOp>();
    // Without the instruction, each FMA would be a call of the C library.
    if (target.hasFma)
      functions.addPass(createFuseMultiplyAddPass());
    functions.addPass(createFusePass());
    functions.addPass(createTileAndFusePass({target.l2Bytes}));
    functions.addPass(createSkipPaddingPass());
  }

  void addSchedulePasses(OpPassManager &passes) const override {
    passes.addNestedPass<func::FuncOp>(createDoubleBufferPass());
  }

  void addBufferPasses(OpPassManager &passes) const override {
    passes.addPass(createPlanBuffersPass({.arenaLimit = arenaLimit}));
  }

  void addKernelPasses(OpPassManager &passes) const override {
    passes.addPass(createEmitKernelsPass({/*targetCpu=*/"", forcedStrategies}));
  }

  void addDescribePasses(OpPassManager &passes) const override {
    passes.addPass(createDescribeExecutablePass());
  }
};

} // namespace

std::unique_ptr<Backend> createBackend(Target host) {
  return std::make_unique<CpuBackend>(std::move(host));
}

} // namespace treadle::codegen::cpu
