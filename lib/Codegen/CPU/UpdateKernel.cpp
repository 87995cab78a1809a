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

/// How many windows ahead the rows that lie at random places are fetched.
static constexpr int64_t kWindowsAhead = 24;

/// Runs its argument for each vector of a window that this thread has.
using WindowLoop = function_ref<void(function_ref<void(ArrayRef<Index>)>)>;

static void applyWindow(KernelBuilder &builder, ScatterIndexing &scatter,
                        ArrayRef<Index> batch, WindowLoop forEachVector) {
  auto visit = [&](ArrayRef<Index> at, bool isAhead) {
    ScatterIndexing::Conditions fits;
    Indices start = scatter.readStart(builder, at, fits);
    builder.when(fits, [&] {
      forEachVector([&](ArrayRef<Index> window) {
        if (!isAhead)
          return scatter.update(builder, start, at, window);
        builder.prefetchReads([&] {
          scatter.combine(builder,
                          builder.loadEach(builder.getResultBuffers(),
                                           scatter.locate(start, window)),
                          at, window);
        });
      });
    });
  };
  Value result = scatter.op.getResult(0);
  int64_t count = llvm::product_of(scatter.batchShape);
  if (count > kWindowsAhead &&
      getByteSize(result) > builder.getTarget().l2Bytes &&
      llvm::product_of(scatter.windowShape) *
              getElementBytes(result.getType()) >=
          kCacheLineBytes) {
    Index ahead = linearize(batch, scatter.batchShape) + kWindowsAhead;
    visit(delinearize(builder.min(ahead, count - 1), scatter.batchShape),
          /*isAhead=*/true);
  }
  visit(batch, /*isAhead=*/false);
}

/// Applies the windows one after another, so that the result does not depend on
/// the threads even where they overlap. Threads share independent batches.
static void buildScatter(KernelBuilder &builder, ScatterIndexing scatter,
                         VectorPlan plan) {
  auto buildWindow = [&](ArrayRef<Index> batch) {
    applyWindow(builder, scatter, batch, [&](auto body) {
      builder.loopOverVectors(scatter.windowShape, plan, body);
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
    applyWindow(builder, scatter, batch, [&](auto body) {
      builder.loop(first, last, {}, [&](const Index &number, ValueRange) {
        builder.atVector(number, extent, plan.lanes,
                         [&](const Index &position) {
                           body(delinearize(position, scatter.windowShape));
                         });
        return ElementBuilder::Elements();
      });
    });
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
