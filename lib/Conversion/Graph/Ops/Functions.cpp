//===- Functions.cpp - Special and complex functions ----------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/Bits.h"
#include "Dialect/Treadle/Expansions/LinearAlgebra.h"
#include "Dialect/Treadle/Expansions/SpecialFunctions.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph {

static Array expand(Array (*function)(Array), Array x,
                    bool allowsComplex = false) {
  return requireInexact(x, allowsComplex) ? function(x) : x;
}

static Array expand(Array (*function)(Array, Array), Node &n) {
  auto [x, y] = align(n[0], n[1]);
  return requireInexact(x, false) ? function(x, y) : x;
}

static Array logGamma(Array x) { return expand(treadle::lgamma, x); }

/// Returns a number of iterations. The series and continued fractions below
/// converge in about the square root of their largest parameter.
static Array countIterations(Array parameters) {
  Array largest = reduce(select(parameters < 1e12, parameters, 0),
                         range(parameters.rank()), Combiner::Max);
  return convert(sqrt(max(largest, 0)) * 10 + 100,
                 parameters.builder().getBuilder().getI32Type());
}

/// 1 / (b0 + a1 / (b1 + a2 / ...)) by Lentz's method. `term` gives a and b.
static Array
evaluateFraction(Array first, Array count,
                 function_ref<std::pair<Array, Array>(Array k)> term) {
  auto avoidZero = [](Array x) { return select(abs(x) < 1e-300, 1e-300, x); };
  first = avoidZero(first);
  return 1 / repeat(count, {first, first, fullLike(first, 0)},
                    [&](Array trip, ArrayRef<Array> now) {
                      auto [a, b] = term(convert(trip + 1, first.element()));
                      Array c = avoidZero(b + a / now[1]);
                      Array d = 1 / avoidZero(b + a * now[2]);
                      return Arrays{now[0] * c * d, c, d};
                    })[0];
}

/// Returns the lower incomplete gamma function where `isLower`, by a series,
/// and elsewhere the upper one, by a continued fraction (DLMF 8.7.1 and 8.9.2).
/// Both lack the factor x^a e^-x.
static Array expandIncompleteGamma(Array a, Array x, Array isLower) {
  Array count = countIterations(a);
  Array lower =
      repeat(count, {1 / a, 1 / a}, [&](Array trip, ArrayRef<Array> now) {
        Array term = now[1] * x / (a + convert(trip + 1, a.element()));
        return Arrays{now[0] + term, term};
      })[0];
  return select(isLower, lower,
                evaluateFraction(x + 1 - a, count, [&](Array k) {
                  return std::pair{k * (a - k), x + 1 - a + 2 * k};
                }));
}

static std::pair<Array, Array> alignAsDoubles(Array a, Array x) {
  Type wide = a.builder().getBuilder().getF64Type();
  a = convert(a, wide);
  return align(a, convert(x, wide));
}

Array incompleteGamma(Array shape, Array limit, bool isUpper) {
  auto [a, x] = alignAsDoubles(shape, limit);
  Array isLower = x < a + 1;
  Array part =
      exp(a * log(x) - x - logGamma(a)) * expandIncompleteGamma(a, x, isLower);
  part = select(x == INFINITY, 0, part);
  Array result = isUpper ? select(isLower, 1 - part, part)
                         : select(isLower, part, 1 - part);
  return convert(select((a > 0) & (x >= 0), result, NAN), shape.element());
}

/// The derivative by `a` of the distribution function at `x`, or else of a
/// sample `x` at a fixed probability. The expansion is smooth in `a`, so a
/// central difference gives about ten digits of its slope.
static Array differentiateGamma(Node &n, bool isOfSample) {
  auto [a, x] = alignAsDoubles(n[0], n[1]);
  Array isLower = x < a + 1, step = min(a, sqrt(a)) * 1e-5;
  Array below = expandIncompleteGamma(a - step, x, isLower);
  Array above = expandIncompleteGamma(a + step, x, isLower);
  Array slope = (above + below) / 2 * (log(x) - expand(digamma, a)) +
                (above - below) / (2 * step);
  slope = select(isLower, slope, -slope) *
          (isOfSample ? -x : exp(a * log(x) - x - logGamma(a)));
  return convert(select((a > 0) & (x >= 0), select(x == 0, 0, slope), NAN),
                 n[0].element());
}

/// Newton's method on the logarithm of the probability keeps the digits that
/// `erfInv` loses in the tails.
Array getNormalQuantile(Array probability) {
  constexpr double kRootTwo = std::numbers::sqrt2,
                   kTwoPi = 2 * std::numbers::pi;
  Array p =
      convert(probability, probability.builder().getBuilder().getF64Type());
  Array tail = min(p, 1 - p), square = -2 * log(tail);
  Array x = select(tail > 1e-10, kRootTwo * erfInv(2 * tail - 1),
                   -sqrt(square - log(square * kTwoPi)));
  for (int round = 0; round < 3; ++round) {
    Array reached = erfc(-x / kRootTwo) / 2;
    Array step =
        log(reached / tail) * reached / exp(x * x / -2) * std::sqrt(kTwoPi);
    x = select((tail < 0.1) & isFinite(step), x - step, x);
  }
  x = select(tail == 0, -kInfinity, x);
  return convert(select(p > 0.5, -x, x), probability.element());
}

/// DLMF 8.17.22, on whichever side converges quickly.
static Outputs lowerBetainc(Node &n) {
  Type wide = n.getBuilder().getF64Type();
  Array p = convert(n[0], wide), q = convert(n[1], wide),
        t = convert(n[2], wide);
  Array isSwapped = t > (p + 1) / (p + q + 2);
  Array a = select(isSwapped, q, p), b = select(isSwapped, p, q);
  Array x = select(isSwapped, 1 - t, t);
  Array scale = exp(a * log(x) + b * apply<Log1pOp>(-x) + logGamma(a + b) -
                    logGamma(a) - logGamma(b));
  Array result =
      scale / a *
      evaluateFraction(
          fullLike(x, 1), countIterations(a + b) * 2, [&](Array k) {
            Array m = floor(k / 2);
            Array top = select(m * 2 == k, m * (b - m), -(a + m) * (a + b + m));
            return std::pair{top * x / ((a + k - 1) * (a + k)), fullLike(x, 1)};
          });
  return convert(
      select((a > 0) & (b > 0), select(isSwapped, 1 - result, result), NAN),
      n[0].element());
}

template <typename Op>
static Array getPart(Array z) {
  return z.builder().build<Op>(z.shape(), getPartType(z.element()), z);
}

/// A real transform first crops or pads its input to the lengths in input 1.
static Outputs lowerFourier(Node &n) {
  StringRef type = n.getOpType();
  bool isInverse = type.consume_front("I"), isReal = type.consume_front("R");
  int64_t rank = type == "FFT" ? 1 : type[3] - '0';
  Array x = n.ofLeastRank(0, rank);
  Integers shape(x.shape());
  Type element = x.element();
  if (!requireInexact(x) ||
      !n.require(isComplex(element) != (isReal && !isInverse),
                 "the input has the wrong type for the transform"))
    return {};
  if (isReal) {
    Integers signal = join(x.shape().drop_back(rank), n.integers(1, rank));
    Integers spectrum = signal, high;
    spectrum.back() = spectrum.back() / 2 + 1;
    for (auto [wanted, size] :
         llvm::zip(isInverse ? spectrum : signal, x.shape()))
      high.push_back(plus(wanted, -size));
    x = pad(x, 0, Integers(x.rank()), high);
    shape = isInverse ? signal : spectrum;
    element = isInverse ? getPartType(element) : ComplexType::get(element);
  }
  RankedTensorType result = n.getTensorType(shape, element);
  if (n.hasFailed())
    return {};
  return fourierTransform(x, rank, isInverse, result);
}

void addFunctionOps(OpRegistry &ops) {
  using Function = Array (*)(Array);
  ops.beginFamily("Functions");
  for (auto [type, function] :
       {std::pair<StringRef, Function>{"Acos", treadle::acos},
        {"Acosh", treadle::acosh},
        {"Asin", treadle::asin},
        {"Asinh", treadle::asinh},
        {"Atan", treadle::atan},
        {"Atanh", treadle::atanh},
        {"Cosh", treadle::cosh},
        {"Sinh", treadle::sinh}})
    ops.add(type, 1,
            [function](Node &n) { return expand(function, n[0], true); });
  for (auto [type, function] :
       {std::pair<StringRef, Function>{"BesselI0e", besselI0e},
        {"BesselI1e", besselI1e},
        {"Digamma", digamma},
        {"Erfinv", erfInv},
        {"Lgamma", treadle::lgamma},
        {"Ndtri", getNormalQuantile}})
    ops.add(type, 1, [function](Node &n) { return expand(function, n[0]); });
  ops.add("Polygamma", 2, [](Node &n) { return expand(polygamma, n); });
  ops.add("NextAfter", 2, [](Node &n) {
    auto [x, target] = align(n[0], n[1]);
    return requireInexact(x, /*allowsComplex=*/false) ? nextAfter(x, target)
                                                      : x;
  });
  ops.add("Zeta", 2, [](Node &n) { return expand(zeta, n); });
  ops.add("Igamma", 2,
          [](Node &n) { return incompleteGamma(n[0], n[1], false); });
  ops.add("Igammac", 2,
          [](Node &n) { return incompleteGamma(n[0], n[1], true); });
  ops.add("IgammaGradA", 2,
          [](Node &n) { return differentiateGamma(n, false); });
  ops.add("RandomGammaGrad", 2,
          [](Node &n) { return differentiateGamma(n, true); });
  ops.add("Betainc", 3, lowerBetainc);

  ops.beginFamily("Complex numbers");
  ops.add("Complex", 2, [](Node &n) { return complex(n[0], n[1]); });
  ops.add("Real", 1, [](Node &n) { return getPart<RealOp>(n[0]); });
  ops.add("Imag", 1, [](Node &n) { return getPart<ImagOp>(n[0]); });
  ops.add("ComplexAbs", 1, [](Node &n) { return getPart<RealOp>(abs(n[0])); });
  ops.add("Angle", 1, [](Node &n) {
    return apply<Atan2Op>(getPart<ImagOp>(n[0]), getPart<RealOp>(n[0]));
  });
  ops.add("Conj", 1, [](Node &n) { return conj(n[0]); });
  ops.add("ConjugateTranspose", 2, [](Node &n) {
    return conj(transpose(n[0], n.integers(1, n[0].rank())));
  });
  ops.add("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", 1, lowerFourier);
  ops.add("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D", 2, lowerFourier);
}

} // namespace treadle::graph
