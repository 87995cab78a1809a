//===- DeviceThreads.cpp - Divides the threads between devices ------------===//

#include "Runtime/CPU/DeviceThreads.h"

#include "Runtime/StatusMacros.h"

#include "absl/cleanup/cleanup.h"

using namespace treadle;

absl::StatusOr<ThreadPool *> DeviceThreads::getPool(int index, int count) {
  int size = std::max(threads / count, 1);
  auto &[mutex, byDevice] = pools.get();
  std::lock_guard lock(mutex);
  // A pool of one thread has no workers, so all devices can use the same one.
  std::unique_ptr<ThreadPool> &pool =
      byDevice[size == 1 ? std::pair(0, 0) : std::pair(index, count)];
  if (!pool) {
    // The new workers inherit this thread's CPU affinity.
    TREADLE_ASSIGN_OR_RETURN(pool, ThreadPool::create(size));
  }
  return pool.get();
}

static thread_local ThreadPool *borrowedPool = nullptr;

void DeviceThreads::borrow(ThreadPool::ForkJoin forkJoin, int threads,
                           absl::FunctionRef<void()> body) {
  static thread_local std::map<int, std::unique_ptr<ThreadPool>> bySize;
  std::unique_ptr<ThreadPool> &pool = bySize[threads];
  if (!pool)
    pool = ThreadPool::createWithoutThreads(threads);
  borrowedPool = pool.get();
  threads > 1 ? pool->borrow(forkJoin, body) : body();
  borrowedPool = nullptr;
}

absl::Status
DeviceThreads::use(int index, int count,
                   absl::FunctionRef<absl::Status(ThreadPool &)> body) {
  if (borrowedPool)
    return body(*borrowedPool);
  // If setting the affinity fails, the run is only slower.
  size_t each = count == 1 ? 0 : cpus.size() / count;
  std::vector<int> before =
      each == 0 ? std::vector<int>() : os::getAllowedCpus();
  bool isConfined =
      !before.empty() &&
      os::setAffinity(os::getThisThread(),
                      std::span(cpus).subspan(index * each, each));
  absl::Cleanup release = [&] {
    if (isConfined)
      os::setAffinity(os::getThisThread(), before);
  };
  TREADLE_ASSIGN_OR_RETURN(ThreadPool * pool, getPool(index, count));
  return body(*pool);
}
