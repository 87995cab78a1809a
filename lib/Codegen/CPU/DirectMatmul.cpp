//===- DirectMatmul.cpp - A few rows times narrow weights -----------------===//
//
// With few rows of A, each element of B serves only a few products, so packing
// it would cost more than they do. "matmul-direct" has no microkernel. It
// builds each vector of B in a register, through whatever ops unpack it, and
// multiplies all the rows by it at once:
//
//   parallel for batch, for n in steps of NC:
//     pack A, unless it can be read in place
//     for k in steps of KC:
//       for each panel of NR columns:
//         for each of the KC steps, unrolled:     // registers
//           sums += A(all rows, k) x B(k, panel)
//         accumulators += sums                    // L1
//     run the epilogue
//
// The unrolled steps have constant offsets along K. So the place of a weight in
// its byte or word is a constant, and the scales of a group of weights are
// loaded once. NC is one panel if B is stored in panels, and is otherwise wide
// enough to read the rows of B in long runs.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/DirectMatmul.h"

#include "Codegen/CPU/MatmulOperands.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

namespace {

class DirectMatmul : MatmulOperands {
public:
  using MatmulOperands::MatmulOperands;

  /// Fails if the strategy does not apply.
  LogicalResult check();
  bool isPreferred();
  LogicalResult build();

private:
  bool liesInPanels(int64_t nr);
  void packLhs(const Index &batch);
  Value readLhs(const Index &batch, int64_t row, const Index &k);
  void multiplyPanel(const Point &corner, const Index &slot, int64_t vectors);
  void buildBlock(const Index &batch, const Index &first);

  int64_t panelVectors = 0, nc = 0, kc = 0;
  /// A row of `packedLhs` has K elements, and one of `accumulators` has NC.
  Buffer packedLhs, accumulators;
};

} // namespace

LogicalResult DirectMatmul::check() {
  if (whole.m > kMaxDirectRows)
    return builder.reject("needs a left operand of at most " +
                          Twine(kMaxDirectRows) + " rows");
  if (whole.batch % builder.getStrips().tiles != 0)
    return builder.reject("needs tiles that have whole matrices");
  if (isa<FloatType>(accumulatorType) && whole.k > kMaxDirectK)
    return builder.reject("would add too many products one after another");
  return success();
}

bool DirectMatmul::isPreferred() {
  bool isWide = !whole.dot && getRhsBytes() >= 4;
  if (failed(check()) || (isWide && whole.m > 1))
    return false;
  return findTraversal(rhs, &Point::n).cost <=
         2 * findTraversal(rhs, &Point::k).cost;
}

/// Whether the steps along K read each large tensor without gaps, if they take
/// `nr` columns each.
bool DirectMatmul::liesInPanels(int64_t nr) {
  auto findAccesses = [&](int64_t k) {
    return builder.findAccesses([&] { readPacked(rhs, {0, 0, 0, k}); });
  };
  int64_t steps = std::min(kDirectKc, whole.k - 1);
  auto before = findAccesses(0), after = findAccesses(steps);
  auto getSize = [](const Place &place) { return place.buffer.size; };
  if (before.empty() || after.empty())
    return true;
  Index distance = std::ranges::max(after, {}, getSize).position -
                   std::ranges::max(before, {}, getSize).position;
  return std::abs(distance.getConstantTerm()) <=
         2 * steps * whole.getGroupSize() * std::max(nr, kMaxDirectPanel);
}

void DirectMatmul::packLhs(const Index &batch) {
  builder.loop(whole.m, [&](const Index &row) {
    builder.loop(divideCeilSigned(whole.k, lanes), [&](const Index &vector) {
      builder.atVector(vector, whole.k, lanes, [&](const Index &k) {
        packedLhs.store(builder, row * whole.k + k,
                        readPacked(lhs, {batch, row, 0, k}));
      });
    });
  });
}

Value DirectMatmul::readLhs(const Index &batch, int64_t row, const Index &k) {
  return builder.splat(packedLhs.pointer
                           ? packedLhs.load(builder, row * whole.k + k)
                           : readPacked(lhs, {batch, row, 0, k}),
                       lanes);
}

/// Takes KC steps, or all that are left, for so many vectors of columns. Their
/// accumulators begin at `slot`. Both that and `corner.n` include the lane.
void DirectMatmul::multiplyPanel(const Point &corner, const Index &slot,
                                 int64_t vectors) {
  auto addSteps = [&](const Index &first, int64_t count, Elements sums) {
    for (int64_t step : llvm::seq(count)) {
      Index k = corner.k + first + step;
      Elements rows;
      for (int64_t row : llvm::seq(whole.m))
        rows.push_back(readLhs(corner.batch, row, k));
      for (int64_t vector : llvm::seq(vectors)) {
        Value column = builder.splat(
            readPacked(rhs, {corner.batch, 0, corner.n + vector * lanes, k}),
            lanes);
        for (auto [row, element] : llvm::enumerate(rows)) {
          Value &sum = sums[row * vectors + vector];
          sum = multiplyAdd(builder, builder.getTarget(), whole.dot, element,
                            column, sum);
        }
      }
    }
    return sums;
  };
  Index count = whole.k % kc == 0 ? kc : builder.min(kc, whole.k - corner.k);
  Index unrolled = count.floorDiv(kDirectUnroll);
  Elements sums(whole.m * vectors,
                builder.zero(getLaneType(accumulatorType, lanes)));
  // If the loop has at most one trip, only the test keeps its reads inside it.
  sums = builder.when({{count, kDirectUnroll, kc + 1}}, sums, [&] {
    return builder.loop(0, unrolled, sums, [&](const Index &i, ValueRange old) {
      return addSteps(i * kDirectUnroll, kDirectUnroll, old);
    });
  });
  if (whole.k % kDirectUnroll != 0)
    sums = builder.loop(
        unrolled * kDirectUnroll, count, sums,
        [&](const Index &k, ValueRange old) { return addSteps(k, 1, old); });

  for (int64_t row : llvm::seq(whole.m))
    for (int64_t vector : llvm::seq(vectors)) {
      Index position = slot + row * nc + vector * lanes;
      Value sum = sums[row * vectors + vector];
      if (whole.k > kc)
        sum = add(builder, accumulators.load(builder, position), sum);
      accumulators.store(builder, position, sum);
    }
}

/// Computes the columns of one matrix from `first`, up to NC of them.
void DirectMatmul::buildBlock(const Index &batch, const Index &first) {
  int64_t nr = panelVectors * lanes, inPanels = whole.n / nr * nr;
  Index lane = Index::lane(lanes);
  if (packedLhs.pointer)
    packLhs(batch);
  if (whole.k > kc)
    builder.loopOverVectors(
        accumulators.size, {0, 1, lanes}, [&](ArrayRef<Index> slot) {
          accumulators.store(builder, slot[0], builder.zero(accumulatorType));
        });

  builder.loop(divideCeilSigned(whole.k, kc), [&](const Index &block) {
    Index k = block * kc;
    builder.loop(builder.min(nc / nr, inPanels / nr - first.floorDiv(nr)),
                 [&](const Index &panel) {
                   builder.withLanes(lanes, 0, 1, [&] {
                     Index slot = panel * nr + lane;
                     multiplyPanel({batch, 0, first + slot, k}, slot,
                                   panelVectors);
                     return Elements();
                   });
                 });
    // The columns after the last whole panel are taken a vector at a time.
    if (inPanels == whole.n)
      return;
    int64_t last = inPanels / nc * nc;
    builder.when({{first, last, whole.n}}, [&] {
      builder.forEachVectorOfBlock(
          inPanels, nr, whole.n, lanes, [&](const Index &, const Index &n) {
            multiplyPanel({batch, 0, n, k}, n - last, 1);
          });
    });
  });

  builder.loop(whole.m, [&](const Index &row) {
    builder.forEachVectorOfBlock(
        first, nc, whole.n, lanes, [&](const Index &column, const Index &n) {
          finish(builder, {batch, row, n, 0},
                 accumulators.load(builder, row * nc + column));
        });
  });
}

LogicalResult DirectMatmul::build() {
  if (failed(check()))
    return failure();
  // Half of the registers are left for A, B and what unpacks it.
  panelVectors = std::min<int64_t>(
      kDirectVectors, llvm::bit_floor<uint64_t>(
                          builder.getTarget().vectorRegisters / 2 / whole.m));
  int64_t nr = panelVectors * lanes, panels = divideCeilSigned(whole.n, nr);
  int64_t blocks = std::max(divideCeilSigned(whole.n, kMaxDirectNc),
                            divideCeilSigned(kWantedMatmulUnits, whole.batch));
  bool isInPanels = liesInPanels(nr);
  nc = isInPanels ? std::max(nr, kMaxDirectPanel)
                  : divideCeilSigned(panels, blocks) * nr;
  // Each row of a block is a stream, and the prefetcher follows only a few.
  kc = isInPanels || whole.k / kDirectUnroll > kMaxDirectK / kDirectKc
           ? kDirectKc
           : kDirectUnroll;

  accumulators = builder.allocateScratch(accumulatorType, whole.m * nc);
  if (!isLhsAddressable())
    packedLhs = builder.allocateScratch(packedType, whole.m * whole.k);
  builder.forEachIndex(
      {whole.batch, divideCeilSigned(whole.n, nc)},
      [&](ArrayRef<Index> block) { buildBlock(block[0], block[1] * nc); });
  return success();
}

bool cpu::addDirectMatmul(Strategies &strategies, ContractOp op) {
  // A count of instructions cannot compare inlined code with a microkernel, so
  // the way in which B is stored decides.
  Kernel probe;
  KernelBuilder prober(probe, strategies.fusion, strategies.target,
                       /*isParallel=*/false, strategies.options);
  bool isPreferred = DirectMatmul(prober, op).isPreferred();
  strategies.add(
      "matmul-direct",
      [=](KernelBuilder &builder) { return DirectMatmul(builder, op).build(); },
      isPreferred);
  return isPreferred;
}
