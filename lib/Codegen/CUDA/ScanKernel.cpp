//===- ScanKernel.cpp - GPU kernels for running reductions ----------------===//
//
// A thread or a block scans each row. If that would leave the GPU idle, the
// rows are cut into pieces, and three kernels run: one totals each piece, one
// scans those totals, and one scans each piece from the total before it.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

/// Scans a sequence, a chunk of `threads * items` elements at a time. Each
/// thread totals its own items, each warp scans those totals with shuffles, and
/// the warps' totals pass through shared memory.
class ChunkScan : public ScanIndexing {
public:
  ChunkScan(KernelBuilder &builder, ScanOp op, ArrayRef<Index> row,
            ScanShape shape);

  /// Scans that many chunks from `first` on, starting with `inits`.
  void scan(const Index &first, int64_t chunks, ValueRange inits) {
    forEachStep(chunks, /*lanes=*/1, inits,
                [&](const Index &chunk, ValueRange before, ValueRange carry) {
                  return buildChunk(first + chunk, before, carry);
                });
  }
  /// Gives their total instead.
  Elements reduce(const Index &first, int64_t chunks) {
    write = [](const Index &, ValueRange, ValueRange) {};
    return accumulator.getValues(accumulator.reduce(
        SumTree(builder, chunks, accumulator.getMaxChain()), /*lanes=*/1,
        [&](ArrayRef<Index> chunk, ValueRange carry) {
          return buildChunk(first + chunk.front(), {}, carry);
        }));
  }

  /// The sequence, which is the op's row unless these are changed. `write`
  /// takes what ScanIndexing::finish does.
  int64_t count = length;
  std::function<Elements(const Index &)> read = [this](const Index &step) {
    return readInputs(getPosition(step));
  };
  std::function<void(const Index &, ValueRange, ValueRange)> write =
      [this](const Index &step, ValueRange before, ValueRange partial) {
        finish(getPosition(step), before, partial);
      };

private:
  /// Merges `earlier` and `later` in the threads where `index` is at least
  /// `least`. The others get `otherwise`.
  Elements mergeFrom(const Index &index, int64_t least, ValueRange earlier,
                     ValueRange later, ValueRange otherwise) {
    Elements both = accumulator.merge(earlier, later);
    return builder.selectEach(builder.test({{index, least, threads}}), both,
                              otherwise);
  }
  Elements buildChunk(const Index &number, ValueRange before, Elements carry);

  KernelBuilder &builder;
  int64_t threads, items;
  SmallVector<Buffer> warpTotals;
};

} // namespace

ChunkScan::ChunkScan(KernelBuilder &builder, ScanOp op, ArrayRef<Index> row,
                     ScanShape shape)
    : ScanIndexing(builder, op, row), builder(builder), threads(shape.threads),
      items(shape.items) {
  for (Value result : op.getResults())
    warpTotals.push_back(builder.allocateShared(getScalarType(result.getType()),
                                                threads / kWarpSize));
}

/// Scans one chunk, and returns the carry for the next. Items past the end get
/// arbitrary values, which affect only later items.
Elements ChunkScan::buildChunk(const Index &number, ValueRange before,
                               Elements carry) {
  if (threads == 1)
    return builder.when({{number, 0, count}}, carry, [&] {
      Elements next = accumulator.merge(carry, read(number));
      write(number, before, next);
      return next;
    });

  Index first = (number * threads + builder.thread) * items;
  SmallVector<Elements> inputs;
  Elements total;
  for (int64_t item : llvm::seq(items)) {
    inputs.push_back(builder.when({{first + item, 0, count}},
                                  accumulator.getValues(carry),
                                  [&] { return read(first + item); }));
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
    builder.when({{first + item, 0, count}},
                 [&] { write(first + item, before, running); });
  }
  return accumulator.merge(carry, chunk);
}

/// Builds a scan whose pieces have `span` chunks each.
static void buildScan(KernelSequence &sequence, FusionOp fusion, ScanOp op,
                      ScanShape shape, int64_t span) {
  SmallVector<int64_t> rows(getShape(op.getResult(0)));
  int64_t length = std::exchange(rows[op.getDimension()], 1);
  int64_t numRows = llvm::product_of(rows);
  int64_t numTotals = (length - 1) / (span * shape.threads * shape.items);

  // The total of a piece of a row is in slot `piece * numRows + row`.
  auto launch = [&](ScanShape own, int64_t pieces,
                    function_ref<void(KernelBuilder &, ChunkScan &,
                                      ArrayRef<Buffer>, const Index &)>
                        body) {
    int64_t count = pieces * numRows;
    KernelBuilder builder(sequence, fusion,
                          own.threads == 1 ? Grid::covering(count)
                                           : Grid{count, own.threads});
    SmallVector<Buffer> totals =
        llvm::map_to_vector(op.getResults(), [&](Value result) {
          return builder.allocateScratch(getScalarType(result.getType()),
                                         numTotals * numRows);
        });
    auto build = [&](const Index &slot) {
      ChunkScan scan(builder, op, delinearize(slot.mod(numRows), rows), own);
      body(builder, scan, totals, slot);
    };
    if (own.threads == 1)
      builder.forEachThread(count, build);
    else
      build(builder.block);
  };

  auto totalPiece = [&](KernelBuilder &builder, ChunkScan &scan,
                        ArrayRef<Buffer> totals, const Index &slot) {
    Elements total = scan.reduce(slot.floorDiv(numRows) * span, span);
    builder.when({{builder.thread.mod(shape.threads), 0, 1}},
                 [&] { builder.storeEach(totals, slot, total); });
  };
  ScanShape ofTotals =
      *llvm::find_if(llvm::drop_end(kScanShapes), [&](ScanShape candidate) {
        return candidate.threads * candidate.items >= numTotals;
      });
  auto scanTotals = [&](KernelBuilder &builder, ChunkScan &scan,
                        ArrayRef<Buffer> totals, const Index &row) {
    scan.count = numTotals;
    scan.read = [&](const Index &piece) {
      return builder.loadEach(totals, piece * numRows + row);
    };
    scan.write = [&](const Index &piece, ValueRange before,
                     ValueRange partial) {
      builder.storeEach(totals, piece * numRows + row,
                        scan.getTotal(before, partial));
    };
    scan.scan(0, divideCeilSigned(numTotals, ofTotals.threads * ofTotals.items),
              builder.readScalars(op.getInits()));
  };
  auto scanPiece = [&](KernelBuilder &builder, ChunkScan &scan,
                       ArrayRef<Buffer> totals, const Index &slot) {
    Index previous = slot - numRows;
    scan.scan(slot.floorDiv(numRows) * span, span,
              builder.when({{previous, 0, numTotals * numRows}},
                           builder.readScalars(op.getInits()),
                           [&] { return builder.loadEach(totals, previous); }));
  };
  if (numTotals != 0) {
    launch(shape, numTotals, totalPiece);
    launch(ofTotals, 1, scanTotals);
  }
  launch(shape, numTotals + 1, scanPiece);
}

void cuda::addStrategies(Strategies &strategies, ScanOp op) {
  FusionOp fusion = strategies.fusion;
  int64_t length = getShape(op.getResult(0))[op.getDimension()];
  int64_t numRows = getNumElements(op.getResult(0)) / length;
  for (ScanShape shape : kScanShapes) {
    int64_t chunks = divideCeilSigned(length, shape.threads * shape.items);
    if (shape.threads * shape.items >= 2 * length)
      continue;
    auto add = [&](int64_t span) {
      strategies.add(shape.threads == 1 ? "scan-by-thread" : "scan-by-block",
                     [=](KernelSequence &sequence) {
                       buildScan(sequence, fusion, op, shape, span);
                     });
    };
    add(chunks);
    int64_t pieces = divideCeilSigned(kWantedThreads, numRows * shape.threads);
    int64_t span = std::max(divideCeilSigned(chunks, pieces),
                            shape.threads == 1 ? kMinScanSpan : 1);
    if (span < chunks)
      add(span);
  }
}
