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
using namespace treadle::cuda;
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
  Reduction(KernelBuilder &builder, ReduceOp op, const Grid &grid,
            ReductionLayout layout)
      : ReductionIndexing(op), builder(builder), grid(grid), layout(layout),
        result(layout.getResult(builder, grid)), part(layout.getPart(builder)),
        kept(delinearize(result, keptShape)),
        count(llvm::product_of(reducedShape)), usedParts(layout.parts) {}

  void build();

private:
  Elements combine(ValueRange lhs, ValueRange rhs) {
    return builder.combine(op.getBody(), lhs, rhs);
  }
  Elements read(const Index &position) {
    return readInputs(builder, kept, delinearize(position, reducedShape));
  }
  Elements foldInterleaved(Operation *combiner);
  Elements foldStretch();
  Elements foldWarp(Elements partial, int64_t width);

  KernelBuilder &builder;
  Grid grid;
  ReductionLayout layout;
  Index result, part;
  Indices kept;
  int64_t count;
  /// The parts from this one on have no value.
  int64_t usedParts;
};

} // namespace

/// Neighbouring parts take neighbouring vectors.
Elements Reduction::foldInterleaved(Operation *combiner) {
  int64_t lanes = std::gcd(layout.lanes, count);
  int64_t numVectors = count / lanes;
  Value identity = builder.splat(
      builder.create<arith::ConstantOp>(getIdentity(combiner)), lanes);
  Elements partial = builder.loop(
      0, divideCeilSigned(numVectors, layout.parts), identity,
      [&](const Index &trip, ValueRange before) {
        Index number = trip * layout.parts + part;
        return builder.when({{number, 0, numVectors}}, before, [&] {
          return builder.buildVector(number, lanes, [&](const Index &position) {
            return combine(before, read(position));
          });
        });
      });
  if (lanes == 1)
    return partial;
  auto extract = [&](int64_t lane) -> Value {
    return builder.create<vector::ExtractOp>(partial.front(), lane);
  };
  Elements total = {extract(0)};
  for (int64_t lane : llvm::seq<int64_t>(1, lanes))
    total = combine(total, extract(lane));
  return total;
}

/// Each part takes a stretch of its own, which keeps the elements in order.
Elements Reduction::foldStretch() {
  int64_t stretch = divideCeilSigned(count, layout.parts);
  usedParts = divideCeilSigned(count, stretch);
  return builder.loop(
      0, stretch, builder.readScalars(op.getInits()),
      [&](const Index &offset, ValueRange before) {
        Index position = part * stretch + offset;
        return builder.when({{position, 0, count}}, before, [&] {
          Elements inputs = read(position);
          Elements next = combine(before, inputs);
          return builder.selectEach(builder.test({{offset, 0, 1}}), inputs,
                                    next);
        });
      });
}

/// Leaves the total of each `width` parts in the first of them.
Elements Reduction::foldWarp(Elements partial, int64_t width) {
  for (int64_t distance = 1; distance < width; distance *= 2) {
    Elements next =
        combine(partial, builder.shuffle(partial, gpu::ShuffleMode::DOWN,
                                         distance * layout.columns));
    partial = usedParts == layout.parts
                  ? next
                  : builder.selectEach(
                        builder.test({{part + distance, 0, usedParts}}), next,
                        partial);
  }
  return partial;
}

void Reduction::build() {
  ElementBuilder::Condition isReal{result, 0, llvm::product_of(keptShape)};
  if (layout.parts == 1 && layout.lanes == 1)
    return builder.when(isReal, [&] {
      auto step = [&](ArrayRef<Index> reduced, ValueRange partial) {
        return combine(partial, readInputs(builder, kept, reduced));
      };
      finish(
          builder, kept,
          builder.fold(reducedShape, builder.readScalars(op.getInits()), step));
    });

  Operation *combiner = getCombiner(op.getBody());
  Elements partial =
      builder.when(isReal, builder.readScalars(op.getInits()), [&] {
        return combiner ? foldInterleaved(combiner) : foldStretch();
      });
  int64_t width = std::min(layout.parts, kWarpSize / layout.columns);
  partial = foldWarp(partial, width);

  // Each warp leaves its totals where the first part's thread finds them.
  int64_t numWarps = divideCeilSigned(usedParts, width);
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
          return combine(
              before,
              builder.loadEach(totals, builder.thread + warp * kWarpSize));
        });
    finish(builder, kept, combine(builder.readScalars(op.getInits()), partial));
  });
}

void cuda::buildReduction(KernelBuilder &builder, ReduceOp op, const Grid &grid,
                          ReductionLayout layout) {
  Reduction(builder, op, grid, layout).build();
}

Strategies cuda::getStrategies(FusionOp fusion, ReduceOp op) {
  int64_t numResults = getNumElements(op.getResult(0));
  int64_t count = getNumElements(op.getInputs().front()) / numResults;
  Strategies strategies;
  auto add = [&](ReductionLayout layout) {
    strategies.emplace_back([=](KernelSequence &sequence) {
      Grid grid = layout.getGrid(numResults);
      KernelBuilder builder(sequence, fusion, grid);
      buildReduction(builder, op, grid, layout);
    });
  };
  add({});
  SmallVector<int64_t, 2> laneCounts = {1};
  if (getCombiner(op.getBody()) && count > 0)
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
