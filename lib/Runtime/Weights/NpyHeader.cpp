//===- NpyHeader.cpp - The description of one NumPy array -----------------===//

#include "Runtime/Weights/NpyHeader.h"

#include "Runtime/StatusMacros.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

using namespace treadle;

/// In the order of TreadleElementType. NumPy saves bfloat16 and the small
/// types as raw bytes, so only the program can say which small type it is.
static constexpr absl::string_view kTypeCodes[] = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2",  "u4",
    "u8", "f2", "f4", "f8", "V2", "c8", "c16", "V1"};

static absl::Status refuseHeader(absl::string_view expected,
                                 absl::string_view header) {
  return absl::InvalidArgumentError(absl::StrCat(
      "expected ", expected, " in the header, but got \"",
      absl::Utf8SafeCEscape(absl::StripAsciiWhitespace(header).substr(0, 200)),
      "\""));
}

/// The text from the value of `key` on, or nothing.
static absl::string_view findValue(absl::string_view header,
                                   absl::string_view key) {
  std::string quoted = absl::StrCat("'", key, "':");
  size_t position = header.find(quoted);
  if (position == absl::string_view::npos)
    return {};
  return absl::StripLeadingAsciiWhitespace(
      header.substr(position + quoted.size()));
}

static std::optional<absl::string_view> findEnclosed(absl::string_view text,
                                                     char open, char close) {
  size_t end = text.find(close, 1);
  if (end == absl::string_view::npos || text.front() != open)
    return std::nullopt;
  return text.substr(1, end - 1);
}

static absl::StatusOr<std::vector<int64_t>>
parseDimensions(absl::string_view header) {
  std::optional<absl::string_view> list =
      findEnclosed(findValue(header, "shape"), '(', ')');
  if (!list)
    return refuseHeader("a tuple for 'shape'", header);
  std::vector<int64_t> dimensions;
  for (absl::string_view size :
       absl::StrSplit(*list, ',', absl::SkipWhitespace()))
    if (!absl::SimpleAtoi(size, &dimensions.emplace_back()))
      return refuseHeader("64-bit integers in 'shape'", header);
  return dimensions;
}

absl::StatusOr<Shape>
treadle::getStoredShape(int elementType, absl::Span<const int64_t> dimensions) {
  // NumPy and the compiler's readers have the same limit.
  constexpr size_t kMaxStoredRank = 64;
  if (dimensions.size() > kMaxStoredRank)
    return absl::InvalidArgumentError(
        absl::StrCat("expected a rank of at most ", kMaxStoredRank,
                     ", but got ", dimensions.size()));
  return Shape::array(elementType, dimensions);
}

absl::Status treadle::checkByteSize(const Shape &shape, uint64_t size) {
  if (size == shape.getByteSize())
    return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("expected ", shape.getByteSize(), " bytes of data for ",
                   shape.toString(), ", but got ", size));
}

absl::StatusOr<NpyHeader> treadle::parseNpyHeader(absl::string_view text) {
  std::optional<absl::string_view> type =
      findEnclosed(findValue(text, "descr"), '\'', '\'');
  if (!type || type->find_first_of("<>|=") != 0)
    return refuseHeader("a plain element type for 'descr'", text);
  const auto *code = absl::c_find(
      kTypeCodes, type->substr(1) == "f1" ? "V1" : type->substr(1));
  if (code == std::end(kTypeCodes))
    return absl::UnimplementedError(
        absl::StrCat("expected an array of booleans or numbers, but "
                     "the element type is '",
                     absl::CEscape(*type), "'"));

  absl::string_view order = findValue(text, "fortran_order");
  bool isColumnMajor = absl::StartsWith(order, "True");
  if (!isColumnMajor && !absl::StartsWith(order, "False"))
    return refuseHeader("True or False for 'fortran_order'", text);

  TREADLE_ASSIGN_OR_RETURN(std::vector<int64_t> dimensions,
                           parseDimensions(text));
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape,
      getStoredShape(TreadleBool + (code - kTypeCodes), dimensions));
  return NpyHeader{std::move(shape), type->front() == '>', isColumnMajor};
}

std::string treadle::formatNpyHeader(const Shape &shape) {
  std::string text = absl::StrCat(
      "{'descr': '<",
      kTypeCodes[std::min(shape.getElementType(), kSmallType) - TreadleBool],
      "', 'fortran_order': False, 'shape': (");
  for (int64_t size : shape.getDimensions())
    absl::StrAppend(&text, size, ",");
  return text + ")}";
}
