//===- LoopKernel.cpp - Kernels that are one loop nest --------------------===//

#include "Codegen/CPU/Kernel.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Whether the plan's rows would be long enough without its first dimension.
static bool collapsesNeedlessly(VectorPlan plan, ArrayRef<int64_t> shape) {
  return ++plan.first < plan.last &&
         plan.getExtent(shape) >= kMinTransposedRowVectors * plan.lanes;
}

/// Computes vectors by `plan`, and transposes a square of them in registers
/// before storing it. Both the loads and the stores of a transpose are then
/// contiguous.
static LogicalResult buildTransposed(KernelBuilder &builder,
                                     ArrayRef<int64_t> shape, VectorPlan plan) {
  if (failed(builder.rejectTiles()))
    return failure();
  size_t dim = plan.first;
  int64_t lanes = plan.lanes, numRows = plan.getExtent(shape);
  SmallVector<int64_t> matrices = plan.collapse(shape, numRows);
  VectorPlan inner{dim + 1, matrices.size(), lanes};
  while (collapsesNeedlessly(inner, matrices))
    ++inner.first;
  int64_t numColumns = inner.getExtent(matrices);
  SmallVector<int64_t> squares =
      inner.collapse(matrices, llvm::divideCeilSigned(numColumns, lanes));
  squares[dim] = llvm::divideCeilSigned(numRows, lanes);

  Indices extents = builder.readExtents(shape);
  Indices rows = plan.collapse(shape, extents);
  if (plan.crossesPadding(extents) || inner.crossesPadding(rows))
    return builder.reject("would have vectors that run across the padding");

  SmallVector<Buffer> computed;
  for (Value output : builder.getOutputs())
    computed.push_back(
        builder.allocateStack(getScalarType(output.getType()), lanes * lanes));

  builder.forEachIndex(
      squares,
      [&](ArrayRef<Index> square) {
        auto getIndex = [&](const Index &row, const Index &column) {
          return plan.expand(shape, inner.expand(matrices, square, column),
                             row);
        };
        Index firstRow = square[dim] * lanes;
        Index firstColumn = square.back() * lanes;
        auto compute = [&](const Index &column) {
          builder.atVector(square[dim], numRows, lanes, [&](const Index &row) {
            Indices index = getIndex(row, firstColumn + column);
            for (auto [output, buffer] :
                 llvm::zip(builder.getOutputs(), computed))
              buffer.store(builder, column * lanes + Index::lane(lanes),
                           builder.readAligned(output, index, shape));
          });
        };
        builder.loop(builder.min(lanes, numColumns - firstColumn), compute);

        for (const Buffer &buffer : computed)
          builder.transposeSquare(buffer, lanes, buffer, 0, lanes);
        auto store = [&](const Index &row) {
          builder.atVector(
              square.back(), numColumns, lanes, [&](const Index &column) {
                Index position =
                    linearize(getIndex(firstRow + row, column), shape);
                for (auto [result, buffer] : llvm::enumerate(computed))
                  builder.getResultBuffers()[result].store(
                      builder, position,
                      buffer.load(builder, row * lanes + Index::lane(lanes)));
              });
        };
        builder.loop(builder.min(lanes, numRows - firstRow), store);
      },
      inner.collapse(matrices, rows));
  return success();
}

/// Whether each element depends only on scalars and on the elements at its own
/// position.
static bool isPointwise(FusionOp fusion) {
  return llvm::all_of(fusion.getBody().getOps(), [](Operation &op) {
    return isa<ElementwiseOpInterface, ConstantOp, YieldOp>(op) ||
           (isa<BroadcastOp>(op) && getNumElements(op.getOperand(0)) == 1);
  });
}

/// Unrolls an expensive loop, by giving its vectors two registers each.
static int64_t getLoopLanes(const Strategies &strategies) {
  FusionOp fusion = strategies.fusion;
  int64_t cost = 0;
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>())
    cost += op.getIndexing().cost;
  if (cost < kMinUnrolledCost ||
      getNumElements(fusion.getResult(0)) < kMinUnrolledWork / cost ||
      (cost < kMinLongChainCost && !isPointwise(fusion)))
    return strategies.lanes;
  return strategies.lanes * 2;
}

/// Plans that do more in each step than the native ones, and take longer to
/// compile.
static SmallVector<VectorPlan> getWidePlans(const Strategies &strategies,
                                            ArrayRef<int64_t> shape,
                                            ArrayRef<VectorPlan> native) {
  SmallVector<VectorPlan> plans;
  int64_t packed = strategies.packedLanes;
  for (VectorPlan plan : native) {
    int64_t extent = plan.getExtent(shape);
    if (plan.last != shape.size() || plan.first == plan.last)
      continue;
    if (packed > plan.lanes && extent >= packed)
      plans.push_back({plan.first, plan.last, packed});
    int64_t row = extent / shape[plan.first];
    int64_t lanes = std::clamp(kPeriodicLanes, strategies.lanes, packed);
    int64_t period = row / std::gcd(row, lanes);
    if (period > 1 && period <= kMaxPeriod && extent >= lanes * period)
      plans.push_back({plan.first, plan.last, lanes, period});
  }
  return plans;
}

/// Plans that fill a vector exactly with several short outer dimensions.
static SmallVector<VectorPlan> getJoinedPlans(ArrayRef<int64_t> shape,
                                              int64_t lanes) {
  SmallVector<VectorPlan> plans;
  for (size_t first : llvm::seq(shape.size())) {
    VectorPlan plan{first, first + 1, lanes};
    while (plan.last < shape.size() && plan.getExtent(shape) < lanes)
      ++plan.last;
    if (shape[first] > 1 && plan.last > first + 1 && plan.last < shape.size() &&
        plan.getExtent(shape) == lanes)
      plans.push_back(plan);
  }
  return plans;
}

void cpu::addLoopStrategies(Strategies &strategies) {
  ArrayRef<int64_t> shape = getShape(strategies.fusion->getResult(0));
  SmallVector<VectorPlan> plans =
      getVectorPlans(shape, getLoopLanes(strategies));
  // A pointwise fusion is best as one long row, so no other plan is tried.
  if (!strategies.options.strips.isInner() && isPointwise(strategies.fusion) &&
      !strategies.extents.isAnyLimited())
    plans = {*llvm::max_element(plans, [&](VectorPlan lhs, VectorPlan rhs) {
      return lhs.getExtent(shape) < rhs.getExtent(shape);
    })};
  FusionOp fusion = strategies.fusion;
  bool isLargeTranspose =
      !fusion.getBody().getOps<TransposeOp>().empty() &&
      getByteSize(fusion.getResult(0)) > strategies.target.l2Bytes / 2;
  if (isLargeTranspose)
    llvm::erase_if(plans, [&](VectorPlan plan) {
      return collapsesNeedlessly(plan, shape);
    });
  auto addLoop = [&](VectorPlan plan, bool isWide) {
    strategies.add("loop", [=](KernelBuilder &builder) {
      if (isLargeTranspose)
        builder.chargeCacheLines();
      LogicalResult built = builder.forEachVector(
          shape, plan,
          [&](ArrayRef<Index> index) { builder.storeOutputs(index, shape); },
          builder.readExtents(shape));
      if (int64_t extent = plan.getExtent(shape); extent % plan.lanes != 0) {
        int64_t numRows =
            llvm::product_of(shape) / extent / builder.getStrips().count();
        builder.addCost(kRaggedRowCost * static_cast<double>(numRows));
      }
      if (!isWide)
        return built;
      builder.addCost(kWidePenalty * builder.getCost());
      // LLVM gathers narrow elements with code for each lane.
      return plan.period == 1 && builder.hasGather()
                 ? builder.reject("would gather too many narrow elements")
                 : built;
    });
  };
  auto addTransposed = [&](VectorPlan plan) {
    strategies.add("loop-transposed", [=](KernelBuilder &builder) {
      if (isLargeTranspose)
        builder.chargeCacheLines();
      return buildTransposed(builder, shape, plan);
    });
  };
  if (llvm::product_of(shape) >= kMinWideElements)
    for (VectorPlan plan : getWidePlans(strategies, shape, plans))
      addLoop(plan, /*isWide=*/true);
  for (VectorPlan plan : plans) {
    addLoop(plan, /*isWide=*/false);
    if (plan.last != shape.size() && plan.lanes >= kMinTransposedLanes)
      addTransposed(plan);
  }
  if (isLargeTranspose)
    for (VectorPlan plan : getJoinedPlans(shape, strategies.lanes))
      addTransposed(plan);
}
