//===- Fft.cpp - Fourier transforms along one dimension -------------------===//

#include "Runtime/Library/FftPlan.h"
#include "Runtime/Library/Library.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

#include <cstring>

namespace treadle::library {
namespace {

/// Lines are transformed together, as many as fill a cache line.
constexpr int64_t kBlockBytes = 64;
/// Longer lines go in smaller blocks, to bound the memory.
constexpr int64_t kMaxBlockElements = 1 << 17;
constexpr int64_t kElementsWorthSharing = 1 << 12;

/// The lines of an array along one dimension.
struct Lines {
  int64_t find(int64_t line) const {
    return line / stride * stride * length + line % stride;
  }

  int64_t length, stride;
};

/// Copies between lines of `rows` pairs, which are `pitch` numbers apart, and a
/// block, and scales each part. `lines` is a multiple of 4, and `rows` is
/// not 1.
template <typename T, typename Number>
void copyPairs(Number *array, int64_t pitch, SplitLines<T> block, int64_t lines,
               int64_t rows, T realScale, T imagScale) {
  using Four [[gnu::vector_size(4 * sizeof(T))]] = T;
  constexpr bool kIsLoad = std::is_const_v<Number>;
  for (int64_t line = 0; line < lines; line += 4)
    for (int64_t next = 0; next < rows; next += 2) {
      int64_t row = std::min(next, rows - 2), at = row * lines + line;
      T *parts[] = {block.re + at, block.im + at, block.re + at + lines,
                    block.im + at + lines};
      Number *pairs = array + line * pitch + 2 * row;
      Four x[4], y[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i)
        std::memcpy(&x[i], kIsLoad ? pairs + i * pitch : parts[i],
                    sizeof(Four));
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        y[2 * i] = __builtin_shufflevector(x[i], x[i + 2], 0, 4, 1, 5);
        y[2 * i + 1] = __builtin_shufflevector(x[i], x[i + 2], 2, 6, 3, 7);
      }
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        x[2 * i] = __builtin_shufflevector(y[i], y[i + 2], 0, 4, 1, 5);
        x[2 * i + 1] = __builtin_shufflevector(y[i], y[i + 2], 2, 6, 3, 7);
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        if constexpr (kIsLoad) {
          x[i] *= i % 2 == 0 ? realScale : imagScale;
          std::memcpy(parts[i], &x[i], sizeof(Four));
        } else {
          x[i] *= Four{realScale, imagScale, realScale, imagScale};
          std::memcpy(pairs + i * pitch, &x[i], sizeof(Four));
        }
      }
    }
}

/// An inverse transform is computed as conj(fft(conj(x))). A real line of even
/// length is "halved": it is transformed as half as many complex numbers.
template <typename In, typename Out>
class Handler {
  using T = decltype(std::real(In()));
  using Complex = std::complex<T>;
  using Block = SplitLines<T>;
  static constexpr bool kIsFromReal = std::is_same_v<In, T>;
  static constexpr bool kIsToReal = std::is_same_v<Out, T>;

public:
  Handler(Lines from, Lines to, int64_t count, bool isInverse)
      : from(from), to(to), count(count), isInverse(isInverse),
        length(isInverse ? to.length : from.length),
        isHalved((kIsFromReal || kIsToReal) && length % 2 == 0),
        plan(isHalved ? length / 2 : length),
        width(std::clamp<int64_t>(
            kMaxBlockElements / plan.getRoom(), 1,
            std::min<int64_t>(kBlockBytes / sizeof(T), count))) {
    for (int64_t k = 0; isHalved && k <= length / 2; ++k)
      untangling.emplace_back(getRootOfUnity(4 * k + length, 4 * length));
  }

  absl::Status operator()(const CallFrame &frame) const {
    frame.parallelFor(
        (count + width - 1) / width, kElementsWorthSharing / length / width + 1,
        [&](int64_t begin, int64_t end) {
          // The padding keeps the parts from mapping to the same cache sets.
          int64_t part = ((plan.getRoom() + 1) * width + 63) / 64 * 64 + 80;
          size_t bytes = 4 * part * sizeof(T) + kBlockBytes;
          auto memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
          void *start = memory.get();
          T *parts = static_cast<T *>(std::align(kBlockBytes, 1, start, bytes));
          for (int64_t block = begin; block < end; ++block)
            transform(frame.getOperand<In>(0), frame.getResult<Out>(0),
                      block * width, {parts, parts + part},
                      {parts + 2 * part, parts + 3 * part});
        });
    return absl::OkStatus();
  }

private:
  /// Calls `copy(place in a block, place in the array)` for `rows` rows of
  /// the lines from `first`, where row `i` is `step * i` elements into a line.
  template <typename Copy>
  void forEach(Lines array, int64_t first, int64_t lines, int64_t rows,
               int64_t step, Copy copy) const {
    for (int64_t line = 0, run = 0; line < lines; line += run) {
      int64_t start = array.find(first + line);
      if (array.stride == 1) {
        run = 1;
        for (int64_t i = 0; i < rows; ++i)
          copy(i * lines + line, start + i * step);
        continue;
      }
      run =
          std::min(lines - line, array.stride - (first + line) % array.stride);
      for (int64_t i = 0; i < rows; ++i)
#pragma clang loop vectorize(assume_safety) interleave_count(1)
        for (int64_t next = 0; next < run; ++next)
          copy(i * lines + line + next, start + i * step * array.stride + next);
    }
  }

  /// Turns the transform of a halved line into twice that of the real line. It
  /// also turns the conjugate of a real line's transform into the conjugate of
  /// the halved line's.
  void untangle(Block source, Block target, int64_t lines, int64_t rows) const {
    for (int64_t k = 0; k < rows; ++k) {
      Complex turn = untangling[k];
#pragma clang loop vectorize(assume_safety) interleave_count(1)
      for (int64_t line = 0; line < lines; ++line) {
        Complex own = source.get(k * lines + line),
                other = conj(source.get((length / 2 - k) * lines + line));
        target.set(k * lines + line, own + other + turn * (own - other));
      }
    }
  }

  /// Returns whether the lines meet the requirements of `copyPairs`.
  bool canCopyPairs(Lines array, bool isReal, int64_t lines) const {
    return array.stride == 1 && lines % 4 == 0 && array.length >= 4 &&
           (!isReal || isHalved);
  }

  void load(const In *input, int64_t first, int64_t lines, Block data) const {
    if (int64_t pitch = from.length * (kIsFromReal ? 1 : 2);
        canCopyPairs(from, kIsFromReal, lines))
      return copyPairs<T>(reinterpret_cast<const T *>(input) + first * pitch,
                          pitch, data, lines, pitch / 2, 1, isInverse ? -1 : 1);
    if constexpr (kIsFromReal)
      if (isHalved)
        return forEach(from, first, lines, length / 2, 2,
                       [=, next = from.stride](int64_t at, int64_t place) {
                         data.set(at, {input[place], input[place + next]});
                       });
    forEach(from, first, lines, from.length, 1,
            [=, sign = T(isInverse ? -1 : 1)](int64_t at, int64_t place) {
              data.re[at] = std::real(input[place]);
              data.im[at] = std::imag(input[place]) * sign;
            });
  }

  /// Gives `data` the conjugate symmetry of a real line's spectrum.
  void completeSpectrum(Block data, int64_t lines) const {
    std::fill_n(data.im, lines, 0);
    if (isHalved)
      std::fill_n(data.im + length / 2 * lines, lines, 0);
    for (int64_t i = from.length; !isHalved && i < length; ++i)
      for (int64_t line = 0; line < lines; ++line)
        data.set(i * lines + line, conj(data.get((length - i) * lines + line)));
  }

  void store(Block data, int64_t first, int64_t lines, Out *output) const {
    T scale = isInverse ? 1 / T(length) : isHalved ? 0.5 : 1;
    T imagScale = isInverse ? -scale : scale;
    if (int64_t pitch = to.length * (kIsToReal ? 1 : 2);
        canCopyPairs(to, kIsToReal, lines))
      return copyPairs(reinterpret_cast<T *>(output) + first * pitch, pitch,
                       data, lines, pitch / 2, scale, imagScale);
    if constexpr (kIsToReal)
      if (isHalved)
        return forEach(to, first, lines, length / 2, 2,
                       [=, next = to.stride](int64_t at, int64_t place) {
                         output[place] = data.re[at] * scale;
                         output[place + next] = data.im[at] * imagScale;
                       });
    forEach(to, first, lines, to.length, 1, [=](int64_t at, int64_t place) {
      T *parts = reinterpret_cast<T *>(output + place);
      parts[0] = data.re[at] * scale;
      if (!kIsToReal)
        parts[1] = data.im[at] * imagScale;
    });
  }

  void transform(const In *input, Out *output, int64_t first, Block data,
                 Block spare) const {
    int64_t lines = std::min(width, count - first), half = length / 2;
    load(input, first, lines, data);
    if (kIsToReal)
      completeSpectrum(data, lines);
    if (isHalved && kIsToReal) {
      untangle(data, spare, lines, half);
      std::swap(data, spare);
    }
    plan.run(data, spare, lines);
    if (isHalved && kIsFromReal) {
      for (T *part : {data.re, data.im})
        std::copy_n(part, lines, part + half * lines);
      untangle(data, spare, lines, half + 1);
      std::swap(data, spare);
    }
    store(data, first, lines, output);
  }

  Lines from, to;
  int64_t count;
  bool isInverse;
  int64_t length;
  bool isHalved;
  FftPlan<T> plan;
  /// The number of lines in a block.
  int64_t width;
  /// `-i exp(-2 pi i k / length)`.
  std::vector<Complex> untangling;
};

} // namespace

template <typename In, typename Out>
static absl::StatusOr<CallHandler> bind(const Shape &input, const Shape &output,
                                        size_t dimension, bool isInverse) {
  Lines from = {input.getDimensions()[dimension],
                input.getRowMajorStrides()[dimension] / int64_t(sizeof(In))};
  Lines to = {output.getDimensions()[dimension], from.stride};
  int64_t length = isInverse ? to.length : from.length;
  int64_t spectrum = std::is_same_v<In, Out> ? length : length / 2 + 1;
  int64_t count = input.getByteSize() / sizeof(In) / from.length;
  if ((isInverse ? from : to).length != spectrum ||
      output.getRowMajorStrides()[dimension] !=
          from.stride * int64_t(sizeof(Out)) ||
      output.getByteSize() != count * to.length * sizeof(Out))
    return absl::InvalidArgumentError(absl::StrCat(
        output.toString(), " is not a transform of ", input.toString()));
  return Handler<In, Out>(from, to, count, isInverse);
}

template <typename Real>
static auto *findBinder(const Shape &input, const Shape &output, bool isInverse,
                        TreadleElementType real, TreadleElementType complex) {
  using Pair = std::complex<Real>;
  TreadleElementType signal = (isInverse ? output : input).getElementType();
  auto *binder = signal == complex ? bind<Pair, Pair>
                 : isInverse       ? bind<Pair, Real>
                                   : bind<Real, Pair>;
  return (isInverse ? input : output).getElementType() == complex &&
                 (signal == real || signal == complex)
             ? binder
             : nullptr;
}

absl::StatusOr<CallHandler> bindFft(const CallSite &site, bool isInverse) {
  TREADLE_ASSIGN_OR_RETURN(size_t dimension,
                           site.getScalar<int64_t>("dimension"));
  auto isValid = [&](const std::vector<Shape> &shapes) {
    return shapes.size() == 1 && shapes[0].getByteSize() != 0 &&
           dimension < shapes[0].getDimensions().size();
  };
  if (!isValid(site.operands) || !isValid(site.results))
    return absl::InvalidArgumentError(
        "expected an operand and a result that are not empty, and one of their "
        "dimensions");
  const Shape &input = site.operands[0], &output = site.results[0];
  for (auto *binder :
       {findBinder<float>(input, output, isInverse, TreadleF32, TreadleC64),
        findBinder<double>(input, output, isInverse, TreadleF64, TreadleC128)})
    if (binder)
      return binder(input, output, dimension, isInverse);
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot transform ", input.toString(), " to ", output.toString()));
}

} // namespace treadle::library
