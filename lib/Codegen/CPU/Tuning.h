//===- Tuning.h - The CPU's tuning constants ------------------------------===//
//
// Each threshold and weight that shapes the CPU's kernels, with its reason.
// None is needed for correctness, but some change the order of a sum, and so
// its last bits. Costs are in instructions, as LoopBuilder counts them.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CPU_TUNING_H
#define TREADLE_CODEGEN_CPU_TUNING_H

#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include <cstdint>

namespace treadle::codegen::cpu {

//===----------------------------------------------------------------------===//
// Threads. A work unit is the least part of a kernel that one thread runs.
//===----------------------------------------------------------------------===//

/// Below this cost, waking a second thread does not pay.
inline constexpr double kMinParallelCost = 20000;
/// Kernels are cut for this many threads, whatever machine compiles them.
inline constexpr int64_t kManyThreads = 64;
/// Enough work units to keep those evenly busy.
inline constexpr int64_t kWantedUnits = 2 * kManyThreads;
/// With fewer blocks, such as those of a matmul, threads may divide them.
inline constexpr int64_t kMinUndividedBlocks = 4 * kManyThreads;
/// Iterations of an innermost loop in one unit, to pay for finding its index.
inline constexpr int64_t kIterationsPerUnit = 32;
/// The least cost that pays for handing some work units to another thread.
inline constexpr double kGrainCost = 8000;
/// Every thread of a group of kernels gets the most scratch that any of them
/// needs, so one that needs more than this runs alone.
inline constexpr int64_t kMaxGroupedScratchBytes = 1 << 20;
/// A costlier kernel is started through the runtime, where a profile sees it.
inline constexpr double kMaxUnprofiledCost = 4000;
/// In a loop, a kernel is inlined if its call would be a good part of its cost.
/// The limit on their number bounds the time that LLVM takes on the loop.
inline constexpr double kMaxInlinedCost = 200;
inline constexpr int64_t kMaxInlinedKernels = 64;
/// A long reduction with few results is split into blocks for up to 64 threads,
/// each long enough to pay for a work unit. The pass describes the fields.
inline constexpr SplitReductionsPassOptions kSplitReductions = {
    .enoughRows = 32,
    .wantedBlocks = kManyThreads,
    .minSteps = 64,
    .minRowSteps = 16384,
    .wantedSums = 1 << 20,
    .minProducts = 4096,
    .wantedShortSums = 1 << 17,
    .minShortProducts = 512};

/// A smaller constant is cheaper to copy than to give a section of its own.
inline constexpr int64_t kMinSharedConstantBytes = 65536;

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// A loop is unrolled from this cost of an element, which is that of one math
/// function. One dependency chain leaves the core waiting, and more give it
/// other work. The factor is 2: with 4, registers spill, which on some hosts
/// takes four times as long. A body that is not pointwise needs a long chain.
inline constexpr int64_t kMinUnrolledCost = 20, kMinLongChainCost = 128;
/// With less cost in all, unrolling takes longer to compile than it saves.
inline constexpr int64_t kMinUnrolledWork = 1 << 23;
/// A loop may have vectors of narrow integers that fill a register, or a period
/// of several vectors. Those take longer to compile, so the tensor must have so
/// many elements, and their cost counts as higher by this fraction.
inline constexpr int64_t kMinWideElements = 16384;
inline constexpr double kWidePenalty = 0.25;
/// The most vectors in a period, and the lanes of each if they are bytes, which
/// are shuffled 16 at a time.
inline constexpr int64_t kMaxPeriod = 7, kPeriodicLanes = 16;
/// A row that ends in a partial vector costs this much more. If the loop works
/// in place, the next row's first load overlaps that store, and has to wait for
/// it.
inline constexpr double kRaggedRowCost = 12;
/// A loop over a pad or a concatenation gets a second body, without bounds
/// tests, for its interior. That pays for its compile time only with rows of so
/// many vectors, in a tensor of so many elements, and if it is mostly taken.
inline constexpr int64_t kMinInteriorVectors = 4, kMinInteriorElements = 4096;
inline constexpr double kMinInteriorFraction = 0.5;
/// A transpose that exceeds L2 pays this for each cache line that an access
/// touches, as the rest of the line may be evicted before it is used.
inline constexpr double kCacheLineCost = 4;
/// Its vectors run across rows only if those have fewer vectors than this, as
/// that takes a division for each dimension.
inline constexpr int64_t kMinTransposedRowVectors = 4;
/// A smaller square is not worth a call of the transpose microkernel.
inline constexpr int64_t kMinTransposedLanes = 4;
/// The cost of that microkernel for each row: a load, shuffles and a store.
inline constexpr double kTransposeCostPerRow = 8;

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

/// Up to this many steps, the cache lines that one vector of results reads are
/// still cached when the next vector needs them.
inline constexpr int64_t kMaxStridedSteps = 32;
/// The vectors of accumulators that stay in L1.
inline constexpr int64_t kMaxColumnVectors = 256;
/// Columns are cut into this many work units, if there are enough of them.
inline constexpr int64_t kWantedColumnUnits = 8;
/// Independent accumulators that hide the latency of an addition.
inline constexpr int64_t kAccumulators = 4;
/// A prologue that costs more than this hides that latency by itself.
inline constexpr int64_t kMaxUnrolledPrologueCost = 8;
/// Without mask registers, a shorter row cannot pay for a wide masked tail.
inline constexpr int64_t kMinRaggedUnrolledRow = 1024;
/// The latency of one level in combining the lanes of a vector.
inline constexpr double kLaneMergeCost = 4;
/// With fewer vectors of results, transposing rows leaves too few work units.
inline constexpr int64_t kMinTransposedVectors = 4;

//===----------------------------------------------------------------------===//
// Matmuls. MatmulKernel.cpp explains MR, NR, MC, NC and KC.
//===----------------------------------------------------------------------===//

/// The register blocks to choose from, as MR and the vectors in NR, for 32 and
/// for 16 vector registers. The first is the best for large matmuls. Each row
/// takes a general register for its address, which limits MR to 8.
struct RegisterShape {
  int64_t rows, vectors;
};
inline constexpr RegisterShape kShapesFor32Registers[] = {
    {6, 4}, {8, 3}, {8, 2}, {8, 1}, {5, 4}, {4, 4}};
inline constexpr RegisterShape kShapesFor16Registers[] = {
    {6, 2}, {4, 3}, {5, 2}, {4, 2}, {8, 1}};
/// The model of a core by which they are compared. Two FMAs and two loads issue
/// in each cycle, and B streams from L2.
inline constexpr double kIssueWidth = 2, kFmaLatency = 4;
inline constexpr double kLoopOverheadCycles = 0.5, kL2BytesPerCycle = 24;
/// A product and its separate addition take this much longer than an FMA.
inline constexpr double kUnfusedCost = 1.3;
inline constexpr double kPackCyclesPerVector = 4;
/// Taking zero points out of a product of bytes costs one more pass over an
/// operand, and a longer epilogue. That pays if M, N and K all reach this.
inline constexpr int64_t kMinCorrectedSide = 16;
/// B is read in place if its rows are no further apart than this. Beyond it,
/// they conflict in the caches.
inline constexpr int64_t kMaxInPlaceStrideBytes = 512;
/// Even so, a panel that is only part of each row wastes some of the cache.
inline constexpr double kPartialRowsPenalty = 1.05;
/// The parts of L1 for a panel of A, and of L2 for a block of B. The rest holds
/// the next block of B, a block of A and the accumulators.
inline constexpr int64_t kLhsPercentOfL1 = 57, kRhsPercentOfL2 = 38;
/// The microkernel adds KC products in a chain, which is accurate enough up to
/// here.
inline constexpr int64_t kMaxKc = 768;
/// KC if A is packed, which keeps the packed block in L2 beside that of B.
inline constexpr int64_t kPackedKc = 256;
/// The largest NC. It is halved if K has several blocks.
inline constexpr int64_t kMaxNc = 512;
/// MC is at most kPanelsPerMc panels, which gives many work units. If each unit
/// packs its own blocks of B, MC may reach kMaxMc, to spread that cost. At or
/// below kMinRepackedMc, it then shrinks only to make a second unit.
inline constexpr int64_t kPanelsPerMc = 8;
inline constexpr int64_t kMinRepackedMc = 64, kMaxMc = 192;
/// NC shrinks until there are this many work units. If that is not enough, MC
/// shrinks too, but only until there are half as many.
inline constexpr int64_t kWantedMatmulUnits = 8;
/// If each unit packs both operands, a narrower one packs A once more.
inline constexpr int64_t kWantedRepackedUnits = 4;
/// Threads that divide a block take whole panels of B, and then slabs of about
/// this many rows. Each of them packs its panels anew.
inline constexpr int64_t kSlabRows = 24;
/// With so few rows of A, a B that exceeds L2 is bound by memory bandwidth.
inline constexpr int64_t kMaxStreamedRows = 16;
/// It is then read a few rows at a time, in runs that are long enough for the
/// hardware prefetcher.
inline constexpr int64_t kStreamedKc = 16, kStreamedRunBytes = 4096;
/// With so few rows of A, a narrow B is unpacked in registers. So many vectors
/// of columns hide the latency of an FMA, and fill a cache line with bytes.
inline constexpr int64_t kMaxDirectRows = 4, kDirectVectors = 4;
/// The steps along K that it takes for one panel, and how many are unrolled.
/// Scales mostly serve a multiple of 32 weights, and a word holds up to 8.
inline constexpr int64_t kDirectKc = 32, kDirectUnroll = 8;
/// The columns of a work unit if B is stored in panels, and at most if in rows.
inline constexpr int64_t kMaxDirectPanel = 64, kMaxDirectNc = 1024;
/// It adds its blocks along K in a chain, which is accurate enough up to here.
inline constexpr int64_t kMaxDirectK = 16384;
/// A smaller B is likely to be in cache already, so it is not prefetched.
inline constexpr int64_t kMinPrefetchedBytes = int64_t{128} * 1024;
/// With fewer panels of A, a block takes too little time to hide a prefetch.
inline constexpr int64_t kMinPrefetchingPanels = 3;
/// The microkernel's loop over K is unrolled by this, from so many FMAs in all.
/// With fewer, unrolling takes longer to compile than it saves.
inline constexpr int64_t kUnrollK = 2;
inline constexpr double kMinUnrolledFmas = 1 << 16;
/// An epilogue with a math function is unrolled from so many results.
inline constexpr int64_t kMinUnrolledEpilogue = 1 << 16;
/// A matmul looks for products that a mask hides if the masked matrix has sides
/// of this length, and each of its elements stands for so many products.
inline constexpr int64_t kMinMaskedSide = 256, kMinMaskedProducts = 16;
/// Up to this K, the blocks along K are accurate enough without a SumTree.
inline constexpr int64_t kMaxChainedK = 4096;

//===----------------------------------------------------------------------===//
// Scans, scatters and sorts
//===----------------------------------------------------------------------===//

/// A scan with fewer rows is cut into blocks, if it has enough elements to pay
/// for reading them twice. A plain one, such as a sum, is fast on one thread.
inline constexpr int64_t kEnoughScanRows = 8;
inline constexpr int64_t kMinSplitScan = 1 << 15, kMinSplitPlainScan = 1 << 20;
/// There are enough blocks for each lane of many threads.
inline constexpr int64_t kMaxScanBlocks = 16 * kManyThreads,
                         kMinScanBlock = 256;
/// Hardware prefetchers work within a page, so no two threads write to one.
inline constexpr int64_t kPageBytes = 4096;
/// Each thread of a scatter reads all the indices. That is paid for by windows
/// of this size.
inline constexpr int64_t kMinSharedWindowBytes = 256;
/// The windows that a thread filters at a time. Their list stays in L1.
inline constexpr int64_t kWindowsPerList = 2048;
/// Updates of single elements are listed this many at a time, if a row has
/// enough of them for a vector or two.
inline constexpr int64_t kElementsPerList = 256, kMinListedElements = 16;
/// A scatter of small windows is cut into at most so many blocks, each with its
/// own copy of the result. A block has enough elements to pay for a work unit.
inline constexpr int64_t kMaxScatterBlocks = 64, kMinScatterBlock = 16384;
/// The prefetch distance, in windows, that hides the latency of memory.
inline constexpr int64_t kWindowsAhead = 24;
/// A sort this small, outside any loop, is not vectorised. That would save a
/// few microseconds, and take milliseconds to compile.
inline constexpr int64_t kMaxScalarSortElements = 256, kMaxScalarSortRow = 16;

//===----------------------------------------------------------------------===//
// The runtime's routines
//===----------------------------------------------------------------------===//

/// From this length on, a radix sort beats the bitonic network.
inline constexpr int64_t kMinRadixRow = 4097;
/// A top-k is a selection in a row of at least this length, and this many more
/// keys for each that it keeps. Most keys then fail the first test.
inline constexpr int64_t kMinSelectedRow = 1024, kSelectedRowPerKept = 64;
/// A kernel looks for the right piece of a concatenation for each vector, so
/// from this many pieces on they are copied one by one. A small result gains
/// only compile time from that, and needs more pieces.
inline constexpr int64_t kMinCopiedPieces = 8, kMinSmallCopiedPieces = 64;
inline constexpr int64_t kMinCopiedElements = 4096;

//===----------------------------------------------------------------------===//
// Tile-and-fuse, and double buffering
//===----------------------------------------------------------------------===//

/// Each strip reads all of a matmul's B, and each thread packs it. That pays if
/// N or K is this small, or if one of them is so many times the other, and M is
/// about as large.
inline constexpr int64_t kMaxTiledMatmulWidth = 128, kMinTiledMatmulAspect = 4;
/// A strip has enough rows of A to reuse B, in whole panels if MR is 4 or 8.
inline constexpr int64_t kMinStripRows = 48, kStripRowStep = 8;
/// Strips are the work units, so there must be enough for the threads.
inline constexpr int64_t kMinStrips = 8, kWantedStrips = kManyThreads;
/// A smaller strip does not pay for the calls of its inner kernels.
inline constexpr int64_t kMinStripBytes = 8192;
/// A loop begins a group of tiles if it writes this many times what it reads.
inline constexpr int64_t kMinTiledExpansion = 16;
/// A strip should take this part of L2. One beyond that multiple is in no
/// cache, so it serves only to keep a matmul's result from being stored.
inline constexpr int64_t kStripPercentOfL2 = 25, kMaxStripMultipleOfL2 = 8;
/// Shorter rows are computed one to a lane, so a strip has whole vectors of
/// them.
inline constexpr int64_t kMinVectorizedRowBytes = 256, kRowsPerVector = 16;
/// A loop is double-buffered only for a state this large, and a body this
/// small. Otherwise the copy costs less than a second body takes to compile.
inline constexpr int64_t kMinDoubleBufferedBytes = int64_t{32} * 1024;
inline constexpr unsigned kMaxDoubleBufferedOps = 64;
/// The body is repeated once for each buffer that a value passes through.
inline constexpr unsigned kMaxRotatedBuffers = 4;

} // namespace treadle::codegen::cpu

#endif // TREADLE_CODEGEN_CPU_TUNING_H
