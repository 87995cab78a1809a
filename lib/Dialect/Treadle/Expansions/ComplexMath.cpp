//===- ComplexMath.cpp - Complex functions in real ops --------------------===//

#include "Dialect/Treadle/Expansions/ComplexMath.h"

#include <numbers>

using namespace mlir;

namespace treadle {

static Parts fromReal(Array x) { return {x, fullLike(x, 0)}; }
static Parts timesI(Parts z) { return {-z.im, z.re}; }
static Parts overI(Parts z) { return {z.im, -z.re}; }
static Array isZero(Parts z) { return (z.re == 0) & (z.im == 0); }
static Array isInfinite(Parts z) { return isInfinite(z.re) | isInfinite(z.im); }

/// Multiplies, but gives zero where `factor` is zero, even if `size` is
/// infinite or NaN.
static Array scale(Array size, Array factor) {
  return select(factor == 0, copySign(fullLike(size, 1), size), size) * factor;
}

/// Above this, exp(x) overflows.
static double getLargestExponent(Array x) { return x.width() == 64 ? 709 : 88; }

/// Returns a power of two that scales numbers of this magnitude so that their
/// squares neither overflow nor underflow. Its square root is exact.
static Array getRescaling(Array size) {
  int half = size.width() == 64 ? 440 : 56;
  return select(size > std::ldexp(1.0, half), std::ldexp(1.0, -half - half / 2),
                select(size < std::ldexp(1.0, -half),
                       fullLike(size, std::ldexp(1.0, half + half / 2)), 1));
}

Array hypot(Array x, Array y) {
  Array factor = getRescaling(max(abs(x), abs(y)));
  Array a = x * factor, b = y * factor;
  return select(isInfinite(Parts{x, y}), kInfinity,
                sqrt(a * a + b * b) / factor);
}

Hyperbolic getHyperbolic(Array x) {
  // Near the end of the range, exp(x) overflows though half of it does not.
  Array size = abs(x), isLarge = size > getLargestExponent(x);
  Array excess = expm1(select(isLarge, size * 0.5, size)), whole = excess + 1;
  Array large = whole * 0.5 * whole;
  return {select(isLarge, large, 0.5 * whole + 0.5 / whole),
          copySign(select(isLarge, large, 0.5 * (excess + excess / whole)), x)};
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Parts operator+(Parts a, Parts b) { return {a.re + b.re, a.im + b.im}; }
Parts operator-(Parts a, Parts b) { return {a.re - b.re, a.im - b.im}; }

Parts operator*(Parts a, Parts b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Parts select(Array condition, Parts onTrue, Parts onFalse) {
  return {select(condition, onTrue.re, onFalse.re),
          select(condition, onTrue.im, onFalse.im)};
}

/// Returns the direction of an infinite number: each infinite part becomes 1 or
/// -1, and any other becomes a signed zero.
static Parts getDirection(Parts z) {
  auto unit = [](Array x) {
    return copySign(convert(isInfinite(x), x.element()), x);
  };
  return {unit(z.re), unit(z.im)};
}

/// Divides by Smith's method, and then recovers the zeros and infinities that
/// C's Annex G requires.
Parts operator/(Parts a, Parts b) {
  Array isWide = abs(b.re) >= abs(b.im);
  Parts top = select(isWide, a, overI(a)), bottom = select(isWide, b, overI(b));
  Array ratio = bottom.im / bottom.re, divisor = bottom.re + bottom.im * ratio;
  Parts quotient = {(top.re + top.im * ratio) / divisor,
                    (top.im - top.re * ratio) / divisor};

  Array overZero = isZero(b);
  Array grows = isInfinite(a) & isFinite(b.re) & isFinite(b.im);
  Array vanishes = isInfinite(b) & isFinite(a.re) & isFinite(a.im);
  Parts over = select(vanishes, getDirection(b), b);
  Parts direction =
      select(overZero, a,
             select(grows, getDirection(a), a) * Parts{over.re, -over.im});
  Array size = select(overZero, copySign(fullLike(b.re, kInfinity), b.re),
                      select(grows, fullLike(b.re, kInfinity), 0));
  Array isLost = isNaN(quotient.re) & isNaN(quotient.im);
  return select(isLost & (overZero | grows | vanishes),
                Parts{size * direction.re, size * direction.im}, quotient);
}

Array compare(Parts a, Parts b, Direction direction, bool isTotalOrder) {
  auto holds = [&](Array lhs, Array rhs, Direction how) {
    return compare(lhs, rhs, how, isTotalOrder);
  };
  return select(holds(a.re, b.re, Direction::EQ), holds(a.im, b.im, direction),
                holds(a.re, b.re, direction));
}

Parts sign(Parts z) {
  Array size = hypot(z.re, z.im);
  return select(size == 0, z, Parts{z.re / size, z.im / size});
}

Parts sqrt(Parts z) {
  Array factor = getRescaling(max(abs(z.re), abs(z.im)));
  Array x = z.re * factor, y = z.im * factor;
  Array larger = sqrt(0.5 * (abs(x) + sqrt(x * x + y * y))) / sqrt(factor);
  Array smaller = select(larger == 0, 0, abs(z.im) / (2 * larger));
  Array isSteep = isInfinite(z.im), isLeft = z.re < 0;
  larger = select(isInfinite(z), kInfinity, larger);
  smaller = select(isSteep, kInfinity, smaller);
  return {select(isLeft, smaller, larger),
          copySign(select(isLeft, larger, smaller), z.im)};
}

Parts rsqrt(Parts z) { return fromReal(fullLike(z.re, 1)) / sqrt(z); }

//===----------------------------------------------------------------------===//
// Exponentials and logarithms
//===----------------------------------------------------------------------===//

/// exp(x) times each part of a direction.
static Parts stretch(Array x, Parts direction) {
  Array isLarge = x > getLargestExponent(x);
  Array size = exp(select(isLarge, x * 0.5, x)),
        again = select(isLarge, size, 1);
  return {size * direction.re * again,
          select(direction.im == 0, direction.im, size * direction.im * again)};
}

Parts exp(Parts z) {
  return select(z.re == -kInfinity, fromReal(fullLike(z.re, 0)),
                stretch(z.re, {cos(z.im), sin(z.im)}));
}

Parts expm1(Parts z) {
  Parts whole = exp(z);
  Array half = sin(z.im * 0.5);
  Array near = expm1(z.re) * cos(z.im) - 2 * half * half;
  return {select(abs(z.re) < 1, near, whole.re - 1), whole.im};
}

/// log |z|, given |z|^2 - 1 for use near the unit circle.
static Array logOfSize(Parts z, Array excess) {
  Array half = hypot(z.re * 0.5, z.im * 0.5), isLarge = half > 0x1p64;
  Array far = log(select(isLarge, half, hypot(z.re, z.im))) +
              select(isLarge, fullLike(half, std::numbers::ln2), 0);
  return select(abs(excess) < 0.5, 0.5 * log1p(excess), far);
}

Parts log(Parts z) {
  Array larger = max(abs(z.re), abs(z.im)), smaller = min(abs(z.re), abs(z.im));
  return {logOfSize(z, smaller * smaller + (larger - 1) * (larger + 1)),
          atan2(z.im, z.re)};
}

Parts log1p(Parts z) {
  Parts sum = {z.re + 1, z.im};
  return {logOfSize(sum, z.im * z.im + z.re * (z.re + 2)),
          atan2(sum.im, sum.re)};
}

Parts logistic(Parts z) {
  Parts one = fromReal(fullLike(z.re, 1));
  return one / (one + exp(Parts{-z.re, -z.im}));
}

Parts pow(Parts base, Parts exponent) {
  // Raising the magnitude to the power directly is more accurate than going
  // through its logarithm.
  Array size = hypot(base.re, base.im), angle = atan2(base.im, base.re);
  Array length = pow(size, exponent.re) * exp(-(exponent.im * angle));
  Array turn = exponent.re * angle + scale(log(size), exponent.im);
  Parts power = {length * cos(turn), scale(length, sin(turn))};
  power = select(isZero(base) & (exponent.re > 0), fromReal(fullLike(size, 0)),
                 power);
  return select(isZero(exponent) | ((base.re == 1) & (base.im == 0)),
                fromReal(fullLike(size, 1)), power);
}

Parts cbrt(Parts z) {
  Array size = apply<CbrtOp>(hypot(z.re, z.im)), angle = atan2(z.im, z.re) / 3;
  return {size * cos(angle), scale(size, sin(angle))};
}

//===----------------------------------------------------------------------===//
// Trigonometry
//===----------------------------------------------------------------------===//

Parts sin(Parts z) {
  Hyperbolic h = getHyperbolic(z.im);
  return {scale(h.cosh, sin(z.re)), scale(cos(z.re), h.sinh)};
}

Parts cos(Parts z) {
  Hyperbolic h = getHyperbolic(z.im);
  Array sine = sin(z.re);
  return {h.cosh * cos(z.re),
          -select(sine == 0, scale(h.sinh, sine), scale(sine, h.sinh))};
}

/// From Kahan's "Branch cuts for complex elementary functions".
Parts tanh(Parts z) {
  Hyperbolic h = getHyperbolic(z.re);
  Array slope = tan(z.im), secant = 1 + slope * slope;
  Array divisor = 1 + secant * h.sinh * h.sinh;
  Parts near = {scale(secant * h.cosh / divisor, h.sinh),
                scale(1 / divisor, slope)};
  Array decay = exp(-2 * abs(z.re));
  Parts far = {copySign(fullLike(z.re, 1), z.re),
               scale(4 * slope / secant, decay)};
  return select(abs(z.re) > 20, far, near);
}

Parts tan(Parts z) { return overI(tanh(timesI(z))); }

Parts atan2(Parts a, Parts b) {
  return overI(log((b + timesI(a)) / sqrt(a * a + b * b)));
}

} // namespace treadle
