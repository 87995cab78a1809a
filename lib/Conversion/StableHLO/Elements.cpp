//===- Elements.cpp - Ops that expand into elementwise ops ----------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/Arrays/Combinations.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"
#include "Dialect/Treadle/Expansions/BatchNorm.h"

using namespace mlir;

namespace treadle::stablehlo {

/// Broadcasts a scalar to the result's shape, and leaves other tensors alone.
static Value spread(Converter &c, Value operand) {
  return getShape(operand).empty() ? c.broadcast(operand, c.type().getShape())
                                   : operand;
}

Values select(Converter &c) {
  return {c.make<SelectOp>(c.type(), spread(c, c.operands[0]), c.operands[1],
                           c.operands[2])};
}

Values clamp(Converter &c) {
  Value raised = c.make<MaxOp>(c.operands[1], spread(c, c.operands[0]));
  return {c.make<MinOp>(raised, spread(c, c.operands[2]))};
}

Values compare(Converter &c) {
  enum Kind : uint8_t { Unstated, Floats, TotalOrder, Signed, Unsigned };
  // Direction has StableHLO's numbers.
  int64_t direction = c.integer("comparison_direction");
  if (direction < 0 || direction > getMaxEnumValForDirection())
    return c.fail("has the unknown direction " + Twine(direction));
  int64_t kind = c.integer("compare_type");
  Type element = getElementTypeOrSelf(c.operands[0]);
  // Producers label boolean comparisons as either signed or unsigned, so the
  // element type decides the signedness.
  if (kind != Unstated && isa<IntegerType>(element) != (kind >= Signed))
    return c.fail("has a comparison type that does not suit " +
                  toString(element));
  return {c.make<CompareOp>(c.type(), c.operands[0], c.operands[1],
                            Direction(direction), kind == TotalOrder)};
}

bool hasFloats(Converter &c, bool allowComplex) {
  TypeRange types = ValueRange(c.operands).getTypes();
  if (!llvm::all_equal(types) ||
      !(isa<FloatType>(getElementTypeOrSelf(types[0])) ||
        (allowComplex && isComplex(types[0]))))
    c.fail(Twine("expected floats") +
           (allowComplex ? " or complex numbers" : "") +
           " of one type, but got " + toString(types));
  return !c.hasFailed();
}

void broadcastOperands(Converter &c) {
  if (c.hasDynamicOperand())
    return broadcastDynamicOperands(c);
  int64_t rank = c.type().getRank();
  for (Value &operand : c.operands) {
    int64_t own = getShape(operand).size();
    Integers dimensions = c.list("broadcast_dimensions");
    if (dimensions.empty() || own == rank)
      dimensions = range(rank - own, rank);
    operand = c.broadcast(operand, c.type().getShape(), dimensions);
  }
}

Values absolute(Converter &c) { return {real(abs(c.array(0)))}; }

// Widened, since some small floats have no infinity to compare with.
Array isNegativeInfinity(Array x) { return widen(x) == -kInfinity; }
Array isPositiveInfinity(Array x) { return widen(x) == kInfinity; }

Values square(Converter &c) {
  Array z = c.array(0);
  if (!isComplex(z.element()))
    return {z * z};
  Array x = real(z), y = imag(z);
  return {complex(
      treadle::select(isFinite(x) & (abs(x) == abs(y)), 0, (x - y) * (x + y)),
      2 * (x * y))};
}

/// Narrow floats are computed in f64, because rounding to f32 first could cause
/// a double-rounding error.
Values fusedMultiplyAdd(Converter &c) {
  if (!hasFloats(c))
    return {};
  Type element = getElementTypeOrSelf(c.operands[0]);
  Type wide = element.isF32() ? element : c.getBuilder().getF64Type();
  Values operands = llvm::map_to_vector(
      c.operands, [&](Value operand) { return c.convert(operand, wide); });
  return {
      c.convert(c.make<FmaOp>(operands[0], operands[1], operands[2]), element)};
}

Values constantLike(Converter &c) {
  auto value = c.attribute<TypedAttr>("value", "a number");
  if (!isa_and_present<IntegerAttr, FloatAttr>(value) ||
      !isElementType(value.getType()))
    return c.fail("expected attribute 'value' to be a real number");
  Value scalar = c.make<ConstantOp>(DenseElementsAttr::get(
      getRankZeroType(value.getType()), Attribute(value)));
  return {c.broadcast(scalar, getShape(c.operands[0]))};
}

Values multiplyHigh(Converter &c) {
  Type type = c.operands[0].getType();
  if (type != c.operands[1].getType() || getElementBits(type) == 1 ||
      !isa<IntegerType>(getElementTypeOrSelf(type)))
    return c.fail("expected integers of one type, but got " +
                  toString(ValueRange(c.operands).getTypes()));
  return {treadle::multiplyHigh(c.array(0), c.array(1))};
}

Values bitcastConvert(Converter &c) {
  Value input = c.operands[0];
  unsigned from = getElementBits(input.getType()),
           to = getElementBits(c.type());
  if (from != to && (from == 1 || to == 1 || from == 6 || to == 6))
    return c.fail("is not supported between elements of " + Twine(from) +
                  " and " + Twine(to) + " bits");
  ArrayRef<int64_t> wide = getShape(input), narrow = c.type().getShape();
  if (from < to)
    std::swap(wide, narrow);
  SmallVector<int64_t> expected(wide);
  if (from != to)
    expected.push_back(std::max(from, to) / std::min(from, to));
  if (narrow != ArrayRef(expected))
    return c.fail("expected the narrower type to have shape " +
                  toString(expected) + ", but got " + toString(narrow));
  return {reinterpret({c, input}, c.type().getElementType())};
}

Values reducePrecision(Converter &c) {
  Array x = c.array(0);
  int64_t exponentBits = c.integer("exponent_bits");
  int64_t mantissaBits = c.integer("mantissa_bits");
  if (!isa<FloatType>(x.element()) || exponentBits < 1 || mantissaBits < 0)
    return c.fail("expected floats, an exponent and no negative mantissa, but "
                  "got " +
                  toString(c.operands[0].getType()) + " and bits " +
                  toString({exponentBits, mantissaBits}));
  // The small floats do not all have infinities.
  Array wide =
      isSmall(x.element()) ? convert(x, c.getBuilder().getF32Type()) : x;
  return {convert(treadle::reducePrecision(wide, exponentBits, mantissaBits),
                  x.element())};
}

/// Checks that the operands are floats, and that the first `vectors` after the
/// input have an element for each feature. Any others are like the input.
static std::optional<BatchNorm> readBatchNorm(Converter &c, size_t vectors) {
  auto epsilon = c.attribute<FloatAttr>("epsilon", "a float");
  size_t feature = c.integer("feature_index");
  Value x = c.operands[0];
  if (feature >= getShape(x).size() ||
      !isa<FloatType>(getElementTypeOrSelf(x))) {
    c.fail("expected floats with a dimension " + Twine(feature) + ", but got " +
           toString(x.getType()));
    return std::nullopt;
  }
  SmallVector<Type> expected(c.operands.size(), x.getType());
  std::fill_n(expected.begin() + 1, vectors,
              getTypeLike(x, getShape(x)[feature]));
  if (TypeRange types = ValueRange(c.operands).getTypes();
      !llvm::equal(types, expected))
    c.fail("expected operands " + toString(TypeRange(expected)) + ", but got " +
           toString(types));
  if (c.hasFailed())
    return std::nullopt;
  return BatchNorm{c.array(0), int64_t(feature), epsilon.getValueAsDouble()};
}

Values batchNormInference(Converter &c) {
  std::optional<BatchNorm> norm = readBatchNorm(c, 4);
  if (!norm)
    return {};
  return {norm->normalize(c.array(1), c.array(2), {c.array(3), c.array(4)})};
}

Values batchNormTraining(Converter &c) {
  std::optional<BatchNorm> norm = readBatchNorm(c, 2);
  if (!norm)
    return {};
  BatchNorm::Statistics measured = norm->measure();
  return {norm->normalize(c.array(1), c.array(2), measured), measured.mean,
          measured.variance};
}

Values batchNormGrad(Converter &c) {
  std::optional<BatchNorm> norm = readBatchNorm(c, 3);
  if (!norm)
    return {};
  auto [x, scale, offset] =
      norm->differentiate(c.array(1), {c.array(2), c.array(3)}, c.array(4));
  return {x, scale, offset};
}

/// Moves the converted body into a loop over the elements.
static Values mapInLoop(Converter &c, Block &scalars, Value result) {
  int64_t count = c.type().getNumElements();
  if (count == 0)
    return {c.zeros(c.type())};
  Array trips = full(c, {}, c.getBuilder().getI64Type(), count);
  Array flat(c, c.zeros(c.type().clone(count)));
  flat = repeat(trips, flat, [&](Array trip, ArrayRef<Array> state) {
    for (auto [i, argument] : llvm::enumerate(scalars.getArguments())) {
      Value element = treadle::reshape(
          treadle::dynamicSlice(treadle::reshape(c.array(i), count), trip, 1),
          {});
      argument.replaceAllUsesWith(element);
      if (result == argument)
        result = element;
    }
    Block *body = c.getBuilder().getInsertionBlock();
    body->getOperations().splice(body->end(), scalars.getOperations());
    return Arrays{dynamicUpdate(state[0], expandDims({c, result}, 0), trip)};
  })[0];
  return {c.reshape(flat, c.type().getShape())};
}

/// Converts the body on scalars, and then gives its ops the whole shape.
Values map(Converter &c) {
  ArrayRef<int64_t> shape = c.type().getShape();
  Block scalars;
  for (Value operand : c.operands)
    scalars.addArgument(getRankZeroType(operand.getType()), operand.getLoc());
  Values results = c.convertInto(scalars);
  if (c.hasFailed())
    return {};
  if (results.size() != 1 ||
      results[0].getType() != getRankZeroType(c.type()) ||
      llvm::any_of(c.operands,
                   [&](Value operand) { return getShape(operand) != shape; }))
    return c.fail("expected operands of the result's shape, and a body that "
                  "gives one of its elements");
  if (!llvm::all_of(scalars, TensorBuilder::canMap))
    return mapInLoop(c, scalars, results[0]);
  OpBuilder end(c.getBuilder().getContext());
  end.setInsertionPointToEnd(&scalars);
  YieldOp::create(end, c.getLoc(), results);
  return c.map(scalars, c.operands);
}

} // namespace treadle::stablehlo
