//===- Polyphase.h - Windows that skip the holes of a dilated input -------===//
//
// Dilating an input by d puts d - 1 "holes" between its elements. A window then
// meets real elements with only every d-th tap, and the first of those taps is
// the window's phase. The window that starts at j * d - p has phase p, and its
// tap u * d + p meets element j + u. So d neighbouring windows read the same
// elements, and their results can be computed together and interleaved. This is
// the polyphase, or sub-pixel, form of a transposed convolution.
//
// A window of k taps has k / d real ones, or one more if p < k % d. The phases
// of a dimension so fall into at most two classes, whatever d is. For d = 3 and
// k = 5:
//
//   input     x0  .  . x1  .  . x2
//   phase 0   w0 w1 w2 w3 w4            w0 x0 + w3 x1
//   phase 2      w0 w1 w2 w3 w4         w2 x1
//   phase 1         w0 w1 w2 w3 w4      w1 x1 + w4 x2
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_POLYPHASE_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_POLYPHASE_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

namespace treadle {

/// How windows move along one dimension of an input.
struct WindowAxis {
  /// The number of phases. It is 1 if the holes are better left in place.
  int64_t getPeriod() const;

  int64_t inputSize, resultSize;
  int64_t taps = 1, stride = 1, dilation = 1, inputDilation = 1, low = 0;
};

/// For each axis, the phases in [firstPhase, firstPhase + numPhases), which all
/// meet the input with the same number of taps.
struct PhaseClass {
  /// The sizes of the class's results: [j, phase, j, phase, ...].
  Integers getResultShape() const;

  Integers positions, firstPhase, numPhases, taps;
};

/// Splits windows into their phases, and interleaves the results.
class Polyphase {
public:
  /// The axes are those of the dimensions from `firstDim` on. Other dimensions
  /// keep their places in every tensor. `padding` is a scalar.
  Polyphase(Array input, Array padding, int64_t firstDim,
            llvm::ArrayRef<WindowAxis> axes);

  /// Returns the windows that a class reads, with the taps last. The class must
  /// have taps on every axis.
  Array getWindows(const PhaseClass &phases) const;

  /// Returns the results of all windows. `build` gives those of one class, with
  /// its phases in descending order, as that is the order of their windows.
  Array build(llvm::function_ref<Array(const PhaseClass &)> build) const;

  /// Puts results that are arranged by phase in the order of their windows.
  Array interleave(Array byPhase) const;
  /// All the phases, with the most taps that any of them has.
  const PhaseClass &getAllPhases() const { return all; }

private:
  Array buildFrom(size_t axis, PhaseClass phases,
                  llvm::function_ref<Array(const PhaseClass &)> build) const;

  int64_t firstDim;
  llvm::SmallVector<WindowAxis> axes;
  Array padded;
  PhaseClass all;
  /// For each axis, where the first result lies among the interleaved ones.
  Integers offsets;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_POLYPHASE_H
