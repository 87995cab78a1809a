//===- BatchNorm.h - Batch normalisation and its gradient -----------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H

#include "treadle/Dialect/Treadle/Arrays/Array.h"

namespace treadle {

/// Broadcasts a vector to the shape of `x`, along the axis `feature`.
Array broadcastFeatures(Array vector, Array x, int64_t feature);
/// Sums over every axis but `feature`.
Array sumByFeature(Array x, int64_t feature);

/// The inputs are floats of one type. All but `x` and its gradient are vectors
/// with an element for each index along the axis `feature`. Sums are in at
/// least f32, as an f16 cannot even hold the size of a batch.
struct BatchNorm {
  struct Statistics {
    Array mean, variance;
  };
  struct Gradients {
    Array x, scale, offset;
  };

  /// Returns how many elements of `x` each feature has.
  int64_t countPerFeature() const;
  /// Returns the mean and the population variance of each feature.
  Statistics measure() const;
  Array normalize(Array scale, Array offset, Statistics statistics) const;
  /// If `isTraining`, the statistics were measured on `x`, and so depend on it.
  Gradients differentiate(Array scale, Statistics statistics, Array gradient,
                          bool isTraining = true) const;

  Array x;
  int64_t feature;
  double epsilon;
  /// StableHLO specifies a division by the square root of the variance, and
  /// TensorFlow multiplies by its reciprocal. The two round differently.
  bool usesRsqrt = false;
};

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H
