//===- ScanKernel.cpp - GPU kernels for running reductions ----------------===//

#include "Codegen/CUDA/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

/// A block scans one row, a chunk of `threads * items` elements at a time. Each
/// thread totals its own items, each warp scans those totals with shuffles, and
/// the warps' totals pass through shared memory.
class BlockScan : ScanIndexing {
public:
  BlockScan(KernelBuilder &builder, ScanOp op, ArrayRef<Index> row,
            int64_t threads, int64_t items)
      : ScanIndexing(builder, op, row), builder(builder), threads(threads),
        items(items) {}

  void build();

private:
  /// Merges `earlier` and `later` in the threads where `index` is at least
  /// `least`. The others get `otherwise`.
  Elements mergeFrom(const Index &index, int64_t least, ValueRange earlier,
                     ValueRange later, ValueRange otherwise) {
    Elements both = accumulator.merge(earlier, later);
    return builder.selectEach(builder.test({{index, least, threads}}), both,
                              otherwise);
  }
  Elements buildChunk(const Index &first, ValueRange before, Elements carry);

  KernelBuilder &builder;
  int64_t threads, items;
  SmallVector<Buffer> warpTotals;
};

} // namespace

/// Scans one chunk, and returns the carry for the next. Items past the end of
/// the row get arbitrary values, which affect only later items.
Elements BlockScan::buildChunk(const Index &first, ValueRange before,
                               Elements carry) {
  SmallVector<Elements> inputs;
  Elements total;
  for (int64_t item : llvm::seq(items)) {
    inputs.push_back(
        builder.when({{first + item, 0, length}}, accumulator.getValues(carry),
                     [&] { return readInputs(getPosition(first + item)); }));
    total = item == 0 ? inputs.back() : accumulator.merge(total, inputs.back());
  }
  Index lane = builder.thread.mod(kWarpSize);
  Index warp = builder.thread.floorDiv(kWarpSize);
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
    total = mergeFrom(lane, distance,
                      builder.shuffle(total, gpu::ShuffleMode::UP, distance),
                      total, total);
  builder.when({{lane, kWarpSize - 1, kWarpSize}},
               [&] { builder.storeEach(warpTotals, warp, total); });
  builder.barrier();

  // The chunk's total is added to the carry in one step, which keeps the
  // carry's rounding error small.
  Elements running = carry, chunk;
  for (int64_t other : llvm::seq(threads / kWarpSize)) {
    if (other != 0)
      running = mergeFrom(warp, other, carry, chunk, running);
    Elements own = builder.loadEach(warpTotals, other);
    chunk = other == 0 ? own : accumulator.merge(chunk, own);
  }
  builder.barrier();
  running = mergeFrom(lane, 1, running,
                      builder.shuffle(total, gpu::ShuffleMode::UP, 1), running);
  for (int64_t item : llvm::seq(items)) {
    running = accumulator.merge(running, inputs[item]);
    builder.when({{first + item, 0, length}},
                 [&] { finish(getPosition(first + item), before, running); });
  }
  return accumulator.merge(carry, chunk);
}

void BlockScan::build() {
  for (Value result : op.getResults())
    warpTotals.push_back(builder.allocateShared(getScalarType(result.getType()),
                                                threads / kWarpSize));
  forEachStep(divideCeilSigned(length, threads * items), /*lanes=*/1,
              [&](const Index &chunk, ValueRange before, ValueRange carry) {
                return buildChunk((chunk * threads + builder.thread) * items,
                                  before, carry);
              });
}

void cuda::addStrategies(Strategies &strategies, ScanOp op) {
  FusionOp fusion = strategies.fusion;
  SmallVector<int64_t> rows(getShape(op.getResult(0)));
  int64_t length = std::exchange(rows[op.getDimension()], 1);
  int64_t numRows = llvm::product_of(rows);
  strategies.add("scan-by-thread", [=](KernelSequence &sequence) {
    KernelBuilder builder(sequence, fusion, Grid::covering(numRows));
    builder.forEachThread(numRows, [&](const Index &row) {
      ScanIndexing(builder, op, delinearize(row, rows)).scanInOrder();
    });
  });
  for (auto [threads, items] : kScanShapes)
    if (threads * items < 2 * length)
      strategies.add("scan-by-block", [=](KernelSequence &sequence) {
        KernelBuilder builder(sequence, fusion, {numRows, threads});
        BlockScan(builder, op, delinearize(builder.block, rows), threads, items)
            .build();
      });
}
