//===- Sizes.cpp - Arithmetic on shapes and lists of axes -----------------===//

#include "Dialect/Treadle/Arrays/Sizes.h"

#include "Dialect/Treadle/IR/Constraints.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace treadle {

Integers range(int64_t count) { return range(0, count); }

Integers range(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

Integers join(Sizes first, Sizes second, Sizes third) {
  Integers all(first);
  llvm::append_range(all, second);
  llvm::append_range(all, third);
  return all;
}

Integers without(Sizes list, Sizes dropped) {
  Integers kept;
  for (auto [position, entry] : llvm::enumerate(list))
    if (!llvm::is_contained(dropped, int64_t(position)))
      kept.push_back(entry);
  return kept;
}

std::pair<Integers, Integers> deinterleave(Sizes list) {
  Integers even, odd;
  for (auto [position, entry] : llvm::enumerate(list))
    (position % 2 == 0 ? even : odd).push_back(entry);
  return {even, odd};
}

bool requireShape(Array array, Sizes shape, const Twine &what) {
  if (array.shape() != shape)
    array.builder().fail("expected " + what + " to have the shape " +
                         toString(shape) + ", but got " +
                         toString(array.shape()));
  return !array.builder().hasFailed();
}

static int64_t saturate(__int128 size) {
  constexpr int64_t kHuge = int64_t(1) << 60;
  return std::clamp<__int128>(size, -kHuge, kHuge);
}

int64_t plus(int64_t lhs, int64_t rhs) { return saturate(__int128(lhs) + rhs); }

int64_t times(int64_t lhs, int64_t rhs) {
  return saturate(__int128(lhs) * rhs);
}

int64_t product(Sizes sizes) {
  return llvm::accumulate(sizes, int64_t{1}, times);
}

Integers broadcastShapes(ArrayBuilder &b, Sizes lhs, Sizes rhs) {
  Integers shape(lhs.size() > rhs.size() ? lhs : rhs);
  for (auto [size, left, right] : llvm::zip(
           llvm::reverse(shape), llvm::reverse(lhs), llvm::reverse(rhs))) {
    if (left != right && left != 1 && right != 1)
      b.fail("the shapes " + toString(lhs) + " and " + toString(rhs) +
             " do not broadcast");
    size = left == 1 ? right : left;
  }
  return shape;
}

Integers lookUp(Sizes list, Sizes positions) {
  return llvm::map_to_vector(positions, [&](int64_t i) { return list[i]; });
}

Integers findPositions(Sizes list, Sizes wanted) {
  return llvm::map_to_vector(wanted, [&](int64_t entry) -> int64_t {
    return llvm::find(list, entry) - list.begin();
  });
}

} // namespace treadle
