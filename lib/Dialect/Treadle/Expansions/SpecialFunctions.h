//===- SpecialFunctions.h - Functions that have no op of their own --------===//
//
// Floats of less than 32 bits are computed on as f32, and rounded once.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// Applies `function` in at least f32, and rounds to the type of `x`.
inline Array applyWidened(Array x, llvm::function_ref<Array(Array)> function) {
  return convert(function(widen(x)), x.element());
}

// These take floats or complex numbers.
Array acos(Array x);
Array acosh(Array x);
Array asin(Array x);
Array asinh(Array x);
Array atan(Array x);
Array atanh(Array x);
Array cosh(Array x);
Array exp2(Array x);
Array log2(Array x);
Array sinh(Array x);

// These take floats.
Array besselI0e(Array x);
Array besselI1e(Array x);
Array digamma(Array x);
Array erfInv(Array x);
Array lgamma(Array x);
Array polygamma(Array n, Array x);
/// Hurwitz's: the sum of (q + k)^-x over the natural numbers k.
Array zeta(Array x, Array q);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H
