//===- ScalarBytes.h - The size of the numbers in an element --------------===//

#ifndef TREADLE_RUNTIME_SCALARBYTES_H
#define TREADLE_RUNTIME_SCALARBYTES_H

#include "treadle/Runtime/Shape.h"

namespace treadle {

/// The bytes of an element, or of each part of a complex one. That is also its
/// alignment, in C and in NumPy.
inline size_t getScalarBytes(TreadleElementType type) {
  return getElementBytes(type) /
         (type == TreadleC64 || type == TreadleC128 ? 2 : 1);
}

} // namespace treadle

#endif // TREADLE_RUNTIME_SCALARBYTES_H
