//===- ElementTypes.cpp - PJRT's numbers for element types ----------------===//

#include "PJRT/ElementTypes.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

/// Up to TreadleU4, the types are numbered alike on both sides.
static_assert(TreadleBool == 1 && TreadleU4 == 22);

/// PJRT's numbers for the rest. It has none for floats of 6 bits.
static constexpr std::pair<int, TreadleElementType> kLaterTypes[] = {
    {24, TreadleI2},     {25, TreadleU2},        {26, TreadleF8E4M3},
    {27, TreadleF8E3M4}, {28, TreadleF8E8M0FNU}, {29, TreadleF4E2M1FN}};

absl::StatusOr<TreadleElementType> pjrt::importElementType(int type) {
  if (type >= TreadleBool && type <= TreadleU4)
    return static_cast<TreadleElementType>(type);
  for (auto [theirs, ours] : kLaterTypes)
    if (theirs == type)
      return ours;
  return absl::UnimplementedError(
      absl::StrCat("Treadle does not support the element type ",
                   type == 30   ? "int1"
                   : type == 31 ? "uint1"
                                : absl::StrCat("number ", type)));
}

int pjrt::exportElementType(TreadleElementType type) {
  for (auto [theirs, ours] : kLaterTypes)
    if (ours == type)
      return theirs;
  return type <= TreadleU4 ? type : 0;
}
