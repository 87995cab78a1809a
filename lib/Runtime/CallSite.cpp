//===- CallSite.cpp - The typed attributes of a call ----------------------===//

#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/ExternalCall.h"

#include "absl/strings/str_cat.h"

#include <bit>
#include <cstring>

using namespace treadle;

static absl::StatusOr<absl::string_view>
findAttribute(const CallSite &site, absl::string_view name,
              TreadleAttributeKind kind, TreadleElementType type) {
  auto found = site.attributes.find(std::string(name));
  if (found != site.attributes.end() && found->second.kind == kind &&
      found->second.elementType == type)
    return found->second.bytes;
  std::string element = Shape::array(type, {})->toString();
  element.resize(element.find('['));
  return absl::InvalidArgumentError(
      absl::StrCat("expected the attribute '", name, "' to be ",
                   kind == TreadleStringAttribute  ? "a string"
                   : kind == TreadleArrayAttribute ? "an array of " + element
                                                   : "a scalar " + element));
}

absl::StatusOr<absl::string_view>
CallSite::getString(absl::string_view name) const {
  return findAttribute(*this, name, TreadleStringAttribute, TreadleU8);
}

template <typename T>
static constexpr TreadleElementType getTypeCode() {
  if constexpr (std::is_same_v<T, bool>)
    return TreadleBool;
  if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? TreadleF32 : TreadleF64;
  // The codes of the integers go up with their widths.
  return static_cast<TreadleElementType>(
      (std::is_signed_v<T> ? TreadleI8 : TreadleU8) +
      std::countr_zero(sizeof(T)));
}

template <typename T>
static T readElement(const char *bytes) {
  T element;
  std::memcpy(&element, bytes, sizeof(T));
  return element;
}

template <typename T>
absl::StatusOr<T> CallSite::getScalar(absl::string_view name) const {
  TREADLE_ASSIGN_OR_RETURN(
      absl::string_view bytes,
      findAttribute(*this, name, TreadleScalarAttribute, getTypeCode<T>()));
  return readElement<T>(bytes.data());
}

template <typename T>
absl::StatusOr<std::vector<T>>
CallSite::getArray(absl::string_view name) const {
  TREADLE_ASSIGN_OR_RETURN(
      absl::string_view bytes,
      findAttribute(*this, name, TreadleArrayAttribute, getTypeCode<T>()));
  std::vector<T> elements;
  for (size_t at = 0; at < bytes.size(); at += sizeof(T))
    elements.push_back(readElement<T>(&bytes[at]));
  return elements;
}

// A type cannot be put in parentheses.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TREADLE_INSTANTIATE(T)                                                 \
  template absl::StatusOr<T> CallSite::getScalar(absl::string_view) const;     \
  template absl::StatusOr<std::vector<T>> CallSite::getArray(                  \
      absl::string_view) const;
// NOLINTEND(bugprone-macro-parentheses)
TREADLE_INSTANTIATE(bool)
TREADLE_INSTANTIATE(int8_t)
TREADLE_INSTANTIATE(int16_t)
TREADLE_INSTANTIATE(int32_t)
TREADLE_INSTANTIATE(int64_t)
TREADLE_INSTANTIATE(uint8_t)
TREADLE_INSTANTIATE(uint16_t)
TREADLE_INSTANTIATE(uint32_t)
TREADLE_INSTANTIATE(uint64_t)
TREADLE_INSTANTIATE(float)
TREADLE_INSTANTIATE(double)
#undef TREADLE_INSTANTIATE
