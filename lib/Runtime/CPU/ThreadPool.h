//===- ThreadPool.h - Runs one kernel on several threads ------------------===//
//
// This is a fork-join pool with work stealing. Programs run thousands of
// parallel loops of a few microseconds back to back, so starting a loop takes
// no lock and no system call.
//
// A caller recruits only as many workers as its loop can use, and other callers
// can have the rest meanwhile. The loop is cut into chunks, and each thread of
// the team has a seat with a contiguous range of them. It is the same range
// every time, so the data is still in that core's cache. A worker takes chunks
// from the front of its own seat, and then steals from the back of a few
// others. The caller steals from all. So it waits only for chunks that are
// running, and never for a worker to wake up.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_CPU_THREADPOOL_H
#define TREADLE_RUNTIME_CPU_THREADPOOL_H

#include "Runtime/CPU/ThreadGovernor.h"
#include "Runtime/CPU/WorkerPlacement.h"
#include "Runtime/System/ISA.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "absl/functional/function_ref.h"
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
  /// A pool that starts no threads. It has workers only during `borrow`.
  static std::unique_ptr<ThreadPool> createWithoutThreads(int threads);
  ~ThreadPool();

  /// Calls `body` on this thread and on at most `threads - 1` others, and waits
  /// for them all. This is the signature of OpenMP's `GOMP_parallel`.
  using ForkJoin = void (*)(void (*body)(void *), void *data, unsigned threads,
                            unsigned flags);
  /// Runs `body` on this thread, while the other threads of `forkJoin` are the
  /// workers. It must not throw, and only one caller may borrow at a time.
  void borrow(ForkJoin forkJoin, absl::FunctionRef<void()> body);

  int getThreadCount() const { return workers.size() + 1; }

  /// TreadleContext describes these.
  struct Loop {
    int64_t units, grain, unitsPerBlock = 0;
  };
  /// Where a loop is cut for a team. The threads have equally many chunks.
  struct Chunks {
    Chunks() = default;
    Chunks(Loop loop, int threads);
    int64_t getStart(int64_t chunk) const {
      return (steps / count * chunk + steps % count * chunk / count) * step;
    }

    /// The units are `steps` times `step`, and no cut is within a step.
    int64_t steps = 0, step = 1, count = 0;
    int32_t perThread = 0;
  };

  /// Implements TreadleContext::parallelFor. Thread-safe: callers divide the
  /// workers between them. Returns the number of threads that the loop was
  /// divided between.
  int parallelFor(TreadleKernel kernel, void *const *buffers, Loop loop,
                  Scratch scratch);

private:
  struct Team;
  struct Worker;

  /// The chunks [front, back) that nobody has claimed.
  struct alignas(8) ChunkRange {
    int32_t front;
    int32_t back;
  };
  /// A loop cannot end while a chunk of it is claimed and unfinished. So a
  /// worker reads the rest of its seat, and its team, only after a claim.
  struct alignas(arch::kFalseSharingBytes) Seat {
    /// Returns a chunk from the front, or from the back, or -1.
    int32_t claim(bool isOwner);
    bool hasWork() const;

    std::atomic<ChunkRange> unclaimed;
    Team *team = nullptr;
    int rank = 0;
  };

  struct alignas(arch::kFalseSharingBytes) Team {
    Seat &getSeat(int rank);
    int getSize() const { return members.size() + 1; }

    Seat callerSeat;
    TreadleKernel kernel;
    void *const *buffers;
    int64_t begin;
    Chunks chunks;
    std::byte *scratch;
    size_t scratchStride;
    int callerCpu;
    /// Those of rank 1 and above.
    std::vector<Worker *> members;
    /// Twice the unfinished chunks, plus 1 while the caller sleeps.
    alignas(arch::kFalseSharingBytes) std::atomic<uint32_t> unfinished;
  };

  struct Worker {
    Seat seat;
    /// The team in which this is the first worker. A late worker may still look
    /// at it, so it cannot be on the caller's stack.
    Team team;
    alignas(arch::kFalseSharingBytes) std::atomic<uint32_t> sleep;
    std::thread thread;
  };

  ThreadPool(int threads, std::vector<int> allowedCpus);

  bool isWorthSharing(TreadleKernel kernel, int64_t units);
  Team *recruit(int count);
  void dismiss(const Team &team);
  void runTeam(Team &team);
  void runChunks(Team &team, int rank, int32_t chunk);
  void wake(Worker &worker, int callerCpu);
  void awaitWork(Worker &worker);
  void serve(Worker &worker);
  void stop();

  const std::vector<int> cpus;
  const WorkerPlacement placement;
  std::vector<Worker> workers;
  std::atomic<bool> stopping = false;

  /// Workers never touch the rest. There is a bit for each that is in a team.
  alignas(
      arch::kFalseSharingBytes) std::vector<std::atomic<uint64_t>> recruited;
  std::atomic<int> callers = 0;
  std::atomic<bool> isGovernorInUse = false;
  ThreadGovernor governor;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_CPU_THREADPOOL_H
