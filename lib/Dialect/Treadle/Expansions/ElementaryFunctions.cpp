//===- ElementaryFunctions.cpp - Inverse, hyperbolic and base-2 functions -===//

#include "Dialect/Treadle/Expansions/ComplexMath.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"
#include "Dialect/Treadle/Expansions/Widen.h"

#include <numbers>

namespace treadle {

using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

/// From here on, x * x + 1 rounds to x * x in any type. Nor does it overflow.
constexpr double kLarge = 0x1p28;

static Term choose(Term x, Term (*onReals)(Term), Term (*onComplex)(Term)) {
  return isComplex(x.getElementType()) ? onComplex(x) : widely(x, onReals);
}

static Term timesI(Term z) { return complex(-imag(z), real(z)); }
static Term overI(Term z) { return complex(imag(z), -real(z)); }

//===----------------------------------------------------------------------===//
// Real arguments
//===----------------------------------------------------------------------===//

static Term realAcos(Term x) { return atan2(sqrt((1 - x) * (1 + x)), x); }
static Term realAsin(Term x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
static Term realAtan(Term x) { return atan2(x, 1); }

static Term realAcosh(Term x) {
  Term isLarge = x > kLarge, excess = x - 1;
  Term rest = select(isLarge, excess, excess + sqrt(excess) * sqrt(x + 1));
  return log1p(rest) + select(isLarge, x.like(ln2), 0);
}

static Term realAsinh(Term x) {
  Term size = abs(x), isLarge = size > kLarge, square = x * x;
  Term rest = select(isLarge, size - 1, size + square / (1 + sqrt(1 + square)));
  return copySign(log1p(rest) + select(isLarge, x.like(ln2), 0), x);
}

static Term realAtanh(Term x) {
  Term size = abs(x);
  return copySign(0.5 * log1p(2 * size / (1 - size)), x);
}

namespace {
/// The fields of a float, as integers of its width.
struct FloatFields {
  explicit FloatFields(Term x)
      : real(x.getElementType()),
        integer(mlir::IntegerType::get(real.getContext(), x.getWidth())),
        shift(llvm::APFloat::semanticsPrecision(x.getSemantics()) - 1),
        bias(llvm::APFloat::semanticsMaxExponent(x.getSemantics())) {}

  mlir::Type real, integer;
  int64_t shift, bias;
};
} // namespace

/// Only the fraction of x is multiplied by ln 2, so the error does not grow
/// with x, and the powers of two are exact.
static Term realExp2(Term x) {
  FloatFields fields(x);
  auto limit = static_cast<double>(2 * (fields.bias - 1));
  x = min(max(x, -limit), limit);
  Term whole = roundEven(x), exponent = whole.convert(fields.integer);
  // The scale itself can be out of range, so it is applied in halves.
  auto getPower = [&](Term n) {
    return ((n + fields.bias) << fields.shift).bitcast(fields.real);
  };
  Term half = shiftRightArithmetic(exponent, 1);
  return exp((x - whole) * ln2) * getPower(half) * getPower(exponent - half);
}

/// The exponent is split off first, so the powers of two are exact.
static Term realLog2(Term x) {
  FloatFields fields(x);
  Term isNormal = (x >= std::ldexp(1.0, 1 - fields.bias)) & (x < kInfinity);
  Term bits = x.bitcast(fields.integer);
  Term exponent = shiftRightArithmetic(
      bits - x.like(std::numbers::sqrt2 / 2).bitcast(fields.integer),
      fields.shift);
  exponent = select(isNormal, exponent, 0);
  Term fraction = (bits - (exponent << fields.shift)).bitcast(fields.real);
  return log(fraction) * log2e + exponent.convert(fields.real);
}

static Term realCosh(Term x) { return getHyperbolic(x).cosh; }
static Term realSinh(Term x) { return getHyperbolic(x).sinh; }

//===----------------------------------------------------------------------===//
// Complex arguments, after Kahan's "Branch cuts for complex elementary
// functions"
//===----------------------------------------------------------------------===//

namespace {
/// What asin, acos and acosh share. Far from the origin the roots' products
/// would overflow, and the functions are those of log(2 z).
struct Roots {
  explicit Roots(Term z)
      : x(real(z)), y(imag(z)), below(sqrt(complex(1 - x, -y))),
        above(sqrt(complex(1 + x, y))),
        isLarge((abs(x) > kLarge) | (abs(y) > kLarge)) {}

  /// The imaginary part of asin(z).
  Term getHeight() const {
    Term near =
        realAsinh(real(below) * imag(above) - imag(below) * real(above));
    Term far = log(hypot(x * 0.5, y * 0.5)) + 2 * ln2;
    return copySign(select(isLarge, far, near), y);
  }

  Term x, y, below, above, isLarge;
};
} // namespace

static Term complexAsin(Term z) {
  Roots r(z);
  Term width = real(r.below) * real(r.above) - imag(r.below) * imag(r.above);
  return complex(atan2(r.x, select(r.isLarge, abs(r.y), width)), r.getHeight());
}

static Term complexAcos(Term z) {
  Roots r(z);
  Term angle = atan2(select(r.isLarge, abs(r.y), real(r.below)),
                     select(r.isLarge, r.x, real(r.above)));
  return complex(select(r.isLarge, angle, 2 * angle), -r.getHeight());
}

static Term complexAcosh(Term z) {
  Term angle = complexAcos(z);
  return complex(abs(imag(angle)), copySign(real(angle), imag(z)));
}

static Term complexAtanh(Term z) {
  Term x = abs(real(z)), y = imag(z), gap = 1 - x;
  Term isLarge = (x > kLarge) | (abs(y) > kLarge);
  // At the pole, y * y may underflow.
  Term nearPole = (gap == 0) & (abs(y) < 1 / kLarge);
  Term width = select(nearPole, 0.5 * (ln2 - log(abs(y))),
                      0.25 * log1p(4 * x / (gap * gap + y * y)));
  Term height = 0.5 * atan2(2 * y, gap * (1 + x) - y * y);
  // Far from the origin it is 1 / z, and a quarter turn.
  Term size = hypot(x, y);
  auto overSquare = [&](Term part) {
    return select(size == kInfinity, 0, part / size / size);
  };
  width = select(isLarge, overSquare(x), width);
  height = select(isLarge & ~isNaN(y), copySign(pi / 2 - overSquare(abs(y)), y),
                  height);
  return complex(copySign(width, real(z)), height);
}

static Term complexExp2(Term z) {
  Term size = realExp2(real(z)), angle = imag(z) * ln2;
  return complex(size * cos(angle),
                 select(angle == 0, angle, size * sin(angle)));
}

static Term complexLog2(Term z) {
  Term natural = log(z);
  return complex(real(natural) * log2e, imag(natural) * log2e);
}

static Term complexAsinh(Term z) { return overI(complexAsin(timesI(z))); }
static Term complexAtan(Term z) { return overI(complexAtanh(timesI(z))); }
static Term complexCosh(Term z) { return cos(timesI(z)); }
static Term complexSinh(Term z) { return overI(sin(timesI(z))); }

Term acos(Term x) { return choose(x, realAcos, complexAcos); }
Term acosh(Term x) { return choose(x, realAcosh, complexAcosh); }
Term asin(Term x) { return choose(x, realAsin, complexAsin); }
Term asinh(Term x) { return choose(x, realAsinh, complexAsinh); }
Term atan(Term x) { return choose(x, realAtan, complexAtan); }
Term atanh(Term x) { return choose(x, realAtanh, complexAtanh); }
Term cosh(Term x) { return choose(x, realCosh, complexCosh); }
Term exp2(Term x) { return choose(x, realExp2, complexExp2); }
Term log2(Term x) { return choose(x, realLog2, complexLog2); }
Term sinh(Term x) { return choose(x, realSinh, complexSinh); }

} // namespace treadle
