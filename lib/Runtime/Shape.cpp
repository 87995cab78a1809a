//===- Shape.cpp - The type of an array, or of a tuple of them ------------===//

#include "treadle/Runtime/Shape.h"

#include "Runtime/StatusMacros.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <cassert>

using namespace treadle;

namespace {
struct ElementTypeInfo {
  const char *name;
  size_t bytes;
};
} // namespace

/// In the order of TreadleElementType, from TreadleBool.
static constexpr ElementTypeInfo kElementTypes[] = {
    {"bool", 1},       {"i8", 1},         {"i16", 2},
    {"i32", 4},        {"i64", 8},        {"u8", 1},
    {"u16", 2},        {"u32", 4},        {"u64", 8},
    {"f16", 2},        {"f32", 4},        {"f64", 8},
    {"bf16", 2},       {"c64", 8},        {"c128", 16},
    {"f8e5m2", 1},     {"f8e4m3fn", 1},   {"f8e4m3b11fnuz", 1},
    {"f8e5m2fnuz", 1}, {"f8e4m3fnuz", 1}, {"i4", 1},
    {"u4", 1},         {"i2", 1},         {"u2", 1},
    {"f8e4m3", 1},     {"f8e3m4", 1},     {"f8e8m0fnu", 1},
    {"f4e2m1fn", 1},   {"f6e2m3fn", 1},   {"f6e3m2fn", 1}};

size_t treadle::getElementBytes(TreadleElementType type) {
  return kElementTypes[type - TreadleBool].bytes;
}

absl::StatusOr<Shape> Shape::array(int elementType,
                                   absl::Span<const int64_t> dimensions) {
  if (elementType < TreadleBool ||
      elementType >= TreadleBool + std::ssize(kElementTypes))
    return absl::InvalidArgumentError(
        absl::StrCat("unknown element type ", elementType));
  Shape shape;
  shape.elementType = static_cast<TreadleElementType>(elementType);
  shape.dimensions.assign(dimensions.begin(), dimensions.end());

  // Zeros are left out of the product, so that no stride overflows either.
  int64_t bytes = getElementBytes(*shape.elementType);
  for (int64_t size : dimensions) {
    if (size < 0)
      return absl::InvalidArgumentError(
          absl::StrCat(shape.toString(), " has a negative dimension"));
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes))
      return absl::InvalidArgumentError(
          absl::StrCat("the size of ", shape.toString(), " overflows 64 bits"));
  }
  shape.byteSize = absl::c_linear_search(dimensions, 0) ? 0 : bytes;
  return shape;
}

absl::StatusOr<Shape> Shape::array(const TreadleTensorType &type) {
  if (type.rank < 0 || (type.rank > 0 && !type.dimensions))
    return absl::InvalidArgumentError(
        absl::StrCat("a list of ", type.rank, " dimensions is missing"));
  TREADLE_ASSIGN_OR_RETURN(
      Shape shape,
      array(type.elementType, absl::MakeSpan(type.dimensions, type.rank)));
  return type.layout ? shape.withLayout(absl::MakeSpan(type.layout, type.rank))
                     : shape;
}

Shape Shape::tuple(std::vector<Shape> elements) {
  Shape shape;
  shape.tupleElements = std::move(elements);
  return shape;
}

TreadleElementType Shape::getElementType() const {
  assert(elementType && "a tuple has no element type");
  return *elementType;
}

Strides Shape::getRowMajorStrides() const {
  Strides strides(dimensions.size());
  int64_t stride = getElementBytes(getElementType());
  for (size_t i = dimensions.size(); i-- > 0; stride *= dimensions[i])
    strides[i] = stride;
  return strides;
}

absl::StatusOr<Strides>
Shape::getStrides(absl::Span<const int64_t> minorToMajor) const {
  Strides strides(dimensions.size());
  absl::c_iota(strides, 0);
  if (!absl::c_is_permutation(strides, minorToMajor))
    return absl::InvalidArgumentError(
        absl::StrCat("the layout {", absl::StrJoin(minorToMajor, ","),
                     "} is not an order of the dimensions of ", toString()));
  int64_t stride = getElementBytes(getElementType());
  for (int64_t dimension : minorToMajor) {
    strides[dimension] = stride;
    stride *= dimensions[dimension];
  }
  return strides;
}

absl::StatusOr<Shape>
Shape::withLayout(absl::Span<const int64_t> minorToMajor) const {
  if (isTuple())
    return absl::InvalidArgumentError(
        absl::StrCat("the tuple ", toString(), " cannot have a layout"));
  TREADLE_RETURN_IF_ERROR(getStrides(minorToMajor).status());
  Shape shape = *this;
  shape.layout.clear();
  if (!absl::c_is_sorted(minorToMajor, std::greater()))
    shape.layout.assign(minorToMajor.begin(), minorToMajor.end());
  return shape;
}

Strides Shape::getStrides() const {
  return layout.empty() ? getRowMajorStrides() : *getStrides(layout);
}

static void appendLeaves(const Shape &shape, std::vector<Shape> &leaves) {
  if (!shape.isTuple())
    leaves.push_back(shape);
  for (const Shape &element : shape.getTupleElements())
    appendLeaves(element, leaves);
}

std::vector<Shape> Shape::getLeaves() const {
  std::vector<Shape> leaves;
  appendLeaves(*this, leaves);
  return leaves;
}

bool Shape::isCompatible(const Shape &other) const {
  return elementType == other.elementType && dimensions == other.dimensions &&
         std::ranges::equal(tupleElements, other.tupleElements,
                            &Shape::isCompatible);
}

std::string Shape::toString() const {
  if (elementType)
    return absl::StrCat(
        kElementTypes[*elementType - TreadleBool].name, "[",
        absl::StrJoin(dimensions, ","), "]",
        layout.empty() ? "" : "{" + absl::StrJoin(layout, ",") + "}");
  auto append = [](std::string *text, const Shape &element) {
    *text += element.toString();
  };
  return absl::StrCat("(", absl::StrJoin(tupleElements, ", ", append), ")");
}
