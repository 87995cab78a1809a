//===- ComplexMath.h - Complex functions in real ops ----------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_COMPLEXMATH_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_COMPLEXMATH_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// Complex numbers, as two tensors of f32 or f64.
struct Parts {
  Array re, im;
};

Parts operator+(Parts a, Parts b);
Parts operator-(Parts a, Parts b);
Parts operator*(Parts a, Parts b);
Parts operator/(Parts a, Parts b);
Parts select(Array condition, Parts onTrue, Parts onFalse);
Array compare(Parts a, Parts b, Direction direction, bool isTotalOrder = false);

Parts atan2(Parts a, Parts b);
Parts cbrt(Parts z);
Parts cos(Parts z);
Parts exp(Parts z);
Parts expm1(Parts z);
Parts log(Parts z);
Parts log1p(Parts z);
Parts logistic(Parts z);
Parts pow(Parts base, Parts exponent);
Parts rsqrt(Parts z);
Parts sign(Parts z);
Parts sin(Parts z);
Parts sqrt(Parts z);
Parts tan(Parts z);
Parts tanh(Parts z);

/// sqrt(x^2 + y^2), which overflows only if its value does.
Array hypot(Array x, Array y);

struct Hyperbolic {
  Array cosh, sinh;
};
Hyperbolic getHyperbolic(Array x);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_COMPLEXMATH_H
