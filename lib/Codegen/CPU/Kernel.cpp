//===- Kernel.cpp - Choose how to build a fusion's kernel -----------------===//

#include "Codegen/CPU/Kernel.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

namespace {
template <typename Op>
struct CpuKernelModel
    : CpuKernelOpInterface::ExternalModel<CpuKernelModel<Op>, Op> {
  /// Our ops need all of KernelBuilder, which only our own list offers.
  void addCpuStrategies(Operation *op, KernelStrategies &list) const {
    if (auto *strategies = dynamic_cast<Strategies *>(&list))
      addStrategies(*strategies, cast<Op>(op));
  }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext *context, TreadleDialect *) {
  (Ops::template attachInterface<CpuKernelModel<Ops>>(*context), ...);
}

void cpu::registerKernelModels(DialectRegistry &registry) {
  registry.addExtension(
      &attachModels<ContractOp, DynamicUpdateSliceOp, PartialReduceOp, ReduceOp,
                    ScanOp, ScatterOp, SortOp>);
}

static void addStrategiesOf(Operation *op, KernelStrategies &strategies) {
  if (auto supplier = dyn_cast<CpuKernelOpInterface>(op))
    supplier.addCpuStrategies(strategies);
}

LogicalResult cpu::checkStrategyNames(Operation *root,
                                      ForcedStrategies forced) {
  return codegen::checkStrategyNames(root, forced, kStrategyNames,
                                     addStrategiesOf);
}

int64_t cpu::countLanes(FusionOp fusion, const Target &target,
                        int64_t minIntegerBytes) {
  int64_t widest = minIntegerBytes;
  fusion.getBody().walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (getNumElements(operand) > 1)
        widest = std::max<int64_t>(
            {widest, getElementBytes(operand.getType()),
             isa<FloatType>(getElementTypeOrSelf(operand)) ? 4 : 1});
  });
  return target.vectorBytes / widest;
}

Strategies::Strategies(FusionOp fusion, const Target &target,
                       const KernelOptions &options)
    : StrategyList(fusion), target(target), options(options), extents(fusion),
      lanes(countLanes(fusion, target, /*minIntegerBytes=*/4)),
      packedLanes(countLanes(fusion, target, /*minIntegerBytes=*/1)) {}

void Strategies::addParallelLoop(StringRef name, ArrayRef<int64_t> shape,
                                 Body body) {
  add(name, [=, this, sizes = llvm::to_vector(shape)](KernelBuilder &builder) {
    return builder.buildParallelLoop(fusion, sizes, body);
  });
}

/// The mean of its time on the smallest and on a large machine.
static double getParallelCost(const Kernel &kernel) {
  auto getTime = [&](int64_t threads) {
    auto busy = static_cast<double>(
        std::clamp<int64_t>(kernel.possibleUnits, 1, threads));
    return std::min(kernel.instructions,
                    kernel.instructions / busy + kMinParallelCost / 2);
  };
  return (getTime(2) + getTime(kManyThreads)) / 2;
}

FailureOr<Kernel> cpu::buildKernel(FusionOp fusion, const Target &target,
                                   ForcedStrategies forced,
                                   const KernelOptions &options) {
  if (failed(checkFusion(fusion)))
    return failure();
  Strategies strategies(fusion, target, options);
  Operation *anchor = getAnchorOp(fusion);
  if (anchor)
    addStrategiesOf(anchor, strategies);
  else
    addLoopStrategies(strategies);

  // Strategies are compared as serial code, by what they would take on threads.
  // Only the winner is built again with work units, if it is large enough.
  bool isInner = options.strips.isInner(), isParallel = false;
  auto build = [&](const Strategies::Strategy &strategy, Kernel &kernel) {
    KernelBuilder builder(kernel, fusion, target, isParallel, options);
    LogicalResult built = strategy.build(builder);
    builder.create<LLVM::ReturnOp>(ValueRange());
    kernel.instructions = builder.getCost();
    kernel.cost = isInner ? kernel.instructions : getParallelCost(kernel);
    return built;
  };
  auto best =
      strategies.choose(anchor ? anchor : fusion, "the CPU", forced, build);
  if (failed(best))
    return failure();
  auto &[serial, strategy] = *best;
  isParallel = !isInner && serial.instructions >= kMinParallelCost;
  Kernel parallel;
  parallel.strategy = serial.strategy;
  if (!isParallel || failed(build(*strategy, parallel)))
    return std::move(serial);
  // Loops over parts of a block are counted at their longest, which is far too
  // much.
  if (parallel.unitsPerBlock > 1)
    parallel.instructions = serial.instructions;
  return std::move(parallel);
}
