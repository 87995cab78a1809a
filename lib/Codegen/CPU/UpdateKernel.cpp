//===- UpdateKernel.cpp - Kernels that change part of a tensor in place ---===//
//
// A scatter applies its windows one after another, so its result is the same
// for any number of threads, even where windows overlap. Its strategies differ
// in how they give each thread a part of the result that no other writes.
//
//===----------------------------------------------------------------------===//

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Kernel.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

void cpu::addStrategies(Strategies &strategies, DynamicUpdateSliceOp op) {
  ArrayRef<int64_t> part = getShape(op.getUpdate());
  if (llvm::is_contained(part, 0))
    return strategies.add("update-slice", [](KernelBuilder &) {});
  for (VectorPlan plan : getVectorPlans(part, strategies.lanes))
    strategies.add("update-slice", [=](KernelBuilder &builder) {
      return builder.forEachVector(part, plan, [&](ArrayRef<Index> index) {
        buildUpdate(builder, op, index);
      });
    });
}

/// Runs its argument for each vector of a window that this thread is to write.
using WindowLoop = function_ref<void(function_ref<void(ArrayRef<Index>)>)>;

static int64_t getWindowBytes(ScatterIndexing &scatter) {
  return llvm::product_of(scatter.windowShape) *
         getElementBytes(scatter.op.getResult(0).getType());
}

/// Applies the window of `batch`, and prefetches a later one if the result is
/// large. That one is kWindowsAhead further on, unless `getAhead` gives its
/// number.
static void applyWindow(KernelBuilder &builder, ScatterIndexing &scatter,
                        ArrayRef<Index> batch, WindowLoop forEachVector,
                        function_ref<Index()> getAhead = nullptr) {
  auto visit = [&](ArrayRef<Index> at, bool isAhead) {
    ScatterIndexing::Conditions fits;
    Indices start = scatter.readStart(builder, at, &fits);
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

/// Runs in parallel over the batching dimensions, whose windows cannot overlap,
/// and serially over the others.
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

/// The number of leading window dimensions that lie outside every indexed
/// dimension of the input, as the rows do in `x[:, indices] += updates`.
static size_t countOuterWindowDims(ScatterIndexing &scatter) {
  return llvm::count_if(scatter.windowInputDims, [&](int64_t dim) {
    return llvm::all_of(scatter.indexMap,
                        [&](int64_t indexed) { return dim < indexed; });
  });
}

/// For a scatter that writes single elements of each row. It runs in parallel
/// over the rows. In each, it computes a list of positions and updates with
/// vectors, so that the serial loop has only to apply them.
static void buildScatterElements(KernelBuilder &builder,
                                 ScatterIndexing scatter, int64_t lanes) {
  size_t numIndependent = scatter.countIndependentDims();
  ArrayRef<int64_t> meeting =
      ArrayRef(scatter.batchShape).drop_front(numIndependent);
  int64_t count = llvm::product_of(meeting);
  int64_t size = getNumElements(scatter.op.getResult(0));
  Type integer =
      builder.getOpBuilder().getIntegerType(llvm::isInt<32>(size) ? 32 : 64);
  Buffer positions = builder.allocateStack(integer, kElementsPerList);
  auto updates = llvm::map_to_vector(
      builder.getResultBuffers(), [&](const Buffer &result) {
        return builder.allocateStack(result.element, kElementsPerList);
      });

  auto list = [&](ArrayRef<Index> row, const Index &number, const Index &slot) {
    Indices batch(row.take_front(numIndependent));
    batch.append(delinearize(number, meeting));
    ArrayRef<Index> window = row.drop_front(numIndependent);
    ScatterIndexing::Conditions fits;
    Value position = builder.materializeNarrow(
        scatter.locate(scatter.readStart(builder, batch, &fits), window));
    positions.store(builder, slot,
                    builder.select(builder.test(fits),
                                   convertWidth(builder, position, integer),
                                   builder.constant(integer, -1)));
    builder.storeEach(updates, slot,
                      scatter.readUpdates(builder, batch, window));
  };
  auto apply = [&](const Index &slot) {
    Index position =
        builder.variable(positions.load(builder, slot), -1, size - 1);
    builder.when({{position, 0, size}}, [&] {
      ArrayRef<Buffer> results = builder.getResultBuffers();
      Elements current = builder.loadEach(results, position);
      builder.storeEach(results, position,
                        builder.combine(scatter.op.getBody(), current,
                                        builder.loadEach(updates, slot)));
    });
  };
  SmallVector<int64_t> rows(
      ArrayRef(scatter.batchShape).take_front(numIndependent));
  rows.append(scatter.windowShape);
  builder.forEachIndex(rows, [&](ArrayRef<Index> row) {
    builder.loop(llvm::divideCeilSigned(count, kElementsPerList),
                 [&](const Index &round) {
                   builder.forEachVectorOfBlock(
                       round * kElementsPerList, kElementsPerList, count, lanes,
                       [&](const Index &slot, const Index &number) {
                         list(row, number, slot);
                       });
                   builder.loop(builder.min(kElementsPerList,
                                            count - round * kElementsPerList),
                                apply);
                 });
  });
}

/// Whether threads can divide the result between them. That needs windows which
/// either coincide or are disjoint, and no batching dimension to divide
/// instead.
static bool canDivideResult(ScatterIndexing &scatter) {
  return scatter.countIndependentDims() == 0 &&
         llvm::all_of(scatter.op.getIndexMap(),
                      [&](int64_t dim) { return scatter.extents[dim] == 1; });
}

static int64_t countPageParts(ScatterIndexing &scatter) {
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
      getByteSize(scatter.op.getResult(0)) / kPageBytes, 1, kManyThreads)));
}

/// Deals the pages of the result out to the work units, round robin. Each
/// thread reads all the indices, and applies the windows that start in its own
/// pages. It first collects them in a list without branching, as that branch
/// would be mispredicted.
static void buildScatterByPages(KernelBuilder &builder,
                                ScatterIndexing &scatter, VectorPlan plan,
                                const Index &begin, const Index &end) {
  int64_t count = llvm::product_of(scatter.batchShape);
  int64_t parts = countPageParts(scatter);
  int64_t page =
      kPageBytes / getElementBytes(scatter.op.getResult(0).getType());
  Type i64 = builder.getOpBuilder().getI64Type();
  Buffer list = builder.allocateScratch(i64, kWindowsPerList);
  auto append = [&](const Index &number, ValueRange length) {
    ScatterIndexing::Conditions isOwn;
    Indices start = scatter.readStart(
        builder, delinearize(number, scatter.batchShape), &isOwn);
    Index part = linearize(start, scatter.inputShape).floorDiv(page).mod(parts);
    isOwn.append({{part - begin, 0, parts}, {end - 1 - part, 0, parts}});
    list.store(builder, builder.variable(length[0], 0, kWindowsPerList - 1),
               builder.materialize(number));
    return Elements{builder.create<arith::AddIOp>(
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

/// Gives each work unit the same range of columns of every window. `plan`
/// vectorises a whole window as one row.
static void buildScatterByColumns(KernelBuilder &builder,
                                  ScatterIndexing &scatter, VectorPlan plan,
                                  const Index &first, const Index &last) {
  int64_t extent = plan.getExtent(scatter.windowShape);
  builder.loops(scatter.batchShape, [&](ArrayRef<Index> batch) {
    applyWindow(builder, scatter, batch, [&](auto body) {
      builder.loop(first, last, {}, [&](const Index &number, ValueRange) {
        builder.atVector(number, extent, plan.lanes,
                         [&](const Index &position) {
                           body(delinearize(position, scatter.windowShape));
                         });
        return Elements();
      });
    });
  });
}

void cpu::addStrategies(Strategies &strategies, ScatterOp op) {
  if (getNumElements(op.getUpdates().front()) == 0)
    return strategies.add("scatter-in-order", [](KernelBuilder &) {});
  ScatterIndexing scatter(op);
  bool hasElements =
      llvm::product_of(ArrayRef(scatter.windowShape)
                           .drop_front(countOuterWindowDims(scatter))) == 1;
  bool prefersElements =
      hasElements && scatter.countMeetingWindows() >= kMinListedElements &&
      getNumElements(op.getUpdates().front()) >= kElementsPerList;
  if (hasElements)
    strategies.add(
        "scatter-elements",
        [=, lanes = strategies.lanes](KernelBuilder &builder) {
          buildScatterElements(builder, scatter, lanes);
        },
        prefersElements);
  for (VectorPlan plan :
       getVectorPlans(scatter.windowShape, strategies.lanes)) {
    auto addDivided = [&](StringRef name, auto *build, int64_t parts,
                          bool isPreferred) {
      strategies.add(
          name,
          [=](KernelBuilder &builder) mutable {
            builder.forEachBlock(
                {}, parts,
                [&](ArrayRef<Index>, const Index &begin, const Index &end) {
                  build(builder, scatter, plan, begin, end);
                });
          },
          isPreferred && !prefersElements);
    };
    // Costs cannot see how threads share cache lines, so the shape decides.
    int64_t extent = plan.getExtent(scatter.windowShape);
    int64_t bytes = canDivideResult(scatter) ? getWindowBytes(scatter) : 0;
    bool hasColumns = extent == llvm::product_of(scatter.windowShape) &&
                      bytes >= 2 * kPageBytes;
    bool hasPages =
        bytes >= kMinSharedWindowBytes && countPageParts(scatter) > 1;
    bool prefersPages = hasPages && !hasColumns &&
                        llvm::product_of(scatter.batchShape) > kWindowsAhead;
    if (hasColumns)
      addDivided("scatter-by-columns", buildScatterByColumns,
                 llvm::divideCeilSigned(extent, plan.lanes),
                 /*isPreferred=*/true);
    if (hasPages)
      addDivided("scatter-by-pages", buildScatterByPages,
                 countPageParts(scatter), prefersPages);
    strategies.add(
        "scatter-in-order",
        [=](KernelBuilder &builder) { buildScatter(builder, scatter, plan); },
        !hasColumns && !prefersPages && !prefersElements);
  }
}
