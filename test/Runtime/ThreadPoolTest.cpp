//===- ThreadPoolTest.cpp - Parallel loops --------------------------------===//

#include "Runtime/CPU/ThreadPool.h"
#include "Runtime/CPU/LoopGroup.h"
#include "Runtime/System/OS.h"
#include "Runtime/System/Topology.h"

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

using namespace treadle;
using namespace std::chrono_literals;

namespace {

/// Calls `body(begin, end, scratch)`. The scratch areas start out dirty.
template <typename Body>
void parallelFor(ThreadPool &pool, int64_t units, int64_t grain, Body body) {
  constexpr size_t words = 8;
  std::vector<int64_t> scratch(pool.getThreadCount() * words, -1);
  void *buffers[] = {&body};
  auto kernel = [](void *const *buffers, int64_t begin, int64_t end,
                   void *scratch) {
    (*static_cast<Body *>(buffers[0]))(begin, end,
                                       static_cast<int64_t *>(scratch));
  };
  pool.parallelFor(kernel, buffers, {units, grain},
                   {reinterpret_cast<std::byte *>(scratch.data()),
                    scratch.size() * sizeof(int64_t)});
}

void expectEachUnitRunsOnce(ThreadPool &pool, int64_t units, int64_t grain) {
  std::vector<int> visits(units);
  parallelFor(pool, units, grain, [&](int64_t begin, int64_t end, int64_t *) {
    EXPECT_GE(end - begin, std::min(grain, units));
    for (int64_t i = begin; i < end; ++i)
      ++visits[i];
  });
  EXPECT_EQ(visits, std::vector<int>(units, 1));
}

/// Returns once `count` threads have called it.
void meet(std::atomic<int> &arrived, int count) {
  for (++arrived; arrived < count;)
    std::this_thread::yield();
}

std::vector<int64_t> getCuts(ThreadPool::Loop loop, int threads) {
  ThreadPool::Chunks chunks(loop, threads);
  std::vector<int64_t> cuts;
  for (int64_t chunk = 0; chunk <= chunks.count; ++chunk)
    cuts.push_back(chunks.getStart(chunk));
  return cuts;
}

TEST(ThreadPool, CutsBlocksOnlyToBalanceTheThreads) {
  using Cuts = std::vector<int64_t>;
  EXPECT_EQ(getCuts({20, 1, 5}, 2), Cuts({0, 5, 10, 15, 20}));
  EXPECT_EQ(getCuts({35, 1, 5}, 2), Cuts({0, 17, 35}));
  EXPECT_EQ(getCuts({45, 1, 5}, 2), Cuts({0, 5, 10, 15, 20, 25, 30, 35, 45}));
  EXPECT_EQ(getCuts({7, 1, 7}, 3), Cuts({0, 2, 4, 7}));
  EXPECT_EQ(getCuts({43, 20, 5}, 2), Cuts({0, 21, 43}));
}

TEST(LoopGroup, RunsNarrowLoopsAtOnce) {
  auto pool = *ThreadPool::create(4);
  std::vector<std::byte> scratch(4 * TREADLE_ALIGNMENT);
  LoopGroup group(*pool, {scratch.data(), scratch.size()});
  std::atomic<int> arrived = 0;
  std::array<std::atomic<int64_t>, 4> units{};
  auto count = [](void *const *buffers, int64_t begin, int64_t end, void *) {
    *static_cast<std::atomic<int64_t> *>(buffers[0]) += end - begin;
    if (buffers[1])
      meet(*static_cast<std::atomic<int> *>(buffers[1]), 4);
  };
  // As in generated code, one table serves every call.
  void *table[] = {&units[0], &arrived};
  group.run(count, table, {1, 1}, 2);
  table[0] = &units[1];
  group.run(count, table, {7, 3}, 2);
  table[0] = &units[2];
  table[1] = nullptr;
  group.run(count, table, {4, 1}, 2);
  EXPECT_EQ(units[0] + units[1], 0);
  EXPECT_EQ(units[2], 4);
  table[0] = &units[3];
  table[1] = &arrived;
  EXPECT_EQ(group.run(count, table, {5, 5}, 0), 4);
  EXPECT_EQ(std::vector<int64_t>(units.begin(), units.end()),
            std::vector<int64_t>({1, 7, 4, 5}));
}

int countSleepingWorkers() {
  int count = 0;
  for (const auto &task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id, name, state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    count += name == "(treadle-worker)" && state == "S";
  }
  return count;
}

class ThreadPoolTest : public testing::TestWithParam<int> {
protected:
  const int threads = GetParam();
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(threads).value();
};

INSTANTIATE_TEST_SUITE_P(Threads, ThreadPoolTest,
                         testing::Values(1, 2, 5, 33, 67));

TEST_P(ThreadPoolTest, RunsEachUnitOnceInChunksOfAtLeastTheGrain) {
  for (int64_t units : {0, 1, 2, 3, 7, 16, 17, 101, 4099})
    for (int64_t grain : {0, 1, 3, 50, 5000})
      expectEachUnitRunsOnce(*pool, units, grain);
}

TEST_P(ThreadPoolTest, DividesTheLargestRange) {
  std::atomic<int64_t> total = 0;
  parallelFor(*pool, INT64_MAX, 1, [&](int64_t begin, int64_t end, int64_t *) {
    EXPECT_LT(begin, end);
    total += end - begin;
  });
  EXPECT_EQ(total, INT64_MAX);
}

TEST_P(ThreadPoolTest, OneGrainRunsOnTheCaller) {
  std::vector<std::thread::id> runners;
  parallelFor(*pool, 100, 100, [&](int64_t, int64_t, int64_t *) {
    runners.push_back(std::this_thread::get_id());
  });
  EXPECT_EQ(runners, std::vector{std::this_thread::get_id()});
}

TEST_P(ThreadPoolTest, EachThreadStartsOnTheSameShareEveryTime) {
  auto findOwners = [&] {
    std::vector<std::thread::id> owners(threads);
    std::atomic<int> arrived = 0;
    parallelFor(*pool, int64_t{threads} * 80, 1,
                [&](int64_t begin, int64_t, int64_t *seen) {
                  if (std::exchange(*seen, 1) != 0)
                    return;
                  EXPECT_EQ(begin % 80, 0);
                  owners[begin / 80] = std::this_thread::get_id();
                  meet(arrived, threads);
                });
    return owners;
  };
  std::vector<std::thread::id> owners = findOwners();
  EXPECT_EQ(owners.front(), std::this_thread::get_id());
  EXPECT_EQ(findOwners(), owners);
}

TEST(WorkStealingTest, OthersTakeOverTheShareOfAStalledThread) {
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(2).value();
  constexpr int64_t units = 10'000;
  std::atomic<int64_t> done = 0;
  parallelFor(*pool, units, 1, [&](int64_t begin, int64_t end, int64_t *) {
    EXPECT_LE(end - begin, units / 16);
    done += end - begin;
    while (begin == 0 && done < units)
      std::this_thread::yield();
  });
  EXPECT_EQ(done, units);
}

/// Two nodes of three cores, whose second CPUs are numbered after all the
/// first.
std::vector<std::vector<int>> findFakeCores() {
  std::filesystem::path root = testing::TempDir() + "treadle-cpus-" +
                               std::to_string(os::getThisThreadId());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < 12; ++cpu) {
    std::filesystem::path folder = root / ("cpu" + std::to_string(cpu));
    std::filesystem::create_directories(folder / "topology");
    std::filesystem::create_directory(folder / (cpu % 2 ? "node1" : "node0"));
    std::ofstream(folder / "topology/thread_siblings_list")
        << cpu % 6 << ',' << cpu % 6 + 6 << '\n';
    cpus.push_back(cpu);
  }
  std::vector<std::vector<int>> cores = findCores(cpus, root);
  std::filesystem::remove_all(root);
  return cores;
}

TEST(WorkerPlacementTest, KnowsCoresAndNodes) {
  using Lists = std::vector<std::vector<int>>;
  auto place = [](size_t threads, int callerCpu) {
    WorkerPlacement placement(findFakeCores(), threads);
    Lists groups;
    for (size_t worker = 0; worker + 1 < threads; ++worker) {
      std::span<const int> cpus = placement.getCpus(worker, callerCpu);
      groups.emplace_back(cpus.begin(), cpus.end());
    }
    return groups;
  };
  EXPECT_EQ(place(2, 8), (Lists{{1, 7, 3, 9, 5, 11}}));
  EXPECT_EQ(place(2, 9), (Lists{{0, 6, 2, 8, 4, 10}}));
  EXPECT_EQ(place(6, 0), (Lists{{2, 8}, {4, 10}, {1, 7}, {3, 9}, {5, 11}}));
  EXPECT_EQ(place(7, 4),
            (Lists{{2}, {0}, {1}, {3}, {5}, {6, 8, 10, 7, 9, 11}}));
  EXPECT_TRUE(WorkerPlacement(findFakeCores(), 12).hasRoom());
  EXPECT_FALSE(WorkerPlacement(findFakeCores(), 13).hasRoom());
  EXPECT_EQ(findCores(std::array{3, 5}, "/nonexistent"), (Lists{{3}, {5}}));
}

void awaitSleepingWorkers(int count) {
  for (int i = 0; i < 10'000 && countSleepingWorkers() != count; ++i)
    std::this_thread::sleep_for(1ms);
  ASSERT_EQ(countSleepingWorkers(), count);
}

TEST(WorkerPlacementTest, NoThreadIsPinnedWhileItWorks) {
  std::vector<int> cpus = os::getAllowedCpus();
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(2).value();
  awaitSleepingWorkers(1);
  std::atomic<int> arrived = 0;
  parallelFor(*pool, 2, 1, [&](int64_t, int64_t, int64_t *) {
    EXPECT_EQ(os::getAllowedCpus(), cpus);
    meet(arrived, 2);
  });
}

/// For each worker, how often the system has run it.
std::map<std::string, std::string> countTurns() {
  std::map<std::string, std::string> turns;
  for (const auto &task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(task.path() / "status");
    std::string name, line;
    std::getline(status, name);
    while (name.ends_with("treadle-worker") && std::getline(status, line))
      if (line.find("ctxt_switches") != std::string::npos)
        turns[task.path()] += line;
  }
  return turns;
}

TEST(LargePoolTest, ALoopWakesOnlyTheWorkersThatItCanUse) {
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(64).value();
  for (int chunks : {2, 7}) {
    awaitSleepingWorkers(63);
    std::map<std::string, std::string> before = countTurns();
    std::atomic<int> arrived = 0;
    parallelFor(*pool, chunks, 1,
                [&](int64_t, int64_t, int64_t *) { meet(arrived, chunks); });
    awaitSleepingWorkers(63);
    int woken = 0;
    for (const auto &[worker, turns] : countTurns())
      woken += turns != before.at(worker);
    EXPECT_EQ(woken, chunks - 1);
  }
}

TEST(LargePoolTest, TwoCallersHaveWorkersAtOnce) {
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(8).value();
  std::atomic<int> arrived = 0;
  auto call = [&] {
    parallelFor(*pool, 4, 1,
                [&](int64_t, int64_t, int64_t *) { meet(arrived, 8); });
  };
  std::jthread other(call);
  call();
}

TEST(LargePoolTest, ACallerThatFoundNoWorkerAsksAgain) {
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(2).value();
  std::atomic<int> started = 0, released = 0, together = 0;
  std::thread first([&] {
    parallelFor(*pool, 2, 1, [&](int64_t, int64_t, int64_t *) {
      meet(started, 3);
      meet(released, 3);
    });
  });
  meet(started, 3);
  parallelFor(*pool, 3, 1, [&](int64_t begin, int64_t, int64_t *) {
    if (begin != 0)
      return meet(together, 2);
    meet(released, 3);
    first.join();
  });
}

TEST(LargePoolTest, TheCallerSleepsThroughALongChunk) {
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(2).value();
  std::string stat =
      "/proc/self/task/" + std::to_string(os::getThisThreadId()) + "/stat";
  std::atomic<int> arrived = 0;
  std::string id, name, state;
  parallelFor(*pool, 2, 1, [&](int64_t begin, int64_t, int64_t *) {
    meet(arrived, 2);
    for (int i = 0; begin == 1 && i < 10'000 && state != "S"; ++i) {
      std::this_thread::sleep_for(1ms);
      std::ifstream(stat) >> id >> name >> state;
    }
  });
  EXPECT_EQ(state, "S");
}

TEST_P(ThreadPoolTest, ScratchIsZeroedOncePerThreadAndLoop) {
  std::mutex mutex;
  std::map<std::thread::id, int64_t> calls;
  parallelFor(*pool, 1000, 1, [&](int64_t, int64_t, int64_t *scratch) {
    std::lock_guard lock(mutex);
    EXPECT_EQ(scratch[0]++, calls[std::this_thread::get_id()]++);
    EXPECT_EQ(scratch[1], -1);
  });
}

TEST_P(ThreadPoolTest, ServesConcurrentCallers) {
  std::vector<std::jthread> callers(3);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      for (int i = 0; i < 3000; ++i)
        expectEachUnitRunsOnce(*pool, 1 + i % 97, 1);
    });
}

TEST_P(ThreadPoolTest, IdleWorkersSleepAndAreWokenAgain) {
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    parallelFor(*pool, threads, 1,
                [&](int64_t, int64_t, int64_t *) { meet(arrived, threads); });
    awaitSleepingWorkers(threads - 1);
  }
}

} // namespace
