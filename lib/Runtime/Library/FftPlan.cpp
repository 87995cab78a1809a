//===- FftPlan.cpp - Forward transforms of one length ---------------------===//
//
// Stockham's algorithm, which needs no reordering at the end. The libraries
// with permissive licences that Debian has are scalar, or take only some
// lengths and types.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Library/FftPlan.h"

#include "Runtime/System/ISA.h"

#include <array>
#include <bit>
#include <cstring>
#include <numbers>

using namespace treadle::library;

/// The time of a butterfly is quadratic in its radix.
static constexpr int64_t kMaxRadix = 101;

/// Quarter turns are applied exactly, so `getSmall` is asked only for angles of
/// at most an eighth of a turn. It takes a fraction of `whole` quarter turns.
static std::complex<double> composeRoot(int64_t turn, int64_t whole,
                                        auto getSmall) {
  int64_t quarters = (8 * turn + whole) / (2 * whole);
  int64_t rest = 4 * turn - quarters * whole;
  std::complex<double> root = rest < 0 ? conj(getSmall(-rest)) : getSmall(rest);
  for (; quarters % 4 != 0; --quarters)
    root = {root.imag(), -root.real()};
  return root;
}

std::complex<double> treadle::library::getRootOfUnity(int64_t turn,
                                                      int64_t whole) {
  return composeRoot(turn, whole, [&](int64_t part) {
    return std::polar(1.0,
                      -std::numbers::pi / 2 * double(part) / double(whole));
  });
}

namespace {
/// The roots of one order, of which up to eight share a sine and a cosine.
class RootsOfUnity {
public:
  explicit RootsOfUnity(int64_t whole)
      : whole(whole), shift(std::min(std::countr_zero<uint64_t>(whole), 2)) {
    for (int64_t part = 0; 2 * part <= whole; part += 1 << shift)
      small.push_back(getRootOfUnity(part, 4 * whole));
  }

  std::complex<double> operator()(int64_t turn) const {
    return composeRoot(turn, whole,
                       [&](int64_t part) { return small[part >> shift]; });
  }

private:
  int64_t whole;
  int shift;
  std::vector<std::complex<double>> small;
};
} // namespace

/// The least length from `least` on that is 16 times powers of 2, 3 and 5.
static int64_t findSmoothLength(int64_t least) {
  auto best = static_cast<int64_t>(std::bit_ceil<uint64_t>(least));
  for (int64_t fives = 16; fives < best; fives *= 5)
    for (int64_t threes = fives; threes < best; threes *= 3) {
      int64_t length = threes;
      while (length < least)
        length *= 2;
      best = std::min(best, length);
    }
  return best;
}

/// Factors the length into radices. Returns none if a prime factor is too
/// large.
static std::vector<int64_t> findRadices(int64_t length) {
  std::vector<int64_t> radices;
  for (; length % 4 == 0; length /= 4)
    radices.push_back(4);
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix)
    for (; length % radix == 0; length /= radix)
      radices.push_back(radix);
  return length == 1 ? radices : std::vector<int64_t>();
}

// Everything here is inlined, so that it is compiled for each instruction set
// that `applySweep` is.
#pragma clang attribute push([[gnu::always_inline]], apply_to = function)

namespace {

/// A complex number, or a vector of them if `V` is a vector of `T`.
template <typename T, typename V>
struct Numbers {
  static Numbers load(SplitLines<T> lines, int64_t at) {
    Numbers z;
    std::memcpy(&z.re, lines.re + at, sizeof(V));
    std::memcpy(&z.im, lines.im + at, sizeof(V));
    return z;
  }
  void store(SplitLines<T> lines, int64_t at) const {
    std::memcpy(lines.re + at, &re, sizeof(V));
    std::memcpy(lines.im + at, &im, sizeof(V));
  }

  Numbers operator+(const Numbers &z) const { return {re + z.re, im + z.im}; }
  Numbers operator-(const Numbers &z) const { return {re - z.re, im - z.im}; }
  Numbers operator*(T x) const { return {re * x, im * x}; }
  Numbers operator*(const std::complex<T> &z) const {
    return {re * z.real() - im * z.imag(), re * z.imag() + im * z.real()};
  }
  Numbers timesMinusI() const { return {im, -re}; }

  V re, im;
};

template <typename T, typename V, size_t Radix>
std::array<Numbers<T, V>, Radix>
butterfly(const std::array<Numbers<T, V>, Radix> &x) {
  if constexpr (Radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (Radix == 3) {
    auto sum = x[1] + x[2], middle = x[0] - sum * T(0.5);
    auto turned = (x[1] - x[2]).timesMinusI() * (std::numbers::sqrt3_v<T> / 2);
    return {x[0] + sum, middle + turned, middle - turned};
  } else if constexpr (Radix == 4) {
    auto even = x[0] + x[2], odd = x[1] + x[3];
    auto gap = x[0] - x[2], turned = (x[1] - x[3]).timesMinusI();
    return {even + odd, gap + turned, even - odd, gap - turned};
  } else {
    static_assert(Radix == 5);
    constexpr T kCos1 = 0.30901699437494742, kCos2 = -0.80901699437494742;
    constexpr T kSin1 = 0.95105651629515357, kSin2 = 0.58778525229247313;
    auto outer = x[1] + x[4], inner = x[2] + x[3];
    auto outerGap = (x[1] - x[4]).timesMinusI(),
         innerGap = (x[2] - x[3]).timesMinusI();
    auto near = x[0] + outer * kCos1 + inner * kCos2,
         far = x[0] + outer * kCos2 + inner * kCos1;
    auto nearGap = outerGap * kSin1 + innerGap * kSin2,
         farGap = outerGap * kSin2 - innerGap * kSin1;
    return {x[0] + outer + inner, near + nearGap, far + farGap, far - farGap,
            near - nearGap};
  }
}

/// One pass of the transform. It applies each of `count` butterflies to `run`
/// contiguous numbers.
template <typename T>
struct Sweep {
  using Vector [[gnu::vector_size(32)]] = T;

  /// If `Radix` is 0, the radix is odd, and known only at run time.
  template <size_t Radix, typename V>
  void applyAt(int64_t number, int64_t at) const {
    using Z = Numbers<T, V>;
    const std::complex<T> *own = twiddles + number * (radix - 1);
    int64_t source = number * run + at, target = number * radix * run + at;
    if constexpr (Radix != 0) {
      std::array<Z, Radix> x;
#pragma GCC unroll 5
      for (size_t i = 0; i < Radix; ++i)
        x[i] = Z::load(from, source + i * count * run);
      x = butterfly(x);
#pragma GCC unroll 5
      for (size_t i = 0; i < Radix; ++i)
        (i == 0 ? x[i] : x[i] * own[i - 1]).store(to, target + i * run);
    } else {
      // Inputs i and radix - i have conjugate roots, and so have such outputs.
      // That leaves a quarter of the products.
      std::array<Z, kMaxRadix / 2 + 1> sums, gaps;
      Z first = Z::load(from, source), total = first;
      for (int64_t i = 1; 2 * i < radix; ++i) {
        Z low = Z::load(from, source + i * count * run);
        Z high = Z::load(from, source + (radix - i) * count * run);
        sums[i] = low + high;
        gaps[i] = (high - low).timesMinusI();
        total = total + sums[i];
      }
      total.store(to, target);
      for (int64_t k = 1; 2 * k < radix; ++k) {
        Z even = first, odd{};
        const std::complex<T> *row = roots + (k - 1) * (radix / 2);
        for (int64_t i = 1; 2 * i < radix; ++i) {
          even = even + sums[i] * row[i - 1].real();
          odd = odd + gaps[i] * row[i - 1].imag();
        }
        ((even + odd) * own[k - 1]).store(to, target + k * run);
        ((even - odd) * own[radix - k - 1])
            .store(to, target + (radix - k) * run);
      }
    }
  }

  template <size_t Radix>
  void applyAll() const {
    constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);
    for (int64_t number = 0; number < count; ++number) {
      int64_t at = 0;
      for (; at + kLanes <= run; at += kLanes)
        applyAt<Radix, Vector>(number, at);
      for (; at < run; ++at)
        applyAt<Radix, T>(number, at);
    }
  }

  void apply() const {
    switch (radix) {
    case 2:
      return applyAll<2>();
    case 3:
      return applyAll<3>();
    case 4:
      return applyAll<4>();
    case 5:
      return applyAll<5>();
    default:
      return applyAll<0>();
    }
  }

  SplitLines<T> from, to;
  int64_t radix, count, run;
  const std::complex<T> *twiddles, *roots;
};

} // namespace

#pragma clang attribute pop

TREADLE_VECTOR_CLONES static void applySweep(const Sweep<float> &sweep) {
  // A local copy cannot alias the stores, so its fields stay in registers.
  Sweep(sweep).apply();
}

TREADLE_VECTOR_CLONES static void applySweep(const Sweep<double> &sweep) {
  Sweep(sweep).apply();
}

template <typename T>
FftPlan<T>::FftPlan(int64_t length) : length(length), padded(length) {
  if (length > 1 && findRadices(length).empty())
    padded = findSmoothLength(2 * length - 1);
  RootsOfUnity getRoot(padded);
  int64_t rest = padded;
  for (int64_t radix : findRadices(padded)) {
    Pass &pass = passes.emplace_back(Pass{radix, {}, {}});
    for (int64_t number = 0; number < rest / radix; ++number)
      for (int64_t k = 1; k < radix; ++k)
        pass.twiddles.emplace_back(getRoot(number * k * (padded / rest)));
    for (int64_t k = 1; 2 * k < radix; ++k)
      for (int64_t i = 1; 2 * i < radix; ++i)
        pass.roots.emplace_back(getRoot(i * k % radix * (padded / radix)));
    rest /= radix;
  }
  if (padded == length)
    return;

  std::vector<double> memory(4 * padded);
  SplitLines<double> taps{&memory[0], &memory[padded]},
      spare{&memory[2 * padded], &memory[3 * padded]};
  for (int64_t i = 0, square = 0; i < length; ++i) {
    std::complex<double> root = getRootOfUnity(square, 2 * length);
    chirp.emplace_back(root);
    for (int64_t at : {i, (padded - i) % padded})
      taps.set(at, conj(root) / double(padded));
    square = (square + 2 * i + 1) % (2 * length);
  }
  FftPlan<double>(padded).run(taps, spare, 1);
  for (int64_t i = 0; i < padded; ++i)
    filter.emplace_back(taps.get(i));
}

template <typename T>
void FftPlan<T>::runPasses(SplitLines<T> &data, SplitLines<T> &spare,
                           int64_t lines) const {
  int64_t count = padded, run = lines;
  for (const Pass &pass : passes) {
    count /= pass.radix;
    applySweep(Sweep<T>{data, spare, pass.radix, count, run,
                        pass.twiddles.data(), pass.roots.data()});
    std::swap(data, spare);
    run *= pass.radix;
  }
}

/// Multiplies element `i` of each line by `factors[i]`, and the imaginary parts
/// by one sign before that and by another after.
template <typename T>
static void scaleRows(SplitLines<T> data, int64_t lines,
                      const std::vector<std::complex<T>> &factors, T before,
                      T after) {
  auto scale = [=](int64_t at, const std::complex<T> &factor) {
    T re = data.re[at], im = data.im[at] * before;
    T real = factor.real(), imag = factor.imag();
    data.re[at] = re * real - im * imag;
    data.im[at] = (re * imag + im * real) * after;
  };
  // One line is a single loop, which the compiler can then vectorise.
  const std::complex<T> *first = factors.data();
  int64_t count = std::ssize(factors);
  if (lines == 1)
    for (int64_t i = 0; i < count; ++i)
      scale(i, first[i]);
  else
    for (int64_t i = 0; i < count; ++i)
      for (int64_t line = 0; line < lines; ++line)
        scale(i * lines + line, first[i]);
}

template <typename T>
void FftPlan<T>::run(SplitLines<T> &data, SplitLines<T> &spare,
                     int64_t lines) const {
  if (padded == length)
    return runPasses(data, spare, lines);
  // Bluestein's method computes a convolution. Its inverse transform is done as
  // conj(fft(conj(x))).
  scaleRows<T>(data, lines, chirp, /*before=*/1, /*after=*/1);
  for (T *part : {data.re, data.im})
    std::fill(part + length * lines, part + padded * lines, 0);
  runPasses(data, spare, lines);
  scaleRows<T>(data, lines, filter, /*before=*/1, /*after=*/-1);
  runPasses(data, spare, lines);
  scaleRows<T>(data, lines, chirp, /*before=*/-1, /*after=*/1);
}

template class treadle::library::FftPlan<float>;
template class treadle::library::FftPlan<double>;
