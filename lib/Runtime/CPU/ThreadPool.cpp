//===- ThreadPool.cpp - Runs one kernel on several threads ----------------===//

#include "Runtime/CPU/ThreadPool.h"

#include "Runtime/System/OS.h"

#include "absl/strings/str_cat.h"

#include <chrono>
#include <cstring>

using namespace treadle;

static constexpr int64_t kMaxChunksPerThread = 8;
static constexpr uint32_t kSleepersBit = 1;
/// An idle worker spins this long before it sleeps. That is a few times the
/// cost of sleeping and being woken.
static constexpr std::chrono::microseconds kWorkerSpinTime(150);

/// Polls for about two microseconds, and then offers the core to any thread
/// that is waiting for one.
template <typename Condition>
static bool spinBriefly(Condition isMet) {
  for (int i = 0; i < 128; ++i) {
    if (isMet())
      return true;
    arch::pause();
  }
  std::this_thread::yield();
  return false;
}

static void *resetScratch(std::byte *part) {
  return std::memset(part, 0, sizeof(int64_t));
}

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::create(int threads) {
  std::unique_ptr<ThreadPool> pool(new ThreadPool(threads));
  try {
    for (int thread = 1; thread < threads; ++thread)
      pool->workers.emplace_back(&ThreadPool::serve, pool.get(), thread);
  } catch (const std::system_error &error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start ", threads, " threads: ", error.what()));
  }
  pool->placement = WorkerPlacement(pool->workers);
  return pool;
}

ThreadPool::~ThreadPool() {
  stopping = true;
  wakeWorkers();
  for (std::thread &worker : workers)
    worker.join();
}

/// Fails if another caller has the workers, or if they would not help.
bool ThreadPool::claimWorkers(TreadleKernel kernel, int64_t units) {
  if (isBusy.exchange(true, std::memory_order_acquire))
    return false;
  if (governor.shouldShare(
          reinterpret_cast<const void *>(kernel), units, getThreadCount(),
          [] { return std::chrono::steady_clock::now().time_since_epoch(); }))
    return true;
  isBusy.store(false, std::memory_order_release);
  return false;
}

int ThreadPool::parallelFor(TreadleKernel kernel, void *const *buffers,
                            int64_t units, int64_t grain, Scratch scratch) {
  if (units <= 0)
    return 0;
  int64_t grains = units <= grain ? 1 : units / std::max<int64_t>(grain, 1);
  int threads = std::min<int64_t>(grains, getThreadCount());
  if (threads == 1 || !claimWorkers(kernel, units)) {
    kernel(buffers, 0, units, resetScratch(scratch.base));
    return 1;
  }

  placement.makeRoomForCaller();
  int32_t chunksPerThread = std::min(grains / threads, kMaxChunksPerThread);
  loop = {kernel,
          buffers,
          units,
          int64_t{threads} * chunksPerThread,
          scratch.base,
          scratch.bytes / threads / TREADLE_ALIGNMENT * TREADLE_ALIGNMENT};
  unfinishedChunks.store(loop.chunks, std::memory_order_relaxed);
  for (int i = 0; i < threads; ++i)
    queues[i].unclaimed.store({i * chunksPerThread, (i + 1) * chunksPerThread},
                              std::memory_order_release);
  wakeWorkers();

  runChunks(0);
  auto isFinished = [&] {
    return unfinishedChunks.load(std::memory_order_acquire) == 0;
  };
  while (!spinBriefly(isFinished))
    continue;
  isBusy.store(false, std::memory_order_release);
  return threads;
}

void ThreadPool::runChunks(int thread) {
  int64_t finished = 0;
  Loop current{};
  void *scratch = nullptr;
  int threads = getThreadCount();
  for (int offset = 0; offset < threads; ++offset) {
    std::atomic<ChunkRange> &unclaimed =
        queues[(thread + offset) % threads].unclaimed;
    ChunkRange range = unclaimed.load(std::memory_order_relaxed);
    while (range.front < range.back) {
      ChunkRange rest = range;
      int64_t chunk = offset == 0 ? rest.front++ : --rest.back;
      if (!unclaimed.compare_exchange_weak(range, rest,
                                           std::memory_order_acquire,
                                           std::memory_order_relaxed))
        continue;
      range = rest;
      // The loop cannot end before this thread reports its finished chunks, so
      // every chunk that it claims until then belongs to the same loop.
      if (finished++ == 0)
        current = loop;
      // Scratch memory is divided by thread. With fewer chunks than threads it
      // has only one part for each chunk, and any thread may take a chunk, so
      // it is then indexed by chunk.
      if (bool isByChunk = current.chunks < threads; isByChunk || finished == 1)
        scratch = resetScratch(current.scratch + (isByChunk ? chunk : thread) *
                                                     current.scratchStride);
      auto getStart = [&](int64_t index) {
        return current.units / current.chunks * index +
               current.units % current.chunks * index / current.chunks;
      };
      current.kernel(current.buffers, getStart(chunk), getStart(chunk + 1),
                     scratch);
    }
  }
  if (finished != 0)
    unfinishedChunks.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::wakeWorkers() {
  uint32_t next =
      (generation.load(std::memory_order_relaxed) | kSleepersBit) + 1;
  if (generation.exchange(next) & kSleepersBit)
    os::wakeAll(generation);
}

uint32_t ThreadPool::awaitWork(uint32_t seen) {
  uint32_t latest = seen;
  auto isNew = [&] {
    latest = generation.load(std::memory_order_acquire) & ~kSleepersBit;
    return latest != seen;
  };
  if (spinBriefly(isNew))
    return latest;
  auto deadline = std::chrono::steady_clock::now() + kWorkerSpinTime;
  while (!spinBriefly(isNew)) {
    if (std::chrono::steady_clock::now() < deadline)
      continue;
    uint32_t expected = seen;
    generation.compare_exchange_strong(expected, seen | kSleepersBit);
    os::sleepOn(generation, seen | kSleepersBit);
  }
  return latest;
}

void ThreadPool::serve(int thread) {
  os::nameThisThread("treadle-worker");
  // Workers run nothing but kernels.
  arch::FlushDenormals flush;
  for (uint32_t seen = awaitWork(0); !stopping; seen = awaitWork(seen))
    runChunks(thread);
}
