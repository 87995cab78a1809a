//===- MatmulPrefetch.cpp - Fetch what a matmul needs next ----------------===//
//
// No result depends on these addresses, so they need only be mostly right.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/MatmulKernel.h"

#include <array>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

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

/// A transposed A is packed in short runs that lie far apart, which the
/// hardware does not foresee. So a share of the next block is prefetched before
/// each call of the microkernel.
void Matmul::prefetchLhs(const Point &origin, const Index &rowPanel,
                         const Index &panel) {
  int64_t size = getNumElements(lhs.get());
  int64_t bytes = getElementBytes(lhs.get().getType());
  if (isAlongK(lhsTraversal) || builder.isInner() ||
      size * bytes < builder.getTarget().l2Bytes)
    return;
  RegisterBlock block = blocking.registers;
  int64_t panels = blocking.nc / block.getNr();
  int64_t calls =
      divideCeilSigned(std::min(blocking.mc, shape.m), block.mr) * panels;
  int64_t steps = divideCeilSigned(blocking.kc, calls);
  int64_t kBlocks = divideCeilSigned(shape.k, blocking.kc);
  int64_t perLine = kCacheLineBytes / bytes;
  Index next = origin.k.floorDiv(blocking.kc) + 1;
  Index m = origin.m + next.floorDiv(kBlocks) * blocking.mc;
  Index k =
      next.mod(kBlocks) * blocking.kc + (rowPanel * panels + panel) * steps;
  builder.loop(steps, [&](const Index &step) {
    builder.loop(
        divideCeilSigned(blocking.mc, perLine), [&](const Index &line) {
          Point point = toWhole({origin.batch,
                                 builder.min(m + line * perLine, numRows - 1),
                                 0, builder.min(k + step, depth - 1)});
          builder.prefetchAccesses(size, [&] { readPacked(lhs, point); });
        });
  });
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
