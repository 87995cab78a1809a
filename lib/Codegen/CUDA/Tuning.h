//===- Tuning.h - The GPU's tuning constants ------------------------------===//
//
// Each threshold and weight that shapes the CUDA kernels, with its reason. None
// is needed for correctness, but some change the order of a sum, and so its
// last bits. The limits of the hardware are in Kernel.h.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_TUNING_H
#define TREADLE_CODEGEN_CUDA_TUNING_H

#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include <cstdint>

namespace treadle::codegen::cuda {

//===----------------------------------------------------------------------===//
// Grids, and the cost model. Costs are in instructions of one warp.
//===----------------------------------------------------------------------===//

/// Eight warps, so that several blocks fit on a multiprocessor.
inline constexpr int64_t kBlockThreads = 256;
/// Those of an H100. Kernels are cut for a GPU this large, and the blocks of a
/// smaller one take turns. So no sum's order depends on the GPU.
inline constexpr int64_t kMultiprocessors = 132;
/// The warps that one of them runs at once. Any more run one after another.
inline constexpr int64_t kResidentWarps = 64;
/// Half as many are enough to hide the latency of memory.
inline constexpr int64_t kWantedThreads =
    kMultiprocessors * kResidentWarps / 2 * 32;
/// A kernel that moves this much needs every multiprocessor's path to memory.
/// One with fewer blocks is chosen only if it is otherwise this much better.
inline constexpr double kMinStreamedBytes = 1 << 21, kStarvedFactor = 4;
/// The gap between two kernels on the GPU, which is some microseconds.
inline constexpr double kKernelCost = 150;
/// The cost of each 32-byte sector of global memory that a warp touches.
inline constexpr double kSectorCost = 8;
/// What a warp waits for one access, if a few are in flight together.
inline constexpr double kAccessLatency = 12;
/// A barrier waits for the slowest warp, and a shuffle issues at half rate.
inline constexpr double kBarrierCost = 16, kShuffleCost = 2;
/// A masked or strided vector access is split into scalar ones. This makes it
/// lose to the scalar variant that every strategy has.
inline constexpr double kSplitVectorCost = 1e6;
/// What a launch takes of the host's time, in the host's instructions.
inline constexpr double kLaunchCost = 20000;

//===----------------------------------------------------------------------===//
// Loops, reductions, scatters, scans and sorts
//===----------------------------------------------------------------------===//

/// With a shorter side, most of a 32 x 32 square of a transpose would be idle.
inline constexpr int64_t kMinTransposedSide = 8;
/// The threads for each result that "reduce-rows" tries: part of a warp, a
/// warp, a block, and the largest block.
inline constexpr int64_t kReductionParts[] = {4, 32, 256, 1024};
/// What "reduce-columns" tries. The columns of a warp fill a cache line or a
/// sector, in a block of the usual size or the largest.
struct ColumnShape {
  int64_t columns, parts;
};
inline constexpr ColumnShape kColumnShapes[] = {
    {32, 8}, {32, 32}, {8, 32}, {8, 128}};
/// A long reduction with few results is split until it fills a large GPU. The
/// pass describes the fields.
inline constexpr SplitReductionsPassOptions kSplitReductions = {
    .enoughRows = 2 * kMultiprocessors,
    .wantedBlocks = 8 * kMultiprocessors,
    .minSteps = 128,
    .minRowSteps = 4096,
    .wantedSums = 1 << 20,
    .minProducts = 512};
/// One thread applies this many updates sooner than they could be sorted.
inline constexpr int64_t kMaxStepsInOrder = 32;
/// With more, the updates that land together are first combined by a scan.
inline constexpr int64_t kMaxRunInOrder = 256;
/// The threads for each row of a scan, and their items. More items need fewer
/// shuffles.
struct ScanShape {
  int64_t threads, items;
};
inline constexpr ScanShape kScanShapes[] = {
    {1, 1}, {32, 1}, {32, 4}, {kBlockThreads, 4}};
/// A shorter piece for one thread would leave as much work to the totals.
inline constexpr int64_t kMinScanSpan = 16;
/// The most entries that a block sorts in shared memory, and their most bytes,
/// which leave room for a second block.
inline constexpr int64_t kMaxSortChunk = 2048;
inline constexpr int64_t kMaxSortChunkBytes = int64_t{48} * 1024;

//===----------------------------------------------------------------------===//
// Matmuls. MatmulKernel.cpp explains BM, BN and BK.
//===----------------------------------------------------------------------===//

/// The most BM and BN, for accumulators of 32 and of 64 bits. Each thread then
/// has 64 or 32 registers of them.
inline constexpr int64_t kMaxMatmulSide = 128, kMaxWideMatmulSide = 64;
/// The largest part of that for one warp. It has 64 accumulators a thread.
inline constexpr int64_t kMaxWarpRows = 64, kMaxWarpColumns = 32;
/// A multiprocessor has four schedulers, and so wants four warps.
inline constexpr int64_t kMinMatmulThreads = 128;
/// BK is chosen so that a thread copies about four vectors in each step, but a
/// row of a panel has at least two sectors.
inline constexpr int64_t kCopiedBytesPerThread = 64, kMinPanelBytes = 64;
/// Three stages of the largest panels leave room for a second block.
inline constexpr int64_t kMatmulStepsAhead = 2;
/// Each level of a SumTree needs another copy of a thread's accumulators, so
/// only a K longer than this gets one.
inline constexpr int64_t kMaxChainedK = 1024;
/// The longest chain of sums for TF32 and for 16-bit results, whose rounding
/// hides more error.
inline constexpr int64_t kMaxCoarseK = 1 << 16;
/// Below these sizes, fusing an epilogue gains more than cuBLASLt would.
inline constexpr double kMinLibraryMultiplies = 1 << 24;
/// Only one of M and N may be shorter than this, as in decoding.
inline constexpr int64_t kMinLibrarySide = 16;
/// Up to so many rows, which are one block, our own kernel reads each quantised
/// weight once. With more, the library's speed pays for unpacking them first.
inline constexpr int64_t kMaxUnpackingRows = kMaxMatmulSide;
/// Each call costs the host some microseconds, whenever an address changes.
inline constexpr int64_t kMaxLibraryCalls = 16;
/// What NVIDIA recommends for cuBLASLt on the GPUs that can use the most.
inline constexpr int64_t kLibraryWorkspaceBytes = int64_t{32} << 20;
/// cuBLASLt may add all of K in one chain, so a longer K is split (split-K).
inline constexpr int64_t kMaxLibraryK = 1 << 13;

//===----------------------------------------------------------------------===//
// Attention. Attention.h explains the terms.
//===----------------------------------------------------------------------===//

/// With a shorter side, the scores are hardly larger than the queries.
inline constexpr int64_t kMinScoreSide = 64;
/// A consumer whose rows are this many times as long as they are many needs
/// enough of them in all to keep half of the multiprocessors busy.
inline constexpr int64_t kMaxScoreAspect = 8;
inline constexpr int64_t kMinScoreRows = kMultiprocessors / 2 * kMinScoreSide;
/// The most instructions for an element of a mask that is computed again.
inline constexpr int64_t kMaxMaskCost = 32;
/// The rows of a block and the columns of a step, from the best to the worst.
struct AttentionShape {
  int64_t rows, columns;
};
inline constexpr AttentionShape kAttentionShapes[] = {
    {128, 64}, {64, 64}, {128, 32}, {64, 32}, {64, 16}, {32, 16}, {16, 16}};
/// Of a thread's 255 registers, accumulators may take this many.
inline constexpr int64_t kMaxAttentionRegisters = 144;

//===----------------------------------------------------------------------===//
// Tile-and-fuse
//===----------------------------------------------------------------------===//

/// The threads for each row that the kernel tries.
inline constexpr int64_t kTileParts[] = {4, 32, 256, 1024};
/// A thread's share of L1. Where it has more of a row than this, the next inner
/// fusion would read the row from memory again.
inline constexpr int64_t kCachedBytesPerThread = 128;
/// A longer row is better divided between several blocks.
inline constexpr int64_t kMaxRowLength = 16384;
/// The limit on one row of all the inner fusions' results. It leaves some of
/// the shared memory for the reductions' totals.
inline constexpr int64_t kMaxRowBytes = int64_t{80} * 1024;

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_TUNING_H
