//===- Kernel.cpp - Choose how to build a fusion's kernel -----------------===//
//
// Building the IR costs a hundredth of compiling it, so every strategy is built
// and its instructions counted. No rule has to foresee what a fused reshape or
// transpose does to the strides.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Kernel.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// The instructions below which waking a second thread does not pay.
static constexpr double kMinParallelCost = 20000;
/// The cost of an element, and their number, from which vectors are paired.
static constexpr int64_t kMinPairedCost = 128, kMinPairedElements = 1 << 16;

/// A long formula fills the processor's window before the next trip can start,
/// and then waits on itself. Two registers to a vector give it two chains.
static int64_t getLoopLanes(FusionOp fusion, int64_t lanes,
                            const Target &target) {
  int64_t cost = 0;
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>())
    cost += op.getIndexing().cost;
  bool isPaired = !target.hasMaskRegisters && cost >= kMinPairedCost &&
                  getNumElements(fusion.getResult(0)) >= kMinPairedElements;
  return isPaired ? 2 * lanes : lanes;
}

FailureOr<Kernel> cpu::buildKernel(FusionOp fusion, const Target &target,
                                   const StageOptions &stage) {
  IndexingOpInterface main = getMainOp(fusion);
  if (failed(checkFusion(fusion)))
    return failure();
  int64_t lanes = getNativeLanes(fusion, target);
  Strategies strategies =
      !main ? getLoopStrategies(fusion, getLoopLanes(fusion, lanes, target),
                                stage)
            : TypeSwitch<Operation *, Strategies>(main)
                  .Case<ReduceOp, PartialReduceOp, ContractOp,
                        DynamicUpdateSliceOp, ScatterOp, ScanOp, SortOp>(
                      [&](auto op) { return getStrategies(op, lanes); })
                  .Default([](Operation *) { return Strategies(); });
  if (strategies.empty())
    return main->emitOpError("has no kernel for the CPU");

  auto build = [&](const Strategy &strategy, bool isParallel) {
    Kernel kernel;
    KernelBuilder builder(kernel, fusion, target, isParallel, stage);
    strategy(builder);
    builder.create<LLVM::ReturnOp>(ValueRange());
    kernel.cost = builder.getCost();
    return kernel;
  };
  const Strategy *best = nullptr;
  Kernel kernel;
  for (const Strategy &strategy : strategies) {
    Kernel trial = build(strategy, /*isParallel=*/false);
    if (!best || trial.cost < kernel.cost) {
      best = &strategy;
      kernel = std::move(trial);
    }
  }
  if (stage.tiles == 1 && kernel.cost >= kMinParallelCost)
    return build(*best, /*isParallel=*/true);
  return kernel;
}
