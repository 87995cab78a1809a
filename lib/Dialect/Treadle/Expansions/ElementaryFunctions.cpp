//===- ElementaryFunctions.cpp - Inverse, hyperbolic and base-2 functions -===//

#include "Dialect/Treadle/Expansions/ComplexMath.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

#include <numbers>

namespace treadle {

using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

/// From this magnitude on, x * x + 1 rounds to x * x in any type. Below it, the
/// square does not overflow.
constexpr double kLarge = 0x1p28;

static Array choose(Array x, Array (*onReals)(Array),
                    Array (*onComplex)(Array)) {
  return isComplex(x.element()) ? onComplex(x) : applyWidened(x, onReals);
}

static Array timesI(Array z) { return complex(-imag(z), real(z)); }
static Array overI(Array z) { return complex(imag(z), -real(z)); }

//===----------------------------------------------------------------------===//
// Real arguments
//===----------------------------------------------------------------------===//

static Array realAcos(Array x) { return atan2(sqrt((1 - x) * (1 + x)), x); }
static Array realAsin(Array x) { return atan2(x, sqrt((1 - x) * (1 + x))); }
static Array realAtan(Array x) { return atan2(x, 1); }

static Array realAcosh(Array x) {
  Array isLarge = x > kLarge, excess = x - 1;
  Array rest = select(isLarge, excess, excess + sqrt(excess) * sqrt(x + 1));
  return log1p(rest) + select(isLarge, fullLike(x, ln2), 0);
}

static Array realAsinh(Array x) {
  Array size = abs(x), isLarge = size > kLarge, square = x * x;
  Array rest =
      select(isLarge, size - 1, size + square / (1 + sqrt(1 + square)));
  return copySign(log1p(rest) + select(isLarge, fullLike(x, ln2), 0), x);
}

static Array realAtanh(Array x) {
  Array size = abs(x);
  return copySign(0.5 * log1p(2 * size / (1 - size)), x);
}

namespace {
/// The fields of a float, as integers of its width.
struct FloatFields {
  explicit FloatFields(Array x)
      : real(x.element()),
        integer(mlir::IntegerType::get(real.getContext(), x.width())),
        shift(llvm::APFloat::semanticsPrecision(getSemantics(x)) - 1),
        bias(llvm::APFloat::semanticsMaxExponent(getSemantics(x))) {}

  mlir::Type real, integer;
  int64_t shift, bias;
};
} // namespace

/// Only the fraction of x is multiplied by ln 2, so the error does not grow
/// with x, and the powers of two are exact.
static Array realExp2(Array x) {
  FloatFields fields(x);
  auto limit = static_cast<double>(2 * (fields.bias - 1));
  x = min(max(x, -limit), limit);
  Array whole = roundEven(x), exponent = convert(whole, fields.integer);
  // The scale itself can be out of range, so it is applied in halves.
  auto getPower = [&](Array n) {
    return bitcast((n + fields.bias) << fields.shift, fields.real);
  };
  Array half = exponent >> 1;
  return exp((x - whole) * ln2) * getPower(half) * getPower(exponent - half);
}

/// The exponent is split off first, so the powers of two are exact.
static Array realLog2(Array x) {
  FloatFields fields(x);
  Array isNormal = (x >= std::ldexp(1.0, 1 - fields.bias)) & (x < kInfinity);
  Array bits = bitcast(x, fields.integer);
  Array offset = bitcast(fullLike(x, std::numbers::sqrt2 / 2), fields.integer);
  Array exponent = (bits - offset) >> fields.shift;
  exponent = select(isNormal, exponent, 0);
  Array fraction = bitcast(bits - (exponent << fields.shift), fields.real);
  return log(fraction) * log2e + convert(exponent, fields.real);
}

static Array realCosh(Array x) { return getHyperbolic(x).cosh; }
static Array realSinh(Array x) { return getHyperbolic(x).sinh; }

//===----------------------------------------------------------------------===//
// Complex arguments, after Kahan's "Branch cuts for complex elementary
// functions"
//===----------------------------------------------------------------------===//

namespace {
/// The square roots of 1 - z and 1 + z, which asin, acos and acosh all use. Far
/// from the origin their products would overflow, so the functions are computed
/// from log(2 z) there.
struct Roots {
  explicit Roots(Array z)
      : x(real(z)), y(imag(z)), below(sqrt(complex(1 - x, -y))),
        above(sqrt(complex(1 + x, y))),
        isLarge((abs(x) > kLarge) | (abs(y) > kLarge)) {}

  /// The imaginary part of asin(z).
  Array getHeight() const {
    Array near =
        realAsinh(real(below) * imag(above) - imag(below) * real(above));
    Array far = log(hypot(x * 0.5, y * 0.5)) + 2 * ln2;
    return copySign(select(isLarge, far, near), y);
  }

  Array x, y, below, above, isLarge;
};
} // namespace

static Array complexAsin(Array z) {
  Roots r(z);
  Array width = real(r.below) * real(r.above) - imag(r.below) * imag(r.above);
  return complex(atan2(r.x, select(r.isLarge, abs(r.y), width)), r.getHeight());
}

static Array complexAcos(Array z) {
  Roots r(z);
  Array angle = atan2(select(r.isLarge, abs(r.y), real(r.below)),
                      select(r.isLarge, r.x, real(r.above)));
  return complex(select(r.isLarge, angle, 2 * angle), -r.getHeight());
}

static Array complexAcosh(Array z) {
  Array angle = complexAcos(z);
  return complex(abs(imag(angle)), copySign(real(angle), imag(z)));
}

static Array complexAtanh(Array z) {
  Array x = abs(real(z)), y = imag(z), gap = 1 - x;
  Array isLarge = (x > kLarge) | (abs(y) > kLarge);
  // At the pole, y * y may underflow.
  Array nearPole = (gap == 0) & (abs(y) < 1 / kLarge);
  Array width = select(nearPole, 0.5 * (ln2 - log(abs(y))),
                       0.25 * log1p(4 * x / (gap * gap + y * y)));
  Array height = 0.5 * atan2(2 * y, gap * (1 + x) - y * y);
  // Far from the origin, atanh(z) is 1 / z plus or minus i pi / 2.
  Array size = hypot(x, y);
  auto overSquare = [&](Array part) {
    return select(size == kInfinity, 0, part / size / size);
  };
  width = select(isLarge, overSquare(x), width);
  height = select(isLarge & ~isNaN(y), copySign(pi / 2 - overSquare(abs(y)), y),
                  height);
  return complex(copySign(width, real(z)), height);
}

static Array complexExp2(Array z) {
  Array size = realExp2(real(z)), angle = imag(z) * ln2;
  return complex(size * cos(angle),
                 select(angle == 0, angle, size * sin(angle)));
}

static Array complexLog2(Array z) {
  Array natural = log(z);
  return complex(real(natural) * log2e, imag(natural) * log2e);
}

static Array complexAsinh(Array z) { return overI(complexAsin(timesI(z))); }
static Array complexAtan(Array z) { return overI(complexAtanh(timesI(z))); }
static Array complexCosh(Array z) { return cos(timesI(z)); }
static Array complexSinh(Array z) { return overI(sin(timesI(z))); }

Array acos(Array x) { return choose(x, realAcos, complexAcos); }
Array acosh(Array x) { return choose(x, realAcosh, complexAcosh); }
Array asin(Array x) { return choose(x, realAsin, complexAsin); }
Array asinh(Array x) { return choose(x, realAsinh, complexAsinh); }
Array atan(Array x) { return choose(x, realAtan, complexAtan); }
Array atanh(Array x) { return choose(x, realAtanh, complexAtanh); }
Array cosh(Array x) { return choose(x, realCosh, complexCosh); }
Array exp2(Array x) { return choose(x, realExp2, complexExp2); }
Array log2(Array x) { return choose(x, realLog2, complexLog2); }
Array sinh(Array x) { return choose(x, realSinh, complexSinh); }

} // namespace treadle
