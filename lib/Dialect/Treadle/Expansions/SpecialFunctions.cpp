//===- SpecialFunctions.cpp - Gamma, zeta, Bessel and erf's inverse -------===//

#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace treadle {

using std::numbers::pi;

static bool isDouble(Array x) { return x.width() == 64; }

//===----------------------------------------------------------------------===//
// Gamma and zeta
//===----------------------------------------------------------------------===//

/// The Bernoulli numbers B2, B4 and so on.
constexpr double kBernoulli[] = {
    1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,     5.0 / 66,
    -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798, -174611.0 / 330};

/// The asymptotic series are good from this argument on.
static int getThreshold(Array x) { return isDouble(x) ? 8 : 4; }

/// The sum of B(2k) / divisor(2k) / x^(2k - 2), from k = 1.
static Array sumBernoulli(Array x, function_ref<double(int)> divisor) {
  SmallVector<double> coefficients;
  for (int k = isDouble(x) ? 10 : 5; k > 0; --k)
    coefficients.push_back(kBernoulli[k - 1] / divisor(2 * k));
  return polynomial(1 / (x * x), coefficients);
}

static Array isPole(Array x) { return (x <= 0) & (x == floor(x)); }

/// log(Gamma(2 + t)) for |t| <= 1/2, by its Taylor series.
static Array lgammaNearTwo(Array t) {
  SmallVector<double> coefficients;
  for (int k = isDouble(t) ? 26 : 11; k > 1; --k)
    coefficients.push_back(static_cast<double>(
        (k % 2 == 0 ? 1 : -1) * (std::riemann_zetal(k) - 1) / k));
  coefficients.push_back(1 - std::numbers::egamma);
  return t * polynomial(t, coefficients);
}

/// Small arguments are shifted to near 2 by the recurrence, which keeps the
/// zeros at 1 and 2 exact. Large ones use Stirling's series.
static Array lgammaOfPositive(Array x) {
  Array nearest = roundEven(x), t = x - nearest, product = fullLike(x, 1);
  for (int k = 2; k < getThreshold(x); ++k)
    product = select(nearest > k, product * (t + k), product);
  product = select(nearest == 0, t * (t + 1), select(nearest == 1, x, product));
  Array isLarge = x >= getThreshold(x);
  Array logarithm = log(select(isLarge, x, product));
  Array stirling = (x - 0.5) * (logarithm - 1) + (std::log(2 * pi) - 1) / 2 +
                   sumBernoulli(x, [](int n) { return n * (n - 1); }) / x;
  return select(isLarge, stirling,
                lgammaNearTwo(t) + select(nearest < 2, -logarithm, logarithm));
}

Array lgamma(Array x) {
  return applyWidened(x, [](Array x) {
    Array isNegative = x < 0;
    Array direct = lgammaOfPositive(select(isNegative, 1 - x, x));
    Array sine = abs(sin(pi * (x - roundEven(x))));
    return select(
        isInfinite(x) | isPole(x), kInfinity,
        select(isNegative, std::log(pi) - log(sine) - direct, direct));
  });
}

Array digamma(Array x) {
  return applyWidened(x, [](Array x) {
    Array isNegative = x < 0, z = select(isNegative, 1 - x, x),
          sum = fullLike(x, 0);
    for (int k = getThreshold(x) - 1; k >= 0; --k)
      sum = sum + 1 / (z + k);
    z = z + getThreshold(x);
    Array direct = log(z) - sum - 0.5 / z -
                   sumBernoulli(z, [](int n) { return n; }) / (z * z);
    Array reflected = direct - pi / tan(pi * (x - roundEven(x)));
    return select(isPole(x), kNaN, select(isNegative, reflected, direct));
  });
}

/// Sums (q + k)^-x over the natural numbers k, by the Euler-Maclaurin formula,
/// which needs a positive q.
static Array sumPowers(Array x, Array q) {
  constexpr int kDirectTerms = 10;
  Array sum = fullLike(x, 0), end = q + kDirectTerms,
        inverseSquare = 1 / (end * end);
  for (int k = kDirectTerms - 1; k >= 0; --k)
    sum = sum + pow(q + k, -x);
  Array series = fullLike(x, 0);
  for (int k = std::size(kBernoulli); k > 0; --k)
    series = kBernoulli[k - 1] / std::tgamma(2 * k + 1) +
             series * ((x + (2 * k - 1)) * (x + 2 * k) * inverseSquare);
  Array last = pow(end, -x);
  return sum +
         select(last == 0, 0, last * (end / (x - 1) + 0.5 + series * x / end));
}

static Array zetaOfWide(Array x, Array q) {
  Array isEven = x == 2 * floor(x * 0.5), isNegative = q < 0;
  Array sum = sumPowers(x, select(isNegative, q - floor(q), q));
  // The terms below zero, read backwards, are a difference of two such sums.
  Array below = sumPowers(x, -q - floor(-q));
  below = below - sumPowers(x, 1 - q);
  sum = select(isNegative, sum + select(isEven, below, -below), sum);
  sum = select((x < 1) | ((q <= 0) & (x != floor(x))), kNaN, sum);
  sum = select(isPole(q), select(isEven, fullLike(x, kInfinity), kNaN), sum);
  return select(x == 1, kInfinity, sum);
}

Array zeta(Array x, Array q) {
  return convert(zetaOfWide(widen(x), widen(q)), x.element());
}

Array polygamma(Array n, Array x) {
  return applyWidened(x, [n = widen(n)](Array x) {
    Array size = exp(lgamma(n + 1)) * zetaOfWide(n + 1, x);
    Array value = select(n == 2 * floor(n * 0.5), -size, size);
    return select((n < 0) | (n != floor(n)), kNaN,
                  select(n == 0, digamma(x), value));
  });
}

//===----------------------------------------------------------------------===//
// Bessel functions
//===----------------------------------------------------------------------===//

/// Approximates a function on [-1, 1] by a Chebyshev series, whose coefficients
/// are computed at compile time.
static Array interpolate(Array t, int count,
                         function_ref<long double(long double)> function) {
  constexpr long double kPi = std::numbers::pi_v<long double>;
  SmallVector<long double> samples;
  for (int i = 0; i < count; ++i)
    samples.push_back(function(std::cos(kPi * (i + 0.5L) / count)));
  auto coefficient = [&](int degree) {
    long double sum = 0;
    for (int i = 0; i < count; ++i)
      sum += samples[i] * std::cos(kPi * degree * (i + 0.5L) / count);
    return static_cast<double>(2 * sum / count);
  };
  Array twice = 2 * t, sum = fullLike(t, 0), previous = sum;
  for (int degree = count - 1; degree > 0; --degree)
    previous =
        std::exchange(sum, twice * sum + (coefficient(degree) - previous));
  return t * sum + (coefficient(0) / 2 - previous);
}

static Array besselScaled(Array x, int order) {
  auto exact = [&](long double at) {
    return std::cyl_bessel_il(order, at) * std::exp(-at);
  };
  // The factors make each part nearly constant, so that its relative error is
  // as small as its absolute one.
  Array size = abs(x);
  Array near = interpolate(size / 4 - 1, isDouble(x) ? 31 : 19, [&](auto t) {
    long double at = 4 * (t + 1);
    return exact(at) * (order == 0 ? 1 : (1 + at) / at);
  });
  Array far = interpolate(16 / size - 1, isDouble(x) ? 25 : 7, [&](auto t) {
    long double at = 16 / (t + 1);
    return exact(at) * std::sqrt(at);
  });
  if (order == 0)
    return select(size <= 8, near, far / sqrt(size));
  return copySign(select(size <= 8, near * size / (1 + size), far / sqrt(size)),
                  x);
}

Array besselI0e(Array x) {
  return applyWidened(x, [](Array x) { return besselScaled(x, 0); });
}

Array besselI1e(Array x) {
  return applyWidened(x, [](Array x) { return besselScaled(x, 1); });
}

//===----------------------------------------------------------------------===//
// The inverse of erf
//===----------------------------------------------------------------------===//

/// Giles's "Approximating the erfinv function" gives the precision of f32.
/// One step of Halley's method takes it on to that of f64.
static Array erfInvOfWide(Array y) {
  Array size = abs(y), rest = 1 - size, w = -log(rest * (1 + size));
  Array centre =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06,
                           -4.39150654e-06, 0.00021858087, -0.00125372503,
                           -0.00417768164, 0.246640727, 1.50140941});
  Array tail =
      polynomial(sqrt(w) - 3, {-0.000200214257, 0.000100950558, 0.00134934322,
                               -0.00367342844, 0.00573950773, -0.0076224613,
                               0.00943887047, 1.00167406, 2.83297682});
  Array x = select(w < 5, centre, tail) * size;
  if (isDouble(y)) {
    // Beyond the reach of f32, a least-squares fit that is within 6e-7.
    Array far = polynomial(sqrt(w) - 5,
                           {-2.166573266e-05, 8.328920002e-05, -0.0002139942578,
                            -0.0001414662378, 1.010300335, 4.849906547});
    x = select(w < 16, x, far * size);
    Array error = select(size < 0.5, erf(x) - size, rest - erfc(x));
    x = x - error / (2 / std::sqrt(pi) * exp(-(x * x)) + x * error);
  }
  return copySign(select(size == 1, kInfinity, x), y);
}

Array erfInv(Array x) { return applyWidened(x, erfInvOfWide); }

} // namespace treadle
