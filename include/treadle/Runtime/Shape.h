//===- Shape.h - The type of an array, or of a tuple of them --------------===//

#ifndef TREADLE_RUNTIME_SHAPE_H
#define TREADLE_RUNTIME_SHAPE_H

#include "treadle/Runtime/ExecutableABI.h"

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

#include <optional>
#include <string>
#include <vector>

namespace treadle {

size_t getElementBytes(TreadleElementType type);

/// A distance in bytes for each dimension of an array. It may be negative.
using Strides = absl::InlinedVector<int64_t, 4>;

class Shape {
public:
  /// Refuses an unknown type, a negative dimension and a size that overflows.
  static absl::StatusOr<Shape> array(int elementType,
                                     absl::Span<const int64_t> dimensions);
  static absl::StatusOr<Shape> array(const TreadleTensorType &type);
  static Shape tuple(std::vector<Shape> elements);
  /// A token is an empty array. Work that takes one is ordered after its
  /// definition event.
  static Shape token() { return *array(TreadleBool, {0}); }

  bool isTuple() const { return !elementType; }
  absl::Span<const Shape> getTupleElements() const { return tupleElements; }

  /// Returns the arrays within this shape, in pre-order.
  std::vector<Shape> getLeaves() const;

  /// These are defined only for arrays, and not for tuples.
  TreadleElementType getElementType() const;
  absl::Span<const int64_t> getDimensions() const { return dimensions; }
  size_t getByteSize() const { return byteSize; }
  Strides getRowMajorStrides() const;
  /// The order of the dimensions in memory, fastest first. Empty for row-major.
  absl::Span<const int64_t> getLayout() const { return layout; }
  absl::StatusOr<Shape>
  withLayout(absl::Span<const int64_t> minorToMajor) const;
  Strides getStrides() const;
  /// The strides of a dense layout, whose fastest dimension is listed first.
  absl::StatusOr<Strides>
  getStrides(absl::Span<const int64_t> minorToMajor) const;

  /// As in "f32[2,3]", "f32[2,3]{0,1}" or "(i32[], bool[4])".
  std::string toString() const;

  /// Returns whether the shapes are equal if their layouts are ignored.
  bool isCompatible(const Shape &other) const;
  bool operator==(const Shape &other) const = default;

private:
  Shape() = default;

  std::optional<TreadleElementType> elementType;
  size_t byteSize = 0;
  absl::InlinedVector<int64_t, 4> dimensions;
  std::vector<int64_t> layout;
  std::vector<Shape> tupleElements;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_SHAPE_H
