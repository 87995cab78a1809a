//===- ThreadPool.cpp - Runs one kernel on several threads ----------------===//

#include "Runtime/CPU/ThreadPool.h"

#include "Runtime/System/OS.h"
#include "Runtime/System/Topology.h"

#include "absl/strings/str_cat.h"

#include <bit>
#include <chrono>
#include <cstring>
#include <numeric>

using namespace treadle;
using namespace std::chrono_literals;

static constexpr int64_t kMaxChunksPerThread = 8, kMinBlocksPerThread = 4;
/// Each thread of a team wakes this many, so that none spends long on it.
static constexpr int kWakesPerThread = 4;
/// A worker steals from the ranks that are 1, 2, 4 and so on after its own, up
/// to this distance.
static constexpr int kMaxStealDistance = 32;
/// An idle worker spins this long before it sleeps. That is a few times the
/// cost of sleeping and being woken.
static constexpr std::chrono::microseconds kWorkerSpinTime = 150us;
/// The caller spins for longer, as the whole program waits while it wakes up.
static constexpr std::chrono::microseconds kCallerSpinTime = 1ms;
static constexpr int kWordBits = 64;
/// The states of Worker::sleep.
static constexpr uint32_t kAwake = 0, kAsleep = 1, kBeingWoken = 2;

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

template <typename Condition>
static bool spinFor(std::chrono::microseconds time, Condition isMet) {
  if (spinBriefly(isMet))
    return true;
  auto deadline = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < deadline)
    if (spinBriefly(isMet))
      return true;
  return false;
}

static void *resetScratch(std::byte *part) {
  return std::memset(part, 0, sizeof(int64_t));
}

ThreadPool::ThreadPool(int threads, std::vector<int> allowedCpus)
    : cpus(std::move(allowedCpus)), placement(findCores(cpus), threads),
      workers(threads - 1), recruited(workers.size() / kWordBits + 1) {
  recruited.back() = ~uint64_t{0} << workers.size() % kWordBits;
}

absl::StatusOr<std::unique_ptr<ThreadPool>> ThreadPool::create(int threads) {
  std::unique_ptr<ThreadPool> pool(
      new ThreadPool(threads, os::getAllowedCpus()));
  try {
    for (Worker &worker : pool->workers)
      worker.thread = std::thread([&worker, owner = pool.get()] {
        os::nameThisThread("treadle-worker");
        owner->serve(worker);
      });
  } catch (const std::system_error &error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start ", threads, " threads: ", error.what()));
  }
  return pool;
}

std::unique_ptr<ThreadPool> ThreadPool::createWithoutThreads(int threads) {
  // The lender may have pinned each thread, this one included, so this thread's
  // affinity says nothing of the others. Each is taken to have a CPU.
  std::vector<int> cpus(threads);
  std::iota(cpus.begin(), cpus.end(), 0);
  return std::unique_ptr<ThreadPool>(new ThreadPool(threads, std::move(cpus)));
}

/// A seat that gets no thread does no harm, as the caller steals from all.
void ThreadPool::borrow(ForkJoin forkJoin, absl::FunctionRef<void()> body) {
  std::atomic<size_t> seated = 0;
  auto work = [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() != caller)
      return serve(workers[seated++]);
    body();
    stop();
  };
  stopping = false;
  forkJoin([](void *data) { (*static_cast<decltype(work) *>(data))(); }, &work,
           getThreadCount(), /*flags=*/0);
}

void ThreadPool::stop() {
  stopping = true;
  for (Worker &worker : workers)
    wake(worker, /*callerCpu=*/-1);
}

ThreadPool::~ThreadPool() {
  stop();
  for (Worker &worker : workers)
    if (worker.thread.joinable())
      worker.thread.join();
}

//===----------------------------------------------------------------------===//
// Teams
//===----------------------------------------------------------------------===//

/// The governor follows one caller's loops. Several at once all get workers.
bool ThreadPool::isWorthSharing(TreadleKernel kernel, int64_t units) {
  if (isGovernorInUse.exchange(true, std::memory_order_acquire))
    return true;
  bool isWorthIt = governor.shouldShare(
      reinterpret_cast<const void *>(kernel), units, getThreadCount(),
      [] { return std::chrono::steady_clock::now().time_since_epoch(); });
  isGovernorInUse.store(false, std::memory_order_release);
  return isWorthIt;
}

/// Takes up to `count` of the first free workers. Returns null if it gets none.
ThreadPool::Team *ThreadPool::recruit(int count) {
  Team *team = nullptr;
  for (size_t word = 0; word < recruited.size() && count > 0; ++word) {
    uint64_t before = recruited[word].load(std::memory_order_relaxed), after;
    do {
      after = before;
      for (int i = 0; i < count && ~after != 0; ++i)
        after |= after + 1;
    } while (!recruited[word].compare_exchange_weak(
        before, after, std::memory_order_acquire, std::memory_order_relaxed));
    for (uint64_t bits = after ^ before; bits != 0; bits &= bits - 1, --count) {
      Worker &worker = workers[word * kWordBits + std::countr_zero(bits)];
      if (!team) {
        team = &worker.team;
        team->members.clear();
      }
      team->members.push_back(&worker);
    }
  }
  return team;
}

/// The team belongs to its first worker, who therefore goes last.
void ThreadPool::dismiss(const Team &team) {
  uint64_t bits = 0;
  for (size_t i = team.members.size(); i-- > 0;) {
    size_t number = team.members[i] - workers.data();
    bits |= uint64_t{1} << number % kWordBits;
    if (i == 0 ||
        static_cast<size_t>(team.members[i - 1] - workers.data()) / kWordBits !=
            number / kWordBits)
      recruited[number / kWordBits].fetch_and(~std::exchange(bits, 0),
                                              std::memory_order_release);
  }
}

int ThreadPool::parallelFor(TreadleKernel kernel, void *const *buffers,
                            Loop loop, Scratch scratch) {
  auto [units, grain, unitsPerBlock] = loop;
  if (units <= 0)
    return 0;
  grain = std::max<int64_t>(grain, 1);
  int64_t begin = 0;
  int threads = 1;
  auto runAlone = [&](int64_t end) {
    if (begin == 0)
      resetScratch(scratch.base);
    kernel(buffers, std::exchange(begin, end), end, scratch.base);
  };
  if (units / grain > 1 && !workers.empty() && isWorthSharing(kernel, units)) {
    int sharers = callers.fetch_add(1, std::memory_order_relaxed) + 1;
    // While others have all the workers, go on alone, and ask again.
    for (int64_t grains; (grains = (units - begin) / grain) > 1;
         sharers = callers.load(std::memory_order_relaxed)) {
      int share = (getThreadCount() + sharers - 1) / sharers;
      // Cutting a block repeats work, which only another CPU makes up for.
      if (unitsPerBlock > 1 && !cpus.empty())
        share = std::min<int64_t>(
            share, std::max<int64_t>(std::ssize(cpus), units / unitsPerBlock));
      if (Team *team = recruit(std::min<int64_t>(grains, share) - 1)) {
        threads = team->getSize();
        team->kernel = kernel;
        team->buffers = buffers;
        team->begin = begin;
        team->chunks = {
            {units - std::exchange(begin, units), grain, unitsPerBlock},
            threads};
        team->scratch = scratch.base;
        team->scratchStride =
            scratch.bytes / threads / TREADLE_ALIGNMENT * TREADLE_ALIGNMENT;
        runTeam(*team);
        dismiss(*team);
        break;
      }
      int64_t end =
          begin + std::max<int64_t>(grains / kMaxChunksPerThread, 1) * grain;
      if (unitsPerBlock > 1)
        end = std::min(units, end + (unitsPerBlock - end % unitsPerBlock) %
                                        unitsPerBlock);
      runAlone(end);
    }
    callers.fetch_sub(1, std::memory_order_relaxed);
  }
  if (begin != units)
    runAlone(units);
  return threads;
}

ThreadPool::Seat &ThreadPool::Team::getSeat(int rank) {
  return rank == 0 ? callerSeat : members[rank - 1]->seat;
}

void ThreadPool::runTeam(Team &team) {
  int size = team.getSize();
  int32_t each = team.chunks.perThread;
  team.callerCpu = os::getCurrentCpu();
  team.unfinished.store(2 * team.chunks.count, std::memory_order_relaxed);
  // A worker wakes those of higher rank, whose seats must be ready by then.
  for (int rank = size; rank-- > 0;) {
    Seat &seat = team.getSeat(rank);
    seat.team = &team;
    seat.rank = rank;
    seat.unclaimed.store({rank * each, (rank + 1) * each},
                         std::memory_order_release);
  }
  runChunks(team, /*rank=*/0, /*chunk=*/-1);

  auto isFinished = [&] {
    return team.unfinished.load(std::memory_order_acquire) <= 1;
  };
  if (spinFor(kCallerSpinTime, isFinished))
    return;
  for (uint32_t seen = team.unfinished.fetch_or(1) | 1; seen > 1;
       seen = team.unfinished.load())
    os::sleepOn(team.unfinished, seen);
}

//===----------------------------------------------------------------------===//
// Chunks
//===----------------------------------------------------------------------===//

/// Blocks stay whole if that keeps the threads about equally busy. Otherwise
/// the loop is cut as seldom as it can be.
ThreadPool::Chunks::Chunks(Loop loop, int threads) : steps(loop.units) {
  int64_t most = loop.units / loop.grain;
  if (loop.unitsPerBlock > 1) {
    int64_t blocks = loop.units / loop.unitsPerBlock;
    bool isBalanced =
        loop.units % loop.unitsPerBlock == 0 &&
        (blocks % threads == 0 || blocks >= kMinBlocksPerThread * threads);
    most = isBalanced ? std::min(most, blocks) : 0;
    if (isBalanced)
      std::tie(steps, step) = std::pair(blocks, loop.unitsPerBlock);
  }
  perThread = std::clamp<int64_t>(most / threads, 1, kMaxChunksPerThread);
  count = int64_t{threads} * perThread;
}

int32_t ThreadPool::Seat::claim(bool isOwner) {
  ChunkRange range = unclaimed.load(std::memory_order_relaxed);
  while (range.front < range.back) {
    ChunkRange rest = range;
    int32_t chunk = isOwner ? rest.front++ : --rest.back;
    if (unclaimed.compare_exchange_weak(range, rest, std::memory_order_acquire,
                                        std::memory_order_relaxed))
      return chunk;
  }
  return -1;
}

bool ThreadPool::Seat::hasWork() const {
  ChunkRange range = unclaimed.load(std::memory_order_relaxed);
  return range.front < range.back;
}

/// Runs `chunk`, unless that is -1, and then all others that it can claim.
void ThreadPool::runChunks(Team &team, int rank, int32_t chunk) {
  int size = team.getSize();
  auto wakeChildren = [&](int parent) {
    for (int child = parent * kWakesPerThread + 1;
         child < size && child <= (parent + 1) * kWakesPerThread; ++child)
      if (team.getSeat(child).hasWork())
        wake(*team.members[child - 1], team.callerCpu);
  };
  wakeChildren(rank);

  void *scratch = resetScratch(team.scratch + rank * team.scratchStride);
  auto getStart = [&](int64_t index) {
    return team.begin + team.chunks.getStart(index);
  };
  uint32_t finished = 0;
  // With more threads than CPUs, a seat's owner may not get to run for long.
  bool stealsFromAll = rank == 0 || !placement.hasRoom();
  int farthest =
      stealsFromAll ? size - 1 : std::min(size - 1, kMaxStealDistance);
  for (int distance = 0; distance <= farthest;
       distance += stealsFromAll ? 1 : std::max(distance, 1)) {
    int owner = (rank + distance) % size;
    Seat &seat = team.getSeat(owner);
    while (chunk >= 0 || (chunk = seat.claim(distance == 0)) >= 0) {
      // An owner that finds its seat empty wakes nobody.
      if (distance != 0 && chunk == owner * team.chunks.perThread &&
          placement.hasRoom())
        wakeChildren(owner);
      team.kernel(team.buffers, getStart(chunk), getStart(chunk + 1), scratch);
      finished += 2;
      chunk = -1;
    }
  }
  if (team.unfinished.fetch_sub(finished, std::memory_order_release) ==
      finished + 1)
    os::wakeAll(team.unfinished);
}

//===----------------------------------------------------------------------===//
// Workers
//===----------------------------------------------------------------------===//

/// This and the worker's own change of state are both read-modify-writes. So
/// either this sees it asleep, or it sees the work that came before this.
void ThreadPool::wake(Worker &worker, int callerCpu) {
  if (worker.sleep.fetch_or(0) != kAsleep)
    return;
  if (uint32_t state = kAsleep;
      !worker.sleep.compare_exchange_strong(state, kBeingWoken))
    return;
  // A borrowed thread stays where its owner has put it.
  if (placement.hasRoom() && worker.thread.joinable())
    os::setAffinity(worker.thread.native_handle(),
                    placement.getCpus(&worker - workers.data(), callerCpu));
  worker.sleep = kAwake;
  os::wakeAll(worker.sleep);
}

void ThreadPool::awaitWork(Worker &worker) {
  auto isNeeded = [&] {
    return worker.seat.hasWork() || stopping.load(std::memory_order_relaxed);
  };
  if (spinFor(kWorkerSpinTime, isNeeded))
    return;
  worker.sleep.exchange(kAsleep);
  if (uint32_t state = kAsleep;
      isNeeded() && worker.sleep.compare_exchange_strong(state, kAwake))
    return;
  for (uint32_t state; (state = worker.sleep) != kAwake;)
    os::sleepOn(worker.sleep, state);
  if (placement.hasRoom() && worker.thread.joinable())
    os::setAffinity(os::getThisThread(), cpus);
}

void ThreadPool::serve(Worker &worker) {
  // Workers run nothing but kernels.
  arch::FlushDenormals flush;
  for (awaitWork(worker); !stopping; awaitWork(worker))
    if (int32_t chunk = worker.seat.claim(/*isOwner=*/true); chunk >= 0)
      runChunks(*worker.seat.team, worker.seat.rank, chunk);
}
