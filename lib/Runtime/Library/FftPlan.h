//===- FftPlan.h - Forward transforms of one length -----------------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_FFTPLAN_H
#define TREADLE_RUNTIME_LIBRARY_FFTPLAN_H

#include <complex>
#include <cstdint>
#include <vector>

namespace treadle::library {

/// Several lines of complex numbers, side by side: element `i` of line `l` is
/// at `i * lines + l` in each part. Every loop over them is then a vector loop.
template <typename T>
struct SplitLines {
  std::complex<T> get(int64_t at) const { return {re[at], im[at]}; }
  void set(int64_t at, std::complex<T> value) const {
    re[at] = value.real();
    im[at] = value.imag();
  }

  T *re, *im;
};

/// `exp(-2 pi i turn / whole)`.
std::complex<double> getRootOfUnity(int64_t turn, int64_t whole);

template <typename T>
class FftPlan {
public:
  explicit FftPlan(int64_t length);

  /// Returns how many elements each line must have room for.
  int64_t getRoom() const { return padded; }
  /// Transforms `data`, which it may exchange with `spare`.
  void run(SplitLines<T> &data, SplitLines<T> &spare, int64_t lines) const;

private:
  struct Pass {
    int64_t radix;
    /// For each butterfly, the twiddle factors of all its outputs but the
    /// first.
    std::vector<std::complex<T>> twiddles;
    /// The butterfly's matrix, for the inputs and outputs from 1 to radix / 2.
    std::vector<std::complex<T>> roots;
  };

  void runPasses(SplitLines<T> &data, SplitLines<T> &spare,
                 int64_t lines) const;

  int64_t length, padded;
  std::vector<Pass> passes;
  /// These are for Bluestein's method, which is used if the length has a large
  /// prime factor.
  std::vector<std::complex<T>> chirp, filter;
};

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_FFTPLAN_H
