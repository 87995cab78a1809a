//===- MatmulKernel.cpp - Kernels around a contraction --------------------===//
//
// A contraction is a batch of matmuls C = A B, computed by the scheme of
// GotoBLAS and BLIS. A microkernel keeps an MR x NR block of C in registers,
// and the loops around it keep its operands in cache:
//
//   parallel for batch, for n in steps of NC, for m in steps of MC:
//     for k in steps of KC:
//       pack the KC x NC block of B in panels of NR, if need be    // L2
//       pack the MC x KC block of A, if need be
//       for each panel of MR rows of A:                            // L1
//         for each panel of NR columns of B:
//           microkernel: accumulators += A panel x B panel         // registers
//         after the last k: run the epilogue on these MR rows
//
// Unlike in BLIS, A is seldom packed. The microkernel finds A(i, k) through an
// indirection table, as `rows[i][offsets[k]]`. For a plain matrix, offsets[k]
// is k. For a 3 x 3 convolution of an image that is W wide with C channels, k
// stands for (y, x, c) and offsets[k] is (y W + x) C + c, so no im2col copy
// of the windows is needed. MatmulArguments has the table's exact layout.
//
// For example, an f32 matmul of 96 x 40 by 40 x 64 on AVX2 has MR = 6, NR = 16,
// MC = 48, NC = 16 and KC = 40. That makes 8 blocks, each of which calls
// the microkernel 8 times, and packs nothing.
//
// A work unit is a slab of rows by one panel of B. A thread runs all of its
// units in one block together, so a few threads get whole blocks, and many get
// parts of them. No sum changes its order with that.
//
// "matmul-blocked" sizes the blocks for the caches. "matmul-streamed" is the
// same nest for an A of few rows, with a small KC and a large NC, so that B is
// read once in long runs. MatmulBlocking.cpp chooses the sizes, and
// Microkernels.cpp builds the innermost loop. DirectMatmul.cpp has a third
// strategy, for a few rows times narrow weights.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/DirectMatmul.h"
#include "Codegen/CPU/MatmulOperands.h"
#include "Codegen/CPU/MatmulSparsity.h"
#include "Dialect/Treadle/Arrays/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

#include <array>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

using Place = ElementEmitter::Place;
using Point = MatmulPoint;

namespace {

/// Where the product of one block along K goes.
struct Destination {
  Buffer accumulators;
  /// An i1 that is true if the product overwrites them, and is not added.
  Value isFirst;
  /// Whether they are complete after the last block, so the epilogue can run.
  bool isFinal;
};

/// In the methods, `origin` is the first point of the current block.
class Matmul : MatmulOperands {
public:
  Matmul(KernelBuilder &builder, ContractOp op);
  LogicalResult build(bool isStreamed);

private:
  void readExtents();
  /// From a point in the current strip, or among the needed matrices and rows,
  /// to one in the whole op.
  Point toWhole(const Point &point);
  void limitWidth(const Point &origin);

  void fillOffsets(const Point &origin);
  void packLhs(const Point &origin);
  void packRhs(const Point &origin);

  void planPrefetches();
  Index getPrefetchOffset(const Index &step);
  Value getPrefetchAddress(const Point &origin, const Index &panel);
  void prefetchResults(const Point &origin, const Index &panel);

  void chooseVariant();
  void prepareOnce(const Index &key, function_ref<void()> prepare);
  void buildParts(const Point &block, const Index &begin, const Index &end);
  void buildRectangle(const Point &origin);
  void sumBlocks(const Point &origin, const SumTree &node,
                 const Buffer &partial);
  void buildBlock(const Point &origin, const Destination &destination);
  void buildRowPanel(const Point &origin, const Index &rowPanel,
                     const Destination &destination);
  void forEachRowPanel(const Point &origin,
                       function_ref<void(const Index &)> body);
  void buildEpilogue(const Point &origin, const Index &firstAccumulator);

  void forEachVector(const Index &first, const Index &block, int64_t extent,
                     int64_t run,
                     function_ref<void(const Index &, const Index &)> body) {
    builder.forEachVectorOfBlock(first, block, extent, lanes, body, run);
  }
  Index getShift(const Index &n);
  int64_t getEpilogueLanes();
  /// KC, or less in the last block.
  Index countK(const Point &origin) {
    return builder.min(blocking.kc, depth - origin.k);
  }
  bool hasKBlocks() const { return blocking.kc < shape.k; }
  /// If several strips use one matrix B, each thread prepares all of it once.
  bool sharesRhs() const { return shape.m < whole.m; }
  bool keepsRhs() const { return blocking.packsRhs && sharesRhs(); }
  void prepareSharedRhs();
  Index countBlocks(const Index &extent, int64_t block) {
    return (extent + (block - 1)).floorDiv(block);
  }
  Index getPackedBlock(const Point &origin) const;
  Index getPackedRow(const Index &row) const {
    return row.floorDiv(lhsGroupRows) * lhsGroupStride + row.mod(lhsGroupRows);
  }
  static bool isAlongK(const Traversal &traversal) {
    return traversal.axis == &Point::k;
  }

  /// The shape of a full strip, and the first point of the current one. Outside
  /// a fusion with tiles, that is the whole op.
  MatmulShape shape;
  Point first;
  /// The batch, rows, columns and steps along K that this call needs.
  Index numMatrices, numRows, numColumns, depth;
  /// If the needed matrices or rows have padding between them, they are
  /// numbered without it, and these are the extents of their factors.
  Indices batchExtents, rowExtents;
  /// The products from this k on are known to be zero.
  Index usedK;

  MatmulBlocking blocking{};
  /// The size of what is being computed: MC and NC, or a part of that.
  Index height, width;
  /// The cheapest way to read each operand, which is how it is packed.
  Traversal lhsTraversal{}, rhsTraversal{};
  /// A is packed in groups of rows, with the rows of a group interleaved. A
  /// group is one row if A is read along K, and otherwise a vector of rows.
  int64_t lhsGroupRows = 0, lhsGroupStride = 0;
  MatmulVariant variant;
  int64_t rhsStride = 0;

  /// While one block of B is multiplied, the next is prefetched. It consists of
  /// contiguous runs, which are its rows or its columns. Each of the last
  /// `calls` calls of the microkernel prefetches `runsPerCall` of them.
  struct {
    int64_t callsPerBlock, calls = 0, runsPerCall, linesPerRun, elementsPerLine;
  } prefetch;

  /// One i64 that says which block of B this thread has prepared, or 0 if none.
  Buffer prepared;
  Buffer offsets, packedLhs, packedRhs, accumulators, rowTable, zeros;
};

} // namespace

Matmul::Matmul(KernelBuilder &builder, ContractOp op)
    : MatmulOperands(builder, op), shape(whole) {
  const Strips &strips = builder.getStrips();
  int64_t perTile = whole.batch * whole.m / strips.tiles;
  shape.m = std::min(perTile * strips.size, whole.m);
  shape.batch = perTile * strips.size / shape.m;
  Index row = builder.getFirstTile() * perTile;
  first.batch = row.floorDiv(whole.m);
  first.m = row.mod(whole.m);
  numMatrices =
      sharesRhs() ? 1 : builder.min(shape.batch, whole.batch - first.batch);
  numRows = sharesRhs() ? builder.countTiles() * perTile : whole.m;
  usedK = whole.k;
}

void Matmul::readExtents() {
  auto getExtents = [&](IntegersRef group) {
    return builder.getExtents().read(builder, op, group);
  };
  auto countLeadingOf = [&](IntegersRef group) {
    return countLeading(getExtents(group), factors.getShape(group));
  };
  numColumns = countLeadingOf(factors.n);
  depth = countBlocks(countLeadingOf(factors.k), whole.getGroupSize());
  if (builder.isInner()) {
    int64_t perTile = whole.batch * whole.m / builder.getStrips().tiles;
    if (builder.getStrips().isPartlyNeeded && !sharesRhs()) {
      numMatrices = countBlocks(builder.countTiles() * perTile, whole.m);
      numRows = countLeadingOf(factors.m);
    }
    return;
  }
  auto count = [&](IntegersRef group, Indices &kept, bool mayHaveGaps) {
    Indices own = getExtents(group);
    if (!mayHaveGaps || own.empty() || areWhole(ArrayRef(own).drop_front()))
      return countLeadingOf(group);
    kept = own;
    return multiplyAll(builder, own);
  };
  numMatrices = count(factors.batch, batchExtents, true);
  // Otherwise A is packed in vectors of adjacent rows.
  numRows = count(factors.m, rowExtents, isAlongK(lhsTraversal));
}

Point Matmul::toWhole(const Point &point) {
  auto place = [&](const Index &number, ArrayRef<Index> extents,
                   IntegersRef group) {
    Integers sizes = factors.getShape(group);
    return extents.empty()
               ? number
               : linearize(cpu::delinearize(builder, number, extents, sizes),
                           sizes);
  };
  return {place(point.batch + first.batch, batchExtents, factors.batch),
          place(point.m + first.m, rowExtents, factors.m), point.n, point.k};
}

/// Leaves out the panels past the needed columns.
void Matmul::limitWidth(const Point &origin) {
  int64_t nr = blocking.registers.getNr();
  if (!numColumns.isConstant())
    width = builder.narrow(
                builder.min(width.floorDiv(nr), countBlocks(numColumns, nr) -
                                                    origin.n.floorDiv(nr)),
                1, blocking.nc / nr) *
            nr;
}

//===----------------------------------------------------------------------===//
// Packing, and the indirection table
//===----------------------------------------------------------------------===//

/// Fills the indirection table, as MatmulArguments describes it.
void Matmul::fillOffsets(const Point &origin) {
  builder.loop(countK(origin), [&](const Index &step) {
    Index offset = blocking.packsLhs
                       ? step * lhsGroupRows
                       : locate(lhs, {0, 0, 0, origin.k + step})->position -
                             locate(lhs, {})->position;
    offsets.store(builder, step * 2, builder.materialize(offset));
    if (prefetch.calls != 0)
      offsets.store(builder, step * 2 + 1,
                    builder.materialize(getPrefetchOffset(step)));
  });
}

void Matmul::packLhs(const Point &origin) {
  auto copy = [&](const Index &row, const Index &m, const Index &step,
                  const Index &k) {
    packedLhs.store(builder, getPackedRow(row) + step * lhsGroupRows,
                    readPacked(lhs, toWhole({origin.batch, m, 0, k})));
  };
  if (isAlongK(lhsTraversal))
    return builder.loop(
        builder.min(height, numRows - origin.m), [&](const Index &row) {
          forEachVector(origin.k,
                        depth.isConstant()
                            ? blocking.kc
                            : countBlocks(countK(origin), lanes) * lanes,
                        shape.k, lhsTraversal.run,
                        [&](const Index &step, const Index &k) {
                          copy(row, origin.m + row, step, k);
                        });
        });
  builder.loop(countK(origin), [&](const Index &step) {
    forEachVector(origin.m, height, shape.m, lhsTraversal.run,
                  [&](const Index &row, const Index &m) {
                    if (numRows.isConstant())
                      return copy(row, m, step, origin.k + step);
                    Index start = origin.m + row - Index::lane(lanes);
                    builder.when({{numRows - start, 1, shape.m + 1}}, [&] {
                      builder.withLanes(lanes, m - numRows, 0, [&] {
                        copy(row, m, step, origin.k + step);
                        return Elements();
                      });
                    });
                  });
  });
}

/// Where the block of B starts in `packedRhs`.
Index Matmul::getPackedBlock(const Point &origin) const {
  if (!keepsRhs())
    return 0;
  return origin.n * (divideCeilSigned(shape.k, blocking.kc) * blocking.kc) +
         origin.k * blocking.nc;
}

/// Copies the block of B into row-major panels of KC x NR.
void Matmul::packRhs(const Point &origin) {
  int64_t nr = blocking.registers.getNr();
  auto getSlot = [&](const Index &step, const Index &column) {
    return getPackedBlock(origin) +
           (column.floorDiv(nr) * blocking.kc + step) * nr + column.mod(nr);
  };
  if (!isAlongK(rhsTraversal))
    return builder.loop(countK(origin), [&](const Index &step) {
      forEachVector(origin.n, width, shape.n, rhsTraversal.run,
                    [&](const Index &column, const Index &n) {
                      packedRhs.store(
                          builder, getSlot(step, column),
                          readPacked(rhs, toWhole({origin.batch, 0, n,
                                                   origin.k + step})));
                    });
    });

  // B is contiguous along K, so it is transposed a square at a time.
  Buffer square = builder.allocateStack(packedType, lanes * lanes);
  auto packSquare = [&](const Index &column, const Index &number) {
    Index n = origin.n + column;
    builder.loop(builder.min(lanes, numColumns - n), [&](const Index &row) {
      builder.atVector(
          origin.k.floorDiv(lanes) + number, shape.k, lanes,
          [&](const Index &k) {
            square.store(
                builder, row * lanes + Index::lane(lanes),
                readPacked(rhs, toWhole({origin.batch, 0, n + row, k})));
          },
          rhsTraversal.run);
    });
    builder.transposeSquare(square, lanes, packedRhs,
                            getSlot(number * lanes, column), nr);
  };
  auto countVectors = [&](const Index &count) {
    return (count + (lanes - 1)).floorDiv(lanes);
  };
  builder.loop(countVectors(builder.min(width, numColumns - origin.n)),
               [&](const Index &vector) {
                 builder.loop(countVectors(countK(origin)),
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

void Matmul::planPrefetches() {
  if (keepsRhs() || !isRhsInMemory())
    return;
  int64_t bytes = getRhsBytes();
  int64_t rowPanels = divideCeilSigned(hasKBlocks() ? blocking.mc : shape.m,
                                       blocking.registers.mr);
  if (getNumElements(rhs.get()) * bytes < kMinPrefetchedBytes ||
      rowPanels < kMinPrefetchingPanels)
    return;
  bool alongK = isAlongK(rhsTraversal);
  int64_t runs = alongK ? blocking.nc : blocking.kc;
  prefetch.elementsPerLine = kCacheLineBytes / (shape.getGroupSize() * bytes);
  prefetch.linesPerRun = divideCeilSigned(alongK ? blocking.kc : blocking.nc,
                                          prefetch.elementsPerLine);
  prefetch.callsPerBlock = rowPanels * blocking.nc / blocking.registers.getNr();
  prefetch.runsPerCall = divideCeilSigned(runs, prefetch.callsPerBlock);
  prefetch.calls = divideCeilSigned(runs, prefetch.runsPerCall);
}

/// The cache line that the microkernel prefetches at `step`, in bytes from the
/// start of its first run. The lines are spread evenly over the KC steps.
Index Matmul::getPrefetchOffset(const Index &step) {
  Index line = (step * (prefetch.runsPerCall * prefetch.linesPerRun))
                   .floorDiv(blocking.kc);
  Point point{0, 0, line.mod(prefetch.linesPerRun) * prefetch.elementsPerLine,
              line.floorDiv(prefetch.linesPerRun)};
  Index position;
  if (isAlongK(rhsTraversal)) {
    std::swap(point.n, point.k);
  } else if (shape.dot && !liesInGroups(rhs)) {
    // A row of groups is several rows in memory, so the lines take them in
    // turn.
    int64_t size = shape.getGroupSize();
    Index row =
        (locateRaw(rhs, {0, 0, 0, 1})->position - locateRaw(rhs, {})->position);
    position = line.mod(size) * (row.getConstantTerm() / size);
  }
  position =
      position + locateRaw(rhs, point)->position - locateRaw(rhs, {})->position;
  return position * getRhsBytes();
}

/// The first run that one call of the microkernel prefetches. Only the last
/// calls of a block advance through the next, as lines that came any earlier
/// could be evicted before they are used.
Value Matmul::getPrefetchAddress(const Point &origin, const Index &panel) {
  int64_t nBlocks = divideCeilSigned(shape.n, blocking.nc);
  int64_t mBlocks = hasKBlocks() ? divideCeilSigned(shape.m, blocking.mc) : 1;
  int64_t kBlocks = divideCeilSigned(shape.k, blocking.kc);
  Index row = hasKBlocks() ? origin.m.mod(blocking.mc) : origin.m;
  std::array counts = {shape.batch + 1, nBlocks, mBlocks, kBlocks};
  Indices next =
      delinearize(linearize({origin.batch, origin.n.floorDiv(blocking.nc),
                             origin.m.floorDiv(blocking.mc),
                             origin.k.floorDiv(blocking.kc)},
                            counts) +
                      1,
                  counts);
  Point point{shape.m == whole.m
                  ? builder.min(first.batch + next[0], whole.batch - 1)
                  : first.batch,
              0, next[1] * blocking.nc, next[3] * blocking.kc};

  Index call = row.floorDiv(blocking.registers.mr) *
                   (blocking.nc / blocking.registers.getNr()) +
               panel;
  Index callsBefore =
      builder.min(prefetch.callsPerBlock - prefetch.calls - call, 0) * -1;
  Index &run = isAlongK(rhsTraversal) ? point.n : point.k;
  run = run + callsBefore * prefetch.runsPerCall;
  Place place = *locateRaw(rhs, point);
  return place.buffer.getAddress(builder, place.position);
}

/// The epilogue has too little arithmetic to hide its cache misses. So what it
/// will read and write for one register block is prefetched before the
/// microkernel computes that block.
void Matmul::prefetchResults(const Point &origin, const Index &panel) {
  if (getNumElements(op) * shape.elementBytes < builder.getTarget().l2Bytes / 2)
    return;
  RegisterBlock block = blocking.registers;
  int64_t step = kCacheLineBytes / getElementBytes(op.getType());
  builder.loop(
      builder.min(block.mr, numRows - origin.m), [&](const Index &row) {
        builder.loop(
            divideCeilSigned(block.getNr(), step), [&](const Index &line) {
              Index n = origin.n + panel * block.getNr() + line * step;
              builder.prefetchAccesses(getNumElements(op), [&] {
                finish(builder, toWhole({origin.batch, origin.m + row, n, 0}),
                       builder.zero(accumulatorType));
              });
            });
      });
}

//===----------------------------------------------------------------------===//
// The loop nest, from the inside out
//===----------------------------------------------------------------------===//

/// If B is read in place and NR does not divide N, its last panel is moved back
/// so that it ends with the row. Returns by how much the panel that has column
/// `n` is moved.
Index Matmul::getShift(const Index &n) {
  int64_t nr = blocking.registers.getNr();
  if (blocking.packsRhs || shape.n % nr == 0)
    return 0;
  return builder.min(n.floorDiv(shape.n / nr * nr), 1) * (nr - shape.n % nr);
}

/// An epilogue with a math function is unrolled, as a loop with one is.
int64_t Matmul::getEpilogueLanes() {
  int64_t cost = 0;
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode())
    if (auto indexed = dyn_cast<IndexingOpInterface>(next))
      cost += indexed.getIndexing().cost;
  return cost >= kMinUnrolledCost &&
                 getNumElements(op) >= kMinUnrolledEpilogue &&
                 blocking.registers.vectors % 2 == 0 &&
                 shape.n % (2 * lanes) == 0 && numColumns.isConstant()
             ? 2 * lanes
             : lanes;
}

/// Runs the epilogue on the MR x NC accumulators of the row panel at `origin`.
void Matmul::buildEpilogue(const Point &origin, const Index &firstAccumulator) {
  int64_t step = getEpilogueLanes();
  Index needed =
      numColumns.isConstant()
          ? width
          : builder.min(width.floorDiv(lanes), countBlocks(numColumns, lanes) -
                                                   origin.n.floorDiv(lanes)) *
                lanes;
  auto finishRow = [&](const Index &row) {
    auto finishVector = [&](const Index &column, const Index &n) {
      Index slot = column + getShift(origin.n + column - Index::lane(step));
      finish(builder, toWhole({origin.batch, origin.m + row, n, 0}),
             accumulators.load(builder,
                               firstAccumulator + row * blocking.nc + slot));
    };
    builder.forEachVectorOfBlock(origin.n, needed, shape.n, step, finishVector,
                                 /*run=*/0);
  };
  builder.loop(builder.min(blocking.registers.mr, numRows - origin.m),
               finishRow);
}

/// Multiplies one panel of A by each panel of the block of B.
void Matmul::buildRowPanel(const Point &origin, const Index &rowPanel,
                           const Destination &destination) {
  int64_t mr = blocking.registers.mr, nr = blocking.registers.getNr();
  Index firstRow = rowPanel * mr;
  Point start = origin;
  start.m = origin.m + firstRow;
  // Rows past the end of A repeat the last, and their results are ignored.
  builder.loop(mr, [&](const Index &row) {
    Index m = start.m + row;
    if (numRows.mod(mr) != 0)
      m = builder.min(m, numRows - 1);
    Place place = blocking.packsLhs
                      ? Place{packedLhs, getPackedRow(m - origin.m)}
                      : *locate(lhs, toWhole({origin.batch, m, 0, 0}));
    rowTable.store(builder, row,
                   place.buffer.getAddress(builder, place.position));
  });

  // With one block along K, every row panel reuses the same accumulators.
  Index firstAccumulator = hasKBlocks() ? firstRow * blocking.nc : 0;
  Index numPanels =
      builder.min(width.floorDiv(nr),
                  divideCeilSigned(shape.n, nr) - origin.n.floorDiv(nr));
  Value isFirst = destination.isFirst;
  ElementBuilder::Condition isLast{origin.k + (shape.k - depth),
                                   shape.k - blocking.kc,
                                   destination.isFinal ? shape.k : 0};
  // The microkernel takes at least one step.
  Index count =
      usedK.isConstant()
          ? countK(origin)
          : 1 - builder.min(1 - builder.min(blocking.kc, usedK - origin.k), 0);
  auto multiplyPanel = [&](const Index &panel) {
    Index n = origin.n + panel * nr;
    Place source =
        blocking.packsRhs
            ? Place{packedRhs,
                    getPackedBlock(origin) + panel * (nr * blocking.kc)}
            : *locate(rhs,
                      toWhole({origin.batch, 0, n - getShift(n), origin.k}));
    builder.when(isLast, [&] { prefetchResults(start, panel); });
    Value target = destination.accumulators.getAddress(
        builder, firstAccumulator + panel * nr);
    Value stride = builder.materialize(blocking.nc);
    builder.call(getMatmulCall(
        variant,
        {.lhsRows = rowTable.pointer,
         .offsets = offsets.pointer,
         .kCount = builder.materialize(count),
         .rhs = source.buffer.getAddress(builder, source.position),
         .rhsStride = builder.materialize(rhsStride),
         .result = target,
         .resultStride = stride,
         .addend =
             builder.create<LLVM::SelectOp>(isFirst, zeros.pointer, target),
         .addendStride =
             builder.select(isFirst, builder.materialize(0), stride),
         .prefetchBase =
             prefetch.calls != 0 ? getPrefetchAddress(start, panel) : target}));
    builder.addCost(kIssueWidth * blocking.cycles *
                    static_cast<double>(blocking.kc));
  };
  builder.loop(numPanels, [&](const Index &panel) {
    if (!rowExtents.empty())
      return multiplyPanel(panel);
    whenAnyIsUsed(
        *this, toWhole({origin.batch, start.m, origin.n + panel * nr, 0}),
        [&] { return builder.min(mr, numRows - start.m); }, nr,
        [&] { multiplyPanel(panel); });
  });
  builder.when(isLast, [&] { buildEpilogue(start, firstAccumulator); });
}

/// Runs `prepare` unless `key` is what this thread prepared last.
void Matmul::prepareOnce(const Index &key, function_ref<void()> prepare) {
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

void Matmul::forEachRowPanel(const Point &origin,
                             function_ref<void(const Index &)> body) {
  int64_t mr = blocking.registers.mr;
  builder.loop(
      builder.min(height.floorDiv(mr),
                  (numRows + (mr - 1)).floorDiv(mr) - origin.m.floorDiv(mr)),
      body);
}

/// Multiplies an MC x KC block of A by a KC x NC block of B.
void Matmul::buildBlock(const Point &origin, const Destination &destination) {
  auto prepare = [&] {
    fillOffsets(origin);
    if (blocking.packsRhs && !keepsRhs())
      packRhs(origin);
  };
  // With one block along K, a thread's next work unit mostly has the same block
  // of B as its last one.
  if (hasKBlocks() || sharesRhs())
    prepare();
  else
    prepareOnce(blocking.packsRhs
                    ? (toWhole(origin).batch * shape.n + origin.n) *
                              (blocking.nc + 1) +
                          width
                    : 0,
                prepare);
  if (blocking.packsLhs)
    packLhs(origin);
  forEachRowPanel(origin, [&](const Index &rowPanel) {
    buildRowPanel(origin, rowPanel, destination);
  });
}

/// Like Accumulator::reduce over the blocks along K, but the accumulators of
/// each level of the tree are in memory.
void Matmul::sumBlocks(const Point &origin, const SumTree &node,
                       const Buffer &partial) {
  auto setEach = [&](function_ref<Value(const Index &)> compute) {
    builder.loopOverVectors(
        partial.size, {0, 1, lanes}, [&](ArrayRef<Index> slot) {
          partial.store(builder, slot.front(), compute(slot.front()));
        });
  };
  setEach([&](const Index &) { return builder.zero(accumulatorType); });
  if (node.isLeaf()) {
    Value no = builder.zero(builder.getOpBuilder().getI1Type());
    node.forEachStep({}, [&](ArrayRef<Index> block, ValueRange) {
      buildBlock(
          {origin.batch, origin.m, origin.n, block.front() * blocking.kc},
          {partial, /*isFirst=*/no, /*isFinal=*/false});
      return Elements();
    });
    return;
  }
  Buffer below = builder.allocateScratch(accumulatorType, partial.size);
  node.forEachChild({}, [&](const SumTree &child, ValueRange) {
    sumBlocks(origin, child, below);
    setEach([&](const Index &slot) -> Value {
      Value earlier = partial.load(builder, slot);
      return builder.create<arith::AddFOp>(earlier, below.load(builder, slot));
    });
    return Elements();
  });
}

/// Computes `height` x `width` elements of C.
void Matmul::buildRectangle(const Point &origin) {
  int64_t maxChain = std::max(kMaxChain, kMaxChainedK / blocking.kc);
  int64_t blocks = divideCeilSigned(shape.k, blocking.kc);
  Index needed = countBlocks(depth, blocking.kc);
  llvm::SaveAndRestore wholeWidth(width);
  limitWidth(origin);
  if (blocks <= maxChain || !isa<FloatType>(accumulatorType))
    return builder.loop(needed, [&](const Index &block) {
      buildBlock(
          {origin.batch, origin.m, origin.n, block * blocking.kc},
          {accumulators, builder.test({{block, 0, 1}}), /*isFinal=*/true});
    });
  sumBlocks(origin, SumTree(builder, blocks, maxChain, 0, needed),
            accumulators);
  forEachRowPanel(origin, [&](const Index &rowPanel) {
    Index firstRow = rowPanel * blocking.registers.mr;
    buildEpilogue({origin.batch, origin.m + firstRow, origin.n, 0},
                  firstRow * blocking.nc);
  });
}

/// Computes the units [begin, end) of a block, which are numbered down each
/// panel in turn. They are up to three rectangles: the end of a panel, whole
/// panels, and the start of one.
void Matmul::buildParts(const Point &block, const Index &begin,
                        const Index &end) {
  if (begin.isConstant() && end.isConstant())
    return buildRectangle(block);
  int64_t nr = blocking.registers.getNr(), panels = blocking.nc / nr;
  int64_t slabs = divideCeilSigned(blocking.mc, blocking.slab);
  auto buildRange = [&](const Index &from, const Index &to) {
    Index top = from.mod(slabs) * blocking.slab;
    Point origin{block.batch, block.m + top,
                 block.n + from.floorDiv(slabs) * nr, 0};
    builder.when(
        {{to - from, 1, panels * slabs + 1},
         {origin.m, 0, shape.m},
         {origin.n + (shape.n - numColumns), 0, shape.n}},
        [&] {
          Index count = builder.variable(builder.materialize(to - from), 1,
                                         panels * slabs);
          int64_t mr = blocking.registers.mr;
          height = builder.min(builder.min(count, slabs) * (blocking.slab / mr),
                               (blocking.mc - top).floorDiv(mr)) *
                   mr;
          width = (count + (slabs - 1)).floorDiv(slabs) * nr;
          buildRectangle(origin);
        });
  };
  if (slabs == 1 || panels == 1)
    return buildRange(begin, end);
  Buffer cuts = builder.allocateStack(builder.getOpBuilder().getI64Type(), 4);
  Index second =
      builder.min((begin + (slabs - 1)).floorDiv(slabs) * slabs, end);
  Index third = builder.min(second * -1, end.floorDiv(slabs) * -slabs) * -1;
  for (auto [slot, cut] :
       llvm::enumerate(std::array{begin, second, third, end}))
    cuts.store(builder, static_cast<int64_t>(slot), builder.materialize(cut));
  builder.loop(3, [&](const Index &slot) {
    Index from = builder.variable(cuts.load(builder, slot), 0, panels * slabs);
    buildRange(from, builder.variable(cuts.load(builder, slot + 1), 0,
                                      panels * slabs));
  });
}

/// Packs all of a B that several strips share, if this thread has not yet, and
/// finds the zeros that this strip of A ends in.
void Matmul::prepareSharedRhs() {
  bool skipsZeros = depth.isConstant() && maySkipZeros(*this);
  if (!keepsRhs() && !skipsZeros)
    return;
  Buffer isFinite =
      builder.allocateScratch(builder.getOpBuilder().getI1Type(), 1);
  prepareOnce(first.batch, [&] {
    if (keepsRhs())
      builder.loop(countBlocks(numColumns, blocking.nc), [&](const Index &n) {
        llvm::SaveAndRestore wholeWidth(width);
        limitWidth({0, 0, n * blocking.nc, 0});
        builder.loop(countBlocks(depth, blocking.kc), [&](const Index &k) {
          packRhs({0, 0, n * blocking.nc, k * blocking.kc});
        });
      });
    if (skipsZeros)
      isFinite.store(builder, 0, isRhsFinite(*this, first.batch));
  });
  if (skipsZeros)
    usedK = findUsedK(*this, first, numRows, isFinite.load(builder, 0));
}

void Matmul::chooseVariant() {
  variant = {accumulatorType, blocking.registers, shape.dot};
  bool isLarge =
      static_cast<double>(getNumElements(op)) * static_cast<double>(whole.k) >=
      kMinUnrolledFmas;
  if (isLarge && whole.k >= 2 * kUnrollK && blocking.kc % kUnrollK == 0)
    variant.lhsStep = blocking.packsLhs         ? lhsGroupRows
                      : isLhsContiguousAlongK() ? 1
                                                : 0;
  bool isUnrolled = variant.lhsStep != 0;
  variant.isRhsDense = isUnrolled && rhsStride == blocking.registers.getNr();
  if (prefetch.calls == 0)
    return;
  int64_t lines = prefetch.runsPerCall * prefetch.linesPerRun;
  variant.prefetchInterval =
      isUnrolled && lines * kUnrollK <= blocking.kc ? kUnrollK : 1;
}

LogicalResult Matmul::build(bool isStreamed) {
  if (int64_t perTile = whole.batch * whole.m / builder.getStrips().tiles;
      perTile * builder.getStrips().tiles != whole.batch * whole.m ||
      (perTile % whole.m != 0 && whole.m % perTile != 0))
    return builder.reject(
        "needs tiles that lie in one matrix, or have whole ones");
  // A is best read along K and B along N, unless the other way is far cheaper.
  auto chooseTraversal = [&](OpOperand &operand, Axis usual, Axis other) {
    Traversal best = findTraversal(operand, usual);
    Traversal crosswise = findTraversal(operand, other);
    return 2 * crosswise.cost < best.cost ? crosswise : best;
  };
  lhsTraversal = chooseTraversal(lhs, &Point::k, &Point::m);
  rhsTraversal = chooseTraversal(rhs, &Point::n, &Point::k);
  readExtents();
  if (isStreamed) {
    int64_t nr = getPanelBytes(builder.getTarget()) / shape.elementBytes;
    if (failed(builder.rejectTiles()))
      return failure();
    if (isAlongK(rhsTraversal) || getRhsStride(nr) == nr)
      return builder.reject("needs a right operand that lies in long rows");
  }
  // Reading A in place would be slow if each k were in another cache line.
  bool isLhsAlongK = isAlongK(lhsTraversal);
  blocking = chooseBlocking(
      shape, builder.getTarget(),
      {.isParallel = !builder.isInner(),
       .mayHaveFewRows = !areWhole({numMatrices, numRows}),
       .isStreamed = isStreamed,
       .packsLhs = !isLhsAlongK || !isLhsAddressable(),
       .getRhsStride = [&](int64_t columns) { return getRhsStride(columns); }});
  int64_t mr = blocking.registers.mr, nr = blocking.registers.getNr();
  height = blocking.mc;
  width = blocking.nc;
  rhsStride = blocking.packsRhs ? nr : *getRhsStride(nr);
  planPrefetches();

  Type i64 = builder.getOpBuilder().getI64Type();
  // This comes first, so that it starts as zero.
  prepared = builder.allocateScratch(i64, 1);
  offsets = builder.allocateScratch(i64, 2 * blocking.kc);
  accumulators = builder.allocateScratch(
      accumulatorType, (hasKBlocks() ? blocking.mc : mr) * blocking.nc);
  std::array rhsBlocks = {divideCeilSigned(shape.n, blocking.nc),
                          divideCeilSigned(shape.k, blocking.kc)};
  if (blocking.packsRhs)
    packedRhs = builder.allocateScratch(
        packedType, (keepsRhs() ? llvm::product_of(rhsBlocks) : 1) *
                        blocking.kc * blocking.nc);
  if (blocking.packsLhs) {
    // The stride is padded, so that the groups fall in different cache sets.
    lhsGroupRows = isLhsAlongK ? 1 : lanes;
    lhsGroupStride =
        isLhsAlongK ? blocking.kc | lanes : (blocking.kc + 2) * lanes;
    packedLhs = builder.allocateScratch(packedType, blocking.mc / lhsGroupRows *
                                                        lhsGroupStride);
  }
  chooseVariant();
  rowTable = builder.allocateStack(accumulators.pointer.getType(), mr);
  zeros = builder.allocateStack(accumulatorType, nr);
  builder.loopOverVectors(nr, {0, 1, lanes}, [&](ArrayRef<Index> column) {
    zeros.store(builder, column.front(), builder.zero(accumulatorType));
  });

  if (sharesRhs())
    prepareSharedRhs();
  // In a strip, the loop skips the matrices itself.
  Indices limits = {builder.isInner() ? shape.batch : numMatrices,
                    countBlocks(numColumns, blocking.nc),
                    countBlocks(numRows, blocking.mc)};
  builder.forEachBlock(
      {shape.batch, rhsBlocks[0], divideCeilSigned(shape.m, blocking.mc)},
      blocking.nc / nr * divideCeilSigned(blocking.mc, blocking.slab),
      [&](ArrayRef<Index> block, const Index &begin, const Index &end) {
        builder.when({{numMatrices - block[0], 1, shape.batch + 1}}, [&] {
          buildParts(
              {block[0], block[2] * blocking.mc, block[1] * blocking.nc, 0},
              begin, end);
        });
      },
      builder.isInner() && !builder.getStrips().isPartlyNeeded &&
              numColumns.isConstant()
          ? Indices()
          : limits);
  return success();
}

void cpu::addStrategies(Strategies &strategies, ContractOp op) {
  if (getNumElements(op.getLhs()) == 0) {
    ArrayRef<int64_t> shape = getShape(op);
    VectorPlan plan = getVectorPlans(shape, strategies.lanes).front();
    return strategies.add("loop", [=](KernelBuilder &builder) {
      return builder.forEachVector(shape, plan, [&](ArrayRef<Index> index) {
        buildEmptyMatmul(builder, op, index);
      });
    });
  }
  // That strategy always sums over all of K.
  bool prefersDirect = !strategies.extents.isAnyLimited(getShape(op).size()) &&
                       addDirectMatmul(strategies, op);
  // A count of instructions cannot see memory bandwidth, so the shape decides.
  bool prefersStreamed =
      !strategies.options.strips.isInner() &&
      isBoundByRhs(getMatmulShape(MatmulIndexing(op), strategies.target),
                   strategies.target);
  auto build = [=](bool isStreamed) {
    return [=](KernelBuilder &builder) {
      return Matmul(builder, op).build(isStreamed);
    };
  };
  strategies.add("matmul-streamed", build(true),
                 !prefersDirect && prefersStreamed);
  strategies.add("matmul-blocked", build(false),
                 !prefersDirect && !prefersStreamed);
}
