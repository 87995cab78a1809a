//===- Scalars.cpp - Elementwise ops in arith and math --------------------===//
//
// Where an arith op is undefined for some operands, it is never given them: the
// operands are replaced first and the result is corrected afterwards.
//
//===----------------------------------------------------------------------===//

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace treadle {

using IntPredicate = arith::CmpIPredicate;
using FloatPredicate = arith::CmpFPredicate;

/// Booleans count as unsigned.
static bool isUnsignedElement(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

namespace {
/// Builds the scalars or vectors of one op.
class Scalars {
public:
  Scalars(Operation *op, OpBuilder &builder, ValueRange operands)
      : x(operands[0]), y(operands.size() > 1 ? operands[1] : Value()),
        element(getElementTypeOrSelf(op->getOperand(0))),
        width(element.getIntOrFloatBitWidth()), builder(builder),
        loc(op->getLoc()) {}

  bool isFloat() const { return isa<FloatType>(element); }
  bool isUnsigned() const { return isUnsignedElement(element); }

  template <typename Op, typename... Args>
  Value make(Args... args) {
    return Op::create(builder, loc, args...);
  }

  /// One of three ops on both operands, by the kind of element.
  template <typename Float, typename Signed, typename Unsigned = Signed>
  Value binary() {
    if (isFloat())
      return make<Float>(x, y);
    return isUnsigned() ? make<Unsigned>(x, y) : make<Signed>(x, y);
  }

  /// The operands' type with another element.
  Type like(Type scalar) const {
    auto vector = dyn_cast<VectorType>(x.getType());
    return vector ? vector.clone(scalar) : scalar;
  }

  Value constant(TypedAttr scalar) {
    if (auto vector = dyn_cast<VectorType>(like(scalar.getType())))
      scalar = DenseElementsAttr::get(vector, Attribute(scalar));
    return make<arith::ConstantOp>(scalar);
  }
  Value bits(const APInt &value) {
    return constant(builder.getIntegerAttr(
        builder.getIntegerType(value.getBitWidth()), value));
  }
  /// An integer as wide as the operands.
  Value integer(int64_t value) {
    return bits(APInt(64, value).truncSSat(width));
  }
  Value real(double value, Value model) {
    return constant(builder.getFloatAttr(getElementTypeOrSelf(model), value));
  }

  Value compare(IntPredicate predicate, Value lhs, Value rhs) {
    return make<arith::CmpIOp>(predicate, lhs, rhs);
  }
  Value compare(FloatPredicate predicate, Value lhs, Value rhs) {
    return make<arith::CmpFOp>(predicate, lhs, rhs);
  }
  Value equals(Value lhs, int64_t rhs) {
    return compare(IntPredicate::eq, lhs, integer(rhs));
  }
  Value select(Value condition, Value onTrue, Value onFalse) {
    return make<arith::SelectOp>(condition, onTrue, onFalse);
  }

  /// Integer division or remainder, with the value to give for a zero divisor.
  template <typename Signed, typename Unsigned>
  Value divide(Value byZero) {
    // Later passes look for a constant divisor, which a guard would hide.
    if (APInt known; matchPattern(y, m_ConstantInt(&known)) &&
                     !known.isZero() && !known.isAllOnes())
      return isUnsigned() ? make<Unsigned>(x, y) : make<Signed>(x, y);
    Value isZero = equals(y, 0);
    Value traps = isZero;
    if (!isUnsigned()) {
      // INT_MIN / -1 traps. Dividing by 1 instead gives the wrapped result.
      Value isLeast =
          compare(IntPredicate::eq, x, bits(APInt::getSignedMinValue(width)));
      traps = make<arith::OrIOp>(isZero,
                                 make<arith::AndIOp>(isLeast, equals(y, -1)));
    }
    Value divisor = select(traps, integer(1), y);
    return select(isZero, byZero,
                  isUnsigned() ? make<Unsigned>(x, divisor)
                               : make<Signed>(x, divisor));
  }

  template <typename Op>
  Value shiftSaturating() {
    return make<Op>(x, make<arith::MinUIOp>(y, integer(width - 1)));
  }
  /// Gives 0 once every bit has been shifted out.
  template <typename Op>
  Value shiftOut() {
    Value shifted = shiftSaturating<Op>();
    Value inRange = compare(IntPredicate::ult, y, integer(width));
    return select(inRange, shifted, integer(0));
  }

  Value x, y;
  Type element;
  unsigned width;

private:
  OpBuilder &builder;
  Location loc;
};
} // namespace

/// Defines an op's method by an expression over `Scalars s`.
#define TREADLE_SCALAR(OP, ...)                                                \
  Value OP::buildScalar(OpBuilder &builder, ValueRange operands) {             \
    Scalars s(*this, builder, operands);                                       \
    return __VA_ARGS__;                                                        \
  }

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static Value buildIntegerPower(Scalars &s) {
  Value power = s.integer(1), square = s.x;
  for (unsigned bit = 0; bit < s.width; ++bit) {
    Value masked =
        s.make<arith::AndIOp>(s.y, s.bits(APInt::getOneBitSet(s.width, bit)));
    Value product = s.make<arith::MulIOp>(power, square);
    power = s.select(s.equals(masked, 0), power, product);
    square = s.make<arith::MulIOp>(square, square);
  }
  if (s.isUnsigned())
    return power;
  // A negative exponent gives 0, unless the base is 1 or -1. For those, the
  // loop above is already right.
  Value isUnit = s.equals(s.make<math::AbsIOp>(s.x), 1);
  Value isNatural = s.compare(IntPredicate::sge, s.y, s.integer(0));
  Value keep = s.make<arith::OrIOp>(isUnit, isNatural);
  return s.select(keep, power, s.integer(0));
}

static Value buildSign(Scalars &s) {
  if (s.isFloat()) {
    Value unit = s.make<math::CopySignOp>(s.real(1, s.x), s.x);
    return s.select(s.compare(FloatPredicate::ONE, s.x, s.real(0, s.x)), unit,
                    s.x);
  }
  if (s.isUnsigned())
    return s.make<arith::MinUIOp>(s.x, s.integer(1));
  Value atMostOne = s.make<arith::MinSIOp>(s.x, s.integer(1));
  return s.make<arith::MaxSIOp>(atMostOne, s.integer(-1));
}

/// In f16, exp(-x) overflows long before the result vanishes.
static Value buildLogistic(Scalars &s) {
  bool isNarrow = s.width < 32;
  Type f32 = s.like(Float32Type::get(s.element.getContext()));
  Value x = isNarrow ? s.make<arith::ExtFOp>(f32, s.x) : s.x;
  Value one = s.real(1, x);
  Value exp = s.make<math::ExpOp>(s.make<arith::NegFOp>(x));
  Value result = s.make<arith::DivFOp>(one, s.make<arith::AddFOp>(one, exp));
  return isNarrow ? s.make<arith::TruncFOp>(s.x.getType(), result) : result;
}

static Value buildIsFinite(Scalars &s) {
  Value magnitude = s.make<math::AbsFOp>(s.x);
  return s.compare(FloatPredicate::OLT, magnitude, s.real(INFINITY, s.x));
}

TREADLE_SCALAR(AddOp, s.width == 1 ? s.make<arith::OrIOp>(s.x, s.y)
                                   : s.binary<arith::AddFOp, arith::AddIOp>())
TREADLE_SCALAR(SubOp, s.binary<arith::SubFOp, arith::SubIOp>())
TREADLE_SCALAR(MulOp, s.binary<arith::MulFOp, arith::MulIOp>())
TREADLE_SCALAR(MaxOp,
               s.binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>())
TREADLE_SCALAR(MinOp,
               s.binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>())
TREADLE_SCALAR(DivOp,
               s.isFloat()
                   ? s.make<arith::DivFOp>(s.x, s.y)
                   : s.divide<arith::DivSIOp, arith::DivUIOp>(s.integer(-1)))
TREADLE_SCALAR(RemOp, s.isFloat()
                          ? s.make<arith::RemFOp>(s.x, s.y)
                          : s.divide<arith::RemSIOp, arith::RemUIOp>(s.x))
TREADLE_SCALAR(PowOp, s.isFloat() ? s.make<math::PowFOp>(s.x, s.y)
                                  : buildIntegerPower(s))
TREADLE_SCALAR(NegOp, s.isFloat() ? s.make<arith::NegFOp>(s.x)
                                  : s.make<arith::SubIOp>(s.integer(0), s.x))
TREADLE_SCALAR(AbsOp, s.isFloat()      ? s.make<math::AbsFOp>(s.x)
                      : s.isUnsigned() ? s.x
                                       : s.make<math::AbsIOp>(s.x))
TREADLE_SCALAR(SignOp, buildSign(s))
TREADLE_SCALAR(FmaOp, s.make<math::FmaOp>(s.x, s.y, operands[2]))
TREADLE_SCALAR(SelectOp, s.select(operands[0], operands[1], operands[2]))

TREADLE_SCALAR(AndOp, s.make<arith::AndIOp>(s.x, s.y))
TREADLE_SCALAR(OrOp, s.make<arith::OrIOp>(s.x, s.y))
TREADLE_SCALAR(XorOp, s.make<arith::XOrIOp>(s.x, s.y))
TREADLE_SCALAR(NotOp, s.make<arith::XOrIOp>(s.x, s.integer(-1)))
TREADLE_SCALAR(ShiftLeftOp, s.shiftOut<arith::ShLIOp>())
TREADLE_SCALAR(ShiftRightLogicalOp, s.shiftOut<arith::ShRUIOp>())
TREADLE_SCALAR(ShiftRightArithmeticOp, s.shiftSaturating<arith::ShRSIOp>())
TREADLE_SCALAR(PopcountOp, s.make<math::CtPopOp>(s.x))
TREADLE_SCALAR(ClzOp, s.make<math::CountLeadingZerosOp>(s.x))

TREADLE_SCALAR(CeilOp, s.make<math::CeilOp>(s.x))
TREADLE_SCALAR(FloorOp, s.make<math::FloorOp>(s.x))
TREADLE_SCALAR(RoundOp, s.make<math::RoundOp>(s.x))
TREADLE_SCALAR(RoundEvenOp, s.make<math::RoundEvenOp>(s.x))
TREADLE_SCALAR(SqrtOp, s.make<math::SqrtOp>(s.x))
TREADLE_SCALAR(RsqrtOp, s.make<math::RsqrtOp>(s.x))
TREADLE_SCALAR(CbrtOp, s.make<math::CbrtOp>(s.x))
TREADLE_SCALAR(ExpOp, s.make<math::ExpOp>(s.x))
TREADLE_SCALAR(Expm1Op, s.make<math::ExpM1Op>(s.x))
TREADLE_SCALAR(LogOp, s.make<math::LogOp>(s.x))
TREADLE_SCALAR(Log1pOp, s.make<math::Log1pOp>(s.x))
TREADLE_SCALAR(LogisticOp, buildLogistic(s))
TREADLE_SCALAR(TanhOp, s.make<math::TanhOp>(s.x))
TREADLE_SCALAR(SinOp, s.make<math::SinOp>(s.x))
TREADLE_SCALAR(CosOp, s.make<math::CosOp>(s.x))
TREADLE_SCALAR(TanOp, s.make<math::TanOp>(s.x))
TREADLE_SCALAR(Atan2Op, s.make<math::Atan2Op>(s.x, s.y))
TREADLE_SCALAR(ErfOp, s.make<math::ErfOp>(s.x))
TREADLE_SCALAR(ErfcOp, s.make<math::ErfcOp>(s.x))
TREADLE_SCALAR(IsFiniteOp, buildIsFinite(s))

//===----------------------------------------------------------------------===//
// Comparison
//===----------------------------------------------------------------------===//

/// A signed integer that is ordered as the float is in the total order.
static Value buildOrderKey(Scalars &s, Value real) {
  Value top = s.integer(s.width - 1);
  Value bits = s.make<arith::BitcastOp>(top.getType(), real);
  Value sign = s.make<arith::ShRSIOp>(bits, top);
  return s.make<arith::XOrIOp>(bits,
                               s.make<arith::ShRUIOp>(sign, s.integer(1)));
}

Value CompareOp::buildScalar(OpBuilder &builder, ValueRange operands) {
  struct Predicates {
    FloatPredicate floats;
    IntPredicate signedIntegers, unsignedIntegers;
  };
  // In the order of Direction.
  static constexpr Predicates table[] = {
      {FloatPredicate::OEQ, IntPredicate::eq, IntPredicate::eq},
      {FloatPredicate::UNE, IntPredicate::ne, IntPredicate::ne},
      {FloatPredicate::OGE, IntPredicate::sge, IntPredicate::uge},
      {FloatPredicate::OGT, IntPredicate::sgt, IntPredicate::ugt},
      {FloatPredicate::OLE, IntPredicate::sle, IntPredicate::ule},
      {FloatPredicate::OLT, IntPredicate::slt, IntPredicate::ult}};
  const Predicates &row = table[llvm::to_underlying(getDirection())];
  Scalars s(*this, builder, operands);
  if (!s.isFloat())
    return s.compare(s.isUnsigned() ? row.unsignedIntegers : row.signedIntegers,
                     s.x, s.y);
  if (!getTotalOrder())
    return s.compare(row.floats, s.x, s.y);
  Value lhs = buildOrderKey(s, s.x);
  return s.compare(row.signedIntegers, lhs, buildOrderKey(s, s.y));
}

//===----------------------------------------------------------------------===//
// Conversion
//===----------------------------------------------------------------------===//

/// `real` is an f32 or an f64, which hold the bounds of every integer type.
static Value buildSaturated(Scalars &s, Value real, Type to) {
  unsigned width = to.getIntOrFloatBitWidth();
  bool isUnsigned = isUnsignedElement(to);
  double end = std::ldexp(1.0, isUnsigned ? width : width - 1);
  Value least = s.real(isUnsigned ? 0 : -end, real);
  Value tooLarge = s.compare(FloatPredicate::OGE, real, s.real(end, real));
  Value isNaN = s.compare(FloatPredicate::UNO, real, real);
  Value tooSmall = s.compare(FloatPredicate::OLT, real, least);
  Value skip = s.make<arith::OrIOp>(tooLarge, isNaN);
  Value raised = s.select(tooSmall, least, real);
  Value safe = s.select(skip, s.real(0, real), raised);
  Type type = s.like(getScalarType(to));
  Value converted = isUnsigned ? s.make<arith::FPToUIOp>(type, safe)
                               : s.make<arith::FPToSIOp>(type, safe);
  return s.select(tooLarge,
                  s.bits(isUnsigned ? APInt::getMaxValue(width)
                                    : APInt::getSignedMaxValue(width)),
                  converted);
}

Value ConvertOp::buildScalar(OpBuilder &builder, ValueRange operands) {
  Scalars s(*this, builder, operands);
  Type to = getType().getElementType();
  Type type = s.like(getScalarType(to));
  unsigned width = to.getIntOrFloatBitWidth();
  if (type == s.x.getType())
    return s.x;
  if (width == 1)
    return s.isFloat() ? s.compare(FloatPredicate::UNE, s.x, s.real(0, s.x))
                       : s.compare(IntPredicate::ne, s.x, s.integer(0));
  if (!s.isFloat() && !isa<FloatType>(to)) {
    if (width < s.width)
      return s.make<arith::TruncIOp>(type, s.x);
    return s.isUnsigned() ? s.make<arith::ExtUIOp>(type, s.x)
                          : s.make<arith::ExtSIOp>(type, s.x);
  }

  // As in XLA, conversions to and from 16-bit floats go through f32.
  Type f32 = s.like(builder.getF32Type());
  Value real = s.x;
  if (!s.isFloat()) {
    Type wide = width < 32 ? f32 : type;
    real = s.isUnsigned() ? s.make<arith::UIToFPOp>(wide, s.x)
                          : s.make<arith::SIToFPOp>(wide, s.x);
  } else if (s.width < 32) {
    real = s.make<arith::ExtFOp>(f32, s.x);
  }
  if (!isa<FloatType>(to))
    return buildSaturated(s, real, to);
  if (real.getType() == type)
    return real;
  return to.isF64() ? s.make<arith::ExtFOp>(type, real)
                    : s.make<arith::TruncFOp>(type, real);
}

Value BitcastOp::buildScalar(OpBuilder &builder, ValueRange operands) {
  Scalars s(*this, builder, operands);
  Type type = s.like(getScalarType(getType()));
  return type == s.x.getType() ? s.x : s.make<arith::BitcastOp>(type, s.x);
}

} // namespace treadle
