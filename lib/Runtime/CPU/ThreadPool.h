//===- ThreadPool.h - Runs one kernel on several threads ------------------===//
//
// This is a fork-join pool with work stealing. Programs run thousands of
// parallel loops of a few microseconds back to back, so starting a loop takes
// no lock and no system call. A loop is cut into chunks, and each thread's
// queue gets a contiguous range of them. It is the same range every time, so
// the data is still in that core's cache. A thread takes chunks from the front
// of its own queue, and then steals from the back of the others. So the caller
// waits only for chunks that are running, and never for a worker to wake up.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADPOOL_H
#define TREADLE_RUNTIME_CPU_THREADPOOL_H

#include "Runtime/CPU/ThreadGovernor.h"
#include "Runtime/CPU/WorkerPlacement.h"
#include "Runtime/System/ISA.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "absl/status/statusor.h"

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

namespace treadle {

class ThreadPool {
public:
  /// Scratch memory is divided into equal, aligned parts for the threads of a
  /// loop, so a loop on fewer threads has more for each. It must have at least
  /// TREADLE_ALIGNMENT bytes for each thread of the pool.
  struct Scratch {
    std::byte *base;
    size_t bytes;
  };

  /// `threads` counts the caller of `parallelFor`.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> create(int threads);
  ~ThreadPool();

  int getThreadCount() const { return queues.size(); }

  /// Implements TreadleContext::parallelFor. Thread-safe: while the workers are
  /// busy with one caller's loop, another caller runs its loop on its own
  /// thread. Returns the number of threads that the loop was divided between.
  int parallelFor(TreadleKernel kernel, void *const *buffers, int64_t units,
                  int64_t grain, Scratch scratch);

private:
  struct Loop {
    TreadleKernel kernel;
    void *const *buffers;
    int64_t units;
    int64_t chunks;
    std::byte *scratch;
    size_t scratchStride;
  };

  /// The chunks [front, back) that nobody has claimed.
  struct alignas(8) ChunkRange {
    int32_t front;
    int32_t back;
  };
  struct alignas(arch::kFalseSharingBytes) ChunkQueue {
    std::atomic<ChunkRange> unclaimed;
  };

  explicit ThreadPool(int threads) : queues(threads) {}

  bool claimWorkers(TreadleKernel kernel, int64_t units);
  void wakeWorkers();
  uint32_t awaitWork(uint32_t seen);
  void serve(int thread);
  void runChunks(int thread);

  std::vector<ChunkQueue> queues;
  std::vector<std::thread> workers;
  std::atomic<bool> stopping = false;

  alignas(arch::kFalseSharingBytes) std::atomic<bool> isBusy = false;
  WorkerPlacement placement;
  ThreadGovernor governor;
  /// This does not change while any chunk is unfinished, so a worker reads it
  /// only after it has claimed one.
  alignas(arch::kFalseSharingBytes) Loop loop{};
  std::atomic<int64_t> unfinishedChunks = 0;
  /// Idle workers wait on this word. It goes up by two for each loop, and bit 0
  /// is set while any worker sleeps.
  alignas(arch::kFalseSharingBytes) std::atomic<uint32_t> generation = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADPOOL_H
