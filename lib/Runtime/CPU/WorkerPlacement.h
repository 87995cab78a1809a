//===- WorkerPlacement.h - Keeps a pool's threads apart -------------------===//
//
// A scheduler may wake a worker on its waker's core, and leave it there for far
// longer than a program runs. So the CPUs are dealt into a group for each
// thread, and each worker is confined to one. The caller is not ours to
// confine: when it turns up in a worker's group, that worker takes the group
// that the caller has left.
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
