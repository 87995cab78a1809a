//===- NpyHeader.h - The description of one NumPy array -------------------===//

#ifndef TREADLE_RUNTIME_WEIGHTS_NPYHEADER_H
#define TREADLE_RUNTIME_WEIGHTS_NPYHEADER_H

#include "treadle/Runtime/Shape.h"

#include "absl/strings/string_view.h"

namespace treadle {

/// An array of any small type is first read as this type. The small types come
/// last in TreadleElementType, and this is the first of them.
constexpr TreadleElementType kSmallType = TreadleF8E5M2;

constexpr absl::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  Shape shape;
  bool isBigEndian = false;
  bool isColumnMajor = false;
};

/// Like Shape::array, but with the limit on the rank that every format has.
absl::StatusOr<Shape> getStoredShape(int elementType,
                                     absl::Span<const int64_t> dimensions);
/// Refuses stored elements that are not of the size that their shape gives.
absl::Status checkByteSize(const Shape &shape, uint64_t size);

/// Takes the Python dictionary that an .npy file holds before its data.
absl::StatusOr<NpyHeader> parseNpyHeader(absl::string_view text);

/// The dictionary for a little-endian, row-major array.
std::string formatNpyHeader(const Shape &shape);

} // namespace treadle

#endif // TREADLE_RUNTIME_WEIGHTS_NPYHEADER_H
