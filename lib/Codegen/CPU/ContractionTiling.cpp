//===- ContractionTiling.cpp - Tile sizes for matrix products -------------===//
//
// A block of B stays in the second-level cache while the rows of one tile of A
// stay in the first.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/ContractionTiling.h"

#include <numeric>

using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

/// Rows of B that are no further apart than this use the caches well enough.
static constexpr int64_t kMaxInPlaceStrideBytes = 512;
/// Still, a tile that reads only part of each row wastes some of them.
static constexpr double kPartialRowsPenalty = 1.05;
static constexpr double kL2BytesPerCycle = 24;
static constexpr double kPackCyclesPerVector = 4;
static constexpr int64_t kMaxColumns = 512;
static constexpr int64_t kPackedDepth = 256;
/// The rows that share the work of packing a block of B that cannot be kept.
static constexpr int64_t kMaxRows = 192, kMinRepackedRows = 64;
static constexpr int64_t kWantedBlocks = 8;
/// With so few rows of A, a large B is the bottleneck. It is then read in long
/// runs of a few rows, as memory likes it, and the sums stay in cache.
static constexpr int64_t kMaxStreamingRows = 16;
static constexpr int64_t kStreamedDepth = 16, kStreamedRunBytes = 4096;

static llvm::SmallVector<RegisterTile> getTiles(const Target &target,
                                                int64_t lanes) {
  // Each row takes a general register for its address, which allows eight.
  if (target.vectorRegisters >= 32)
    return {{6, 4, lanes},
            {8, 3, lanes},
            {8, 2, lanes},
            {8, 1, lanes},
            {4, 4, lanes}};
  return {{6, 2, lanes}, {4, 3, lanes}, {4, 2, lanes}, {8, 1, lanes}};
}

int64_t cpu::getPanelBytes(const Target &target) {
  return getTiles(target, 1).front().vectors * target.vectorBytes;
}

/// Two multiply-adds or loads start in a cycle, and each of the former takes 4.
static double getCycles(RegisterTile tile, const Target &target) {
  auto rows = static_cast<double>(tile.rows);
  auto vectors = static_cast<double>(tile.vectors);
  auto bytes = static_cast<double>(tile.vectors * target.vectorBytes);
  return 0.5 + std::max({rows * vectors / 2, (rows + vectors + 1) / 2, 4.0,
                         bytes / kL2BytesPerCycle});
}

/// The size, in whole steps, of the fewest equal blocks of at most `limit`.
static int64_t getEvenBlock(int64_t extent, int64_t limit, int64_t step) {
  int64_t steps = divideCeilSigned(std::max<int64_t>(extent, 1), step);
  int64_t blocks = divideCeilSigned(steps, std::max<int64_t>(limit / step, 1));
  return divideCeilSigned(steps, blocks) * step;
}

static void chooseBlocks(ContractionTiling &tiling, const ProductShape &shape,
                         const Target &target) {
  RegisterTile tile = tiling.tile;
  int64_t panel = tile.getColumns();
  // The next block of B, one of A and the partial sums need room beside it.
  int64_t rhsBytes = target.l2Bytes / 4;
  int64_t maxDepth =
      std::min(target.l1Bytes * 3 / 10 / (tile.rows * shape.elementBytes),
               rhsBytes / (panel * shape.elementBytes));
  tiling.depth = getEvenBlock(
      shape.k, tiling.packsLhs ? kPackedDepth : maxDepth, tile.lanes);

  bool isDeep = tiling.depth < shape.k;
  int64_t maxColumns = std::min(isDeep ? kMaxColumns / 2 : kMaxColumns,
                                rhsBytes / (tiling.depth * shape.elementBytes));
  int64_t rowStep =
      tiling.packsLhs ? std::lcm(tile.rows, tile.lanes) : tile.rows;
  int64_t maxRows =
      (isDeep && tiling.packsRhs) || !shape.isShared ? kMaxRows : 8 * tile.rows;

  // Narrower blocks give more units without packing any of B twice.
  while (true) {
    tiling.rows = getEvenBlock(shape.m, maxRows, rowStep);
    tiling.columns = getEvenBlock(shape.n, maxColumns, panel);
    int64_t rowBlocks = divideCeilSigned(shape.m, tiling.rows);
    int64_t rhsBlocks = shape.batch * divideCeilSigned(shape.n, tiling.columns);
    bool isEven = rhsBlocks % 2 == 0 || rhsBlocks >= kWantedBlocks ||
                  rowBlocks >= kWantedBlocks;
    if (!shape.isShared || (isEven && rhsBlocks * rowBlocks >= kWantedBlocks))
      return;
    if (tiling.columns > panel)
      maxColumns = tiling.columns - panel;
    else if (tiling.rows > rowStep &&
             rhsBlocks * rowBlocks <
                 (isDeep && tiling.packsRhs && tiling.rows <= kMinRepackedRows
                      ? 2
                      : kWantedBlocks / 2))
      maxRows = tiling.rows - rowStep;
    else
      return;
  }
}

static void chooseStreamedBlocks(ContractionTiling &tiling,
                                 const ProductShape &shape) {
  RegisterTile tile = tiling.tile;
  tiling.depth = kStreamedDepth;
  tiling.rows = getEvenBlock(shape.m, 2 * kMaxStreamingRows,
                             tiling.packsLhs ? std::lcm(tile.rows, tile.lanes)
                                             : tile.rows);
  int64_t blocks =
      2 * divideCeilSigned(shape.n * shape.elementBytes, 2 * kStreamedRunBytes);
  tiling.columns =
      divideCeilSigned(shape.n, blocks * tile.getColumns()) * tile.getColumns();
}

ContractionTiling cpu::chooseTiling(
    const ProductShape &shape, const Target &target, bool packsLhs,
    llvm::function_ref<std::optional<int64_t>(int64_t)> getRhsStride) {
  bool streams = shape.isRhsByRows && shape.isShared &&
                 shape.m <= kMaxStreamingRows && shape.k > kStreamedDepth &&
                 shape.n * shape.elementBytes >= kStreamedRunBytes / 2 &&
                 shape.k * shape.n * shape.elementBytes > target.l2Bytes &&
                 getRhsStride(getPanelBytes(target) / shape.elementBytes) !=
                     getPanelBytes(target) / shape.elementBytes;
  ContractionTiling best{};
  double leastCycles = std::numeric_limits<double>::infinity();
  for (RegisterTile tile :
       getTiles(target, target.vectorBytes / shape.elementBytes)) {
    int64_t strips = divideCeilSigned(shape.m, tile.rows);
    std::optional<int64_t> stride = getRhsStride(tile.getColumns());
    bool packsRhs = !stride || (strips > 1 && !streams &&
                                std::abs(*stride) * shape.elementBytes >
                                    kMaxInPlaceStrideBytes);
    double perPanel = static_cast<double>(strips) * getCycles(tile, target);
    if (packsRhs)
      perPanel += kPackCyclesPerVector * static_cast<double>(tile.vectors);
    else if (*stride != tile.getColumns())
      perPanel *= kPartialRowsPenalty;
    double cycles =
        perPanel *
        static_cast<double>(divideCeilSigned(shape.n, tile.getColumns()));
    if (cycles < leastCycles) {
      leastCycles = cycles;
      best = {tile, 0, 0, 0, packsLhs, packsRhs, getCycles(tile, target)};
    }
  }
  if (streams)
    chooseStreamedBlocks(best, shape);
  else
    chooseBlocks(best, shape, target);
  return best;
}
