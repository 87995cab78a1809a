//===- ReductionKernel.cpp - Kernels around a reduction -------------------===//
//
// The order in which elements are combined never depends on the number of
// threads. It is row-major order, regrouped by lanes and by a SumTree, unless
// the body is known to commute.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

using Elements = ElementBuilder::Elements;

/// Up to this many steps, the rows that a vector of results reads stay cached
/// until the next vector wants them.
static constexpr int64_t kMaxStridedSteps = 32;
/// Vectors of partial results that stay in the first-level cache.
static constexpr int64_t kMaxColumnVectors = 256;
/// Chains of dependent instructions that keep the vector units busy.
static constexpr int64_t kChains = 4;

namespace {

/// The vectors of results that one unit of work has.
struct Columns {
  /// Takes the index of a vector of results, and its place in a buffer.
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
    chains = cost <= 8 ? kChains : 1;
  }

  Strategies getStrategies(int64_t lanes);

private:
  void buildInRegisters(KernelBuilder &builder, VectorPlan plan);
  void buildColumns(KernelBuilder &builder, VectorPlan plan);
  void buildRows(KernelBuilder &builder, VectorPlan plan);
  void buildRowsInOrder(KernelBuilder &builder, int64_t lanes);
  void buildRowsTransposed(KernelBuilder &builder, int64_t lanes);

  void sumColumns(KernelBuilder &builder, const SumTree &node,
                  ArrayRef<Buffer> partials, const Columns &columns);
  void finishLanes(KernelBuilder &builder, ArrayRef<Index> kept,
                   Elements partial);

  /// How far a step is unrolled. A long one hides its own latency.
  int64_t chains;
};

} // namespace

/// Combines the lanes as a tree, and then the initial values with that.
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
    // Each level waits for the one before.
    builder.addCost(4);
    partial = builder.withLanes(half, 0, 1, [&] {
      Elements first = pick(0);
      return Accumulator(builder, body).merge(first, pick(1));
    });
  }
  finish(builder, kept, applyInits(builder, partial));
}

/// A vector of results at a time, each from start to end.
void Reduction::buildInRegisters(KernelBuilder &builder, VectorPlan plan) {
  builder.forEachVector(keptShape, plan, [&](ArrayRef<Index> kept) {
    reduceInOrder(builder, kept);
  });
}

/// As Accumulator::reduce, with the partial results of each level in memory.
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

/// Many vectors of results at a time, so that the input is read in long runs.
void Reduction::buildColumns(KernelBuilder &builder, VectorPlan plan) {
  int64_t extent = plan.getExtent(keptShape);
  int64_t lanes = plan.lanes;
  int64_t numVectors = llvm::divideCeilSigned(extent, lanes);
  int64_t numOuter = llvm::product_of(keptShape) / extent;
  int64_t numPieces = std::max(
      llvm::divideCeilSigned(numVectors, kMaxColumnVectors),
      std::min(llvm::divideCeilSigned(8, numOuter), numVectors / kChains));
  int64_t piece = llvm::divideCeilSigned(numVectors, numPieces);
  SmallVector<Buffer> partials;
  for (Value element : Accumulator(builder, body).makeEmpty(1))
    partials.push_back(builder.allocateStack(element.getType(), piece * lanes));

  SmallVector<int64_t> stepShape = reducedShape;
  int64_t unroll = std::gcd(stepShape.back(), chains), span = blockSize;
  if (stepShape.size() == 1) {
    unroll = std::gcd(unroll, span);
    span /= unroll;
  }
  stepShape.back() /= unroll;

  auto pieces =
      plan.collapse(keptShape, llvm::divideCeilSigned(numVectors, piece));
  builder.forEachUnit(pieces, [&](ArrayRef<Index> unit) {
    Index first = unit[plan.first] * piece;
    Index count = builder.min(piece, numVectors - first);
    auto forEachColumn = [&](Columns::Body visit) {
      builder.loop(count, [&](const Index &vector) {
        builder.atVector(first + vector, extent, lanes,
                         [&](const Index &position) {
                           visit(plan.expand(keptShape, unit, position),
                                 vector * lanes + Index::lane(lanes));
                         });
      });
    };

    sumColumns(
        builder,
        getSteps(builder, plan.expand(keptShape, unit, 0), stepShape, span),
        partials, {forEachColumn, lanes, unroll});
    forEachColumn([&](ArrayRef<Index> kept, const Index &slot) {
      finish(builder, kept,
             applyInits(builder, builder.loadEach(partials, slot)));
    });
  });
}

/// One result at a time, from vectors of its inputs.
void Reduction::buildRows(KernelBuilder &builder, VectorPlan plan) {
  int64_t extent = plan.getExtent(reducedShape);
  // Where vectors run along the dimension of the blocks, none may lie in two.
  bool cutsVectors = blockDim && plan.first == 0;
  int64_t run = cutsVectors ? countElements() : extent;
  auto isAligned = [&](int64_t lanes) {
    return run == extent || run % lanes == 0;
  };
  if (!isAligned(plan.lanes))
    return builder.reject();
  if (run >= 2 * chains * plan.lanes && isAligned(chains * plan.lanes) &&
      (builder.getTarget().hasMaskRegisters ||
       extent % (chains * plan.lanes) == 0 || extent >= 1024))
    plan.lanes *= chains;
  auto stepShape =
      plan.collapse(reducedShape, llvm::divideCeilSigned(extent, plan.lanes));
  int64_t span =
      plan.first == 0 ? llvm::divideCeilSigned(run, plan.lanes) : blockSize;

  Accumulator accumulator(builder, body);
  builder.forEachIndex(keptShape, [&](ArrayRef<Index> kept) {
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
    finishLanes(builder, kept,
                accumulator.reduce(getSteps(builder, kept, stepShape, span),
                                   plan.lanes, step));
  });
}

/// The same for any body: each lane takes a stretch of its own.
void Reduction::buildRowsInOrder(KernelBuilder &builder, int64_t lanes) {
  int64_t count = countElements(), total = llvm::product_of(reducedShape);
  int64_t stretch = llvm::divideCeilSigned(count, lanes);
  Accumulator accumulator(builder, body);
  builder.forEachIndex(keptShape, [&](ArrayRef<Index> kept) {
    Index first = getBlock(kept) * count;
    Index length = builder.min(count, total - first);
    auto step = [&](ArrayRef<Index> offset, ValueRange partial) {
      Index position = Index::lane(lanes) * stretch + offset.front();
      return builder.withLanes(lanes, position + (count - length), count, [&] {
        return accumulator.mergeActive(
            partial, readInputs(builder, kept,
                                delinearize(first + position, reducedShape)));
      });
    };
    SumTree steps(builder, stretch, accumulator.getMaxChain(), 0,
                  builder.min(stretch, length));
    finishLanes(builder, kept, accumulator.reduce(steps, lanes, step));
  });
}

/// A vector of results at a time, for any body. Each lane's row is read in
/// vectors too, and squares of them are transposed.
void Reduction::buildRowsTransposed(KernelBuilder &builder, int64_t lanes) {
  int64_t numRows = llvm::product_of(keptShape);
  int64_t count = llvm::product_of(reducedShape);
  if (builder.getNumTiles() != 1 &&
      numRows / builder.getNumTiles() % lanes != 0)
    return builder.reject();
  SmallVector<Buffer> squares;
  for (Value result : op->getResults())
    squares.push_back(
        builder.allocateStack(getScalarType(result.getType()), lanes * lanes));
  Index lane = Index::lane(lanes);
  Accumulator accumulator(builder, body);

  builder.forEachIndex(
      llvm::divideCeilSigned(numRows, lanes), [&](ArrayRef<Index> number) {
        Index first = number.front() * lanes;
        auto foldSquare = [&](ArrayRef<Index> step, ValueRange partial) {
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
            builder.transposeTile(square, lanes, square, 0, lanes);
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
        Elements partial = accumulator.reduce(steps, lanes, foldSquare);
        builder.atVector(number.front(), numRows, lanes,
                         [&](const Index &position) {
                           finish(builder, delinearize(position, keptShape),
                                  applyInits(builder, partial));
                         });
      });
}

Strategies Reduction::getStrategies(int64_t lanes) {
  Strategies strategies;
  auto add = [&](auto method, auto argument) {
    strategies.emplace_back(
        [self = *this, method, argument](KernelBuilder &builder) mutable {
          (self.*method)(builder, argument);
        });
  };
  int64_t count = countElements();
  for (VectorPlan plan : getVectorPlans(keptShape, lanes)) {
    // The lanes of a vector take the same steps, which blocks may not.
    if (blockDim && plan.first <= *blockDim && *blockDim < plan.last)
      continue;
    if (count <= kMaxStridedSteps || plan.getExtent(keptShape) <= plan.lanes)
      add(&Reduction::buildInRegisters, plan);
    else
      add(&Reduction::buildColumns, plan);
  }
  if (count < 2)
    return strategies;
  if (getCombiner(body)) {
    for (VectorPlan plan : getVectorPlans(reducedShape, lanes))
      if (plan.lanes > 1 && plan.last == reducedShape.size())
        add(&Reduction::buildRows, plan);
    return strategies;
  }
  if (!blockDim && lanes >= 4 && llvm::product_of(keptShape) >= 4 * lanes)
    add(&Reduction::buildRowsTransposed, lanes);
  // More lanes would cost more to combine than they save.
  while (lanes * lanes > count)
    lanes /= 2;
  if (lanes > 1)
    add(&Reduction::buildRowsInOrder, lanes);
  return strategies;
}

Strategies cpu::getStrategies(ReduceOp op, int64_t lanes) {
  return Reduction(op).getStrategies(lanes);
}

Strategies cpu::getStrategies(PartialReduceOp op, int64_t lanes) {
  return Reduction(op).getStrategies(lanes);
}
