//===- BatchNorm.h - Batch normalisation and its gradient -----------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H

#include "Dialect/Treadle/Expansions/Term.h"

namespace treadle {

/// Inputs are floats of one type. All but `x` and its gradient are vectors with
/// an element for each index along the dimension `feature`. Sums are in at
/// least f32, as an f16 cannot even hold the size of a batch.
struct BatchNorm {
  struct Statistics {
    Term mean, variance;
  };
  struct Gradients {
    Term x, scale, offset;
  };

  /// The variance is that of the population.
  Statistics measure() const;
  Term normalize(Term scale, Term offset, Statistics statistics) const;
  /// For statistics that were measured on `x`, and so depend on it.
  Gradients differentiate(Term scale, Statistics statistics,
                          Term gradient) const;

  Term x;
  int64_t feature;
  double epsilon;
};

/// The sums of numbers along some dimensions.
Term sum(Term x, llvm::ArrayRef<int64_t> dimensions);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_BATCHNORM_H
