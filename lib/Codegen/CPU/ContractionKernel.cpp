//===- ContractionKernel.cpp - Kernels around a contraction ---------------===//
//
// Any contraction is a batch of matrix products, once its factors are sorted by
// the operands that have them. The tiles are computed by a subroutine. What is
// built here is particular to the shapes: finding or packing the operands, and
// the ops that follow, which take each strip of sums while it is in cache.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/ContractionOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

using Elements = ElementBuilder::Elements;
using Place = ElementEmitter::Place;
using Point = ProductPoint;

/// A smaller right operand is likely to be in a near cache.
static constexpr int64_t kMinPrefetchedBytes = int64_t{128} * 1024;
/// With fewer multiply-adds, unrolling costs more to compile than it saves.
static constexpr double kMinUnrolledTerms = 1 << 16;
/// A sum of so many products is not worth a tree of its blocks.
static constexpr int64_t kMinTermsPerChain = 4096;

namespace {

/// Where the products of one block along K go.
struct Destination {
  Buffer sums;
  /// Whether they overwrite the sums, and are not added to them.
  Value isFirst;
  /// Whether the sums are complete after the last block.
  bool isFinal;
};

class Contraction : ContractionOperands {
public:
  Contraction(KernelBuilder &builder, ContractOp op);
  void build();

private:
  Point toWhole(Point point) const {
    return {point.batch + first.batch, point.m + first.m, point.n, point.k};
  }

  void fillOffsets(const Point &origin);
  void packLhs(const Point &origin);
  void packRhs(const Point &origin);

  void planPrefetches();
  Index getPrefetchOffset(const Index &term);
  Value getPrefetchAddress(const Point &origin, const Index &panel);
  void prefetchResults(const Point &origin, const Index &panel);

  void chooseProduct();
  void prepareOnce(const Index &key, function_ref<void()> prepare);
  void buildUnit(const Point &origin);
  void sumBlocks(const Point &origin, const SumTree &node,
                 const Buffer &partial);
  void buildBlock(const Point &origin, const Destination &destination);
  void buildStrip(const Point &origin, const Index &strip,
                  const Destination &destination);
  void forEachStrip(const Point &origin,
                    function_ref<void(const Index &)> body);
  void finishStrip(const Point &origin, const Index &firstSum);

  void forEachVector(const Index &first, int64_t block, int64_t extent,
                     int64_t run,
                     function_ref<void(const Index &, const Index &)> body);
  Index countTerms(const Point &origin) {
    return builder.min(tiling.depth, shape.k - origin.k);
  }
  bool isDeep() const { return tiling.depth < shape.k; }
  /// Where several tiles share a matrix B, a thread keeps all of it packed.
  bool keepsRhs() const { return tiling.packsRhs && shape.m < whole.m; }
  Index getPackedBlock(const Point &origin) const;
  Index getPackedRow(const Index &row) const {
    return row.floorDiv(lhsPanelRows) * lhsPanelStride + row.mod(lhsPanelRows);
  }
  bool isDepthwise(const Walk &walk) const { return walk.axis == &Point::k; }

  /// The part that one call of the kernel may compute, and where that starts.
  ProductShape shape;
  Point first;

  ContractionTiling tiling{};
  Walk lhsWalk{}, rhsWalk{};
  /// The packed block of A has panels, each a row or a vector of rows high.
  int64_t lhsPanelRows = 0, lhsPanelStride = 0;
  TileProduct product;
  int64_t rhsStride = 0;

  /// The next block of B is fetched while this one is multiplied, a slab with
  /// each tile. A slab is some runs, each of which lies together in memory.
  struct {
    int64_t tilesPerBlock, slabs = 0, runsPerSlab, linesPerRun, termsPerLine;
  } ahead;

  /// Which block of B this thread has prepared, counting from 1.
  Buffer prepared;
  Buffer offsets, packedLhs, packedRhs, sums, rowTable, zeros;
};

} // namespace

Contraction::Contraction(KernelBuilder &builder, ContractOp op)
    : ContractionOperands(builder, op), shape(whole) {
  int64_t rows = whole.batch * whole.m / builder.getNumTiles();
  shape.m = std::min(rows, whole.m);
  shape.batch = rows / shape.m;
  int64_t tilesPerMatrix = whole.m / shape.m;
  first.batch = builder.getTile().floorDiv(tilesPerMatrix) * shape.batch;
  first.m = builder.getTile().mod(tilesPerMatrix) * shape.m;
}

//===----------------------------------------------------------------------===//
// Preparing blocks
//===----------------------------------------------------------------------===//

/// Visits a block that begins at `first`, a multiple of the lanes, in a row of
/// `extent`. `body` gets the position in the block, and that in the row.
void Contraction::forEachVector(
    const Index &first, int64_t block, int64_t extent, int64_t run,
    function_ref<void(const Index &, const Index &)> body) {
  Index firstVector = first.floorDiv(lanes);
  Index count =
      builder.min(block / lanes, divideCeilSigned(extent, lanes) - firstVector);
  builder.loop(count, [&](const Index &vector) {
    builder.atVector(
        firstVector + vector, extent, lanes,
        [&](const Index &position) {
          body(vector * lanes + Index::lane(lanes), position);
        },
        run);
  });
}

void Contraction::fillOffsets(const Point &origin) {
  builder.loop(countTerms(origin), [&](const Index &term) {
    Index offset = tiling.packsLhs
                       ? term * lhsPanelRows
                       : locate(lhs, {0, 0, 0, origin.k + term})->position -
                             locate(lhs, {})->position;
    offsets.store(builder, term * 2, builder.materialize(offset));
    if (ahead.slabs != 0)
      offsets.store(builder, term * 2 + 1,
                    builder.materialize(getPrefetchOffset(term)));
  });
}

void Contraction::packLhs(const Point &origin) {
  auto copy = [&](const Index &row, const Index &m, const Index &term,
                  const Index &k) {
    packedLhs.store(builder, getPackedRow(row) + term * lhsPanelRows,
                    readTerm(lhs, toWhole({origin.batch, m, 0, k})));
  };
  if (isDepthwise(lhsWalk))
    return builder.loop(
        builder.min(tiling.rows, shape.m - origin.m), [&](const Index &row) {
          forEachVector(origin.k, tiling.depth, shape.k, lhsWalk.run,
                        [&](const Index &term, const Index &k) {
                          copy(row, origin.m + row, term, k);
                        });
        });
  builder.loop(countTerms(origin), [&](const Index &term) {
    forEachVector(origin.m, tiling.rows, shape.m, lhsWalk.run,
                  [&](const Index &row, const Index &m) {
                    copy(row, m, term, origin.k + term);
                  });
  });
}

/// Where the block of B starts in its packed form.
Index Contraction::getPackedBlock(const Point &origin) const {
  if (!keepsRhs())
    return 0;
  return origin.n * (divideCeilSigned(shape.k, tiling.depth) * tiling.depth) +
         origin.k * tiling.columns;
}

/// Lays the block out as panels, each of which is one tile wide.
void Contraction::packRhs(const Point &origin) {
  int64_t panel = tiling.tile.getColumns();
  auto getSlot = [&](const Index &term, const Index &column) {
    return getPackedBlock(origin) +
           (column.floorDiv(panel) * tiling.depth + term) * panel +
           column.mod(panel);
  };
  if (!isDepthwise(rhsWalk))
    return builder.loop(countTerms(origin), [&](const Index &term) {
      forEachVector(
          origin.n, tiling.columns, shape.n, rhsWalk.run,
          [&](const Index &column, const Index &n) {
            packedRhs.store(
                builder, getSlot(term, column),
                readTerm(rhs, toWhole({origin.batch, 0, n, origin.k + term})));
          });
    });

  Buffer square = builder.allocateStack(termType, lanes * lanes);
  auto packSquare = [&](const Index &column, const Index &number) {
    Index n = origin.n + column;
    builder.loop(builder.min(lanes, shape.n - n), [&](const Index &row) {
      builder.atVector(
          origin.k.floorDiv(lanes) + number, shape.k, lanes,
          [&](const Index &k) {
            square.store(builder, row * lanes + Index::lane(lanes),
                         readTerm(rhs, toWhole({origin.batch, 0, n + row, k})));
          },
          rhsWalk.run);
    });
    builder.transposeTile(square, lanes, packedRhs,
                          getSlot(number * lanes, column), panel);
  };
  auto countVectors = [&](const Index &count) {
    return (count + (lanes - 1)).floorDiv(lanes);
  };
  builder.loop(countVectors(builder.min(tiling.columns, shape.n - origin.n)),
               [&](const Index &vector) {
                 builder.loop(countVectors(countTerms(origin)),
                              [&](const Index &number) {
                                packSquare(vector * lanes, number);
                              });
               });
}

//===----------------------------------------------------------------------===//
// Prefetching
//
// No result depends on these addresses, so they need only be mostly right.
//===----------------------------------------------------------------------===//

void Contraction::planPrefetches() {
  int64_t bytes = getElementBytes(rhs.get().getType());
  int64_t strips =
      divideCeilSigned(isDeep() ? tiling.rows : shape.m, tiling.tile.rows);
  if (getNumElements(rhs.get()) * bytes < kMinPrefetchedBytes || strips < 3 ||
      keepsRhs() || !isRhsInMemory())
    return;
  bool byTerms = isDepthwise(rhsWalk);
  int64_t runs = byTerms ? tiling.columns : tiling.depth;
  ahead.termsPerLine = kCacheLineBytes / (isPaired ? 4 : bytes);
  ahead.linesPerRun = divideCeilSigned(byTerms ? tiling.depth : tiling.columns,
                                       ahead.termsPerLine);
  ahead.tilesPerBlock = strips * tiling.columns / tiling.tile.getColumns();
  ahead.runsPerSlab = divideCeilSigned(runs, ahead.tilesPerBlock);
  ahead.slabs = divideCeilSigned(runs, ahead.runsPerSlab);
}

/// In bytes from the start of a slab. The lines are spread over all terms.
Index Contraction::getPrefetchOffset(const Index &term) {
  Index line =
      (term * (ahead.runsPerSlab * ahead.linesPerRun)).floorDiv(tiling.depth);
  Point point{0, 0, line.mod(ahead.linesPerRun) * ahead.termsPerLine,
              line.floorDiv(ahead.linesPerRun)};
  Index position;
  if (isDepthwise(rhsWalk)) {
    std::swap(point.n, point.k);
  } else if (isPaired) {
    // The halves of the terms are two rows, which take turns.
    Index row =
        (locateRaw(rhs, {0, 0, 0, 1})->position - locateRaw(rhs, {})->position);
    position = line.mod(2) * (row.getConstantTerm() / 2);
  }
  position =
      position + locateRaw(rhs, point)->position - locateRaw(rhs, {})->position;
  return position * getElementBytes(rhs.get().getType());
}

/// The last tiles of a block fetch the next, so that it is not evicted again.
Value Contraction::getPrefetchAddress(const Point &origin, const Index &panel) {
  int64_t columnBlocks = divideCeilSigned(shape.n, tiling.columns);
  int64_t rowBlocks = isDeep() ? divideCeilSigned(shape.m, tiling.rows) : 1;
  int64_t termBlocks = divideCeilSigned(shape.k, tiling.depth);
  Index row = isDeep() ? origin.m.mod(tiling.rows) : origin.m;
  std::array counts = {shape.batch + 1, columnBlocks, rowBlocks, termBlocks};
  Indices next =
      delinearize(linearize({origin.batch, origin.n.floorDiv(tiling.columns),
                             origin.m.floorDiv(tiling.rows),
                             origin.k.floorDiv(tiling.depth)},
                            counts) +
                      1,
                  counts);
  Point point{shape.m == whole.m
                  ? builder.min(first.batch + next[0], whole.batch - 1)
                  : first.batch,
              0, next[1] * tiling.columns, next[3] * tiling.depth};

  Index tile = row.floorDiv(tiling.tile.rows) *
                   (tiling.columns / tiling.tile.getColumns()) +
               panel;
  Index slab = builder.min(ahead.tilesPerBlock - ahead.slabs - tile, 0) * -1;
  Index &run = isDepthwise(rhsWalk) ? point.n : point.k;
  run = run + slab * ahead.runsPerSlab;
  Place place = *locateRaw(rhs, point);
  return place.buffer.getAddress(builder, place.position);
}

/// What follows from a tile's sums is read and written while nothing else
/// keeps the core busy, so it is fetched while they are computed.
void Contraction::prefetchResults(const Point &origin, const Index &panel) {
  if (getNumElements(op) * shape.elementBytes < builder.getTarget().l2Bytes / 2)
    return;
  RegisterTile tile = tiling.tile;
  int64_t step = kCacheLineBytes / getElementBytes(op.getType());
  builder.loop(
      builder.min(tile.rows, shape.m - origin.m), [&](const Index &row) {
        builder.loop(
            divideCeilSigned(tile.getColumns(), step), [&](const Index &line) {
              Index n = origin.n + panel * tile.getColumns() + line * step;
              builder.prefetchAccesses(getNumElements(op), [&] {
                finish(builder, toWhole({origin.batch, origin.m + row, n, 0}),
                       builder.zero(sumType));
              });
            });
      });
}

//===----------------------------------------------------------------------===//
// The loop nest
//===----------------------------------------------------------------------===//

void Contraction::finishStrip(const Point &origin, const Index &firstSum) {
  auto finishRow = [&](const Index &row) {
    auto finishVector = [&](const Index &column, const Index &n) {
      finish(builder, toWhole({origin.batch, origin.m + row, n, 0}),
             sums.load(builder, firstSum + row * tiling.columns + column));
    };
    forEachVector(origin.n, tiling.columns, shape.n, /*run=*/0, finishVector);
  };
  builder.loop(builder.min(tiling.tile.rows, shape.m - origin.m), finishRow);
}

void Contraction::buildStrip(const Point &origin, const Index &strip,
                             const Destination &destination) {
  RegisterTile tile = tiling.tile;
  Index firstRow = strip * tile.rows;
  Point start = origin;
  start.m = origin.m + firstRow;
  // Rows past the end repeat the last, and their sums are ignored.
  builder.loop(tile.rows, [&](const Index &row) {
    Index m = start.m + row;
    if (shape.m % tile.rows != 0)
      m = builder.min(m, shape.m - 1);
    Place place = tiling.packsLhs
                      ? Place{packedLhs, getPackedRow(m - origin.m)}
                      : *locate(lhs, toWhole({origin.batch, m, 0, 0}));
    rowTable.store(builder, row,
                   place.buffer.getAddress(builder, place.position));
  });

  Index firstSum = isDeep() ? firstRow * tiling.columns : 0;
  int64_t width = tile.getColumns();
  Index numPanels =
      builder.min(tiling.columns / width,
                  divideCeilSigned(shape.n, width) - origin.n.floorDiv(width));
  Value isFirst = destination.isFirst;
  ElementBuilder::Condition isLast{origin.k, shape.k - tiling.depth,
                                   destination.isFinal ? shape.k : 0};
  builder.loop(numPanels, [&](const Index &panel) {
    Place source =
        tiling.packsRhs
            ? Place{packedRhs,
                    getPackedBlock(origin) + panel * (width * tiling.depth)}
            : *locate(rhs, toWhole({origin.batch, 0, origin.n + panel * width,
                                    origin.k}));
    builder.when(isLast, [&] { prefetchResults(start, panel); });
    Value target =
        destination.sums.getAddress(builder, firstSum + panel * width);
    Value stride = builder.materialize(tiling.columns);
    builder.call(
        getTileProduct(product),
        {rowTable.pointer, offsets.pointer,
         builder.materialize(countTerms(origin)),
         source.buffer.getAddress(builder, source.position),
         builder.materialize(rhsStride), target, stride,
         builder.create<LLVM::SelectOp>(isFirst, zeros.pointer, target),
         builder.select(isFirst, builder.materialize(0), stride),
         ahead.slabs != 0 ? getPrefetchAddress(start, panel) : target});
    builder.addCost(2 * tiling.cycles * static_cast<double>(tiling.depth));
  });
  builder.when(isLast, [&] { finishStrip(start, firstSum); });
}

/// Runs `prepare` unless `key` is what this thread prepared last.
void Contraction::prepareOnce(const Index &key, function_ref<void()> prepare) {
  Value number = builder.materialize(key + 1);
  builder.branch(
      builder.create<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                    prepared.load(builder, 0), number),
      [&] {
        prepare();
        return Elements();
      },
      nullptr);
  prepared.store(builder, 0, number);
}

void Contraction::forEachStrip(const Point &origin,
                               function_ref<void(const Index &)> body) {
  int64_t rows = tiling.tile.rows;
  builder.loop(builder.min(tiling.rows / rows, divideCeilSigned(shape.m, rows) -
                                                   origin.m.floorDiv(rows)),
               body);
}

void Contraction::buildBlock(const Point &origin,
                             const Destination &destination) {
  auto prepare = [&] {
    fillOffsets(origin);
    if (tiling.packsRhs && !keepsRhs())
      packRhs(origin);
  };
  // A thread's next unit mostly has the same block of B as its last.
  if (isDeep() || keepsRhs())
    prepare();
  else
    prepareOnce(tiling.packsRhs ? toWhole(origin).batch * shape.n + origin.n
                                : 0,
                prepare);
  if (tiling.packsLhs)
    packLhs(origin);
  forEachStrip(origin, [&](const Index &strip) {
    buildStrip(origin, strip, destination);
  });
}

/// As Accumulator::reduce over the blocks along K, with the sums of each level
/// in memory.
void Contraction::sumBlocks(const Point &origin, const SumTree &node,
                            const Buffer &partial) {
  auto forEachSum = [&](function_ref<Value(const Index &)> compute) {
    builder.loopOverVectors(
        partial.size, {0, 1, lanes}, [&](ArrayRef<Index> slot) {
          partial.store(builder, slot.front(), compute(slot.front()));
        });
  };
  forEachSum([&](const Index &) { return builder.zero(sumType); });
  if (node.isLeaf()) {
    Value no = builder.zero(builder.getOpBuilder().getI1Type());
    node.forEachStep({}, [&](ArrayRef<Index> block, ValueRange) {
      buildBlock(
          {origin.batch, origin.m, origin.n, block.front() * tiling.depth},
          {partial, /*isFirst=*/no, /*isFinal=*/false});
      return Elements();
    });
    return;
  }
  Buffer below = builder.allocateScratch(sumType, partial.size);
  node.forEachChild({}, [&](const SumTree &child, ValueRange) {
    sumBlocks(origin, child, below);
    forEachSum([&](const Index &slot) -> Value {
      Value earlier = partial.load(builder, slot);
      return builder.create<arith::AddFOp>(earlier, below.load(builder, slot));
    });
    return Elements();
  });
}

/// Computes one block of the result.
void Contraction::buildUnit(const Point &origin) {
  // Streamed blocks are short, so each of their chains may be longer.
  int64_t maxChain = std::max(kMaxChain, kMinTermsPerChain / tiling.depth);
  int64_t blocks = divideCeilSigned(shape.k, tiling.depth);
  if (blocks <= maxChain || !isa<FloatType>(sumType))
    return builder.loop(blocks, [&](const Index &block) {
      buildBlock({origin.batch, origin.m, origin.n, block * tiling.depth},
                 {sums, builder.test({{block, 0, 1}}), /*isFinal=*/true});
    });
  sumBlocks(origin, SumTree(builder, blocks, maxChain), sums);
  forEachStrip(origin, [&](const Index &strip) {
    Index firstRow = strip * tiling.tile.rows;
    finishStrip({origin.batch, origin.m + firstRow, origin.n, 0},
                firstRow * tiling.columns);
  });
}

void Contraction::chooseProduct() {
  product = {sumType, tiling.tile, isPaired};
  bool isLarge =
      static_cast<double>(getNumElements(op)) * static_cast<double>(whole.k) >=
      kMinUnrolledTerms;
  if (isLarge && whole.k >= 2 * kRunTerms && tiling.depth % kRunTerms == 0)
    product.lhsStep = tiling.packsLhs ? lhsPanelRows : hasLhsRuns() ? 1 : 0;
  bool hasRuns = product.lhsStep != 0;
  product.isRhsDense = hasRuns && rhsStride == tiling.tile.getColumns();
  if (ahead.slabs == 0)
    return;
  int64_t lines = ahead.runsPerSlab * ahead.linesPerRun;
  product.prefetchInterval =
      hasRuns && lines * kRunTerms <= tiling.depth ? kRunTerms : 1;
}

void Contraction::build() {
  // Reading A where it lies is slow if each term is in another cache line.
  lhsWalk = findWalk(lhs, &Point::k);
  if (Walk other = findWalk(lhs, &Point::m); 2 * other.cost < lhsWalk.cost)
    lhsWalk = other;
  rhsWalk = findWalk(rhs, &Point::n);
  if (Walk other = findWalk(rhs, &Point::k); 2 * other.cost < rhsWalk.cost)
    rhsWalk = other;
  bool isLhsDepthwise = isDepthwise(lhsWalk);
  shape.isRhsByRows = !isDepthwise(rhsWalk);
  shape.isShared = builder.getNumTiles() == 1;
  tiling = chooseTiling(shape, builder.getTarget(),
                        !isLhsDepthwise || !isLhsAddressable(),
                        [&](int64_t columns) { return getRhsStride(columns); });
  int64_t width = tiling.tile.getColumns();
  rhsStride = tiling.packsRhs ? width : *getRhsStride(width);
  planPrefetches();

  Type i64 = builder.getOpBuilder().getI64Type();
  prepared = builder.allocateScratch(i64, 1);
  offsets = builder.allocateScratch(i64, 2 * tiling.depth);
  sums = builder.allocateScratch(
      sumType, (isDeep() ? tiling.rows : tiling.tile.rows) * tiling.columns);
  std::array blocks = {divideCeilSigned(shape.n, tiling.columns),
                       divideCeilSigned(shape.k, tiling.depth)};
  if (tiling.packsRhs)
    packedRhs = builder.allocateScratch(
        termType, (keepsRhs() ? llvm::product_of(blocks) : 1) * tiling.depth *
                      tiling.columns);
  if (tiling.packsLhs) {
    // The padding spreads the panels over the cache's sets.
    lhsPanelRows = isLhsDepthwise ? 1 : lanes;
    lhsPanelStride =
        isLhsDepthwise ? tiling.depth | lanes : (tiling.depth + 2) * lanes;
    packedLhs = builder.allocateScratch(termType, tiling.rows / lhsPanelRows *
                                                      lhsPanelStride);
  }
  chooseProduct();
  rowTable = builder.allocateStack(sums.pointer.getType(), tiling.tile.rows);
  zeros = builder.allocateStack(sumType, width);
  builder.loopOverVectors(width, {0, 1, lanes}, [&](ArrayRef<Index> column) {
    zeros.store(builder, column.front(), builder.zero(sumType));
  });

  if (keepsRhs())
    prepareOnce(first.batch, [&] {
      builder.loops(blocks, [&](ArrayRef<Index> block) {
        packRhs({0, 0, block[0] * tiling.columns, block[1] * tiling.depth});
      });
    });
  builder.forEachUnitOfTile(
      {shape.batch, blocks[0], divideCeilSigned(shape.m, tiling.rows)},
      [&](ArrayRef<Index> unit) {
        buildUnit(
            {unit[0], unit[2] * tiling.rows, unit[1] * tiling.columns, 0});
      });
}

Strategies cpu::getStrategies(ContractOp op, int64_t lanes) {
  if (getNumElements(op.getLhs()) != 0)
    return {[=](KernelBuilder &builder) { Contraction(builder, op).build(); }};
  // Each sum has no terms.
  return {[=](KernelBuilder &builder) {
    ArrayRef<int64_t> shape = getShape(op->getResult(0));
    builder.forEachVector(
        shape, getVectorPlans(shape, lanes).front(),
        [&](ArrayRef<Index> index) {
          builder.bind(op, index,
                       builder.zero(getScalarType(op->getResultTypes()[0])));
          builder.storeOutputs(index, shape);
        });
  }};
}
