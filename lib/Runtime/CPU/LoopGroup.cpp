//===- LoopGroup.cpp - Runs narrow loops side by side ---------------------===//

#include "Runtime/CPU/LoopGroup.h"

#include <algorithm>
#include <cstring>
#include <utility>

using namespace treadle;

int LoopGroup::run(TreadleKernel kernel, void *const *buffers,
                   ThreadPool::Loop loop, int64_t deferrableBuffers) {
  bool isLast = deferrableBuffers == 0;
  if (isLast && members.empty())
    return pool.parallelFor(kernel, buffers, loop, scratch);
  int64_t pieces =
      std::max<int64_t>(loop.units / std::max<int64_t>(loop.grain, 1), 1);
  int threads = 0;
  if (pieces >= pool.getThreadCount() || loop.units <= 0) {
    threads = pool.parallelFor(kernel, buffers, loop, scratch);
  } else {
    members.push_back({kernel, isLast ? buffers : nullptr, tables.size(),
                       loop.units, units, pieces});
    tables.insert(tables.end(), buffers, buffers + deferrableBuffers);
    units += pieces;
  }
  return isLast ? std::max(threads, flush()) : threads;
}

void LoopGroup::runPieces(void *const *self, int64_t begin, int64_t end,
                          void *scratch) {
  const auto &group = *static_cast<const LoopGroup *>(self[0]);
  for (const Member &member : group.members) {
    auto getUnit = [&](int64_t piece) {
      piece = std::clamp<int64_t>(piece - member.firstUnit, 0, member.pieces);
      return member.units / member.pieces * piece +
             member.units % member.pieces * piece / member.pieces;
    };
    if (end <= member.firstUnit || begin >= member.firstUnit + member.pieces)
      continue;
    // What is there may be another kernel's.
    std::memset(scratch, 0, sizeof(int64_t));
    member.kernel(member.buffers ? member.buffers
                                 : &group.tables[member.firstBuffer],
                  getUnit(begin), getUnit(end), scratch);
  }
}

int LoopGroup::flush() {
  void *self[] = {this};
  int threads = pool.parallelFor(
      runPieces, self, {std::exchange(units, 0), /*grain=*/1}, scratch);
  members.clear();
  tables.clear();
  return threads;
}
