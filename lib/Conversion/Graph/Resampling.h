//===- Resampling.h - Resizing along one axis -----------------------------===//
//
// Each output is a weighted sum of a few inputs, called taps. A front end
// chooses them at compile time, by its own rules of rounding.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_RESAMPLING_H
#define TREADLE_CONVERSION_GRAPH_RESAMPLING_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

/// The positions, which may lie outside the image, and their weights.
using Taps = llvm::SmallVector<std::pair<int64_t, double>, 4>;

/// Keys' cubic convolution kernel, for a distance of at most 2.
template <typename Real = float>
Real getCubicWeight(std::type_identity_t<Real> distance,
                    std::type_identity_t<Real> a) {
  Real x = std::abs(distance);
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

class TapTable {
public:
  /// Both sizes must be positive. A position outside reads the nearest edge.
  TapTable(int64_t from, int64_t to, llvm::function_ref<Taps(int64_t)> getTaps);

  /// `x` may have any type if each output is a copy of one input.
  Array apply(Array x, int64_t axis) const;
  /// The gradient, which sends each element back to its taps.
  Array applyTransposed(Array x, int64_t axis) const;

private:
  Array getIndices(ArrayBuilder &b) const;
  Array weigh(Array terms, int64_t axis) const;

  int64_t from, to, width = 1;
  /// Whether some outputs have fewer taps, and are filled with weights of 0.
  bool isRagged = false;
  /// These are matrices of `width` rows and `to` columns.
  Integers positions;
  llvm::SmallVector<double> weights;
};

/// Repeats each slice along an axis, as `numpy.repeat` does.
Array repeatEach(Array x, int64_t axis, int64_t count);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_RESAMPLING_H
