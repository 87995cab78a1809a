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
  int64_t k = factors.getSize(factors.k);
  const DotProduct *dot = k < 2 ? nullptr
                                : findDotProduct(target, matmul.lhs.get(),
                                                 matmul.rhs.get(), accumulator);
  return {factors.getSize(factors.batch),
          factors.getSize(factors.m),
          factors.getSize(factors.n),
          dot ? divideCeilSigned(k, dot->getGroupSize()) : k,
          getElementBytes(accumulator),
          dot};
}

MatmulOperands::MatmulOperands(KernelBuilder &builder, ContractOp op)
    : MatmulIndexing(op), builder(builder), packedType(accumulatorType),
      whole(getMatmulShape(*this, builder.getTarget())),
      lanes(builder.getTarget().vectorBytes / whole.elementBytes) {
  builder.dryRun([&] {
    if (std::optional<Place> place = locateRaw(rhs, makeUnknownPoint()))
      rhsBytes = getElementBytes(place->buffer.element);
  });
  if (!whole.dot)
    return;
  packedType = builder.getOpBuilder().getI32Type();
  hasGroups = {findGroups(lhs), findGroups(rhs)};
}

Point MatmulOperands::makeUnknownPoint() {
  return {builder.makeUnknown(whole.batch), builder.makeUnknown(whole.m),
          builder.makeUnknown(whole.n), builder.makeUnknown(whole.k)};
}

bool MatmulOperands::findGroups(OpOperand &operand) {
  int64_t size = whole.getGroupSize();
  bool isFound = false;
  builder.dryRun([&] {
    Point point = makeUnknownPoint();
    std::optional<Place> first = locateRaw(operand, point);
    if (!first || factors.getSize(factors.k) % size != 0 ||
        first->buffer.element.getIntOrFloatBitWidth() * size != 32 ||
        first->position.mod(size) != 0 || first->buffer.origin.mod(size) != 0)
      return;
    isFound = llvm::all_of(llvm::seq<int64_t>(1, size), [&](int64_t step) {
      std::optional<Place> next = locateStep(
          operand, {point.batch, point.m, point.n, point.k * size + step});
      return next && next->position == first->position + step;
    });
  });
  return isFound;
}

/// Undoes the extensions of an integer. A dot product takes only the low bits,
/// and extends them in the same way, as the value is in its range.
static Value getUnextended(Value element) {
  while (
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(element.getDefiningOp()))
    element = element.getDefiningOp()->getOperand(0);
  return element;
}

/// In this and `readStep`, `point.k` counts single steps, and not groups.
std::optional<Place> MatmulOperands::locateStep(OpOperand &operand,
                                                const Point &point) {
  Value element = builder.read(operand.get(), getIndex(operand, point));
  return builder.locate(whole.dot ? getUnextended(element) : element);
}

std::optional<Place> MatmulOperands::locateRaw(OpOperand &operand,
                                               Point point) {
  point.k = point.k * whole.getGroupSize();
  return locateStep(operand, point);
}

std::optional<Place> MatmulOperands::locate(OpOperand &operand,
                                            const Point &point) {
  if (!whole.dot && getScalarType(operand.get().getType()) == accumulatorType)
    return locateRaw(operand, point);
  if (!liesInGroups(operand))
    return std::nullopt;
  int64_t size = whole.getGroupSize();
  auto [buffer, position] = *locateRaw(operand, point);
  buffer.element = packedType;
  buffer.size /= size;
  buffer.origin = buffer.origin.floorDiv(size);
  return Place{buffer, position.floorDiv(size)};
}

/// Gives the bits that an element has in its group, as an integer.
Value MatmulOperands::readStep(OpOperand &operand, const Point &point) {
  Value value = builder.read(operand.get(), getIndex(operand, point));
  Type bits = builder.getOpBuilder().getIntegerType(32 / whole.getGroupSize());
  if (accumulatorType.isF32())
    return builder.create<arith::BitcastOp>(
        getLaneType(bits, getNumLanes(value)), value);
  return convertWidth(builder, value, bits,
                      getElementTypeOrSelf(operand.get()).isUnsignedInteger());
}

/// Reads a vector for each step of the groups, and shifts them together.
Value MatmulOperands::readStepByStep(OpOperand &operand, const Point &point) {
  int64_t size = whole.getGroupSize(), k = factors.getSize(factors.k);
  Value group;
  for (int64_t step : llvm::seq(size)) {
    auto readBits = [&] {
      return convertWidth(builder,
                          readStep(operand, {point.batch, point.m, point.n,
                                             point.k * size + step}),
                          packedType, /*isUnsigned=*/true);
    };
    // The last group is filled with zeros.
    Value bits = k % size == 0 || step < k % size
                     ? readBits()
                     : builder.choose(
                           {{point.k, point.k.getMin(), whole.k - 1}}, readBits,
                           [&] { return builder.zero(packedType); });
    if (step == 0) {
      group = bits;
      continue;
    }
    Elements parts = {
        group, builder.create<arith::ShLIOp>(
                   bits, builder.constant(bits.getType(), step * 32 / size))};
    builder.unify(parts);
    group = builder.create<arith::OrIOp>(parts[0], parts[1]);
  }
  return group;
}

/// Reads one vector that has a lane for each step of each group. That is
/// contiguous if the groups are, although their elements must be computed.
Value MatmulOperands::readGroupsAtOnce(OpOperand &operand, Point point,
                                       Axis axis) {
  int64_t size = whole.getGroupSize(), steps = lanes * size;
  Index lane = Index::lane(steps);
  point.*axis = point.*axis - Index::lane(lanes);
  point.k = point.k * size + (axis == &Point::k ? lane : lane.mod(size));
  if (axis != &Point::k)
    point.*axis = point.*axis + lane.floorDiv(size);
  Elements bits = builder.withLanes(steps, 0, 1, [&] {
    return Elements{builder.splat(readStep(operand, point), steps)};
  });
  return builder.create<LLVM::BitcastOp>(getLaneType(packedType, lanes),
                                         bits.front());
}

bool MatmulOperands::prefersGroupsAtOnce(OpOperand &operand, Axis axis) {
  std::optional<bool> &known =
      readsAtOnce[operand.getOperandNumber()][axis == &Point::k];
  auto measure = [&](function_ref<void(const Point &)> read) {
    return builder.dryRun([&] {
      Point point = makeUnknownPoint();
      int64_t vectors = ((point.*axis).getMax() + 1) / lanes;
      point.*axis = builder.makeUnknown(vectors) * lanes + Index::lane(lanes);
      builder.withLanes(lanes, 0, 1, [&] {
        read(point);
        return Elements();
      });
    });
  };
  if (!known)
    known = measure([&](const Point &at) {
              readGroupsAtOnce(operand, at, axis);
            }) < measure([&](const Point &at) { readStepByStep(operand, at); });
  return *known;
}

Value MatmulOperands::readPacked(OpOperand &operand, const Point &point) {
  if (!whole.dot)
    return read(builder, operand, point);
  if (std::optional<Place> place = locate(operand, point))
    return place->buffer.load(builder, place->position);
  if (!builder.getMask() && builder.getLanes() == lanes &&
      factors.getSize(factors.k) % whole.getGroupSize() == 0)
    for (Axis axis : {&Point::m, &Point::n, &Point::k})
      if ((point.*axis).getLaneStride() == 1 &&
          prefersGroupsAtOnce(operand, axis))
        return readGroupsAtOnce(operand, point, axis);
  return readStepByStep(operand, point);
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
  if (axis == &Point::k)
    run /= whole.getGroupSize();
  Traversal plain = measure(0);
  if (run == extent || run <= lanes || run % lanes == 0)
    return plain;
  Traversal byRuns = measure(run);
  return byRuns.cost < plain.cost ? byRuns : plain;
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
