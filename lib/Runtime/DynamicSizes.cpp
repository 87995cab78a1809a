//===- DynamicSizes.cpp - Arrays whose sizes lie within bounds ------------===//

#include "Runtime/DynamicSizes.h"

#include "absl/strings/str_cat.h"

#include <algorithm>

using namespace treadle;

bool treadle::isInRange(const Shape &shape, const Shape &least,
                        const Shape &bound) {
  return !shape.isTuple() && shape.getElementType() == bound.getElementType() &&
         shape.getLayout() == bound.getLayout() &&
         std::ranges::equal(least.getDimensions(), shape.getDimensions(),
                            std::less_equal()) &&
         std::ranges::equal(shape.getDimensions(), bound.getDimensions(),
                            std::less_equal());
}

std::string treadle::describeRange(const Shape &least, const Shape &bound) {
  std::string text = bound.toString();
  if (least == bound)
    return text;
  text.resize(text.find('[') + 1);
  for (size_t i = 0; i < bound.getDimensions().size(); ++i) {
    int64_t low = least.getDimensions()[i], high = bound.getDimensions()[i];
    absl::StrAppend(&text, i == 0 ? "" : ",",
                    low == high ? "" : absl::StrCat(low, ".."), high);
  }
  return text + "]";
}

std::vector<DynamicDimension>
treadle::listDynamicDimensions(absl::Span<const Shape> least,
                               absl::Span<const Shape> bounds) {
  std::vector<DynamicDimension> dynamic;
  for (size_t array = 0; array < bounds.size(); ++array)
    for (size_t i = 0; i < bounds[array].getDimensions().size(); ++i)
      if (least[array].getDimensions()[i] < bounds[array].getDimensions()[i])
        dynamic.push_back({array, i});
  return dynamic;
}
