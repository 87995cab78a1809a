//===- LoopKernel.cpp - Kernels that are one loop nest --------------------===//

#include "Codegen/CPU/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

/// Computes vectors along `dim` and transposes them a tile at a time, so that
/// both the loads and the stores of a transpose are contiguous.
static void buildTransposed(KernelBuilder &builder, ArrayRef<int64_t> shape,
                            size_t dim, int64_t lanes) {
  if (builder.getNumTiles() != 1)
    return builder.reject();
  VectorPlan inner{dim + 1, shape.size(), lanes};
  int64_t numRows = shape[dim];
  int64_t numColumns = inner.getExtent(shape);
  SmallVector<int64_t> tiles =
      inner.collapse(shape, llvm::divideCeilSigned(numColumns, lanes));
  tiles[dim] = llvm::divideCeilSigned(numRows, lanes);

  SmallVector<Buffer> computed;
  for (Value output : builder.getOutputs())
    computed.push_back(
        builder.allocateStack(getScalarType(output.getType()), lanes * lanes));

  builder.forEachIndex(tiles, [&](ArrayRef<Index> tile) {
    auto getIndex = [&](const Index &row, const Index &column) {
      Indices index = inner.expand(shape, tile, column);
      index[dim] = row;
      return index;
    };
    Index firstRow = tile[dim] * lanes;
    Index firstColumn = tile.back() * lanes;
    auto compute = [&](const Index &column) {
      builder.atVector(tile[dim], numRows, lanes, [&](const Index &row) {
        Indices index = getIndex(row, firstColumn + column);
        for (auto [output, buffer] : llvm::zip(builder.getOutputs(), computed))
          buffer.store(builder, column * lanes + Index::lane(lanes),
                       builder.readAligned(output, index, shape));
      });
    };
    builder.loop(builder.min(lanes, numColumns - firstColumn), compute);

    for (const Buffer &buffer : computed)
      builder.transposeTile(buffer, lanes, buffer, 0, lanes);
    auto store = [&](const Index &row) {
      builder.atVector(
          tile.back(), numColumns, lanes, [&](const Index &column) {
            Index position = linearize(getIndex(firstRow + row, column), shape);
            for (auto [result, buffer] : llvm::enumerate(computed))
              builder.getResultBuffers()[result].store(
                  builder, position,
                  buffer.load(builder, row * lanes + Index::lane(lanes)));
          });
    };
    builder.loop(builder.min(lanes, numRows - firstRow), store);
  });
}

/// Whether each element depends only on those at its own position, and scalars.
static bool isPointwise(FusionOp fusion) {
  return llvm::all_of(fusion.getBody().getOps(), [](Operation &op) {
    return isa<ElementwiseOpInterface, ConstantOp, YieldOp>(op) ||
           (isa<BroadcastOp>(op) && getNumElements(op.getOperand(0)) == 1);
  });
}

Strategies cpu::getLoopStrategies(FusionOp fusion, int64_t lanes,
                                  const StageOptions &stage) {
  ArrayRef<int64_t> shape = getShape(fusion.getResult(0));
  SmallVector<VectorPlan> plans = getVectorPlans(shape, lanes);
  // One long row is then best, and trying the others would only take time.
  if (stage.tiles == 1 && isPointwise(fusion))
    plans = {*llvm::max_element(plans, [&](VectorPlan lhs, VectorPlan rhs) {
      return lhs.getExtent(shape) < rhs.getExtent(shape);
    })};
  Strategies strategies;
  for (VectorPlan plan : plans) {
    strategies.emplace_back([=](KernelBuilder &builder) {
      builder.forEachVector(shape, plan, [&](ArrayRef<Index> index) {
        builder.storeOutputs(index, shape);
      });
    });
    if (plan.last != shape.size() && plan.lanes >= 4)
      strategies.emplace_back([=](KernelBuilder &builder) {
        buildTransposed(builder, shape, plan.first, plan.lanes);
      });
  }
  return strategies;
}
