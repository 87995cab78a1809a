//===- ArenaLayout.cpp - Pack lifetimes into one block of memory ----------===//

#include "Conversion/Exec/ArenaLayout.h"

#include "Dialect/Exec/IR/Ops.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <map>
#include <set>

using namespace treadle;

namespace {

/// A best-fit allocator that grows at its end.
class Arena {
public:
  int64_t allocate(int64_t bytes) {
    auto fit = gapsBySize.lower_bound({bytes, 0});
    if (fit == gapsBySize.end()) {
      int64_t offset = takeGapEndingAt(size);
      size = offset + bytes;
      return offset;
    }
    auto [gapBytes, offset] = *fit;
    takeGap(gaps.find(offset));
    if (gapBytes > bytes)
      addGap(offset + bytes, gapBytes - bytes);
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (auto next = gaps.find(end); next != gaps.end())
      end += takeGap(next);
    offset = takeGapEndingAt(offset);
    addGap(offset, end - offset);
  }

  int64_t getSize() const { return size; }

private:
  void addGap(int64_t offset, int64_t bytes) {
    gaps.emplace(offset, bytes);
    gapsBySize.emplace(bytes, offset);
  }

  int64_t takeGap(std::map<int64_t, int64_t>::iterator gap) {
    auto [offset, bytes] = *gap;
    gapsBySize.erase({bytes, offset});
    gaps.erase(gap);
    return bytes;
  }

  /// Returns where that gap began, or `end` if there is none.
  int64_t takeGapEndingAt(int64_t end) {
    auto gap = gaps.lower_bound(end);
    if (gap == gaps.begin())
      return end;
    --gap;
    return gap->first + gap->second == end ? end - takeGap(gap) : end;
  }

  int64_t size = 0;
  std::map<int64_t, int64_t> gaps;
  std::set<std::pair<int64_t, int64_t>> gapsBySize;
};

} // namespace

int64_t treadle::layOutArena(llvm::ArrayRef<ArenaSlot *> slots) {
  std::multimap<int64_t, ArenaSlot *> order;
  for (ArenaSlot *slot : slots)
    order.emplace(slot->first, slot);
  auto getPadded = [](ArenaSlot *slot) -> int64_t {
    return llvm::alignTo(slot->bytes, exec::kBufferAlignment);
  };

  Arena arena;
  std::multimap<int64_t, ArenaSlot *> live;
  for (ArenaSlot *slot : llvm::make_second_range(order)) {
    if (slot->bytes == 0)
      continue;
    while (!live.empty() && live.begin()->first < slot->first) {
      ArenaSlot *dead = live.extract(live.begin()).mapped();
      arena.release(dead->offset, getPadded(dead));
    }
    slot->offset = arena.allocate(getPadded(slot));
    live.emplace(slot->last, slot);
  }
  return arena.getSize();
}
