//===- Kernel.cpp - Choose how to build a fusion's kernels ----------------===//
//
// As on the CPU, every strategy is built and the cheapest is kept. The cost
// counts instructions and the memory sectors that a warp touches, so it finds
// the coalesced loops whatever views were fused. It depends on shapes alone,
// and so does the order of every sum.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

/// Parameters take at most 32,764 bytes.
static constexpr size_t kMaxTensors = 4000;
static constexpr int64_t kMaxBlocks = INT32_MAX;

static Strategies getAllStrategies(FusionOp fusion) {
  if (fusion.getTiles())
    return getTileStrategies(fusion);
  Operation *main = getMainOp(fusion);
  if (!main)
    return getLoopStrategies(fusion);
  return TypeSwitch<Operation *, Strategies>(main)
      .Case<ReduceOp, PartialReduceOp, ContractOp, DynamicUpdateSliceOp,
            ScatterOp, ScanOp, SortOp>(
          [&](auto op) { return getStrategies(fusion, op); })
      .Default([](Operation *) { return Strategies(); });
}

FailureOr<KernelSequence> cuda::buildKernels(FusionOp fusion) {
  if (failed(checkFusion(fusion)))
    return failure();
  if (size_t count = getTensors(fusion).size(); count > kMaxTensors)
    return emitError(fusion.getLoc(), "a CUDA kernel takes at most ")
           << kMaxTensors << " tensors, but this one needs " << count;
  std::optional<KernelSequence> best;
  for (const Strategy &strategy : getAllStrategies(fusion)) {
    KernelSequence trial;
    strategy(trial);
    if (!best || trial.cost < best->cost)
      best = std::move(trial);
  }
  if (!best)
    return emitError(fusion.getLoc(), "this fusion has no kernel for CUDA");
  for (const Kernel &kernel : best->kernels)
    if (kernel.grid.blocks > kMaxBlocks)
      return emitError(fusion.getLoc(), "a CUDA kernel has at most ")
             << kMaxBlocks << " blocks, but this one needs "
             << kernel.grid.blocks;
  return std::move(*best);
}
