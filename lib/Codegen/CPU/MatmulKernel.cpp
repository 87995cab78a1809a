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

#include "Codegen/CPU/MatmulKernel.h"

#include "Codegen/CPU/DirectMatmul.h"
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

MatmulPoint Matmul::toWhole(const Point &point) {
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
    prefetchLhs(origin, rowPanel, panel);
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
