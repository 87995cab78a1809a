//===- MatmulOperands.cpp - How a matmul reads its operands ---------------===//

#include "Codegen/CPU/MatmulOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <memory>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

using Place = ElementEmitter::Place;
using Point = MatmulPoint;

MatmulShape cpu::getMatmulShape(const MatmulIndexing &matmul,
                                const Target &target) {
  const ContractionFactors &factors = matmul.factors;
  Type accumulator = matmul.accumulatorType;
  Type left = getElementTypeOrSelf(matmul.lhs.get()),
       right = getElementTypeOrSelf(matmul.rhs.get());
  bool isBf16 = accumulator.isF32() && left.isBF16() && right.isBF16();
  // Bytes are widened to i16 as they are packed.
  bool isBytes =
      accumulator.isInteger(32) && left.isInteger(8) && right.isInteger(8);
  int64_t k = factors.getSize(factors.k);
  bool isPaired = k >= 2 && (isBf16 || isBytes) &&
                  !getPairIntrinsic(target, isBf16).empty();
  return {factors.getSize(factors.batch), factors.getSize(factors.m),
          factors.getSize(factors.n),     isPaired ? divideCeilSigned(k, 2) : k,
          getElementBytes(accumulator),   isPaired};
}

MatmulOperands::MatmulOperands(KernelBuilder &builder, ContractOp op)
    : MatmulIndexing(op), builder(builder), packedType(accumulatorType),
      whole(getMatmulShape(*this, builder.getTarget())),
      lanes(builder.getTarget().vectorBytes / whole.elementBytes) {
  if (!whole.isPaired)
    return;
  packedType = builder.getOpBuilder().getI32Type();
  if (accumulatorType.isF32())
    liesInPairs = {findPairs(lhs), findPairs(rhs)};
}

Point MatmulOperands::makeUnknownPoint() {
  return {builder.makeUnknown(whole.batch), builder.makeUnknown(whole.m),
          builder.makeUnknown(whole.n), builder.makeUnknown(whole.k)};
}

bool MatmulOperands::findPairs(OpOperand &operand) {
  bool isFound = false;
  builder.dryRun([&] {
    Point point = makeUnknownPoint();
    std::optional<Place> first = locateRaw(operand, point);
    if (!first || factors.getSize(factors.k) % 2 != 0)
      return;
    point.k = point.k * 2 + 1;
    std::optional<Place> second =
        builder.locate(operand.get(), getIndex(operand, point));
    isFound = second && second->position == first->position + 1 &&
              first->position.mod(2) == 0 && first->buffer.origin.mod(2) == 0;
  });
  return isFound;
}

std::optional<Place> MatmulOperands::locateRaw(OpOperand &operand,
                                               Point point) {
  if (whole.isPaired)
    point.k = point.k * 2;
  return builder.locate(operand.get(), getIndex(operand, point));
}

std::optional<Place> MatmulOperands::locate(OpOperand &operand,
                                            const Point &point) {
  if (getScalarType(operand.get().getType()) == accumulatorType)
    return locateRaw(operand, point);
  if (!liesInPairs[operand.getOperandNumber()])
    return std::nullopt;
  auto [buffer, position] = *locateRaw(operand, point);
  buffer.element = packedType;
  buffer.size /= 2;
  buffer.origin = buffer.origin.floorDiv(2);
  return Place{buffer, position.floorDiv(2)};
}

Value MatmulOperands::readPacked(OpOperand &operand, const Point &point) {
  if (!whole.isPaired)
    return read(builder, operand, point);
  if (std::optional<Place> place = locate(operand, point))
    return place->buffer.load(builder, place->position);
  auto readHalf = [&](int64_t half) {
    Point at = point;
    at.k = point.k * 2 + half;
    Value value = builder.read(operand.get(), getIndex(operand, at));
    Type i16 = builder.getOpBuilder().getI16Type();
    if (accumulatorType.isF32())
      value = builder.create<arith::BitcastOp>(
          getLaneType(i16, getNumLanes(value)), value);
    value =
        convertWidth(builder, value, i16,
                     getElementTypeOrSelf(operand.get()).isUnsignedInteger());
    return convertWidth(builder, value, packedType, /*isUnsigned=*/true);
  };
  // If K is odd, the second half of the last pair is zero.
  Elements halves = {
      readHalf(0),
      builder.choose(
          {{point.k, point.k.getMin(),
            factors.getSize(factors.k) % 2 == 0 ? point.k.getMax() + 1
                                                : whole.k - 1}},
          [&] { return readHalf(1); },
          [&] { return builder.zero(packedType); })};
  builder.unify(halves);
  return builder.create<arith::OrIOp>(
      halves[0], builder.create<arith::ShLIOp>(
                     halves[1], builder.constant(halves[1].getType(), 16)));
}

MatmulOperands::Traversal MatmulOperands::findTraversal(OpOperand &operand,
                                                        Axis axis) {
  Point extents{whole.batch, whole.m, whole.n, whole.k};
  int64_t extent = (extents.*axis).getConstantTerm();
  auto measure = [&](int64_t run) {
    double cost = builder.dryRun([&] {
      Point point = makeUnknownPoint();
      builder.atVector(
          builder.makeUnknown(divideCeilSigned(extent, lanes)), extent, lanes,
          [&](const Index &position) {
            point.*axis = position;
            readPacked(operand, point);
          },
          run);
    });
    return Traversal{axis, run,
                     cost / static_cast<double>(std::min(extent, lanes))};
  };
  int64_t run = 1;
  for (int64_t size : factors.getShape(axis == &Point::m   ? factors.m
                                       : axis == &Point::n ? factors.n
                                                           : factors.k))
    run = size == 1 ? run : size;
  if (axis == &Point::k && whole.isPaired)
    run /= 2;
  Traversal plain = measure(0);
  if (run == extent || run <= lanes || run % lanes == 0)
    return plain;
  Traversal byRuns = measure(run);
  return byRuns.cost < plain.cost ? byRuns : plain;
}

bool MatmulOperands::isRhsInMemory() {
  bool isInMemory = false;
  builder.dryRun(
      [&] { isInMemory = locateRaw(rhs, makeUnknownPoint()).has_value(); });
  return isInMemory;
}

/// Whether `index` depends on the variable `unknown`.
static bool dependsOn(const Index &index, const Index &unknown) {
  return !unknown.isConstant() && index.anyLeaf([&](const IndexAtom &leaf) {
    return leaf.compare(*unknown.getTerms().front().atom) == 0;
  });
}

/// Whether `index` depends on a variable that is neither among `unknowns` nor
/// fixed for the whole call, such as an index that a gather loads.
static bool hasOtherUnknowns(LoopBuilder &builder, const Index &index,
                             ArrayRef<Index> unknowns) {
  return index.anyLeaf([&](const IndexAtom &leaf) {
    Index variable({std::make_shared<IndexAtom>(leaf), 1});
    return builder.getDepth(variable) != 0 &&
           !llvm::is_contained(unknowns, variable);
  });
}

bool MatmulOperands::isLhsAddressable() {
  bool isAddressable = false;
  builder.dryRun([&] {
    Point point{builder.makeUnknown(whole.batch), builder.makeUnknown(whole.m),
                0, builder.makeUnknown(whole.k)};
    std::optional<Place> place = locate(lhs, point);
    if (!place || hasOtherUnknowns(builder, place->position,
                                   {point.batch, point.m, point.k}))
      return;
    Index alongK = place->position.filter([&](const Index::Term &part) {
      return dependsOn(Index(part), point.k);
    });
    isAddressable =
        !dependsOn(alongK, point.batch) && !dependsOn(alongK, point.m);
  });
  return isAddressable;
}

bool MatmulOperands::isLhsContiguousAlongK() {
  bool isContiguous = false;
  builder.dryRun([&] {
    Index first = builder.makeUnknown(whole.k / kUnrollK) * kUnrollK;
    Index offset = builder.makeUnknown(kUnrollK);
    isContiguous = locate(lhs, {0, 0, 0, first + offset})->position ==
                   locate(lhs, {0, 0, 0, first})->position + offset;
  });
  return isContiguous;
}

std::optional<int64_t> MatmulOperands::getRhsStride(int64_t columns) {
  std::optional<int64_t> stride;
  if (whole.n < columns)
    return stride;
  builder.dryRun([&] {
    Index batch = builder.makeUnknown(whole.batch),
          k = builder.makeUnknown(whole.k);
    // Unless the panels are aligned, the whole row must be contiguous.
    int64_t run = whole.n % columns == 0 ? columns : whole.n;
    Index panel = builder.makeUnknown(whole.n / run),
          column = builder.makeUnknown(run);
    std::optional<Place> place =
        locate(rhs, {batch, 0, panel * run + column, k});
    if (!place)
      return;
    int64_t step = 0;
    for (const Index::Term &term : place->position.getTerms())
      if (Index({term.atom, 1}) == k)
        step = term.factor;
    if (!hasOtherUnknowns(builder, place->position - column - k * step,
                          {batch, panel}))
      stride = step;
  });
  return stride;
}
