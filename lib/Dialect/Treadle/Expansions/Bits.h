//===- Bits.h - Ops on the bits of numbers --------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_EXPANSIONS_BITS_H
#define TREADLE_DIALECT_TREADLE_EXPANSIONS_BITS_H

#include "Dialect/Treadle/Arrays/Elementwise.h"

namespace treadle {

/// The bits of an element, or of both parts of a complex one.
unsigned getElementBits(mlir::Type tensorOrElement);

/// Reinterprets the bits as elements of any type but booleans, low bits first.
/// Narrower elements get a new last dimension. Wider ones consume the last
/// dimension, which must have the right size.
Array reinterpret(Array input, mlir::Type element);

/// Rounds floats to a format with fewer bits, which has no denormals.
Array reducePrecision(Array x, int64_t exponentBits, int64_t mantissaBits);
/// The float next to `x` in the direction of `target`.
Array nextAfter(Array x, Array target);
/// The high half of the product of two integers.
Array multiplyHigh(Array a, Array b);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_EXPANSIONS_BITS_H
