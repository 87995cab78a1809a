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
  }

  void addBufferPasses(OpPassManager &passes) const override {
    // To read a loop's condition, the host would have to wait for the GPU.
    passes.addPass(createPlanBuffersPass({.usesTripCounts = true}));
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

std::unique_ptr<Backend> createBackend(Target host) {
  host.gpu = kArchitectures[0];
  return std::make_unique<CudaBackend>(std::move(host));
}

} // namespace treadle::codegen::cuda
