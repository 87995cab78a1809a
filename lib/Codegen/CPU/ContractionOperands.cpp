//===- ContractionOperands.cpp - How a product reads its operands ---------===//

#include "Codegen/CPU/ContractionOperands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;
using llvm::divideCeilSigned;

using Place = ElementEmitter::Place;
using Point = ProductPoint;

ContractionOperands::ContractionOperands(KernelBuilder &builder, ContractOp op)
    : ProductIndexing(op), builder(builder), termType(sumType),
      whole{factors.getSize(factors.batch), factors.getSize(factors.m),
            factors.getSize(factors.n), factors.getSize(factors.k),
            getElementBytes(sumType)},
      lanes(builder.getTarget().vectorBytes / whole.elementBytes) {
  Type left = getElementTypeOrSelf(lhs.get()),
       right = getElementTypeOrSelf(rhs.get());
  bool isBf16 = builder.getTarget().hasBf16 && sumType.isF32() &&
                left.isBF16() && right.isBF16();
  bool isBytes =
      sumType.isInteger(32) && left.isInteger(8) && right.isInteger(8);
  isPaired = whole.k >= 2 && (isBf16 || isBytes);
  if (!isPaired)
    return;
  termType = builder.getOpBuilder().getI32Type();
  whole.k = divideCeilSigned(whole.k, 2);
  if (isBf16)
    liesInPairs = {findPairs(lhs), findPairs(rhs)};
}

Point ContractionOperands::makeUnknownPoint() {
  return {builder.makeUnknown(whole.batch), builder.makeUnknown(whole.m),
          builder.makeUnknown(whole.n), builder.makeUnknown(whole.k)};
}

bool ContractionOperands::findPairs(OpOperand &operand) {
  bool isFound = false;
  builder.probe([&] {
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

std::optional<Place> ContractionOperands::locateRaw(OpOperand &operand,
                                                    Point point) {
  if (isPaired)
    point.k = point.k * 2;
  return builder.locate(operand.get(), getIndex(operand, point));
}

std::optional<Place> ContractionOperands::locate(OpOperand &operand,
                                                 const Point &point) {
  if (getScalarType(operand.get().getType()) == sumType)
    return locateRaw(operand, point);
  if (!liesInPairs[operand.getOperandNumber()])
    return std::nullopt;
  auto [buffer, position] = *locateRaw(operand, point);
  buffer.element = termType;
  buffer.size /= 2;
  buffer.origin = buffer.origin.floorDiv(2);
  return Place{buffer, position.floorDiv(2)};
}

Value ContractionOperands::readTerm(OpOperand &operand, const Point &point) {
  if (!isPaired)
    return read(builder, operand, point);
  if (std::optional<Place> place = locate(operand, point))
    return place->buffer.load(builder, place->position);
  auto readHalf = [&](int64_t half) {
    Point at = point;
    at.k = point.k * 2 + half;
    Value value = builder.read(operand.get(), getIndex(operand, at));
    Type i16 = builder.getOpBuilder().getI16Type();
    if (sumType.isF32())
      value = builder.create<arith::BitcastOp>(
          getLaneType(i16, getNumLanes(value)), value);
    value =
        convertWidth(builder, value, i16,
                     getElementTypeOrSelf(operand.get()).isUnsignedInteger());
    return convertWidth(builder, value, termType, /*isUnsigned=*/true);
  };
  ElementBuilder::Elements halves = {
      readHalf(0),
      builder.choose(
          {{point.k, point.k.getMin(),
            factors.getSize(factors.k) % 2 == 0 ? point.k.getMax() + 1
                                                : whole.k - 1}},
          [&] { return readHalf(1); }, [&] { return builder.zero(termType); })};
  builder.unify(halves);
  return builder.create<arith::OrIOp>(
      halves[0], builder.create<arith::ShLIOp>(
                     halves[1], builder.constant(halves[1].getType(), 16)));
}

ContractionOperands::Walk ContractionOperands::findWalk(OpOperand &operand,
                                                        Axis axis) {
  Point extents{whole.batch, whole.m, whole.n, whole.k};
  int64_t extent = (extents.*axis).getConstantTerm();
  auto measure = [&](int64_t run) {
    double cost = builder.probe([&] {
      Point point = makeUnknownPoint();
      builder.atVector(
          builder.makeUnknown(divideCeilSigned(extent, lanes)), extent, lanes,
          [&](const Index &position) {
            point.*axis = position;
            readTerm(operand, point);
          },
          run);
    });
    return Walk{axis, run, cost / static_cast<double>(std::min(extent, lanes))};
  };
  int64_t run = 1;
  for (int64_t size : factors.getShape(axis == &Point::m   ? factors.m
                                       : axis == &Point::n ? factors.n
                                                           : factors.k))
    run = size == 1 ? run : size;
  if (axis == &Point::k && isPaired)
    run /= 2;
  Walk plain = measure(0);
  if (run == extent || run <= lanes || run % lanes == 0)
    return plain;
  Walk byRuns = measure(run);
  return byRuns.cost < plain.cost ? byRuns : plain;
}

bool ContractionOperands::isRhsInMemory() {
  bool isInMemory = false;
  builder.probe(
      [&] { isInMemory = locateRaw(rhs, makeUnknownPoint()).has_value(); });
  return isInMemory;
}

/// Whether `index` can change when the unknown does.
static bool dependsOn(const Index &index, const Index &unknown) {
  return !unknown.isConstant() && index.anyLeaf([&](const IndexAtom &leaf) {
    return leaf.compare(*unknown.getTerms().front().atom) == 0;
  });
}

/// Whether it uses a value other than these, and those fixed for the kernel.
static bool hasOtherUnknowns(LoopBuilder &builder, const Index &index,
                             ArrayRef<Index> unknowns) {
  return index.anyLeaf([&](const IndexAtom &leaf) {
    Index variable({std::make_shared<IndexAtom>(leaf), 1});
    return builder.getDepth(variable) != 0 &&
           !llvm::is_contained(unknowns, variable);
  });
}

bool ContractionOperands::isLhsAddressable() {
  bool isAddressable = false;
  builder.probe([&] {
    Point point{builder.makeUnknown(whole.batch), builder.makeUnknown(whole.m),
                0, builder.makeUnknown(whole.k)};
    std::optional<Place> place = locate(lhs, point);
    if (!place || hasOtherUnknowns(builder, place->position,
                                   {point.batch, point.m, point.k}))
      return;
    Index term = place->position.filter([&](const Index::Term &part) {
      return dependsOn(Index(part), point.k);
    });
    isAddressable = !dependsOn(term, point.batch) && !dependsOn(term, point.m);
  });
  return isAddressable;
}

bool ContractionOperands::hasLhsRuns() {
  bool hasRuns = false;
  builder.probe([&] {
    Index first = builder.makeUnknown(whole.k / kRunTerms) * kRunTerms;
    Index term = builder.makeUnknown(kRunTerms);
    hasRuns = locate(lhs, {0, 0, 0, first + term})->position ==
              locate(lhs, {0, 0, 0, first})->position + term;
  });
  return hasRuns;
}

std::optional<int64_t> ContractionOperands::getRhsStride(int64_t columns) {
  std::optional<int64_t> stride;
  if (whole.n % columns != 0)
    return stride;
  builder.probe([&] {
    Index batch = builder.makeUnknown(whole.batch),
          k = builder.makeUnknown(whole.k);
    Index panel = builder.makeUnknown(whole.n / columns),
          column = builder.makeUnknown(columns);
    std::optional<Place> place =
        locate(rhs, {batch, 0, panel * columns + column, k});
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
