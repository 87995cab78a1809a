//===- Interval.h - The values that an element may have -------------------===//

#ifndef TREADLE_CHECK_REFERENCE_INTERVAL_H
#define TREADLE_CHECK_REFERENCE_INTERVAL_H

#include "mlir/IR/Types.h"

#include <bit>
#include <cmath>
#include <random>

namespace treadle::check {

/// An integer, extended to 64 bits as its type says, or the bits of an f64.
using Word = int64_t;

inline double asReal(Word word) { return std::bit_cast<double>(word); }
inline Word asWord(double real) { return std::bit_cast<Word>(real); }

/// Both ends are included, and -0 is below +0. A NaN is either both ends, or
/// lies in the interval from -inf to +inf, which stands for any value at all.
struct Interval {
  Interval(Word low, Word high) : low(low), high(high) {}
  explicit Interval(Word point = 0) : Interval(point, point) {}

  bool isPoint() const { return low == high; }
  bool operator==(const Interval &) const = default;

  Word low, high;
};

/// An element type that is neither complex nor small.
struct Format {
  explicit Format(mlir::Type tensorOrElement);

  bool operator==(const Format &other) const { return type == other.type; }
  bool isNaN(Word word) const { return isFloat && std::isnan(asReal(word)); }
  /// The order is total.
  bool isLess(Word lhs, Word rhs) const {
    auto getKey = [&](Word word) {
      return isFloat ? word ^ ((word >> 63) & INT64_MAX)
                     : word ^ (isUnsigned ? INT64_MIN : 0);
    };
    return getKey(lhs) < getKey(rhs);
  }
  Interval join(Interval lhs, Interval rhs) const;
  bool contains(Interval interval, Word word) const;

  /// Keeps the low bits of an integer, and extends them.
  Word wrap(uint64_t bits) const {
    bits <<= 64 - width;
    return isUnsigned ? static_cast<Word>(bits >> (64 - width))
                      : static_cast<Word>(bits) >> (64 - width);
  }
  /// The nearest float of this type, with ties to even.
  double round(double real) const {
    return width == 64   ? real
           : width == 32 ? static_cast<float>(real)
                         : roundNarrow(real);
  }
  /// These convert from and to the bits that an element has in memory.
  Word decode(uint64_t bits) const;
  uint64_t encode(Word word) const;
  size_t getBytes() const { return (width + 7) / 8; }

  double toReal(Word word) const;
  std::string print(Word word) const;

  mlir::Type type;
  unsigned width;
  bool isFloat, isUnsigned;
  Interval anything;
  /// The greatest relative error of one rounding, in this type and in the one
  /// that kernels compute it in, which is f32 at least.
  double roundoff = 0, wideRoundoff = 0;
  double leastNormal = 0, greatest = 0;
  /// Kernels take a value of less magnitude than this for zero.
  double flushedBelow = 0;

private:
  double roundNarrow(double real) const;
};

/// What an evaluation makes of the errors that docs/numerics.md allows.
class Rounding {
public:
  enum Mode : uint8_t {
    /// Each result is an interval, which holds all that a kernel may give.
    Bounded,
    /// Each result is a point, and floats keep the precision of f64.
    Unrounded,
    /// Each result is one end of its interval, chosen at random.
    Random
  };

  explicit Rounding(Mode mode, unsigned seed = 1) : mode(mode), random(seed) {}

  /// The result of an op whose exact value is from `low` to `high`, and which
  /// may be off by the fraction `error` before it is rounded.
  Interval round(const Format &format, double low, double high, double error);
  /// The same without the rounding, for a term or a partial result of a sum.
  Interval widen(Interval exact, double error);
  Interval widen(double low, double high, double radius) {
    return mode == Unrounded || radius == 0
               ? choose(low, high)
               : choose(low - radius, high + radius);
  }
  /// What a kernel may read for a stored element.
  Interval read(const Format &format, Word word) const {
    if (mode != Bounded || !(std::abs(asReal(word)) < format.flushedBelow) ||
        asReal(word) == 0)
      return Interval(word);
    return word < 0 ? Interval(word, asWord(-0.0)) : Interval(0, word);
  }

  const Mode mode;

private:
  Interval choose(double low, double high) {
    if (std::isunordered(low, high))
      return Interval(asWord(NAN));
    if (mode == Bounded)
      return {asWord(low), asWord(high)};
    return Interval(asWord(mode == Random && random() / 256 % 2 ? high : low));
  }
  /// Moves a number up by a fraction of its magnitude, or down if that is
  /// negative. Zeros and infinities stay.
  static double stretch(double real, double fraction) {
    return real * (1 + fraction * std::copysign(1.0, real));
  }

  std::minstd_rand random;
};

// These run for every element, so they are inlined.

inline Interval Format::join(Interval lhs, Interval rhs) const {
  if (isNaN(lhs.low) || isNaN(rhs.low))
    return isNaN(lhs.low) && isNaN(rhs.low) ? lhs : anything;
  return {isLess(rhs.low, lhs.low) ? rhs.low : lhs.low,
          isLess(lhs.high, rhs.high) ? rhs.high : lhs.high};
}

inline Interval Rounding::widen(Interval exact, double error) {
  if (mode == Unrounded)
    return exact;
  error = std::min(error, 0.5);
  return choose(stretch(asReal(exact.low), -error),
                stretch(asReal(exact.high), error));
}

inline Interval Rounding::round(const Format &format, double low, double high,
                                double error) {
  if (mode == Unrounded)
    return choose(low, low);
  // A rewrite may drop a rounding, as by fusing a multiply-add.
  if (mode == Random && static_cast<float>(low) != low)
    error += 2 * format.roundoff;
  low = stretch(low, -error);
  high = stretch(high, error);
  bool isTiny = (low != 0 && std::abs(low) < format.flushedBelow) ||
                (high != 0 && std::abs(high) < format.flushedBelow);
  low = format.round(low);
  high = format.round(high);
  if (isTiny && mode == Bounded)
    return choose(low < 0 ? low : -0.0, high > 0 ? high : 0.0);
  return choose(low, high);
}

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_INTERVAL_H
