//===- ReductionKernel.cpp - Kernels around a reduction -------------------===//
//
// The order in which elements are combined depends on the shapes and the target
// alone. It is row-major order, regrouped, unless the body is known to commute.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Kernel.h"
#include "Codegen/MainOps.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::cpu;

using Elements = ElementBuilder::Elements;

/// Up to this many steps, the rows that a vector of results reads stay cached
/// until the next vector wants them.
static constexpr int64_t kMaxStridedSteps = 32;
/// Vectors of partial results that stay in the first-level cache.
static constexpr int64_t kMaxColumnVectors = 256;
/// Chains of dependent instructions that keep the vector units busy.
static constexpr int64_t kChains = 4;

namespace {

class Reduction : ReductionIndexing {
public:
  explicit Reduction(ReduceOp op) : ReductionIndexing(op) {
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

  Elements readInits(KernelBuilder &builder) {
    return builder.readScalars(op.getInits());
  }
  Elements combine(KernelBuilder &builder, ValueRange lhs, ValueRange rhs) {
    return builder.combine(op.getBody(), lhs, rhs);
  }
  Elements keepInactive(KernelBuilder &builder, Elements next, ValueRange old);
  void finishLanes(KernelBuilder &builder, ArrayRef<Index> kept,
                   Elements partial);

  /// How far a step is unrolled. A long one hides its own latency.
  int64_t chains;
};

} // namespace

Elements Reduction::keepInactive(KernelBuilder &builder, Elements next,
                                 ValueRange old) {
  Value mask = builder.getMask();
  return mask ? builder.selectEach(mask, next, old) : next;
}

/// Combines the lanes as a tree, and then the initial values with that.
void Reduction::finishLanes(KernelBuilder &builder, ArrayRef<Index> kept,
                            Elements partial) {
  bool commutes = getCombiner(op.getBody()) != nullptr;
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
      return combine(builder, first, pick(1));
    });
  }
  finish(builder, kept, combine(builder, readInits(builder), partial));
}

/// A vector of results at a time, each from start to end.
void Reduction::buildInRegisters(KernelBuilder &builder, VectorPlan plan) {
  builder.forEachVector(keptShape, plan, [&](ArrayRef<Index> kept) {
    auto step = [&](ArrayRef<Index> reduced, ValueRange partial) {
      return combine(builder, partial, readInputs(builder, kept, reduced));
    };
    finish(builder, kept, builder.fold(reducedShape, readInits(builder), step));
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
  for (Value result : op.getResults())
    partials.push_back(
        builder.allocateStack(getScalarType(result.getType()), piece * lanes));

  SmallVector<int64_t> stepShape = reducedShape;
  int64_t unroll = std::gcd(stepShape.back(), chains);
  stepShape.back() /= unroll;

  auto pieces =
      plan.collapse(keptShape, llvm::divideCeilSigned(numVectors, piece));
  builder.forEachUnit(pieces, [&](ArrayRef<Index> unit) {
    Index first = unit[plan.first] * piece;
    Index count = builder.min(piece, numVectors - first);
    auto forEachColumn =
        [&](function_ref<void(ArrayRef<Index>, const Index &)> body) {
          builder.loop(count, [&](const Index &vector) {
            builder.atVector(first + vector, extent, lanes,
                             [&](const Index &position) {
                               body(plan.expand(keptShape, unit, position),
                                    vector * lanes + Index::lane(lanes));
                             });
          });
        };

    forEachColumn([&](ArrayRef<Index>, const Index &slot) {
      builder.storeEach(partials, slot, readInits(builder));
    });
    builder.loops(stepShape, [&](ArrayRef<Index> step) {
      forEachColumn([&](ArrayRef<Index> kept, const Index &slot) {
        Elements partial = builder.loadEach(partials, slot);
        Indices reduced(step);
        for (int64_t offset : llvm::seq(unroll)) {
          reduced.back() = step.back() * unroll + offset;
          partial =
              combine(builder, partial, readInputs(builder, kept, reduced));
        }
        builder.storeEach(partials, slot, partial);
      });
    });
    forEachColumn([&](ArrayRef<Index> kept, const Index &slot) {
      finish(builder, kept, builder.loadEach(partials, slot));
    });
  });
}

/// One result at a time, from vectors of its inputs.
void Reduction::buildRows(KernelBuilder &builder, VectorPlan plan) {
  int64_t extent = plan.getExtent(reducedShape);
  if (extent >= 2 * chains * plan.lanes &&
      (builder.getTarget().hasMaskRegisters ||
       extent % (chains * plan.lanes) == 0 || extent >= 1024))
    plan.lanes *= chains;
  int64_t numVectors = llvm::divideCeilSigned(extent, plan.lanes);
  builder.forEachIndex(keptShape, [&](ArrayRef<Index> kept) {
    Value identity = builder.splat(builder.create<arith::ConstantOp>(
                                       getIdentity(getCombiner(op.getBody()))),
                                   plan.lanes);
    auto step = [&](const Index &number, ValueRange partial) {
      Indices collapsed =
          delinearize(number, plan.collapse(reducedShape, numVectors));
      return builder.buildVector(
          collapsed[plan.first], extent, plan.lanes,
          [&](const Index &position) {
            Elements inputs = readInputs(
                builder, kept, plan.expand(reducedShape, collapsed, position));
            return keepInactive(builder, combine(builder, partial, inputs),
                                partial);
          });
    };
    int64_t numRuns = llvm::product_of(reducedShape) / extent;
    finishLanes(builder, kept,
                builder.loop(
                    0, numRuns, identity, [&](const Index &run, ValueRange in) {
                      return builder.loop(
                          0, numVectors, in,
                          [&](const Index &vector, ValueRange partial) {
                            return step(run * numVectors + vector, partial);
                          });
                    }));
  });
}

/// The same for any body: each lane takes a stretch of its own.
void Reduction::buildRowsInOrder(KernelBuilder &builder, int64_t lanes) {
  int64_t count = llvm::product_of(reducedShape);
  int64_t stretch = llvm::divideCeilSigned(count, lanes);
  builder.forEachIndex(keptShape, [&](ArrayRef<Index> kept) {
    Elements unset;
    for (Value result : op.getResults())
      unset.push_back(
          builder.zero(getLaneType(getScalarType(result.getType()), lanes)));
    auto step = [&](const Index &offset, ValueRange partial) {
      Index position = Index::lane(lanes) * stretch + offset;
      return builder.withLanes(lanes, position, count, [&] {
        Elements inputs =
            readInputs(builder, kept, delinearize(position, reducedShape));
        Elements next = combine(builder, partial, inputs);
        next = builder.selectEach(builder.test({{offset, 0, 1}}), inputs, next);
        return keepInactive(builder, next, partial);
      });
    };
    finishLanes(builder, kept, builder.loop(0, stretch, unset, step));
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
  for (Value result : op.getResults())
    squares.push_back(
        builder.allocateStack(getScalarType(result.getType()), lanes * lanes));
  Index lane = Index::lane(lanes);

  builder.forEachIndex(
      llvm::divideCeilSigned(numRows, lanes), [&](ArrayRef<Index> number) {
        Index first = number.front() * lanes;
        auto foldSquare = [&](const Index &vector, ValueRange partial) {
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
                [&](const Index &step, ValueRange before) {
                  return combine(
                      builder, before,
                      builder.loadEach(squares, step * lanes + lane));
                });
          });
        };
        Elements totals = readInits(builder);
        for (Value &total : totals)
          total = builder.splat(total, lanes);
        totals = builder.loop(0, llvm::divideCeilSigned(count, lanes), totals,
                              foldSquare);
        builder.atVector(
            number.front(), numRows, lanes, [&](const Index &position) {
              finish(builder, delinearize(position, keptShape), totals);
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
  int64_t count = llvm::product_of(reducedShape);
  for (VectorPlan plan : getVectorPlans(keptShape, lanes)) {
    if (count <= kMaxStridedSteps || plan.getExtent(keptShape) <= plan.lanes)
      add(&Reduction::buildInRegisters, plan);
    else
      add(&Reduction::buildColumns, plan);
  }
  if (count < 2)
    return strategies;
  if (getCombiner(op.getBody())) {
    for (VectorPlan plan : getVectorPlans(reducedShape, lanes))
      if (plan.lanes > 1 && plan.last == reducedShape.size())
        add(&Reduction::buildRows, plan);
    return strategies;
  }
  if (lanes >= 4 && llvm::product_of(keptShape) >= 4 * lanes)
    add(&Reduction::buildRowsTransposed, lanes);
  // With this few lanes, the last one's stretch is not empty.
  while (lanes * lanes > count)
    lanes /= 2;
  if (lanes > 1)
    add(&Reduction::buildRowsInOrder, lanes);
  return strategies;
}

Strategies cpu::getStrategies(ReduceOp op, int64_t lanes) {
  return Reduction(op).getStrategies(lanes);
}
