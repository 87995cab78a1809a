//===- UpdateKernel.cpp - Kernels that change part of a tensor in place ---===//

#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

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

/// Processors fetch ahead within a page, so threads should not write to one.
static constexpr int64_t kPageBytes = 4096;
/// Each part of the result takes a pass over the indices, which must be paid
/// for by that many bytes of each window.
static constexpr int64_t kMaxParts = 8, kMinBytesPerPass = 128;
static constexpr int64_t kWindowsPerList = 2048;

/// How many windows ahead the rows that lie at random places are fetched.
static constexpr int64_t kWindowsAhead = 24;

/// Runs its argument for each vector of a window that this thread has.
using WindowLoop = function_ref<void(function_ref<void(ArrayRef<Index>)>)>;

static int64_t getWindowBytes(ScatterIndexing &scatter) {
  return llvm::product_of(scatter.windowShape) *
         getElementBytes(scatter.op.getResult(0).getType());
}

/// `getAhead` gives the number of a later window, if it is not by position.
static void applyWindow(KernelBuilder &builder, ScatterIndexing &scatter,
                        ArrayRef<Index> batch, WindowLoop forEachVector,
                        function_ref<Index()> getAhead = nullptr) {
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
      getWindowBytes(scatter) >= kCacheLineBytes) {
    Index ahead =
        getAhead
            ? getAhead()
            : builder.min(linearize(batch, scatter.batchShape) + kWindowsAhead,
                          count - 1);
    visit(delinearize(ahead, scatter.batchShape), /*isAhead=*/true);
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

/// Into how many parts the result can be cut, for that many bytes of a window
/// each. That needs windows that either coincide or do not meet.
static int64_t countParts(ScatterIndexing &scatter, int64_t bytesPerPart) {
  bool isFixed = llvm::all_of(scatter.op.getIndexMap(), [&](int64_t dim) {
    return scatter.extents[dim] == 1;
  });
  if (!isFixed || scatter.countIndependentDims() != 0)
    return 1;
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
      getWindowBytes(scatter) / bytesPerPart, 1, kMaxParts)));
}

/// The same where the pages of the result are dealt out to the threads. Each
/// lists the windows that start in its own, as a branch would be mispredicted.
static void buildScatterByPages(KernelBuilder &builder, ScatterIndexing scatter,
                                VectorPlan plan) {
  int64_t count = llvm::product_of(scatter.batchShape);
  int64_t parts = countParts(scatter, kMinBytesPerPass);
  int64_t page =
      kPageBytes / getElementBytes(scatter.op.getResult(0).getType());
  auto [begin, end] = builder.shareUnits(parts);
  Type i64 = builder.getOpBuilder().getI64Type();
  Buffer list = builder.allocateScratch(i64, kWindowsPerList);
  auto append = [&](const Index &number, ValueRange length) {
    ScatterIndexing::Conditions isOwn;
    Indices start = scatter.readStart(
        builder, delinearize(number, scatter.batchShape), isOwn);
    Index part = linearize(start, scatter.inputShape).floorDiv(page).mod(parts);
    isOwn.append({{part - begin, 0, parts}, {end - 1 - part, 0, parts}});
    list.store(builder, builder.variable(length[0], 0, kWindowsPerList - 1),
               builder.materialize(number));
    return ElementBuilder::Elements{builder.create<arith::AddIOp>(
        length[0], builder.create<arith::ExtUIOp>(i64, builder.test(isOwn)))};
  };
  auto readList = [&](const Index &position) {
    return builder.variable(list.load(builder, position), 0, count - 1);
  };
  builder.loop(
      llvm::divideCeilSigned(count, kWindowsPerList), [&](const Index &round) {
        Index first = round * kWindowsPerList;
        Index last = builder.min(first + kWindowsPerList, count);
        Index length = builder.variable(
            builder.loop(first, last, builder.zero(i64), append).front(), 0,
            kWindowsPerList);
        builder.loop(length, [&](const Index &position) {
          applyWindow(
              builder, scatter,
              delinearize(readList(position), scatter.batchShape),
              [&](auto body) {
                builder.loopOverVectors(scatter.windowShape, plan, body);
              },
              [&] {
                return readList(
                    builder.min(position + kWindowsAhead, length - 1));
              });
        });
      });
}

/// The same where threads share the columns. The plan is of a whole window.
static void buildScatterByColumns(KernelBuilder &builder,
                                  ScatterIndexing scatter, VectorPlan plan) {
  int64_t extent = plan.getExtent(scatter.windowShape);
  int64_t numVectors = llvm::divideCeilSigned(extent, plan.lanes);
  int64_t columns = countParts(scatter, kPageBytes);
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
    bool isWhole = plan.getExtent(scatter.windowShape) ==
                   llvm::product_of(scatter.windowShape);
    auto *build = buildScatter;
    if (isWhole && countParts(scatter, kPageBytes) > 1)
      build = buildScatterByColumns;
    else if (countParts(scatter, kMinBytesPerPass) > 1 &&
             llvm::product_of(scatter.batchShape) > kWindowsAhead)
      build = buildScatterByPages;
    strategies.emplace_back(
        [=](KernelBuilder &builder) { build(builder, scatter, plan); });
  }
  return strategies;
}
