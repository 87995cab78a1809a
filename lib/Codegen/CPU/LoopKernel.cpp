//===- LoopKernel.cpp - Kernels that are one loop nest --------------------===//

#include "Codegen/CPU/Kernel.h"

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
  bool isUnrolled = !strategies.target.hasMaskRegisters &&
                    cost >= kMinUnrolledCost &&
                    getNumElements(fusion.getResult(0)) >= kMinUnrolledElements;
  return isUnrolled ? 2 * strategies.lanes : strategies.lanes;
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
  for (VectorPlan plan : plans) {
    strategies.add("loop", [=](KernelBuilder &builder) {
      return builder.forEachVector(shape, plan, [&](ArrayRef<Index> index) {
        builder.storeOutputs(index, shape);
      });
    });
    if (plan.last != shape.size() && plan.lanes >= kMinTransposedLanes)
      strategies.add("loop-transposed", [=](KernelBuilder &builder) {
        return buildTransposed(builder, shape, plan.first, plan.lanes);
      });
  }
}
