//===- ReductionKernel.cpp - GPU kernels around a reduction ---------------===//
//
// Several threads share each result. Each folds its own elements, shuffles
// combine those of a warp, and shared memory those of the warps. The order is
// fixed, and it is row-major, regrouped, unless the body is known to commute.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

using Elements = ElementBuilder::Elements;

Grid ReductionLayout::getGrid(int64_t numResults) const {
  int64_t team = columns * parts;
  auto wanted = static_cast<int64_t>(llvm::PowerOf2Ceil(numResults)) * parts;
  int64_t threads =
      std::max({team, kWarpSize, std::min(kBlockThreads, wanted)});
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
        count(countElements()), total(llvm::product_of(reducedShape)) {}

  void build();

private:
  Elements foldPart(int64_t lanes, int64_t steps,
                    function_ref<Index(const Index &)> getVector);
  Elements foldInterleaved();
  Elements foldStretch();

  KernelBuilder &builder;
  Accumulator accumulator;
  Grid grid;
  ReductionLayout layout;
  Index result, part;
  Indices kept;
  /// The elements of one result, and those of all the blocks that it is among.
  int64_t count, total;
};

} // namespace

/// `getVector` says which vector of the result's elements a step takes.
Elements Reduction::foldPart(int64_t lanes, int64_t steps,
                             function_ref<Index(const Index &)> getVector) {
  Index first = getBlock(kept) * (count / lanes);
  auto step = [&](ArrayRef<Index> index, ValueRange before) {
    Index number = getVector(index.front());
    return builder.when(
        {{number, 0, count / lanes}, {first + number, 0, total / lanes}},
        before, [&] {
          return builder.buildVector(
              first + number, lanes, [&](const Index &position) {
                return accumulator.merge(
                    before, readInputs(builder, kept,
                                       delinearize(position, reducedShape)));
              });
        });
  };
  return accumulator.reduce(SumTree(builder, steps, accumulator.getMaxChain()),
                            lanes, step);
}

/// Neighbouring parts take neighbouring vectors.
Elements Reduction::foldInterleaved() {
  int64_t lanes = std::gcd(layout.lanes, std::gcd(count, total));
  Elements partial =
      foldPart(lanes, divideCeilSigned(count / lanes, layout.parts),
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

/// Each part takes a stretch of its own, which keeps the elements in order.
Elements Reduction::foldStretch() {
  int64_t stretch = divideCeilSigned(count, layout.parts);
  return foldPart(1, stretch,
                  [&](const Index &step) { return part * stretch + step; });
}

void Reduction::build() {
  ElementBuilder::Condition isReal{result, 0, llvm::product_of(keptShape)};
  if (layout.parts == 1 && layout.lanes == 1)
    return builder.when(isReal, [&] { reduceInOrder(builder, kept); });

  Elements partial = builder.when(isReal, accumulator.makeEmpty(1), [&] {
    return getCombiner(body) ? foldInterleaved() : foldStretch();
  });
  // The first of each `width` parts gets their total.
  int64_t width = std::min(layout.parts, kWarpSize / layout.columns);
  for (int64_t distance = 1; distance < width; distance *= 2)
    partial = accumulator.merge(partial,
                                builder.shuffle(partial, gpu::ShuffleMode::DOWN,
                                                distance * layout.columns));

  // Each warp leaves its totals where the first part's thread finds them.
  int64_t numWarps = layout.parts / width;
  SmallVector<Buffer> totals;
  if (numWarps > 1) {
    for (Value element : partial)
      totals.push_back(builder.allocateShared(element.getType(), grid.threads));
    builder.when({{part.mod(width), 0, 1}},
                 [&] { builder.storeEach(totals, builder.thread, partial); });
    builder.barrier();
  }
  builder.when({isReal, {part, 0, 1}}, [&] {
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

static Strategies getReductionStrategies(FusionOp fusion, Operation *op) {
  int64_t numResults = getNumElements(op->getResult(0));
  int64_t count = ReductionIndexing(op).countElements();
  Strategies strategies;
  auto add = [&](ReductionLayout layout) {
    strategies.emplace_back([=](KernelSequence &sequence) {
      Grid grid = layout.getGrid(numResults);
      KernelBuilder builder(sequence, fusion, grid);
      Reduction(builder, op, grid, layout).build();
    });
  };
  add({});
  SmallVector<int64_t, 2> laneCounts = {1};
  if (getCombiner(op->getRegion(0)) && count > 0)
    laneCounts = getLaneCounts(fusion, count);
  for (int64_t lanes : laneCounts)
    for (int64_t parts : {4, 32, 256, 1024})
      if (parts * lanes < 2 * count)
        add({1, parts, lanes});
  for (ReductionLayout layout :
       {ReductionLayout{32, 8}, {32, 32}, {8, 32}, {8, 128}})
    if (layout.columns < 2 * numResults && layout.parts < count)
      add(layout);
  return strategies;
}

Strategies cuda::getStrategies(FusionOp fusion, ReduceOp op) {
  return getReductionStrategies(fusion, op);
}

Strategies cuda::getStrategies(FusionOp fusion, PartialReduceOp op) {
  return getReductionStrategies(fusion, op);
}
