//===- Backend.cpp - A GPU's part of the pipeline -------------------------===//

#include "Codegen/Backend.h"

#include "Codegen/CUDA/PTX.h"
#include "Codegen/CUDA/Passes.h"
#include "Codegen/CUDA/Tuning.h"
#include "Conversion/Exec/Passes.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

using namespace mlir;

namespace treadle::codegen::cuda {
namespace {

struct CudaBackend : Backend {
  using Backend::Backend;

  void addSimplifyPasses(OpPassManager &passes) const override {
    if (allowsTF32)
      passes.addNestedPass<func::FuncOp>(createAllowTF32Pass());
    // NCCL would round a sum of 16-bit floats after each member.
    passes.addPass(createLowerCollectivesPass({.widensHalves = true}));
  }

  void addLayoutPasses(OpPassManager &passes) const override {
    OpPassManager &functions = passes.nest<func::FuncOp>();
    functions.addPass(createChooseLayoutsPass({/*panelBytes=*/0}));
    // Attention copies ops, and all the copies must round alike.
    functions.addPass(createFuseMultiplyAddPass());
    functions.addPass(createFuseAttentionPass());
    functions.addPass(createPrepareMatmulsPass());
    functions.addPass(createSplitReductionsPass(kSplitReductions));
    functions.addPass(createSortScattersPass());
  }

  void addFusePasses(OpPassManager &passes) const override {
    OpPassManager &functions = passes.nest<func::FuncOp>();
    functions.addPass(createFusePass());
    functions.addPass(createTileAndFusePass());
    // The pipeline of a matmul copies its panels for a fixed number of steps.
    functions.addPass(createSkipPaddingPass({.endsSums = false}));
  }

  void addBufferPasses(OpPassManager &passes) const override {
    // To read a loop's condition, the host would have to wait for the GPU.
    passes.addPass(createPlanBuffersPass(
        {.usesTripCounts = true, .arenaLimit = arenaLimit}));
  }

  void addKernelPasses(OpPassManager &passes) const override {
    passes.addPass(createEmitKernelsPass({forcedStrategies}));
  }

  void addDescribePasses(OpPassManager &passes) const override {
    buildPTXPipeline(passes);
    passes.addPass(createDescribeExecutablePass());
  }
};

} // namespace

llvm::Expected<StringRef> chooseArchitecture(StringRef gpu) {
  auto getNumber = [](StringRef name) {
    unsigned number = 0;
    return name.consume_front("sm_") && !name.getAsInteger(10, number) ? number
                                                                       : 0;
  };
  if (gpu.empty())
    return kArchitectures[0];
  for (StringRef known : llvm::reverse(kArchitectures))
    if (getNumber(known) <= getNumber(gpu))
      return known;
  return llvm::createStringError("expected a GPU of " + kArchitectures[0] +
                                 " or later, but got '" + gpu + "'");
}

std::unique_ptr<Backend> createBackend(Target host) {
  return std::make_unique<CudaBackend>(std::move(host));
}

} // namespace treadle::codegen::cuda
