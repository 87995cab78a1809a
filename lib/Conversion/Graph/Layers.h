//===- Layers.h - Steps of neural networks that front ends share ----------===//

#ifndef TREADLE_CONVERSION_GRAPH_LAYERS_H
#define TREADLE_CONVERSION_GRAPH_LAYERS_H

#include "Conversion/Graph/Arrays.h"

namespace treadle::graph {

struct Window;

Array gelu(Array x, bool approximates);
Array getGeluSlope(Array x, bool approximates);
inline Array elu(Array x, double alpha) {
  return select(x < 0, alpha * expm1(x), x);
}
inline Array hardSigmoid(Array x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}
inline Array leakyRelu(Array x, double alpha) {
  return select(x < 0, x * alpha, x);
}
inline Array thresholdedRelu(Array x, double alpha) {
  return select(x > alpha, x, 0);
}
inline Array softsign(Array x) { return x / (abs(x) + 1); }
inline Array softplus(Array x) { return max(x, 0) + log1p(exp(-abs(x))); }

/// With `mayBeMasked`, a row that is all -inf gives zeros instead of NaN, and
/// its log-sum-exp is 0.
struct Softmax {
  Softmax(Array x, Sizes axes, bool mayBeMasked = false);

  Array getWeights() const;
  /// The reduced axes are kept.
  Array getLogSumExp() const { return shift + log(total); }

private:
  Array shift, powers, total;
};
inline Array softmax(Array x, Sizes axes, bool mayBeMasked = false) {
  return Softmax(x, axes, mayBeMasked).getWeights();
}
Array logSoftmax(Array x, Sizes axes);
Array logCumSumExp(Array x, int64_t axis);

/// `count` is the number of elements along the axes, which the statistics keep.
/// Unless `centres`, the mean counts as zero, as in RMS normalisation.
struct Standardized {
  Standardized(Array x, Sizes axes, const ArrayOrNumber &count, double epsilon,
               bool centres = true);

  Array centre, values, variance, factor;
};

/// Multiplies the matrix of each head by that of its group of adjacent heads.
/// Both operands are [batch, heads, rows, columns].
Array multiplyByGroup(Array x, Array shared, bool isTransposed);

/// Narrow elements are summed in 32 bits, and are left so for a bias.
Type getSumType(Array x);
/// The filter is [outputs, inputs of a group, spatial...].
Array convolve(const Window &window, Array x, Array filter, int64_t groups);
/// These are the gradients of a convolution. Their filter is [spatial...,
/// inputs of a group, outputs].
Array getImageGradient(const Window &window, Array filter, Array gradient,
                       int64_t groups, Type element);
Array getFilterGradient(const Window &window, Array x, Array gradient,
                        int64_t groups);
/// The gradient of the sums of the windows.
Array spreadOverWindows(const Window &window, Array gradient);

} // namespace treadle::graph

#endif // TREADLE_CONVERSION_GRAPH_LAYERS_H
