//===- SpecialFunctions.h - Functions that have no op of their own --------===//
//
// Floats of less than 32 bits are computed on as f32, and rounded once.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H

#include "Dialect/Treadle/Expansions/Term.h"

namespace treadle {

// These take floats or complex numbers.
Term acos(Term x);
Term acosh(Term x);
Term asin(Term x);
Term asinh(Term x);
Term atan(Term x);
Term atanh(Term x);
Term cosh(Term x);
Term exp2(Term x);
Term log2(Term x);
Term sinh(Term x);

// These take floats.
Term besselI0e(Term x);
Term besselI1e(Term x);
Term digamma(Term x);
Term erfInv(Term x);
Term lgamma(Term x);
Term polygamma(Term n, Term x);
/// Hurwitz's: the sum of (q + k)^-x over the natural numbers k.
Term zeta(Term x, Term q);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_SPECIALFUNCTIONS_H
