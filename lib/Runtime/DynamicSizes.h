//===- DynamicSizes.h - Arrays whose sizes lie within bounds --------------===//
//
// The shapes that such an array may have are those from a least one to a bound.
// A static array is the case in which the two are equal.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_DYNAMICSIZES_H
#define TREADLE_RUNTIME_DYNAMICSIZES_H

#include "treadle/Runtime/Shape.h"

namespace treadle {

/// Whether `shape` has the type, rank and layout of the bound, and sizes in
/// range.
bool isInRange(const Shape &shape, const Shape &least, const Shape &bound);
/// As in "f32[1..8,3]".
std::string describeRange(const Shape &least, const Shape &bound);

struct DynamicDimension {
  size_t array, dimension;
};

/// Lists them in the order in which generated code takes or gives their sizes.
std::vector<DynamicDimension>
listDynamicDimensions(absl::Span<const Shape> least,
                      absl::Span<const Shape> bounds);

} // namespace treadle

#endif // TREADLE_RUNTIME_DYNAMICSIZES_H
