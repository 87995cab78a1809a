//===- Kernel.cpp - Choose how to build a fusion's kernels ----------------===//
//
// The cost of a strategy counts its instructions and the memory sectors that a
// warp touches, so the cheapest has coalesced accesses whatever views were
// fused. The cost does not depend on the GPU, and so neither does the order of
// any sum.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"

#include "Codegen/CUDA/Attention.h"
#include "Codegen/LoopNest.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

namespace {
template <typename Op>
struct CudaKernelModel
    : CudaKernelOpInterface::ExternalModel<CudaKernelModel<Op>, Op> {
  /// Our ops need all of KernelBuilder, which only our own list offers.
  void addCudaStrategies(Operation *op, KernelStrategies &list) const {
    if (auto *strategies = dynamic_cast<Strategies *>(&list))
      addStrategies(*strategies, cast<Op>(op));
  }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext *context, TreadleDialect *) {
  (Ops::template attachInterface<CudaKernelModel<Ops>>(*context), ...);
}

void cuda::registerKernelModels(DialectRegistry &registry) {
  registry.addExtension(
      &attachModels<ContractOp, DynamicUpdateSliceOp, PartialReduceOp, ReduceOp,
                    ScanOp, ScatterOp, SortOp>);
}

static void addStrategiesOf(Operation *op, KernelStrategies &strategies) {
  if (auto supplier = dyn_cast<CudaKernelOpInterface>(op))
    supplier.addCudaStrategies(strategies);
}

LogicalResult cuda::checkStrategyNames(Operation *root,
                                       ForcedStrategies forced) {
  return codegen::checkStrategyNames(root, forced, kStrategyNames,
                                     addStrategiesOf);
}

void Strategies::addParallelLoop(StringRef name, ArrayRef<int64_t> shape,
                                 Body body) {
  int64_t count = llvm::product_of(shape);
  add(name, [=, this,
             sizes = llvm::to_vector(shape)](KernelSequence &sequence) {
    LogicalResult built = success();
    if (count == 0)
      return built;
    KernelBuilder builder(sequence, fusion, Grid::covering(count));
    builder.forEachThread(count, [&](const Index &thread) {
      auto allocate = [&](Type element, int64_t size) {
        Buffer all = builder.allocateScratch(element, count * size);
        return Buffer{all.getAddress(builder, thread * size), element, size};
      };
      built = buildLoopNest(builder, sequence, fusion, body,
                            delinearize(thread, sizes), allocate);
    });
    return built;
  });
}

static LogicalResult checkLaunchLimits(KernelSequence &sequence) {
  for (const Kernel &kernel : sequence.kernels) {
    if (kernel.sharedBytes > kMaxSharedBytes)
      return sequence.reject("needs " + Twine(kernel.sharedBytes) +
                             " bytes of shared memory, but a block has " +
                             Twine(kMaxSharedBytes));
    if (kernel.grid.blocks > kMaxBlocks)
      return sequence.reject("needs " + Twine(kernel.grid.blocks) +
                             " blocks, but a grid has at most " +
                             Twine(kMaxBlocks));
  }
  return success();
}

FailureOr<KernelSequence> cuda::buildKernels(FusionOp fusion,
                                             ForcedStrategies forced) {
  if (size_t count = getTensors(fusion).size(); count > kMaxTensors)
    return emitError(fusion.getLoc(), "a CUDA kernel takes at most ")
           << kMaxTensors << " tensors, but this one needs " << count;
  Strategies strategies(fusion);
  Operation *anchor = getAnchorOp(fusion);
  // Attention alone may have several anchor ops.
  if (std::optional<Attention> attention = Attention::match(fusion))
    addStrategies(strategies, *attention);
  else if (failed(checkFusion(fusion)))
    return failure();
  else if (fusion.getTiles())
    addTileStrategies(strategies);
  else if (anchor)
    addStrategiesOf(anchor, strategies);
  else
    addLoopStrategies(strategies);
  auto best = strategies.choose(
      anchor ? anchor : fusion, "CUDA", forced,
      [](const Strategies::Strategy &strategy, KernelSequence &sequence) {
        return success(succeeded(strategy.build(sequence)) &&
                       succeeded(checkLaunchLimits(sequence)));
      });
  if (failed(best))
    return failure();
  return std::move(best->first);
}
