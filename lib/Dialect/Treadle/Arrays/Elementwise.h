//===- Elementwise.h - Constants and elementwise formulas -----------------===//

#ifndef TREADLE_DIALECT_TREADLE_ARRAYS_ELEMENTWISE_H
#define TREADLE_DIALECT_TREADLE_ARRAYS_ELEMENTWISE_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

#include <concepts>
#include <limits>
#include <optional>

namespace treadle {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// A number that has no element type yet. A float type rounds it to nearest.
/// An integer type rounds it toward zero and saturates, so an infinity stands
/// for that type's limit.
struct Number {
  Number(double number) : real(number) {}
  Number(std::integral auto number) : real(number), integer(number) {}

  /// An integer type keeps the low bits of this number, and does not saturate.
  static Number wrapping(int64_t bits) {
    Number number(bits);
    number.wraps = true;
    return number;
  }

  double real;
  std::optional<int64_t> integer;
  bool wraps = false;
};

Array constant(ArrayBuilder &b, mlir::DenseElementsAttr value);
/// These two build a vector. Integers wrap.
Array constant(ArrayBuilder &b, Sizes values, mlir::Type element);
Array constant(ArrayBuilder &b, llvm::ArrayRef<double> values,
               mlir::Type element);
Array full(ArrayBuilder &b, Sizes shape, mlir::Type element, Number value);
Array fullLike(Array x, Number value);
Array scalarLike(Array x, Number value);
/// Each element is its index along `axis`. The default type is i32.
Array iota(ArrayBuilder &b, Sizes shape, int64_t axis, mlir::Type element = {});

/// An operand of a formula. A number takes the type of the other operand,
/// which must be an array.
struct ArrayOrNumber {
  ArrayOrNumber(Array array) : array(array) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  ArrayOrNumber(T number) : number(number) {}

  std::optional<Array> array;
  Number number = 0;
};

/// Broadcasts both to one shape, and checks that they have one element type.
std::pair<Array, Array> align(const ArrayOrNumber &lhs,
                              const ArrayOrNumber &rhs);

/// These two build an op whose result has the type of its operands.
template <typename Op>
Array apply(Array x) {
  return x.builder().build<Op>(x.shape(), x.element(), x);
}
template <typename Op>
Array apply(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs) {
  auto [x, y] = align(lhs, rhs);
  return x.builder().template build<Op>(x.shape(), x.element(), x, y);
}

Array operator+(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator-(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator*(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator/(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator%(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array atan2(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array max(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array min(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array pow(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array clamp(Array x, const ArrayOrNumber &low, const ArrayOrNumber &high);

/// An integer operand of these three is a bit pattern, and wraps.
Array operator&(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator|(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator^(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<<(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
/// The shift is logical for an unsigned type, and otherwise arithmetic.
Array operator>>(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);

Array compare(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs,
              Direction direction, bool isTotalOrder = false);
Array operator==(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator!=(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator<=(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator>(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array operator>=(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs);
Array select(Array condition, const ArrayOrNumber &onTrue,
             const ArrayOrNumber &onFalse);

inline Array operator-(Array x) { return apply<NegOp>(x); }
inline Array operator~(Array x) { return apply<NotOp>(x); }
inline Array abs(Array x) { return apply<AbsOp>(x); }
inline Array cos(Array x) { return apply<CosOp>(x); }
inline Array erf(Array x) { return apply<ErfOp>(x); }
inline Array erfc(Array x) { return apply<ErfcOp>(x); }
inline Array exp(Array x) { return apply<ExpOp>(x); }
inline Array expm1(Array x) { return apply<Expm1Op>(x); }
inline Array floor(Array x) { return apply<FloorOp>(x); }
inline Array log(Array x) { return apply<LogOp>(x); }
inline Array log1p(Array x) { return apply<Log1pOp>(x); }
inline Array roundEven(Array x) { return apply<RoundEvenOp>(x); }
inline Array rsqrt(Array x) { return apply<RsqrtOp>(x); }
inline Array sigmoid(Array x) { return apply<LogisticOp>(x); }
inline Array sin(Array x) { return apply<SinOp>(x); }
inline Array sqrt(Array x) { return apply<SqrtOp>(x); }
inline Array tan(Array x) { return apply<TanOp>(x); }
inline Array tanh(Array x) { return apply<TanhOp>(x); }

Array isFinite(Array x);
Array isInfinite(Array x);
Array isNaN(Array x);
Array hasSignBit(Array x);
Array copySign(Array magnitude, Array sign);
/// Uses Horner's rule. The first coefficient is that of the highest power.
Array polynomial(Array x, llvm::ArrayRef<double> coefficients);

/// These three also take real numbers, whose imaginary part is zero.
Array real(Array z);
Array imag(Array z);
Array conj(Array z);
Array complex(Array real, Array imag);

Array convert(Array x, mlir::Type element);
/// Converts to the unsigned integer type of this width.
Array toUnsigned(Array x, unsigned width);
/// Reinterprets the elements as a type of the same width.
Array bitcast(Array x, mlir::Type element);
/// Reinterprets the elements as unsigned integers.
Array getBits(Array x);
/// Converts floats that are narrower than f32 to f32, and leaves all else.
Array widen(Array x);

/// Returns the format of the elements, which must be floats.
const llvm::fltSemantics &getSemantics(Array x);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_ARRAYS_ELEMENTWISE_H
