//===- ApproximationsF64.cpp - Inline f64 math functions ------------------===//
//
// The arguments are reduced as in ApproximationsF32.cpp. The polynomials are
// Taylor series, cut where the next term is below a tenth of an ULP.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Host/Approximations.h"

#include <numbers>

using namespace mlir;

namespace treadle::codegen::host::f64 {

/// The product of the first part of ln(2) and an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
constexpr unsigned kMantissaBits = 52;
constexpr int kExponentBias = 1023;

/// 1 / n! for n = first, first + step, and so on up to `last`.
static SmallVector<double> getInverseFactorials(int first, int last, int step) {
  SmallVector<double> inverses;
  double factorial = 1;
  for (int n = 1; n <= last; ++n) {
    factorial *= n;
    if (n >= first && (n - first) % step == 0)
      inverses.push_back(1 / factorial);
  }
  return inverses;
}

//===----------------------------------------------------------------------===//
// Exponentials: exp(x) = 2^n * (1 + r + tail), with |r| <= ln(2) / 2
//===----------------------------------------------------------------------===//

namespace {
struct Reduced {
  /// Has n + `bias` in its low bits.
  Value exponent;
  /// `r` is exact, and `tail` has all else, including the low part of ln(2).
  Value r, tail;
};
} // namespace

static Reduced reduceExponential(LaneBuilder &b, Value x, int bias) {
  auto [n, exponent] = roundProduct(b, x, std::numbers::log2e, bias);
  Value high = b.fma(n, b.f64(-kLn2High), x), low = b.mul(n, b.f64(-kLn2Low));
  Value r = b.add(high, low);
  return {exponent, high,
          b.fma(b.mul(r, r), polynomial(b, r, getInverseFactorials(2, 13, 1)),
                low)};
}

static Value powerOfTwo(LaneBuilder &b, Value exponent) {
  return b.fromBits(b.shiftLeft(exponent, kMantissaBits));
}

Value buildExp(LaneBuilder &b, Value x) {
  auto [exponent, r, tail] = reduceExponential(
      b, atMost(b, atLeast(b, x, -746), 710), 2 * kExponentBias);
  // 2^n need not be a float, so apply half of n at a time.
  Value half = b.shiftRight(b.bitAnd(exponent, b.integer(64, 0xfff)), 1);
  return b.mul(b.mul(b.add(b.add(r, tail), b.f64(1)), powerOfTwo(b, half)),
               powerOfTwo(b, b.sub(exponent, half)));
}

Value buildExpm1(LaneBuilder &b, Value x) {
  // Compute half the result, as 2^1024 is not a float.
  auto [exponent, r, tail] = reduceExponential(
      b, atMost(b, atLeast(b, x, -40), 710), kExponentBias - 1);
  Value power = powerOfTwo(b, exponent);
  Value half = b.fma(power, tail, b.fma(power, r, b.sub(power, b.f64(0.5))));
  return b.select(b.less(b.abs(x), b.f64(0x1p-54)), x, b.add(half, half));
}

Value buildTanh(LaneBuilder &b, Value x) {
  // Both forms subtract a small quotient from an exact number. Near zero that
  // comes from Lambert's continued fraction, and elsewhere tanh(a) is
  // 1 - 2 / (exp(2a) + 1).
  Value one = b.f64(1), a = atMost(b, b.abs(x), 20), z = b.mul(a, a);
  Value p = polynomial(b, z, {11486475, 810810, 12870, 44});
  Value q = polynomial(b, z, {34459425, 16216200, 945945, 13860, 45});
  auto [exponent, r, tail] = reduceExponential(b, b.add(a, a), kExponentBias);
  Value power = powerOfTwo(b, exponent);
  Value sum = b.fma(power, b.add(r, tail), b.add(power, one));
  Value isSmall = b.less(a, b.f64(0.625));
  Value quotient = b.div(b.select(isSmall, b.mul(b.mul(a, z), p), b.f64(2)),
                         b.select(isSmall, q, sum));
  return b.copySign(b.sub(b.select(isSmall, a, one), quotient), x);
}

//===----------------------------------------------------------------------===//
// Logarithms: log(x) = n * ln(2) + log(1 + f), with 1 + f in [1/√2, √2)
//===----------------------------------------------------------------------===//

/// log(x) + `correction`, which must be far smaller.
static Value logOfPositive(LaneBuilder &b, Value x, Value correction) {
  Value lowest = b.toBits(b.f64(std::numbers::sqrt2 / 2));
  Value offset = b.sub(b.toBits(x), lowest);
  Value n = b.convert<arith::SIToFPOp>(
      b.convert<arith::TruncIOp>(
          arith::ShRSIOp::create(b, offset, b.integer(64, kMantissaBits)),
          b.getI32Type()),
      b.getF64Type());
  Value fraction = b.integer(64, (int64_t{1} << kMantissaBits) - 1);
  Value f =
      b.sub(b.fromBits(b.add(b.bitAnd(offset, fraction), lowest)), b.f64(1));

  // log(1 + f) = 2 atanh(s) for s = f / (2 + f), and 2s = f - h + s h for
  // h = f^2 / 2. In this form the error of s only reaches the smallest term.
  Value s = b.div(f, b.add(f, b.f64(2))), z = b.mul(s, s);
  Value h = b.mul(b.mul(f, f), b.f64(0.5));
  SmallVector<double> series;
  for (int odd = 3; odd <= 21; odd += 2)
    series.push_back(2.0 / odd);
  Value small = b.fma(s, b.fma(z, polynomial(b, z, series), h),
                      b.fma(n, b.f64(kLn2Low), correction));
  return b.fma(n, b.f64(kLn2High), b.sub(f, b.sub(h, small)));
}

Value buildLog(LaneBuilder &b, Value x) {
  return withLogEdges(b, x, logOfPositive(b, x, b.f64(0)));
}

Value buildLog1p(LaneBuilder &b, Value x) {
  // Add back, to first order, what rounding the sum has lost.
  Value sum = b.add(x, b.f64(1));
  Value lost = b.sub(x, b.sub(sum, b.f64(1)));
  return b.copySign(
      withLogEdges(b, sum, logOfPositive(b, sum, b.div(lost, sum))), x);
}

//===----------------------------------------------------------------------===//
// Sine and cosine: a = n * π/2 + r, with |r| <= π/4
//===----------------------------------------------------------------------===//

/// sin(a + quarterTurns * π/2), for a >= 0.
static Value turnedSin(LaneBuilder &b, Value a, int quarterTurns) {
  auto [n, quadrant] = roundProduct(b, a, 2 / std::numbers::pi, quarterTurns);
  // π/2 is subtracted in three parts. The first step is exact, and `low` keeps
  // what the product and the sum of the second have lost.
  Value first = b.fma(n, b.f64(-0x1.921fb54442d18p0), a);
  Value middle = b.f64(-0x1.1a62633145c07p-54), second = b.mul(n, middle);
  Value r = b.add(first, second);
  Value lost =
      b.add(b.fma(n, middle, b.neg(second)), b.add(b.sub(first, r), second));
  Value low = b.fma(n, b.f64(0x1.f1976b7ed8fbcp-110), lost);
  Value z = b.neg(b.mul(r, r));
  Value sin =
      b.add(r, b.fma(b.mul(r, z),
                     polynomial(b, z, getInverseFactorials(3, 17, 2)), low));
  Value cos =
      b.add(b.f64(1), b.fma(z, polynomial(b, z, getInverseFactorials(2, 16, 2)),
                            b.neg(b.mul(r, low))));
  return pickQuadrant(b, quadrant, sin, cos);
}

Value buildSin(LaneBuilder &b, Value x) {
  return b.mul(turnedSin(b, b.abs(x), 0), b.copySign(b.f64(1), x));
}

Value buildCos(LaneBuilder &b, Value x) { return turnedSin(b, b.abs(x), 1); }

} // namespace treadle::codegen::host::f64
