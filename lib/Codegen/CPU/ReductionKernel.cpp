//===- ReductionKernel.cpp - Kernels around a reduction -------------------===//
//
// The order in which elements are combined never depends on the number of
// threads. It is row-major order, regrouped by lanes and by a SumTree, unless
// the body is known to commute.
//
//===----------------------------------------------------------------------===//

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Kernel.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

namespace {

/// The vectors of results that one work unit of "reduce-columns" computes.
struct Columns {
  /// Takes the index of a vector of results, and the position of its
  /// accumulators in their buffers.
  using Body = function_ref<void(ArrayRef<Index>, const Index &)>;

  function_ref<void(Body)> forEach;
  int64_t lanes;
  /// The rows that one step takes.
  int64_t unroll;
};

class Reduction : ReductionIndexing {
public:
  explicit Reduction(Operation *op) : ReductionIndexing(op) {
    int64_t cost = 0;
    for (auto fused : op->getBlock()->getOps<IndexingOpInterface>())
      if (fused->isBeforeInBlock(op))
        cost += fused.getIndexing().cost;
    accumulators = cost <= kMaxUnrolledPrologueCost ? kAccumulators : 1;
  }

  void addStrategies(Strategies &strategies);

private:
  LogicalResult buildInRegisters(KernelBuilder &builder, VectorPlan plan);
  LogicalResult buildColumns(KernelBuilder &builder, VectorPlan plan);
  LogicalResult buildRows(KernelBuilder &builder, VectorPlan plan);
  LogicalResult buildRowsInOrder(KernelBuilder &builder, int64_t lanes);
  LogicalResult buildRowsTransposed(KernelBuilder &builder, int64_t lanes);

  void sumColumns(KernelBuilder &builder, const SumTree &node,
                  ArrayRef<Buffer> partials, const Columns &columns);
  void finishLanes(KernelBuilder &builder, ArrayRef<Index> kept,
                   Elements partial);

  /// How far the loop over the reduced elements is unrolled.
  int64_t accumulators;
};

} // namespace

/// Combines the lanes of `partial` as a tree, applies the inits, and builds the
/// epilogue.
void Reduction::finishLanes(KernelBuilder &builder, ArrayRef<Index> kept,
                            Elements partial) {
  bool commutes = getCombiner(body) != nullptr;
  for (int64_t half = getNumLanes(partial.front()) / 2; half >= 1; half /= 2) {
    auto pick = [&](int64_t side) {
      SmallVector<int64_t> picks;
      for (int64_t lane : llvm::seq(half))
        picks.push_back(commutes ? side * half + lane : 2 * lane + side);
      return llvm::map_to_vector(partial, [&](Value vector) -> Value {
        vector = builder.splat(vector, 2 * half);
        if (half == 1)
          return builder.create<vector::ExtractOp>(vector, side);
        return builder.create<vector::ShuffleOp>(vector, vector, picks);
      });
    };
    builder.addCost(kLaneMergeCost);
    partial = builder.withLanes(half, 0, 1, [&] {
      Elements first = pick(0);
      return Accumulator(builder, body).merge(first, pick(1));
    });
  }
  finish(builder, kept, applyInits(builder, partial));
}

/// Each lane computes one result from start to end, with its accumulator in a
/// register.
LogicalResult Reduction::buildInRegisters(KernelBuilder &builder,
                                          VectorPlan plan) {
  return builder.forEachVector(
      keptShape, plan,
      [&](ArrayRef<Index> kept) { reduceInOrder(builder, kept); }, keptExtents);
}

/// Like Accumulator::reduce, but the accumulators of each level of the tree are
/// in memory.
void Reduction::sumColumns(KernelBuilder &builder, const SumTree &node,
                           ArrayRef<Buffer> partials, const Columns &columns) {
  Accumulator accumulator(builder, body);
  auto mergeInto = [&](const Index &slot, ValueRange later) {
    builder.storeEach(
        partials, slot,
        accumulator.merge(builder.loadEach(partials, slot), later));
  };
  columns.forEach([&](ArrayRef<Index>, const Index &slot) {
    builder.storeEach(partials, slot, accumulator.makeEmpty(columns.lanes));
  });
  if (node.isLeaf()) {
    node.forEachStep({}, [&](ArrayRef<Index> step, ValueRange) {
      columns.forEach([&](ArrayRef<Index> kept, const Index &slot) {
        Indices reduced(step);
        Elements rows;
        for (int64_t offset : llvm::seq(columns.unroll)) {
          reduced.back() = step.back() * columns.unroll + offset;
          Elements row = readInputs(builder, kept, reduced);
          rows = offset == 0 ? row : accumulator.merge(rows, row);
        }
        mergeInto(slot, rows);
      });
      return Elements();
    });
    return;
  }
  auto below = llvm::map_to_vector(partials, [&](const Buffer &own) {
    return builder.allocateScratch(own.element, own.size);
  });
  node.forEachChild({}, [&](const SumTree &child, ValueRange) {
    sumColumns(builder, child, below, columns);
    columns.forEach([&](ArrayRef<Index>, const Index &slot) {
      mergeInto(slot, builder.loadEach(below, slot));
    });
    return Elements();
  });
}

/// Keeps many vectors of accumulators in memory, and adds one row of the input
/// to them at a time. The input is then read in long contiguous runs.
LogicalResult Reduction::buildColumns(KernelBuilder &builder, VectorPlan plan) {
  if (failed(builder.rejectTiles()))
    return failure();
  if (plan.crossesPadding(keptExtents))
    return builder.reject("would have vectors that run across the padding");
  int64_t extent = plan.getExtent(keptShape);
  int64_t lanes = plan.lanes;
  int64_t numVectors = llvm::divideCeilSigned(extent, lanes);
  int64_t numOuter = llvm::product_of(keptShape) / extent;
  int64_t numPieces =
      std::max(llvm::divideCeilSigned(numVectors, kMaxColumnVectors),
               std::min(llvm::divideCeilSigned(kWantedColumnUnits, numOuter),
                        numVectors / kAccumulators));
  int64_t piece = llvm::divideCeilSigned(numVectors, numPieces);
  SmallVector<Buffer> partials;
  for (Value element : Accumulator(builder, body).makeEmpty(1))
    partials.push_back(builder.allocateStack(element.getType(), piece * lanes));

  SmallVector<int64_t> stepShape = reducedShape;
  int64_t unroll = std::gcd(stepShape.back(), accumulators), span = blockSize;
  if (stepShape.size() == 1) {
    unroll = std::gcd(unroll, span);
    span /= unroll;
  }
  stepShape.back() /= unroll;

  auto pieces =
      plan.collapse(keptShape, llvm::divideCeilSigned(numVectors, piece));
  Indices limits = plan.collapse(keptShape, keptExtents);
  Index neededVectors = limits[plan.first];
  limits[plan.first] = (neededVectors + (piece - 1)).floorDiv(piece);
  Index neededSteps =
      stepShape.size() == 1
          ? (reducedExtents.front() + (unroll - 1)).floorDiv(unroll)
          : reducedExtents.front();
  builder.forEachBlock(
      pieces, piece,
      [&](ArrayRef<Index> unit, const Index &begin, const Index &end) {
        Index first = unit[plan.first] * piece + begin;
        Index count = builder.min(end - begin, neededVectors - first);
        auto forEachColumn = [&](Columns::Body visit) {
          builder.loop(count, [&](const Index &vector) {
            builder.atVector(first + vector, extent, lanes,
                             [&](const Index &position) {
                               visit(plan.expand(keptShape, unit, position),
                                     vector * lanes + Index::lane(lanes));
                             });
          });
        };

        sumColumns(builder,
                   getSteps(builder, plan.expand(keptShape, unit, 0), stepShape,
                            span, neededSteps),
                   partials, {forEachColumn, lanes, unroll});
        forEachColumn([&](ArrayRef<Index> kept, const Index &slot) {
          finish(builder, kept,
                 applyInits(builder, builder.loadEach(partials, slot)));
        });
      },
      limits);
  return success();
}

/// Computes one result at a time from vectors of its elements, and combines the
/// lanes at the end. That reorders the elements, so the body must commute.
LogicalResult Reduction::buildRows(KernelBuilder &builder, VectorPlan plan) {
  int64_t extent = plan.getExtent(reducedShape);
  // A partial reduction's blocks may cut the vectorised dimension.
  bool cutsVectors = blockDim && plan.first == 0;
  int64_t run = cutsVectors ? countElements() : extent;
  auto isAligned = [&](int64_t lanes) {
    return run == extent || run % lanes == 0;
  };
  if (!isAligned(plan.lanes))
    return builder.reject("would have a vector that lies in two blocks");
  // A row that may be short would be computed to the end of a long vector.
  if (run >= 2 * accumulators * plan.lanes &&
      reducedExtents[plan.first].isConstant() &&
      isAligned(accumulators * plan.lanes) &&
      (builder.getTarget().hasMaskRegisters ||
       extent % (accumulators * plan.lanes) == 0 ||
       extent >= kMinRaggedUnrolledRow))
    plan.lanes *= accumulators;
  auto stepShape =
      plan.collapse(reducedShape, llvm::divideCeilSigned(extent, plan.lanes));
  int64_t span =
      plan.first == 0 ? llvm::divideCeilSigned(run, plan.lanes) : blockSize;

  Accumulator accumulator(builder, body);
  builder.forEachIndex(
      keptShape,
      [&](ArrayRef<Index> kept) {
        auto step = [&](ArrayRef<Index> collapsed, ValueRange partial) {
          return builder.buildVector(
              collapsed[plan.first], extent, plan.lanes,
              [&](const Index &position) {
                return accumulator.mergeActive(
                    partial,
                    readInputs(builder, kept,
                               plan.expand(reducedShape, collapsed, position)));
              });
        };
        finishLanes(
            builder, kept,
            accumulator.reduce(
                getSteps(builder, kept, stepShape, span,
                         plan.collapse(reducedShape, reducedExtents).front()),
                plan.lanes, step));
      },
      keptExtents);
  return success();
}

/// Computes one result at a time, for any body. Each lane reduces one
/// contiguous chunk of the elements, which keeps them in order.
LogicalResult Reduction::buildRowsInOrder(KernelBuilder &builder,
                                          int64_t lanes) {
  int64_t count = countElements(), total = llvm::product_of(reducedShape);
  int64_t chunk = llvm::divideCeilSigned(count, lanes);
  Accumulator accumulator(builder, body);
  builder.forEachIndex(
      keptShape,
      [&](ArrayRef<Index> kept) {
        Index first = getBlock(kept) * count;
        Index length = builder.min(count, total - first);
        auto step = [&](ArrayRef<Index> offset, ValueRange partial) {
          Index position = Index::lane(lanes) * chunk + offset.front();
          return builder.withLanes(
              lanes, position + (count - length), count, [&] {
                return accumulator.mergeActive(
                    partial,
                    readInputs(builder, kept,
                               delinearize(first + position, reducedShape)));
              });
        };
        SumTree steps(builder, chunk, accumulator.getMaxChain(), 0,
                      builder.min(chunk, length));
        finishLanes(builder, kept, accumulator.reduce(steps, lanes, step));
      },
      keptExtents);
  return success();
}

/// Computes a vector of results at a time, for any body. It loads one vector of
/// each lane's row, and transposes that square in registers, which avoids
/// gathers.
LogicalResult Reduction::buildRowsTransposed(KernelBuilder &builder,
                                             int64_t lanes) {
  if (!areWhole(ArrayRef(keptExtents).drop_front()) ||
      !areWhole(reducedExtents))
    return builder.reject("would have vectors that run across the padding");
  int64_t numRows = llvm::product_of(keptShape);
  int64_t count = llvm::product_of(reducedShape);
  SmallVector<Buffer> squares;
  for (Value result : op->getResults())
    squares.push_back(
        builder.allocateStack(getScalarType(result.getType()), lanes * lanes));
  Index lane = Index::lane(lanes);
  Accumulator accumulator(builder, body);

  return builder.forEachVectorNumber(
      numRows, {0, 1, lanes},
      [&](ArrayRef<Index> number) {
        Index first = number.front() * lanes;
        auto reduceSquare = [&](ArrayRef<Index> step, ValueRange partial) {
          const Index &vector = step.front();
          builder.loop(
              builder.min(lanes, numRows - first), [&](const Index &row) {
                builder.atVector(
                    vector, count, lanes, [&](const Index &position) {
                      builder.storeEach(
                          squares, row * lanes + lane,
                          readInputs(builder,
                                     delinearize(first + row, keptShape),
                                     delinearize(position, reducedShape)));
                    });
              });
          for (const Buffer &square : squares)
            builder.transposeSquare(square, lanes, square, 0, lanes);
          return builder.withLanes(lanes, 0, 1, [&] {
            return builder.loop(
                0, builder.min(lanes, count - vector * lanes), partial,
                [&](const Index &column, ValueRange before) {
                  return accumulator.merge(
                      before, builder.loadEach(squares, column * lanes + lane));
                });
          });
        };
        SumTree steps(builder, llvm::divideCeilSigned(count, lanes),
                      accumulator.getMaxChain() / lanes);
        Elements partial = accumulator.reduce(steps, lanes, reduceSquare);
        builder.atVector(number.front(), numRows, lanes,
                         [&](const Index &position) {
                           finish(builder, delinearize(position, keptShape),
                                  applyInits(builder, partial));
                         });
      },
      countLeading(keptExtents, keptShape));
}

void Reduction::addStrategies(Strategies &strategies) {
  auto add = [&](StringRef name, auto method, auto argument, bool isPreferred) {
    strategies.add(
        name,
        [self = *this, method, argument](KernelBuilder &builder) mutable {
          self.splitExtents(builder.readExtents(self.inputShape));
          return (self.*method)(builder, argument);
        },
        isPreferred);
  };
  int64_t count = countElements(), lanes = strategies.lanes;
  auto getPlans = [&](ArrayRef<int64_t> shape) {
    SmallVector<VectorPlan> plans = getVectorPlans(shape, lanes);
    VectorPlan packed = getVectorPlans(shape, strategies.packedLanes).front();
    if (packed.lanes > plans.front().lanes &&
        count * llvm::product_of(keptShape) >= kMinWideElements)
      plans.push_back(packed);
    return plans;
  };
  for (VectorPlan plan : getPlans(keptShape)) {
    // All lanes take the same steps, so they cannot be in different blocks.
    if (blockDim && plan.first <= *blockDim && *blockDim < plan.last)
      continue;
    bool isCached =
        count <= kMaxStridedSteps || plan.getExtent(keptShape) <= plan.lanes;
    add("reduce-in-registers", &Reduction::buildInRegisters, plan, isCached);
    if (count >= 2 && plan.lanes > 1)
      add("reduce-columns", &Reduction::buildColumns, plan, !isCached);
  }
  if (count < 2)
    return;
  bool commutes = getCombiner(body) != nullptr;
  if (commutes)
    for (VectorPlan plan : getPlans(reducedShape))
      if (plan.lanes > 1 && plan.last == reducedShape.size())
        add("reduce-rows", &Reduction::buildRows, plan, /*isPreferred=*/true);
  int64_t numResults = llvm::product_of(keptShape);
  if (!blockDim && lanes >= kMinTransposedLanes && numResults > 1)
    add("reduce-rows-transposed", &Reduction::buildRowsTransposed, lanes,
        !commutes && numResults >= kMinTransposedVectors * lanes);
  // More lanes would cost more to combine than they save.
  while (lanes * lanes > count)
    lanes /= 2;
  if (lanes > 1)
    add("reduce-rows-in-order", &Reduction::buildRowsInOrder, lanes, !commutes);
}

void cpu::addStrategies(Strategies &strategies, ReduceOp op) {
  Reduction(op).addStrategies(strategies);
}

void cpu::addStrategies(Strategies &strategies, PartialReduceOp op) {
  Reduction(op).addStrategies(strategies);
}
