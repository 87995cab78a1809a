//===- ThreadShares.h - Divides the threads between devices ---------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADSHARES_H
#define TREADLE_RUNTIME_CPU_THREADSHARES_H

#include "Runtime/CPU/ThreadPool.h"

#include <map>
#include <mutex>

namespace treadle {

/// A run on its own has all the threads. Runs that wait for each other each get
/// an equal share of the threads and of the CPUs. Thread-safe.
class ThreadShares {
public:
  explicit ThreadShares(std::unique_ptr<ThreadPool> whole)
      : whole(std::move(whole)) {}

  /// Calls `body` with the pool of share `index` of `count`. If there are CPUs
  /// for all shares, the calling thread stays on its own meanwhile.
  absl::Status use(int index, int count,
                   absl::FunctionRef<absl::Status(ThreadPool &)> body);

private:
  absl::StatusOr<ThreadPool *> getPool(int index, int count);

  const std::unique_ptr<ThreadPool> whole;
  const std::vector<int> cpus = getAllowedCpus();
  std::mutex mutex;
  std::map<std::pair<int, int>, std::unique_ptr<ThreadPool>> pools;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADSHARES_H
