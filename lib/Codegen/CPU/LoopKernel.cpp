//===- LoopKernel.cpp - Kernels that are one loop nest --------------------===//

#include "Codegen/CPU/Kernel.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Computes vectors along `dim`, and transposes a square of them in registers
/// before storing it. Both the loads and the stores of a transpose are then
/// contiguous.
static LogicalResult buildTransposed(KernelBuilder &builder,
                                     ArrayRef<int64_t> shape, size_t dim,
                                     int64_t lanes) {
  if (failed(builder.rejectTiles()))
    return failure();
  VectorPlan inner{dim + 1, shape.size(), lanes};
  int64_t numRows = shape[dim];
  int64_t numColumns = inner.getExtent(shape);
  SmallVector<int64_t> squares =
      inner.collapse(shape, llvm::divideCeilSigned(numColumns, lanes));
  squares[dim] = llvm::divideCeilSigned(numRows, lanes);

  SmallVector<Buffer> computed;
  for (Value output : builder.getOutputs())
    computed.push_back(
        builder.allocateStack(getScalarType(output.getType()), lanes * lanes));

  builder.forEachIndex(squares, [&](ArrayRef<Index> square) {
    auto getIndex = [&](const Index &row, const Index &column) {
      Indices index = inner.expand(shape, square, column);
      index[dim] = row;
      return index;
    };
    Index firstRow = square[dim] * lanes;
    Index firstColumn = square.back() * lanes;
    auto compute = [&](const Index &column) {
      builder.atVector(square[dim], numRows, lanes, [&](const Index &row) {
        Indices index = getIndex(row, firstColumn + column);
        for (auto [output, buffer] : llvm::zip(builder.getOutputs(), computed))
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
            Index position = linearize(getIndex(firstRow + row, column), shape);
            for (auto [result, buffer] : llvm::enumerate(computed))
              builder.getResultBuffers()[result].store(
                  builder, position,
                  buffer.load(builder, row * lanes + Index::lane(lanes)));
          });
    };
    builder.loop(builder.min(lanes, numRows - firstRow), store);
  });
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

/// Unrolls an expensive loop by 2, by giving its vectors two registers each.
static int64_t getLoopLanes(const Strategies &strategies) {
  FusionOp fusion = strategies.fusion;
  int64_t cost = 0;
  for (auto op : fusion.getBody().getOps<IndexingOpInterface>())
    cost += op.getIndexing().cost;
  bool isUnrolled = cost >= kMinUnrolledCost &&
                    getNumElements(fusion.getResult(0)) >= kMinUnrolledElements;
  return isUnrolled ? 2 * strategies.lanes : strategies.lanes;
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

void cpu::addLoopStrategies(Strategies &strategies) {
  ArrayRef<int64_t> shape = getShape(strategies.fusion->getResult(0));
  SmallVector<VectorPlan> plans =
      getVectorPlans(shape, getLoopLanes(strategies));
  // A pointwise fusion is best as one long row, so no other plan is tried.
  if (strategies.options.tiles == 1 && isPointwise(strategies.fusion))
    plans = {*llvm::max_element(plans, [&](VectorPlan lhs, VectorPlan rhs) {
      return lhs.getExtent(shape) < rhs.getExtent(shape);
    })};
  auto addLoop = [&](VectorPlan plan, bool isWide) {
    strategies.add("loop", [=](KernelBuilder &builder) {
      LogicalResult built =
          builder.forEachVector(shape, plan, [&](ArrayRef<Index> index) {
            builder.storeOutputs(index, shape);
          });
      if (int64_t extent = plan.getExtent(shape); extent % plan.lanes != 0) {
        int64_t numRows =
            llvm::product_of(shape) / extent / builder.getNumTiles();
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
  if (llvm::product_of(shape) >= kMinWideElements)
    for (VectorPlan plan : getWidePlans(strategies, shape, plans))
      addLoop(plan, /*isWide=*/true);
  for (VectorPlan plan : plans) {
    addLoop(plan, /*isWide=*/false);
    if (plan.last != shape.size() && plan.lanes >= kMinTransposedLanes)
      strategies.add("loop-transposed", [=](KernelBuilder &builder) {
        return buildTransposed(builder, shape, plan.first, plan.lanes);
      });
  }
}
