//===- SortKernel.cpp - Kernels that sort rows ----------------------------===//
//
// A row is sorted by a bitonic network. That makes more comparisons than a
// merge sort, but they follow a fixed pattern, so any comparator runs a vector
// at a time.
//
// The network sorts entries: the keys, and their position in the row. The
// position makes the sort stable, tells real entries from the padding up to a
// power of two, and is used at the end to gather the elements of every input.
//
// With V vectors, the entry of rank r is kept in lane r / V of vector r % V.
// All but the last few steps of the network then compare whole vectors.
//
//===----------------------------------------------------------------------===//

#include "Codegen/AnchorOps.h"
#include "Codegen/CPU/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <optional>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

using Predicate = arith::CmpIPredicate;

namespace {

class RowSorter {
public:
  RowSorter(KernelBuilder &builder, SortOp op, int64_t maxLanes);

  void sort(ArrayRef<Index> row);

private:
  void copyIn(Indices index);
  void copyOut(Indices index);
  void runStep(Value distance, Value partnerBits);
  void stepAcrossVectors(Value distance, Value partnerBits);
  void stepAcrossLanes(Value distance, Value partnerBits);
  Elements swapLanes(Elements entry, Value bits);
  std::pair<Elements, Elements> order(ValueRange lhs, ValueRange rhs);

  Index getSlot(Value vector);
  Elements load(const Index &slot) { return builder.loadEach(columns, slot); }
  Value number(int64_t value) { return builder.materialize(value); }
  template <typename Op>
  Value compute(Value lhs, Value rhs) {
    return builder.create<Op>(lhs, rhs);
  }

  KernelBuilder &builder;
  SortOp op;
  SortKeys keys;
  int64_t length, lanes, numVectors;
  /// One array for each key, and a last one for the positions.
  SmallVector<Buffer> columns;
  /// Set if the comparator only compares two integers.
  std::optional<Predicate> predicate;
};

} // namespace

static std::optional<Predicate> findIntegerOrder(SortKeys &keys) {
  std::optional<Direction> direction = keys.matchIntegerOrder();
  if (!direction)
    return std::nullopt;
  bool isUnsigned =
      getElementTypeOrSelf(keys.op.getResult(0)).isUnsignedInteger();
  if (direction == Direction::LT)
    return isUnsigned ? Predicate::ult : Predicate::slt;
  return isUnsigned ? Predicate::ugt : Predicate::sgt;
}

/// The value of a key that sorts last under the predicate.
static int64_t getLastKey(Predicate predicate, unsigned width) {
  switch (predicate) {
  case Predicate::slt:
    return llvm::maxIntN(width);
  case Predicate::sgt:
    return llvm::minIntN(width);
  default:
    return predicate == Predicate::ult ? -1 : 0;
  }
}

RowSorter::RowSorter(KernelBuilder &builder, SortOp op, int64_t maxLanes)
    : builder(builder), op(op), keys(op), length(keys.length),
      predicate(findIntegerOrder(keys)) {
  auto padded = static_cast<int64_t>(llvm::PowerOf2Ceil(length));
  padded = std::max<int64_t>(padded, 4);
  lanes = std::min(maxLanes, padded / 2);
  numVectors = padded / lanes;
  for (Value input : keys.getInputs())
    columns.push_back(
        builder.allocateScratch(getScalarType(input.getType()), padded));
  columns.push_back(builder.allocateScratch(
      builder.getOpBuilder().getIntegerType(llvm::isInt<32>(padded) ? 32 : 64),
      padded));
}

Index RowSorter::getSlot(Value vector) {
  return builder.variable(vector, 0, numVectors - 1) * lanes +
         Index::lane(lanes);
}

/// Exchanges lanes l and l ^ bits.
Elements RowSorter::swapLanes(Elements entry, Value bits) {
  for (int64_t bit = 1; bit < lanes; bit *= 2) {
    auto picks = llvm::map_to_vector(llvm::seq(lanes),
                                     [&](int64_t lane) { return lane ^ bit; });
    Value isSet = builder.create<arith::CmpIOp>(
        Predicate::ne, compute<arith::AndIOp>(bits, number(bit)), number(0));
    for (Value &element : entry)
      element = builder.select(
          isSet, builder.create<vector::ShuffleOp>(element, element, picks),
          element);
  }
  return entry;
}

std::pair<Elements, Elements> RowSorter::order(ValueRange lhs, ValueRange rhs) {
  if (!predicate)
    return keys.order(builder, lhs, rhs);
  auto holds = [&](Predicate test, size_t column) -> Value {
    return builder.create<arith::CmpIOp>(test, rhs[column], lhs[column]);
  };
  Value isEqual = holds(Predicate::eq, 0);
  Value winsTie =
      compute<arith::AndIOp>(isEqual, holds(Predicate::slt, lhs.size() - 1));
  Value overtakes = compute<arith::OrIOp>(holds(*predicate, 0), winsTie);
  return {builder.selectEach(overtakes, rhs, lhs),
          builder.selectEach(overtakes, lhs, rhs)};
}

void RowSorter::stepAcrossVectors(Value distance, Value partnerBits) {
  Value highBits = compute<arith::SubIOp>(number(0), distance);
  builder.loop(numVectors / 2, [&](const Index &pair) {
    // Inserts a zero at the bit of the distance.
    Value count = builder.materialize(pair);
    Value low =
        compute<arith::AddIOp>(count, compute<arith::AndIOp>(count, highBits));
    Index lowSlot = getSlot(low);
    Index highSlot = getSlot(compute<arith::XOrIOp>(low, partnerBits));
    Elements lhs = load(lowSlot);
    auto [first, second] = order(lhs, load(highSlot));
    builder.storeEach(columns, lowSlot, first);
    builder.storeEach(columns, highSlot, second);
  });
}

void RowSorter::stepAcrossLanes(Value distance, Value partnerBits) {
  Value shift = number(llvm::Log2_64(numVectors));
  Value laneBits = compute<arith::ShRUIOp>(partnerBits, shift);
  Value vectorBits =
      compute<arith::AndIOp>(partnerBits, number(numVectors - 1));
  Value laneBit = compute<arith::AndIOp>(
      builder.materialize(Index::lane(lanes)),
      builder.splat(compute<arith::ShRUIOp>(distance, shift), lanes));
  Value isLow = builder.create<arith::CmpIOp>(Predicate::eq, laneBit,
                                              builder.zero(laneBit.getType()));
  // If the partner is in the same vector, every vector is visited. In a
  // mirroring step it is in the other half, so only the first half is.
  Value count = builder.select(
      builder.create<arith::CmpIOp>(Predicate::eq, vectorBits, number(0)),
      number(numVectors), number(numVectors / 2));
  builder.loop(
      builder.variable(count, 1, numVectors), [&](const Index &vector) {
        Value own = builder.materialize(vector);
        Index ownSlot = getSlot(own);
        Index otherSlot = getSlot(compute<arith::XOrIOp>(own, vectorBits));
        Elements lhs = load(ownSlot);
        auto [first, second] = order(lhs, swapLanes(load(otherSlot), laneBits));
        builder.storeEach(
            columns, otherSlot,
            swapLanes(builder.selectEach(isLow, second, first), laneBits));
        builder.storeEach(columns, ownSlot,
                          builder.selectEach(isLow, first, second));
      });
}

/// One step of the network. Each rank r in which the bit `distance` is clear is
/// compared and exchanged with rank r ^ partnerBits.
void RowSorter::runStep(Value distance, Value partnerBits) {
  if (lanes == 1)
    return stepAcrossVectors(distance, partnerBits);
  builder.branch(
      builder.create<arith::CmpIOp>(Predicate::slt, distance,
                                    number(numVectors)),
      [&] {
        stepAcrossVectors(distance, partnerBits);
        return Elements();
      },
      [&] {
        stepAcrossLanes(distance, partnerBits);
        return Elements();
      });
}

void RowSorter::copyIn(Indices index) {
  builder.loop(numVectors, [&](const Index &vector) {
    builder.atVector(vector, numVectors * lanes, lanes, [&](const Index &slot) {
      Type type = getLaneType(columns.back().element, lanes);
      Value position = builder.materialize(slot);
      if (position.getType() != type)
        position = builder.create<arith::TruncIOp>(type, position);
      columns.back().store(builder, slot, position);
      // With this key, the padding sorts last, and `order` need not test for
      // it.
      if (Type key = columns.front().element; predicate)
        columns.front().store(
            builder, slot,
            builder.constant(
                key, getLastKey(*predicate, key.getIntOrFloatBitWidth())));
    });
  });
  builder.loop(llvm::divideCeilSigned(length, lanes), [&](const Index &vector) {
    builder.atVector(vector, length, lanes, [&](const Index &position) {
      index[op.getDimension()] = position;
      for (auto [key, column] : llvm::zip(keys.getInputs(), columns))
        column.store(builder, position, builder.read(key, index));
    });
  });
}

void RowSorter::copyOut(Indices index) {
  ArrayRef<int64_t> shape = getShape(op.getResult(0));
  int64_t dim = op.getDimension();
  int64_t numKept = shape[dim];
  // A vector cannot be stored along a dimension of size 1, where its index is
  // constant.
  int64_t width = numKept == 1 ? 1 : lanes;
  builder.loop(
      llvm::divideCeilSigned(numKept, width), [&](const Index &vector) {
        builder.atVector(vector, numKept, width, [&](const Index &rank) {
          Index slot = rank.mod(numVectors) * lanes + rank.floorDiv(numVectors);
          Indices source = index;
          source[dim] = builder.variable(columns.back().load(builder, slot), 0,
                                         length - 1);
          index[dim] = rank;
          for (auto [result, input] : llvm::enumerate(op.getInputs()))
            builder.getResultBuffers()[result].store(
                builder, linearize(index, shape), builder.read(input, source));
        });
      });
}

void RowSorter::sort(ArrayRef<Index> row) {
  copyIn(Indices(row));
  // Level l merges sorted runs of 2^l entries. Its first step pairs each entry
  // with its mirror image in the other run.
  builder.withLanes(lanes, 0, 1, [&] {
    builder.loop(llvm::Log2_64(numVectors * lanes), [&](const Index &level) {
      builder.loop(level + 1, [&](const Index &step) {
        Value distance = compute<arith::ShLIOp>(
            number(1), builder.materialize(level - step));
        Value mirror = compute<arith::SubIOp>(
            compute<arith::AddIOp>(distance, distance), number(1));
        runStep(distance,
                builder.select(builder.test({{step, 0, 1}}), mirror, distance));
      });
    });
    return Elements();
  });
  copyOut(Indices(row));
}

void cpu::addStrategies(Strategies &strategies, SortOp op) {
  Value input = op.getInputs().front();
  bool isScalar = getNumElements(input) <= kMaxScalarSortElements &&
                  getShape(input)[op.getDimension()] <= kMaxScalarSortRow &&
                  !strategies.options.isInLoop;
  int64_t lanes = isScalar ? 1 : strategies.lanes;
  SmallVector<int64_t> rows(getShape(op.getResult(0)));
  rows[op.getDimension()] = 1;
  strategies.add("sort-bitonic", [=](KernelBuilder &builder) {
    if (failed(builder.rejectTiles()))
      return failure();
    RowSorter sorter(builder, op, lanes);
    builder.forEachUnit(rows, [&](ArrayRef<Index> row) { sorter.sort(row); });
    return success();
  });
}
