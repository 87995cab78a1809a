//===- WorkerPlacement.h - Keeps a pool's threads apart -------------------===//
//
// The system's scheduler may wake a worker on the core of the thread that woke
// it, and leave it there for far longer than a program runs. So the CPUs are
// divided into one group for each thread, and each worker's affinity is set to
// its group. The calling thread belongs to the application, so its affinity is
// left alone. If it moves into a worker's group, that worker is moved to the
// group that the caller has left.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H
#define TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H

#include "Runtime/System/OS.h"

#include <thread>
#include <vector>

namespace treadle {

/// Does nothing when there are more threads than CPUs. Not thread-safe.
class WorkerPlacement {
public:
  WorkerPlacement() = default;
  explicit WorkerPlacement(std::vector<std::thread> &workers);

  /// Makes a system call only if the calling thread has changed groups.
  void makeRoomForCaller();

private:
  struct Group {
    std::vector<int> cpus;
    os::ThreadHandle worker;
  };

  std::vector<Group> groups;
  size_t callerGroup = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_WORKERPLACEMENT_H
