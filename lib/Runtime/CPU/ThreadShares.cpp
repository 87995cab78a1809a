//===- ThreadShares.cpp - Divides the threads between devices -------------===//

#include "Runtime/CPU/ThreadShares.h"

#include "Runtime/StatusMacros.h"

#include "absl/cleanup/cleanup.h"

using namespace treadle;

absl::StatusOr<ThreadPool *> ThreadShares::getPool(int index, int count) {
  int threads = std::max(whole->getThreadCount() / count, 1);
  std::lock_guard lock(mutex);
  // A pool without workers has nothing to share.
  std::unique_ptr<ThreadPool> &pool =
      pools[threads == 1 ? std::pair(0, 0) : std::pair(index, count)];
  if (!pool) {
    // Its workers take their CPUs from this thread's.
    TREADLE_ASSIGN_OR_RETURN(pool, ThreadPool::create(threads));
  }
  return pool.get();
}

absl::Status
ThreadShares::use(int index, int count,
                  absl::FunctionRef<absl::Status(ThreadPool &)> body) {
  if (count == 1)
    return body(*whole);

  // A failure to confine the thread costs only speed.
  cpu_set_t before{}, own{};
  size_t each = cpus.size() / count;
  for (size_t i = 0; i < each; ++i)
    CPU_SET(cpus[index * each + i], &own);
  bool isConfined = each != 0 &&
                    sched_getaffinity(0, sizeof(before), &before) == 0 &&
                    sched_setaffinity(0, sizeof(own), &own) == 0;
  absl::Cleanup release = [&] {
    if (isConfined)
      sched_setaffinity(0, sizeof(before), &before);
  };
  TREADLE_ASSIGN_OR_RETURN(ThreadPool * pool, getPool(index, count));
  return body(*pool);
}
