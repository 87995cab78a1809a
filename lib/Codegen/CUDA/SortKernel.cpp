//===- SortKernel.cpp - GPU kernels that sort rows ------------------------===//
//
// A bitonic network sorts each chunk of a row in shared memory. The chunks of a
// longer row are then merged by the merge path algorithm, with one launch for
// each doubling of their length.
//
// What is sorted are entries: the keys, and their position in the row. The
// position makes the sort stable, tells real entries from padding, and is used
// at the end to gather the elements of every input.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CUDA/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;
using llvm::divideCeilSigned;

namespace {

class Sorter : SortKeys {
public:
  Sorter(KernelSequence &sequence, FusionOp fusion, SortOp op);

  void build();

private:
  void sortChunks();
  void runNetwork(KernelBuilder &builder, ArrayRef<Buffer> entries,
                  int64_t size, int64_t threads);
  void merge();
  void gatherMerged();

  SmallVector<Buffer> getRuns(KernelBuilder &builder);
  Indices getIndex(const Index &row, const Index &position);
  /// Stores the results at `rank` of a row, from the inputs at position
  /// `source`.
  void storeRank(KernelBuilder &builder, const Index &row, const Index &rank,
                 Value source);

  KernelSequence &sequence;
  FusionOp fusion;
  SmallVector<int64_t> rows;
  int64_t numRows, numKept;
  /// The types of the elements of an entry.
  SmallVector<Type> types;
  int64_t chunk, numMerges;
};

} // namespace

Sorter::Sorter(KernelSequence &sequence, FusionOp fusion, SortOp op)
    : SortKeys(op), sequence(sequence), fusion(fusion),
      rows(getShape(op.getResult(0))) {
  numKept = std::exchange(rows[op.getDimension()], 1);
  numRows = llvm::product_of(rows);
  for (Value key : getInputs())
    types.push_back(getScalarType(key.getType()));
  types.push_back(IntegerType::get(
      op.getContext(), llvm::isInt<32>(length + kMaxSortChunk) ? 32 : 64));
  int64_t entryBytes = llvm::sum_of(llvm::map_range(types, getElementBytes));
  chunk = std::clamp<int64_t>(llvm::PowerOf2Ceil(length), 2, kMaxSortChunk);
  while (chunk > 2 && chunk * entryBytes > kMaxSortChunkBytes)
    chunk /= 2;
  numMerges = llvm::Log2_64_Ceil(divideCeilSigned(length, chunk));
}

/// Scratch for two copies of all entries. Each merge reads one and writes the
/// other.
SmallVector<Buffer> Sorter::getRuns(KernelBuilder &builder) {
  return llvm::map_to_vector(types, [&](Type type) {
    return builder.allocateScratch(type, 2 * numRows * length);
  });
}

Indices Sorter::getIndex(const Index &row, const Index &position) {
  Indices index = delinearize(row, rows);
  index[op.getDimension()] = position;
  return index;
}

void Sorter::storeRank(KernelBuilder &builder, const Index &row,
                       const Index &rank, Value source) {
  // Padding goes last whatever the comparator says, so it has no kept rank.
  Index position = builder.variable(source, 0, length - 1);
  builder.storeEach(builder.getResultBuffers(),
                    linearize(getIndex(row, rank), getShape(op.getResult(0))),
                    llvm::map_to_vector(op.getInputs(), [&](Value input) {
                      return builder.read(input, getIndex(row, position));
                    }));
}

/// Sorts each chunk among the `size` entries. Level l merges sorted runs of 2^l
/// entries, and its first step pairs each entry with its mirror image in the
/// other run.
void Sorter::runNetwork(KernelBuilder &builder, ArrayRef<Buffer> entries,
                        int64_t size, int64_t threads) {
  Type i32 = builder.getOpBuilder().getI32Type();
  auto narrow = [&](const Index &index) {
    return convertWidth(builder, builder.materializeNarrow(index), i32);
  };
  builder.loop(llvm::Log2_64(chunk), [&](const Index &level) {
    builder.loop(level + 1, [&](const Index &step) {
      Value distance =
          builder.create<arith::ShLIOp>(narrow(1), narrow(level - step));
      Index gap = builder.variable(distance, 1, chunk / 2);
      Value partnerBits = builder.select(builder.test({{step, 0, 1}}),
                                         narrow(gap * 2 - 1), distance);
      auto exchange = [&](const Index &pair) {
        // Inserts a zero at the bit of the distance.
        Value low = builder.create<arith::AddIOp>(
            narrow(pair),
            builder.create<arith::AndIOp>(narrow(pair), narrow(gap * -1)));
        Index lowSlot = builder.variable(low, 0, size - 1);
        Index highSlot = builder.variable(
            builder.create<arith::XOrIOp>(low, partnerBits), 0, size - 1);
        Elements lhs = builder.loadEach(entries, lowSlot);
        auto [first, second] =
            order(builder, lhs, builder.loadEach(entries, highSlot));
        builder.storeEach(entries, lowSlot, first);
        builder.storeEach(entries, highSlot, second);
      };
      builder.distribute(size / 2, builder.thread, threads, exchange);
      builder.barrier();
    });
  });
}

void Sorter::sortChunks() {
  int64_t chunksPerRow = divideCeilSigned(length, chunk);
  int64_t numChunks = numRows * chunksPerRow;
  // One block sorts several short rows.
  int64_t together = std::clamp<int64_t>(2 * kWarpSize / chunk, 1, numChunks);
  int64_t size = together * chunk;
  int64_t threads = std::min(size / 2, 2 * kBlockThreads);
  KernelBuilder builder(sequence, fusion,
                        {divideCeilSigned(numChunks, together), threads});
  SmallVector<Buffer> entries = llvm::map_to_vector(
      types, [&](Type type) { return builder.allocateShared(type, size); });
  auto forEachSlot =
      [&](function_ref<void(const Index &, const Index &, const Index &)>
              body) {
        builder.distribute(
            size, builder.thread, threads, [&](const Index &slot) {
              Index number = builder.block * together + slot.floorDiv(chunk);
              body(slot, number.floorDiv(chunksPerRow),
                   number.mod(chunksPerRow) * chunk + slot.mod(chunk));
            });
      };

  forEachSlot([&](const Index &slot, const Index &row, const Index &position) {
    Elements padding = llvm::map_to_vector(
        llvm::drop_end(types), [&](Type type) { return builder.zero(type); });
    Elements entry =
        builder.when({{row, 0, numRows}, {position, 0, length}}, padding, [&] {
          return llvm::map_to_vector(getInputs(), [&](Value key) {
            return builder.read(key, getIndex(row, position));
          });
        });
    entry.push_back(
        convertWidth(builder, builder.materialize(position), types.back()));
    builder.storeEach(entries, slot, entry);
  });
  builder.barrier();
  runNetwork(builder, entries, size, threads);

  SmallVector<Buffer> runs =
      numMerges ? getRuns(builder) : SmallVector<Buffer>();
  forEachSlot([&](const Index &slot, const Index &row, const Index &rank) {
    builder.when(
        {{row, 0, numRows}, {rank, 0, numMerges ? length : numKept}}, [&] {
          if (numMerges)
            builder.storeEach(runs, row * length + rank,
                              builder.loadEach(entries, slot));
          else
            storeRank(builder, row, rank, entries.back().load(builder, slot));
        });
  });
}

/// Merges pairs of sorted runs. Each thread finds the entry for one rank of the
/// merged run, by a binary search for how many of the entries before it come
/// from the first run.
void Sorter::merge() {
  int64_t count = numRows * length;
  Grid grid = Grid::covering(count);
  grid.steps = numMerges;
  KernelBuilder builder(sequence, fusion, grid);
  SmallVector<Buffer> runs = getRuns(builder);
  auto variable = [&](Value value) {
    return builder.variable(value, 0, 2 * length);
  };
  Index run = variable(builder.create<arith::ShLIOp>(
      builder.materialize(chunk), builder.materialize(builder.step)));

  builder.forEachThread(count, [&](const Index &number) {
    Index position = number.mod(length);
    Index rank = variable(builder.create<arith::AndIOp>(
        builder.materialize(position), builder.materialize(run * 2 - 1)));
    Index rest = length - (position - rank);
    Index firstSize = builder.min(run, rest);
    Index secondSize = builder.min(run, rest - firstSize);
    Index first = builder.step.mod(2) * count + number - rank;
    Index second = first + firstSize;
    auto isBelow = [&](const Index &lhs, const Index &rhs) -> Value {
      return builder.create<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                           builder.materialize(lhs),
                                           builder.materialize(rhs));
    };
    auto isSecondFirst = [&](const Index &inFirst, const Index &inSecond) {
      Elements later = builder.loadEach(runs, second + inSecond);
      return isLess(builder, later, builder.loadEach(runs, first + inFirst));
    };

    auto bisect = [&](const Index &, ValueRange range) {
      Index low = variable(range[0]), high = variable(range[1]);
      auto halve = [&] {
        Index middle = (low + high).floorDiv(2);
        Elements lower = {range[0], builder.materialize(middle)};
        Elements upper = {builder.materialize(middle + 1), range[1]};
        return builder.selectEach(isSecondFirst(middle, rank - 1 - middle),
                                  lower, upper);
      };
      return builder.branch(isBelow(low, high), halve,
                            [&] { return Elements(range); });
    };
    Elements range = {builder.materialize(rank - builder.min(rank, secondSize)),
                      builder.materialize(builder.min(rank, firstSize))};
    Index taken = variable(
        builder.loop(0, builder.step + llvm::Log2_64(chunk) + 1, range, bisect)
            .front());

    Value firstHasMore = isBelow(taken, firstSize);
    Value secondHasMore = isBelow(rank - taken, secondSize);
    Value takesSecond =
        builder
            .branch(
                builder.create<arith::AndIOp>(firstHasMore, secondHasMore),
                [&] { return Elements{isSecondFirst(taken, rank - taken)}; },
                [&] { return Elements{secondHasMore}; })
            .front();
    Index source = builder.variable(
        builder.select(takesSecond, builder.materialize(second + rank - taken),
                       builder.materialize(first + taken)),
        0, 2 * count - 1);
    builder.storeEach(runs, (builder.step + 1).mod(2) * count + number,
                      builder.loadEach(runs, source));
  });
}

void Sorter::gatherMerged() {
  KernelBuilder builder(sequence, fusion, Grid::covering(numRows * numKept));
  Buffer positions = getRuns(builder).back();
  builder.forEachThread(numRows * numKept, [&](const Index &number) {
    Index row = number.floorDiv(numKept), rank = number.mod(numKept);
    Index slot = (numMerges % 2 * numRows + row) * length + rank;
    storeRank(builder, row, rank, positions.load(builder, slot));
  });
}

void Sorter::build() {
  sortChunks();
  if (numMerges == 0)
    return;
  merge();
  gatherMerged();
}

void cuda::addStrategies(Strategies &strategies, SortOp op) {
  FusionOp fusion = strategies.fusion;
  strategies.add("sort-bitonic", [=](KernelSequence &sequence) {
    Sorter(sequence, fusion, op).build();
  });
}
