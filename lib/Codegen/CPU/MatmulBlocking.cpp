//===- MatmulBlocking.cpp - Block sizes for matmuls -----------------------===//
//
// The sizes keep a KC x NC block of B in L2, and an MR x KC panel of A in L1.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/MatmulBlocking.h"

#include "Codegen/CPU/Tuning.h"

#include <limits>
#include <numeric>

using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

static llvm::ArrayRef<RegisterShape> getRegisterShapes(const Target &target) {
  if (target.vectorRegisters >= 32)
    return kShapesFor32Registers;
  return kShapesFor16Registers;
}

int64_t cpu::getPanelBytes(const Target &target) {
  return getRegisterShapes(target).front().vectors * target.vectorBytes;
}

/// One step along K is bound by its FMAs, by its loads, by the latency of an
/// FMA, or by the bandwidth of L2.
static double getCycles(RegisterBlock block, const Target &target,
                        bool isUnfused) {
  auto rows = static_cast<double>(block.mr);
  auto vectors = static_cast<double>(block.vectors);
  auto bytes = static_cast<double>(block.vectors * target.vectorBytes);
  return kLoopOverheadCycles +
         std::max(
             {rows * vectors * (isUnfused ? kUnfusedCost : 1) / kIssueWidth,
              (rows + vectors + 1) / kIssueWidth, kFmaLatency,
              bytes / kL2BytesPerCycle});
}

/// Cuts `extent` into the fewest blocks of at most `limit`, as evenly as it
/// can, and returns their size. That is a multiple of `step`.
static int64_t getEvenBlock(int64_t extent, int64_t limit, int64_t step) {
  int64_t steps = divideCeilSigned(std::max<int64_t>(extent, 1), step);
  int64_t blocks = divideCeilSigned(steps, std::max<int64_t>(limit / step, 1));
  return divideCeilSigned(steps, blocks) * step;
}

/// MC is a multiple of this, as A may be packed a vector of rows at a time.
static int64_t getMcStep(const MatmulBlocking &blocking) {
  RegisterBlock block = blocking.registers;
  return blocking.packsLhs ? std::lcm(block.mr, block.lanes) : block.mr;
}

static void chooseCacheBlocks(MatmulBlocking &blocking,
                              const MatmulShape &shape, const Target &target,
                              const BlockingOptions &options) {
  bool isParallel = options.isParallel;
  RegisterBlock block = blocking.registers;
  int64_t nr = block.getNr();
  int64_t lhsBytes = target.l1Bytes * kLhsPercentOfL1 / 100;
  int64_t rhsBytes = target.l2Bytes * kRhsPercentOfL2 / 100;
  int64_t maxKc = std::min({lhsBytes / (block.mr * shape.elementBytes),
                            rhsBytes / (nr * shape.elementBytes), kMaxKc});
  blocking.kc =
      getEvenBlock(shape.k, blocking.packsLhs ? kPackedKc : maxKc, block.lanes);

  bool hasKBlocks = blocking.kc < shape.k;
  bool repacksRhs = hasKBlocks && blocking.packsRhs;
  int64_t maxNc = std::min(hasKBlocks ? kMaxNc / 2 : kMaxNc,
                           rhsBytes / (blocking.kc * shape.elementBytes));
  int64_t maxMc = repacksRhs || !isParallel ? kMaxMc : kPanelsPerMc * block.mr;
  int64_t mcStep = getMcStep(blocking);
  int64_t wantedUnits = repacksRhs && blocking.packsLhs ? kWantedRepackedUnits
                                                        : kWantedMatmulUnits;

  // Shrink the blocks until there are enough work units. NC goes first, as that
  // packs no part of B twice.
  while (true) {
    blocking.mc = getEvenBlock(shape.m, maxMc, mcStep);
    blocking.nc = getEvenBlock(shape.n, maxNc, nr);
    int64_t rowBlocks = divideCeilSigned(shape.m, blocking.mc);
    int64_t rhsBlocks = shape.batch * divideCeilSigned(shape.n, blocking.nc);
    if (options.mayHaveFewRows) {
      rowBlocks = 1;
      rhsBlocks /= shape.batch;
    }
    int64_t units = rhsBlocks * rowBlocks;
    bool isBalanced =
        rhsBlocks % 2 == 0 || std::max(rhsBlocks, rowBlocks) >= wantedUnits;
    if (!isParallel || (isBalanced && units >= wantedUnits))
      return;
    int64_t enoughUnits = repacksRhs && blocking.mc <= kMinRepackedMc
                              ? 2
                              : kWantedMatmulUnits / 2;
    if (blocking.nc > nr)
      maxNc = blocking.nc - nr;
    else if (blocking.mc > mcStep && units < enoughUnits &&
             !options.mayHaveFewRows)
      maxMc = blocking.mc - mcStep;
    else
      return;
  }
}

/// Short and wide blocks of B, in an even number, against all rows of A.
static void chooseStreamedBlocks(MatmulBlocking &blocking,
                                 const MatmulShape &shape) {
  int64_t nr = blocking.registers.getNr();
  blocking.kc = kStreamedKc;
  blocking.mc =
      getEvenBlock(shape.m, 2 * kMaxStreamedRows, getMcStep(blocking));
  int64_t blocks =
      2 * divideCeilSigned(shape.n * shape.elementBytes, 2 * kStreamedRunBytes);
  blocking.nc = divideCeilSigned(shape.n, blocks * nr) * nr;
}

bool cpu::isBoundByRhs(const MatmulShape &shape, const Target &target) {
  return shape.m <= kMaxStreamedRows && shape.k > kStreamedKc &&
         shape.n * shape.elementBytes >= kStreamedRunBytes / 2 &&
         shape.k * shape.n * shape.elementBytes > target.l2Bytes;
}

MatmulBlocking cpu::chooseBlocking(const MatmulShape &shape,
                                   const Target &target,
                                   const BlockingOptions &options) {
  // Take the register block with the fewest cycles for one step along K of the
  // whole matrix. That counts what is wasted at its edges, and packing B.
  MatmulBlocking best{};
  bool isUnfused = shape.dot && !shape.dot->accumulates;
  double leastCycles = std::numeric_limits<double>::infinity();
  for (auto [mr, vectors] : getRegisterShapes(target)) {
    // A product that is not added at once needs a register beside those for a
    // row of B and an element of A.
    if (isUnfused && (mr + 1) * vectors + 2 > target.vectorRegisters)
      continue;
    RegisterBlock block{mr, vectors, target.vectorBytes / shape.elementBytes};
    int64_t lhsPanels = divideCeilSigned(shape.m, mr);
    std::optional<int64_t> stride = options.getRhsStride(block.getNr());
    bool packsRhs = !stride || (lhsPanels > 1 && !options.isStreamed &&
                                std::abs(*stride) * shape.elementBytes >
                                    kMaxInPlaceStrideBytes);
    double perRhsPanel =
        static_cast<double>(lhsPanels) * getCycles(block, target, isUnfused);
    if (packsRhs)
      perRhsPanel += kPackCyclesPerVector * static_cast<double>(vectors);
    else if (*stride != block.getNr())
      perRhsPanel *= kPartialRowsPenalty;
    double cycles = perRhsPanel * static_cast<double>(
                                      divideCeilSigned(shape.n, block.getNr()));
    if (cycles < leastCycles) {
      leastCycles = cycles;
      best = {block,
              0,
              0,
              0,
              options.packsLhs,
              packsRhs,
              getCycles(block, target, isUnfused)};
    }
  }
  if (options.isStreamed)
    chooseStreamedBlocks(best, shape);
  else
    chooseCacheBlocks(best, shape, target, options);
  best.slab = getEvenBlock(best.mc, kSlabRows, getMcStep(best));
  return best;
}
