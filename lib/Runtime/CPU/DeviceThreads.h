//===- DeviceThreads.h - Divides the threads between devices --------------===//

#ifndef TREADLE_RUNTIME_CPU_DEVICETHREADS_H
#define TREADLE_RUNTIME_CPU_DEVICETHREADS_H

#include "Runtime/CPU/ThreadPool.h"
#include "Runtime/Fork.h"

#include <map>
#include <mutex>

namespace treadle {

/// A run on its own has all the threads. Runs that wait for each other each get
/// an equal share of the threads and of the CPUs. Thread-safe.
class ThreadShares {
public:
  explicit ThreadShares(int threads) : threads(threads) {}

  /// The pool of share `index` of `count`, which is started when first asked
  /// for.
  absl::StatusOr<ThreadPool *> getPool(int index, int count);

  /// Calls `body` with the pool of share `index` of `count`. If there are CPUs
  /// for all shares, the calling thread stays on its own meanwhile.
  absl::Status use(int index, int count,
                   absl::FunctionRef<absl::Status(ThreadPool &)> body);

private:
  struct Pools {
    std::mutex mutex;
    std::map<std::pair<int, int>, std::unique_ptr<ThreadPool>> byShare;
  };

  const int threads;
  const std::vector<int> cpus = os::getAllowedCpus();
  PerProcess<Pools> pools;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_DEVICETHREADS_H
