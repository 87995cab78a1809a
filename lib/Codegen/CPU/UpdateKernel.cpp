//===- UpdateKernel.cpp - Kernels that change part of a tensor in place ---===//

#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::cpu;

Strategies cpu::getStrategies(DynamicUpdateSliceOp op, int64_t lanes) {
  ArrayRef<int64_t> part = getShape(op.getUpdate());
  if (llvm::is_contained(part, 0))
    return {[](KernelBuilder &) {}};
  Strategies strategies;
  for (VectorPlan plan : getVectorPlans(part, lanes))
    strategies.emplace_back([=](KernelBuilder &builder) {
      builder.forEachVector(part, plan, [&](ArrayRef<Index> index) {
        buildUpdate(builder, op, index);
      });
    });
  return strategies;
}

/// Processors fetch lines in pairs, so threads should not share one.
static constexpr int64_t kMinColumnBytes = 2 * kCacheLineBytes;
/// Each piece of the windows takes a pass over the indices.
static constexpr int64_t kMaxWindowColumns = 8;

/// Applies the windows one after another, so that the result does not depend on
/// the threads even where they overlap. Threads share independent batches.
static void buildScatter(KernelBuilder &builder, ScatterIndexing scatter,
                         VectorPlan plan) {
  auto buildWindow = [&](ArrayRef<Index> batch) {
    ScatterIndexing::Conditions fits;
    Indices start = scatter.readStart(builder, batch, fits);
    builder.when(fits, [&] {
      builder.loopOverVectors(scatter.windowShape, plan,
                              [&](ArrayRef<Index> window) {
                                scatter.update(builder, start, batch, window);
                              });
    });
  };
  size_t numIndependent = scatter.countIndependentDims();
  ArrayRef<int64_t> shape = scatter.batchShape;
  builder.forEachIndex(shape.take_front(numIndependent),
                       [&](ArrayRef<Index> outer) {
                         builder.loops(shape.drop_front(numIndependent),
                                       [&](ArrayRef<Index> inner) {
                                         Indices batch(outer);
                                         llvm::append_range(batch, inner);
                                         buildWindow(batch);
                                       });
                       });
}

/// Into how many columns the windows can be cut, which no two windows cross.
static int64_t countColumns(ScatterIndexing &scatter) {
  bool isFixed = llvm::all_of(scatter.op.getIndexMap(), [&](int64_t dim) {
    return scatter.extents[dim] == 1;
  });
  if (!isFixed || scatter.countIndependentDims() != 0)
    return 1;
  int64_t bytes = llvm::product_of(scatter.windowShape) *
                  getElementBytes(scatter.op.getResult(0).getType());
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(bytes / kMinColumnBytes, 1, kMaxWindowColumns)));
}

/// The same where threads share the columns. The plan is of a whole window.
static void buildScatterByColumns(KernelBuilder &builder,
                                  ScatterIndexing scatter, VectorPlan plan) {
  int64_t extent = plan.getExtent(scatter.windowShape);
  int64_t numVectors = llvm::divideCeilSigned(extent, plan.lanes);
  int64_t columns = countColumns(scatter);
  auto [begin, end] = builder.shareUnits(columns);
  Index first = (begin * numVectors).floorDiv(columns);
  Index last = (end * numVectors).floorDiv(columns);
  builder.loops(scatter.batchShape, [&](ArrayRef<Index> batch) {
    ScatterIndexing::Conditions fits;
    Indices start = scatter.readStart(builder, batch, fits);
    auto buildVector = [&](const Index &number, ValueRange) {
      builder.atVector(number, extent, plan.lanes, [&](const Index &position) {
        scatter.update(builder, start, batch,
                       delinearize(position, scatter.windowShape));
      });
      return ElementBuilder::Elements();
    };
    builder.when(fits, [&] { builder.loop(first, last, {}, buildVector); });
  });
}

Strategies cpu::getStrategies(ScatterOp op, int64_t lanes) {
  if (getNumElements(op.getUpdates().front()) == 0)
    return {[](KernelBuilder &) {}};
  ScatterIndexing scatter(op);
  Strategies strategies;
  for (VectorPlan plan : getVectorPlans(scatter.windowShape, lanes)) {
    bool hasColumns =
        countColumns(scatter) > 1 && plan.getExtent(scatter.windowShape) ==
                                         llvm::product_of(scatter.windowShape);
    strategies.emplace_back([=](KernelBuilder &builder) {
      (hasColumns ? buildScatterByColumns : buildScatter)(builder, scatter,
                                                          plan);
    });
  }
  return strategies;
}
