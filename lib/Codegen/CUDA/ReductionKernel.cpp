//===- ReductionKernel.cpp - GPU kernels around a reduction ---------------===//
//
// Several threads work on each result. Each reduces its own part of the
// elements, shuffles combine the parts within a warp, and shared memory
// combines the warps. The order is fixed. It is row-major order, regrouped,
// unless the body is known to commute.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

Grid ReductionLayout::getGrid(int64_t numResults) const {
  int64_t threadsPerRow = columns * parts;
  auto wanted = static_cast<int64_t>(llvm::PowerOf2Ceil(numResults)) * parts;
  int64_t threads =
      std::max({threadsPerRow, kWarpSize, std::min(kBlockThreads, wanted)});
  return {divideCeilSigned(numResults, threads / parts), threads};
}

Index ReductionLayout::getResult(const KernelBuilder &builder,
                                 const Grid &grid) const {
  return builder.block * (grid.threads / parts) +
         builder.thread.floorDiv(columns * parts) * columns +
         builder.thread.mod(columns);
}

Index ReductionLayout::getPart(const KernelBuilder &builder) const {
  return builder.thread.floorDiv(columns).mod(parts);
}

namespace {

class Reduction : ReductionIndexing {
public:
  Reduction(KernelBuilder &builder, Operation *op, const Grid &grid,
            ReductionLayout layout)
      : ReductionIndexing(op), builder(builder), accumulator(builder, body),
        grid(grid), layout(layout), result(layout.getResult(builder, grid)),
        part(layout.getPart(builder)), kept(delinearize(result, keptShape)),
        count(countElements()), total(llvm::product_of(reducedShape)) {
    splitExtents(KernelExtents(cast<FusionOp>(op->getParentOp()))
                     .read(builder, inputShape));
  }

  void build();

private:
  Elements reducePart(int64_t lanes, int64_t steps,
                      function_ref<Index(const Index &)> getVector);
  Elements reduceInterleaved();
  Elements reduceChunk();

  KernelBuilder &builder;
  Accumulator accumulator;
  Grid grid;
  ReductionLayout layout;
  Index result, part;
  Indices kept;
  /// The elements in one block of a partial reduction, and in all of them
  /// together. For a whole reduction they are the same.
  int64_t count, total;
};

} // namespace

/// Reduces this thread's part. `getVector` says which vector of the result's
/// elements each step takes.
Elements Reduction::reducePart(int64_t lanes, int64_t steps,
                               function_ref<Index(const Index &)> getVector) {
  Index first = getBlock(kept) * (count / lanes);
  auto step = [&](ArrayRef<Index> index, ValueRange before) {
    Index number = getVector(index.front());
    auto conditions = mayBeNeeded((first + number) * lanes, lanes,
                                  reducedExtents, reducedShape);
    conditions.append(
        {{number, 0, count / lanes}, {first + number, 0, total / lanes}});
    return builder.when(conditions, before, [&] {
      return builder.buildVector(
          first + number, lanes, [&](const Index &position) {
            return accumulator.merge(
                before,
                readInputs(builder, kept, delinearize(position, reducedShape)));
          });
    });
  };
  return accumulator.reduce(SumTree(builder, steps, accumulator.getMaxChain()),
                            lanes, step);
}

/// Adjacent threads take adjacent vectors, which is coalesced but needs a body
/// that commutes.
Elements Reduction::reduceInterleaved() {
  int64_t lanes = std::gcd(layout.lanes, std::gcd(count, total));
  Elements partial =
      reducePart(lanes, divideCeilSigned(count / lanes, layout.parts),
                 [&](const Index &step) { return step * layout.parts + part; });
  if (lanes == 1)
    return partial;
  auto extract = [&](int64_t lane) -> Value {
    return builder.create<vector::ExtractOp>(partial.front(), lane);
  };
  Elements merged = {extract(0)};
  for (int64_t lane : llvm::seq<int64_t>(1, lanes))
    merged = accumulator.merge(merged, extract(lane));
  return merged;
}

/// Each thread takes one contiguous chunk, which keeps the elements in order.
Elements Reduction::reduceChunk() {
  int64_t chunk = divideCeilSigned(count, layout.parts);
  return reducePart(1, chunk,
                    [&](const Index &step) { return part * chunk + step; });
}

void Reduction::build() {
  auto isReal = mayBeNeeded(result, 1, keptExtents, keptShape);
  isReal.push_back({result, 0, llvm::product_of(keptShape)});
  if (layout.parts == 1 && layout.lanes == 1)
    return builder.when(isReal, [&] { reduceInOrder(builder, kept); });

  Elements partial = builder.when(isReal, accumulator.makeEmpty(1), [&] {
    return getCombiner(body) ? reduceInterleaved() : reduceChunk();
  });
  // Combine the `width` parts that are in one warp. The first of them gets the
  // total.
  int64_t width = std::min(layout.parts, kWarpSize / layout.columns);
  for (int64_t distance = 1; distance < width; distance *= 2)
    partial = accumulator.merge(partial,
                                builder.shuffle(partial, gpu::ShuffleMode::DOWN,
                                                distance * layout.columns));

  // Each warp writes its totals to shared memory, and the thread of part 0
  // combines them.
  int64_t numWarps = layout.parts / width;
  SmallVector<Buffer> totals;
  if (numWarps > 1) {
    for (Value element : partial)
      totals.push_back(builder.allocateShared(element.getType(), grid.threads));
    builder.when({{part.mod(width), 0, 1}},
                 [&] { builder.storeEach(totals, builder.thread, partial); });
    builder.barrier();
  }
  isReal.push_back({part, 0, 1});
  builder.when(isReal, [&] {
    partial = builder.loop(
        1, numWarps, partial, [&](const Index &warp, ValueRange before) {
          return accumulator.merge(
              before,
              builder.loadEach(totals, builder.thread + warp * kWarpSize));
        });
    finish(builder, kept, applyInits(builder, partial));
  });
}

void cuda::buildReduction(KernelBuilder &builder, ReduceOp op, const Grid &grid,
                          ReductionLayout layout) {
  Reduction(builder, op, grid, layout).build();
}

static void addReductionStrategies(Strategies &strategies, Operation *op) {
  FusionOp fusion = strategies.fusion;
  int64_t numResults = getNumElements(op->getResult(0));
  int64_t count = ReductionIndexing(op).countElements();
  auto add = [&](StringRef name, ReductionLayout layout) {
    strategies.add(name, [=](KernelSequence &sequence) {
      Grid grid = layout.getGrid(numResults);
      KernelBuilder builder(sequence, fusion, grid);
      Reduction(builder, op, grid, layout).build();
    });
  };
  add("reduce-by-thread", {});
  SmallVector<int64_t, 2> laneCounts = {1};
  if (getCombiner(op->getRegion(0)) && count > 0)
    laneCounts = getLaneCounts(fusion, count);
  // No layout is tried in which half of the threads would be idle.
  for (int64_t lanes : laneCounts)
    for (int64_t parts : kReductionParts)
      if (parts * lanes < 2 * count)
        add("reduce-rows", {1, parts, lanes});
  for (auto [columns, parts] : kColumnShapes)
    if (columns < 2 * numResults && parts < count)
      add("reduce-columns", {columns, parts});
}

void cuda::addStrategies(Strategies &strategies, ReduceOp op) {
  addReductionStrategies(strategies, op);
}

void cuda::addStrategies(Strategies &strategies, PartialReduceOp op) {
  addReductionStrategies(strategies, op);
}
