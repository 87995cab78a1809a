//===- WorkerPlacement.h - Where a pool's workers wake up -----------------===//
//
// The system's scheduler may wake a worker on the core of the thread that woke
// it, and leave it there for far longer than a program runs. So the CPUs are
// divided into one group for each thread, and a worker is woken in its group.
// Once it runs it may go anywhere, so processes that share a machine are still
// balanced.
//
// The groups have whole cores while there are enough. Neighbours are on one
// NUMA node, and as a worker gets the same part of each loop, it stays near the
// memory that it touched first.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H
#define TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H

#include <span>
#include <vector>

namespace treadle {

class WorkerPlacement {
public:
  /// `cores` is from `findCores`. `threads` counts the caller.
  WorkerPlacement(const std::vector<std::vector<int>> &cores, size_t threads);

  /// Whether every thread can have a CPU of its own.
  bool hasRoom() const { return !groups.empty(); }
  /// The CPUs for a worker, which never include the caller's. It needs room.
  std::span<const int> getCpus(size_t worker, int callerCpu) const;

private:
  std::vector<std::vector<int>> groups;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H
