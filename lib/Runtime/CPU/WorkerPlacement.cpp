//===- WorkerPlacement.cpp - Where a pool's workers wake up ---------------===//

#include "Runtime/CPU/WorkerPlacement.h"

#include <algorithm>
#include <cstdint>

using namespace treadle;

WorkerPlacement::WorkerPlacement(const std::vector<std::vector<int>> &cores,
                                 size_t threads) {
  // A loop takes the first workers, so every core's first CPU comes before any
  // second one.
  std::vector<std::vector<int>> pieces = cores;
  if (threads > cores.size()) {
    pieces.clear();
    for (size_t sibling = 0, before = SIZE_MAX; before != pieces.size();
         ++sibling) {
      before = pieces.size();
      for (const std::vector<int> &core : cores)
        if (sibling < core.size())
          pieces.push_back({core[sibling]});
    }
  }
  if (threads > pieces.size())
    return;
  groups.resize(threads);
  for (size_t i = 0; i < pieces.size(); ++i) {
    // With a spare sibling, the cut by proportion would join two cores.
    size_t group = threads > cores.size() ? std::min(i, threads - 1)
                                          : i * threads / pieces.size();
    std::ranges::copy(pieces[i], std::back_inserter(groups[group]));
  }
}

std::span<const int> WorkerPlacement::getCpus(size_t worker,
                                              int callerCpu) const {
  const std::vector<int> &own = groups[worker + 1];
  return std::ranges::count(own, callerCpu) == 0 ? own : groups.front();
}
