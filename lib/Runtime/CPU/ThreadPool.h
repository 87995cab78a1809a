//===- ThreadPool.h - Runs one kernel on several threads ------------------===//
//
// Programs make thousands of loops of a few microseconds back to back, so a
// loop is handed over with no lock and no system call. It is cut into chunks,
// and each thread gets a contiguous share of them: the same one every time, so
// that its data is still in that core's cache. A thread takes chunks from the
// front of its share, and then from the back of the others'. The caller thus
// waits only for chunks that are running, never for a worker to turn up.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADPOOL_H
#define TREADLE_RUNTIME_CPU_THREADPOOL_H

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
  /// The threads of a loop get equal, aligned parts of it, so a loop that uses
  /// few threads has more for each. It has TREADLE_ALIGNMENT bytes at least for
  /// each thread of the pool.
  struct Scratch {
    std::byte *base;
    size_t bytes;
  };

  /// `threads` counts the caller of `parallelFor`.
  static absl::StatusOr<std::unique_ptr<ThreadPool>> create(int threads);
  ~ThreadPool();

  int getThreadCount() const { return queues.size(); }

  /// As TreadleContext::parallelFor. Thread-safe: while the workers serve one
  /// caller, another runs its loop alone.
  void parallelFor(TreadleKernel kernel, void *const *buffers, int64_t units,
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

  void wakeWorkers();
  uint32_t awaitWork(uint32_t seen);
  void serve(int thread);
  void runChunks(int thread);

  std::vector<ChunkQueue> queues;
  std::vector<std::thread> workers;
  std::atomic<bool> stopping = false;

  alignas(arch::kFalseSharingBytes) std::atomic<bool> isBusy = false;
  WorkerPlacement placement;
  /// Stable while a chunk is unfinished, so it is read only after a claim.
  alignas(arch::kFalseSharingBytes) Loop loop{};
  std::atomic<int64_t> unfinishedChunks = 0;
  /// A futex. It goes up by two for each loop; bit 0 says that workers sleep.
  alignas(arch::kFalseSharingBytes) std::atomic<uint32_t> generation = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADPOOL_H
