//===- DeviceThreads.h - Divides the threads between devices --------------===//

#ifndef TREADLE_RUNTIME_CPU_DEVICETHREADS_H
#define TREADLE_RUNTIME_CPU_DEVICETHREADS_H

#include "Runtime/CPU/ThreadPool.h"
#include "Runtime/Fork.h"
#include "Runtime/System/OS.h"

#include <map>
#include <mutex>

namespace treadle {

/// A run on one device gets all the threads. When a launch runs on several
/// devices, which wait for each other, each gets an equal part of the threads
/// and of the CPUs. Thread-safe.
class DeviceThreads {
public:
  explicit DeviceThreads(int threads) : threads(threads) {}

  /// Returns the pool of device `index` among `count` that run together. It is
  /// started on first use.
  absl::StatusOr<ThreadPool *> getPool(int index, int count);

  /// Calls `body` with that pool. If there is at least one CPU for each device,
  /// the calling thread is confined to that device's CPUs meanwhile.
  absl::Status use(int index, int count,
                   absl::FunctionRef<absl::Status(ThreadPool &)> body);

  /// Calls `body`, in which the runs on this thread use `threads` threads of
  /// `forkJoin`, and none of ours. So two pools never spin against each other.
  /// `body` must not throw, or borrow again.
  static void borrow(ThreadPool::ForkJoin forkJoin, int threads,
                     absl::FunctionRef<void()> body);

private:
  struct Pools {
    std::mutex mutex;
    std::map<std::pair<int, int>, std::unique_ptr<ThreadPool>> byDevice;
  };

  const int threads;
  const std::vector<int> cpus = os::getAllowedCpus();
  PerProcess<Pools> pools;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_DEVICETHREADS_H
