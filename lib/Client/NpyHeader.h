//===- NpyHeader.h - The description of one NumPy array -------------------===//

#ifndef TREADLE_CLIENT_NPYHEADER_H
#define TREADLE_CLIENT_NPYHEADER_H

#include "treadle/Runtime/Shape.h"

#include "absl/strings/string_view.h"

namespace treadle {

/// An array of any small type is first read as this type. The small types come
/// last in TreadleElementType, and this is the first of them.
constexpr TreadleElementType kSmallType = TreadleF8E5M2;

struct NpyHeader {
  Shape shape;
  bool isBigEndian = false;
  bool isColumnMajor = false;
};

/// Takes the Python dictionary that an .npy file holds before its data.
absl::StatusOr<NpyHeader> parseNpyHeader(absl::string_view text);

/// The dictionary for a little-endian, row-major array.
std::string formatNpyHeader(const Shape &shape);

} // namespace treadle

#endif // TREADLE_CLIENT_NPYHEADER_H
