//===- Signal.cpp - Fourier transforms, windows and filter banks ----------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Dialect/Treadle/Expansions/LinearAlgebra.h"

#include <numbers>

using namespace mlir;

namespace treadle::graph::onnx {

/// A spectrum is taken in f64. In f32 a weak bin can cancel to exactly zero,
/// and models that divide one part by the other to find its phase then get NaN.
static Array readParts(Node &n) {
  Array x = getWide(n, 0, 2);
  return getFlag(n, "inverse") ? x : convert(x, n.getBuilder().getF64Type());
}

/// The last axis of the input has a real part, and perhaps an imaginary one.
static Array readSignal(Node &n) {
  Array parts = readParts(n);
  n.require(parts.size(-1) == 1 || parts.size(-1) == 2,
            "expected a last axis of size 1 or 2, but got the shape " +
                toString(parts.shape()));
  Array first = pick(parts, -1, 0);
  return parts.size(-1) == 2 ? complex(first, pick(parts, -1, 1)) : first;
}

/// Transforms the last axis, which is cropped or padded to suit a signal of
/// `length`. The result has an axis of parts after it.
static Array transformSignal(Array x, int64_t length, bool isInverse,
                             bool isOneSided) {
  Node &n = Node::of(x);
  bool isReal = isOneSided && !isInverse;
  if (!n.require(length > 0,
                 "expected a positive length, but got " + Twine(length)) ||
      !n.require(!isReal || x.isFloat(),
                 "a one-sided transform needs a real signal"))
    return x;
  int64_t bins = isOneSided ? length / 2 + 1 : length;
  x = padAxis(x, 0, -1, 0, (isInverse ? bins : length) - x.size(-1));
  if (!isReal && x.isFloat())
    x = complex(x, fullLike(x, 0));
  Type part = getPartType(x.element());
  RankedTensorType type = n.getTensorType(
      join(without(x.shape(), x.rank() - 1), isInverse ? length : bins),
      isOneSided && isInverse ? part : ComplexType::get(part));
  if (n.hasFailed())
    return x;
  Array y = fourierTransform(x, 1, isInverse, type);
  return convert(y.isFloat() ? expandDims(y, -1)
                             : stack({real(y), imag(y)}, -1),
                 n[0].element());
}

static Outputs lowerDft(Node &n) {
  bool isInverse = getFlag(n, "inverse"), isOneSided = getFlag(n, "onesided");
  int64_t axis = n[0].axis(getOpset(n) < 20 ? n.get<int64_t>("axis", 1)
                           : has(n, 2)      ? n.integer(2)
                                            : -2);
  Array x = moveAxis(readSignal(n), axis, -1);
  int64_t length = has(n, 1)                 ? n.integer(1)
                   : isInverse && isOneSided ? 2 * (x.size(-1) - 1)
                                             : x.size(-1);
  return moveAxis(transformSignal(x, length, isInverse, isOneSided), -2, axis);
}

static Outputs lowerStft(Node &n) {
  // ONNX Runtime also takes real signals without the axis of parts.
  Array x = n[0].rank() == 2 ? readParts(n) : readSignal(n);
  int64_t step = n.integer(1);
  int64_t length = has(n, 3)   ? n.integer(3)
                   : has(n, 2) ? n[2].size(0)
                               : x.size(1);
  if (!n.require(x.rank() == 2 && step > 0 && length > 0 && length <= x.size(1),
                 "cannot take frames of " + Twine(length) + " in steps of " +
                     Twine(step) + " from a signal of " +
                     toString(n[0].shape())))
    return {};
  Array frames = n.build<WindowsOp>(
      {x.size(0), countWindows(x.size(1), length, step, 1), length},
      x.element(), x, Sizes{1}, Sizes(length), Sizes(step), Sizes{1});
  if (has(n, 2) && requireShape(n[2], length, "the window"))
    frames = frames * convert(n[2], x.element());
  return transformSignal(frames, length, /*isInverse=*/false,
                         getFlag(n, "onesided", true));
}

static Array toOutputType(Array x) {
  Node &n = Node::of(x);
  return convert(
      x, getElementType(n, "output_datatype", n.getBuilder().getF32Type()));
}

/// A sum of cosines, whose frequencies are 0, 1, 2 and so on.
static Array buildCosineWindow(Node &n, ArrayRef<double> amplitudes) {
  int64_t size = n.integer(0);
  double period = double(size) - !getFlag(n, "periodic", true);
  Array angles = iota(n, size, 0, n.getBuilder().getF64Type()) *
                 (2 * std::numbers::pi / period);
  Array total = fullLike(angles, amplitudes[0]);
  for (size_t frequency = 1; frequency < amplitudes.size(); ++frequency)
    total = total + cos(angles * frequency) * amplitudes[frequency];
  return toOutputType(total);
}

/// Each column is a triangle, whose corners are three adjacent points of an
/// even division of the mel scale, rounded down to bins of the spectrum.
static Outputs lowerMelWeightMatrix(Node &n) {
  int64_t bands = n.integer(0), length = n.integer(1), rate = n.integer(2);
  if (!n.require(bands >= 0 && length >= 0 && rate > 0,
                 "expected sizes that are not negative, and a positive rate"))
    return {};
  Type wide = n.getBuilder().getF64Type();
  int64_t points = plus(bands, 2);
  double low = std::log1p(n.real(3) / 700), high = std::log1p(n.real(4) / 700);
  Array hertz =
      expm1(iota(n, points, 0, wide) * ((high - low) / double(points)) + low) *
      700;
  Array corners = floor(hertz * plus(length, 1) / rate);
  Array left = sliceAxis(corners, 0, 0, bands),
        top = sliceAxis(corners, 0, 1, points - 1),
        right = sliceAxis(corners, 0, 2, points);
  Array bin = iota(n, {length / 2 + 1, 1}, 0, wide);
  Array foot = select(bin < top, left, right), rise = bin - foot;
  Array slope = max(rise / (top - foot), 0);
  return toOutputType(select(bin == top, 1, select(top == foot, 0, slope)));
}

void addSignalOps(OpRegistry &ops) {
  ops.beginFamily("Signals");
  add(ops, "DFT", {1, 3}, "axis inverse onesided", lowerDft);
  add(ops, "STFT", {2, 4}, "onesided", lowerStft);
  add(ops, "HannWindow", 1, "output_datatype periodic",
      [](Node &n) { return buildCosineWindow(n, {0.5, -0.5}); });
  add(ops, "BlackmanWindow", 1, "output_datatype periodic",
      [](Node &n) { return buildCosineWindow(n, {0.42, -0.5, 0.08}); });
  add(ops, "HammingWindow", 1, "alpha beta output_datatype periodic",
      [](Node &n) {
        if (getOpset(n) < 29)
          return buildCosineWindow(n, {25.0 / 46, -21.0 / 46});
        return buildCosineWindow(
            n, {n.get("alpha", 0.54f), -n.get("beta", 0.46f)});
      });
  add(ops, "MelWeightMatrix", 5, "output_datatype", lowerMelWeightMatrix);
}

} // namespace treadle::graph::onnx
