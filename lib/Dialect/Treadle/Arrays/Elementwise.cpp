//===- Elementwise.cpp - Constants and elementwise formulas ---------------===//

#include "Dialect/Treadle/Arrays/Elementwise.h"

#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/Arrays/Views.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/ScopedPrinter.h"

#include <complex>

using namespace mlir;

namespace treadle {

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

static APFloat toFloat(FloatType type, Number value) {
  APFloat number(value.real);
  bool isInexact = false;
  number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &isInexact);
  return number;
}

static APInt toInteger(Type type, Number value) {
  unsigned width = type.getIntOrFloatBitWidth();
  bool isUnsigned = type.isUnsignedInteger() || width == 1;
  if (value.integer) {
    APInt bits(64, *value.integer);
    if (value.wraps)
      return bits.trunc(width);
    return !isUnsigned         ? bits.truncSSat(width)
           : bits.isNegative() ? APInt::getZero(width)
                               : bits.truncUSat(width);
  }
  llvm::APSInt number(width, isUnsigned);
  bool isExact = false;
  APFloat(value.real).convertToInteger(number, APFloat::rmTowardZero, &isExact);
  return number;
}

/// Builds a constant from a number for each element, or from one for all.
static Array fromNumbers(ArrayBuilder &b, RankedTensorType type,
                         ArrayRef<Number> values) {
  auto build = [&](auto toElement) {
    return constant(
        b, DenseElementsAttr::get(
               type, llvm::map_to_vector(
                         values.take_front(type.getNumElements()), toElement)));
  };
  Type element = type.getElementType();
  auto part = dyn_cast<FloatType>(getPartType(element));
  if (!part)
    return build([&](Number value) { return toInteger(element, value); });
  if (!isComplex(element))
    return build([&](Number value) { return toFloat(part, value); });
  return build([&](Number value) {
    return std::complex(toFloat(part, value), toFloat(part, 0));
  });
}

Array constant(ArrayBuilder &b, DenseElementsAttr value) {
  return b.build<ConstantOp>(value.getType().getShape(), value.getElementType(),
                             value);
}

Array constant(ArrayBuilder &b, Sizes values, Type element) {
  return fromNumbers(b, b.getTensorType(values.size(), element),
                     llvm::map_to_vector(values, Number::wrapping));
}

Array constant(ArrayBuilder &b, ArrayRef<double> values, Type element) {
  return fromNumbers(b, b.getTensorType(values.size(), element),
                     llvm::to_vector_of<Number>(values));
}

Array full(ArrayBuilder &b, Sizes shape, Type element, Number value) {
  return fromNumbers(b, b.getTensorType(shape, element), value);
}

Array fullLike(Array x, Number value) {
  return full(x.builder(), x.shape(), x.element(), value);
}

Array scalarLike(Array x, Number value) {
  return full(x.builder(), {}, x.element(), value);
}

Array iota(ArrayBuilder &b, Sizes shape, int64_t axis, Type element) {
  return b.build<IotaOp>(shape, element ? element : b.getBuilder().getI32Type(),
                         axis < 0 ? axis + int64_t(shape.size()) : axis);
}

//===----------------------------------------------------------------------===//
// Ops with several operands
//===----------------------------------------------------------------------===//

using Operand = const ArrayOrNumber &;

/// A number becomes a splat of the other operand's type.
static Array toArray(Operand operand, Operand other) {
  assert((operand.array || other.array) && "one operand must be an array");
  return operand.array ? *operand.array
                       : fullLike(*other.array, operand.number);
}

std::pair<Array, Array> align(Operand lhs, Operand rhs) {
  Array x = toArray(lhs, rhs), y = toArray(rhs, lhs);
  if (x.type() == y.type())
    return {x, y};
  if (x.element() != y.element())
    x.builder().fail("expected operands of one type, but got " +
                     llvm::to_string(x.element()) + " and " +
                     llvm::to_string(y.element()));
  Integers shape = broadcastShapes(x.builder(), x.shape(), y.shape());
  // The order of the ops must not be left to the C++ compiler.
  x = broadcastTo(x, shape);
  return {x, broadcastTo(y, shape)};
}

Array operator+(Operand lhs, Operand rhs) { return apply<AddOp>(lhs, rhs); }
Array operator-(Operand lhs, Operand rhs) { return apply<SubOp>(lhs, rhs); }
Array operator*(Operand lhs, Operand rhs) { return apply<MulOp>(lhs, rhs); }
Array operator/(Operand lhs, Operand rhs) { return apply<DivOp>(lhs, rhs); }
Array operator%(Operand lhs, Operand rhs) { return apply<RemOp>(lhs, rhs); }
Array atan2(Operand lhs, Operand rhs) { return apply<Atan2Op>(lhs, rhs); }
Array max(Operand lhs, Operand rhs) { return apply<MaxOp>(lhs, rhs); }
Array min(Operand lhs, Operand rhs) { return apply<MinOp>(lhs, rhs); }
Array pow(Operand lhs, Operand rhs) { return apply<PowOp>(lhs, rhs); }

Array clamp(Array x, Operand low, Operand high) {
  return max(min(x, high), low);
}

template <typename Op>
static Array bitwise(ArrayOrNumber lhs, ArrayOrNumber rhs) {
  lhs.number.wraps = rhs.number.wraps = true;
  return apply<Op>(lhs, rhs);
}

Array operator&(Operand lhs, Operand rhs) { return bitwise<AndOp>(lhs, rhs); }
Array operator|(Operand lhs, Operand rhs) { return bitwise<OrOp>(lhs, rhs); }
Array operator^(Operand lhs, Operand rhs) { return bitwise<XorOp>(lhs, rhs); }

Array operator<<(Operand lhs, Operand rhs) {
  return apply<ShiftLeftOp>(lhs, rhs);
}

Array operator>>(Operand lhs, Operand rhs) {
  auto [x, y] = align(lhs, rhs);
  return x.element().isUnsignedInteger() ? apply<ShiftRightLogicalOp>(x, y)
                                         : apply<ShiftRightArithmeticOp>(x, y);
}

Array compare(Operand lhs, Operand rhs, Direction direction,
              bool isTotalOrder) {
  auto [x, y] = align(lhs, rhs);
  ArrayBuilder &b = x.builder();
  return b.build<CompareOp>(x.shape(), b.getBuilder().getI1Type(), x, y,
                            direction, isTotalOrder);
}

Array operator==(Operand x, Operand y) { return compare(x, y, Direction::EQ); }
Array operator!=(Operand x, Operand y) { return compare(x, y, Direction::NE); }
Array operator<(Operand x, Operand y) { return compare(x, y, Direction::LT); }
Array operator<=(Operand x, Operand y) { return compare(x, y, Direction::LE); }
Array operator>(Operand x, Operand y) { return compare(x, y, Direction::GT); }
Array operator>=(Operand x, Operand y) { return compare(x, y, Direction::GE); }

Array select(Array condition, Operand onTrue, Operand onFalse) {
  auto [x, y] = align(onTrue, onFalse);
  Integers shape = broadcastShapes(x.builder(), condition.shape(), x.shape());
  for (Array *operand : {&condition, &x, &y})
    *operand = broadcastTo(*operand, shape);
  return x.builder().build<SelectOp>(shape, x.element(), condition, x, y);
}

//===----------------------------------------------------------------------===//
// Floats and complex numbers
//===----------------------------------------------------------------------===//

Array isFinite(Array x) {
  ArrayBuilder &b = x.builder();
  return b.build<IsFiniteOp>(x.shape(), b.getBuilder().getI1Type(), x);
}

/// Widens, since some small floats have no infinity to compare with.
Array isInfinite(Array x) { return abs(widen(x)) == kInfinity; }

Array isNaN(Array x) { return compare(x, x, Direction::NE); }

static Array getSignBit(Array x) {
  return getBits(x) & llvm::minIntN(x.width());
}

Array hasSignBit(Array x) { return getSignBit(x) != 0; }

Array copySign(Array magnitude, Array sign) {
  return bitcast(getBits(abs(magnitude)) | getSignBit(sign),
                 magnitude.element());
}

Array polynomial(Array x, ArrayRef<double> coefficients) {
  Array sum = fullLike(x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

template <typename Op>
static Array takePart(Array z) {
  return z.builder().build<Op>(z.shape(), getPartType(z.element()), z);
}

Array real(Array z) { return isComplex(z.element()) ? takePart<RealOp>(z) : z; }

Array imag(Array z) {
  return isComplex(z.element()) ? takePart<ImagOp>(z) : fullLike(z, 0);
}

Array conj(Array z) {
  return isComplex(z.element()) ? complex(real(z), -imag(z)) : z;
}

Array complex(Array real, Array imag) {
  auto [x, y] = align(real, imag);
  if (!x.isFloat())
    return x.builder().fail("expected floating-point elements, but got " +
                            llvm::to_string(x.element()));
  return x.builder().build<ComplexOp>(x.shape(), ComplexType::get(x.element()),
                                      x, y);
}

//===----------------------------------------------------------------------===//
// Changes of type
//===----------------------------------------------------------------------===//

Array convert(Array x, Type element) {
  return x.element() == element
             ? x
             : x.builder().build<ConvertOp>(x.shape(), element, x);
}

Array bitcast(Array x, Type element) {
  return x.element() == element
             ? x
             : x.builder().build<BitcastOp>(x.shape(), element, x);
}

static Type getUnsignedType(Array x, unsigned width) {
  return x.builder().getBuilder().getIntegerType(width, /*isSigned=*/false);
}

Array toUnsigned(Array x, unsigned width) {
  return convert(x, getUnsignedType(x, width));
}

Array getBits(Array x) { return bitcast(x, getUnsignedType(x, x.width())); }

Array widen(Array x) {
  return x.isFloat() && x.width() < 32
             ? convert(x, x.builder().getBuilder().getF32Type())
             : x;
}

const llvm::fltSemantics &getSemantics(Array x) {
  return cast<FloatType>(x.element()).getFloatSemantics();
}

} // namespace treadle
