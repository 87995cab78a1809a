//===- ThreadPoolTest.cpp - Parallel loops --------------------------------===//

#include "Runtime/CPU/ThreadPool.h"

#include <gtest/gtest.h>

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
  pool.parallelFor(kernel, buffers, units, grain,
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

INSTANTIATE_TEST_SUITE_P(Threads, ThreadPoolTest, testing::Values(1, 2, 5, 33));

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

TEST(WorkerPlacementTest, WorkerKeepsOffTheCallersCpu) {
  std::vector<int> cpus = os::getAllowedCpus();
  if (cpus.size() < 2)
    GTEST_SKIP() << "needs two CPUs";
  std::unique_ptr<ThreadPool> pool = ThreadPool::create(2).value();
  std::jthread caller([&] {
    for (int cpu : {cpus[0], cpus[1], cpus[0]}) {
      cpu_set_t only{};
      CPU_SET(cpu, &only);
      ASSERT_EQ(sched_setaffinity(0, sizeof(only), &only), 0);
      std::atomic<int> arrived = 0;
      parallelFor(*pool, 2, 1, [&](int64_t begin, int64_t, int64_t *) {
        EXPECT_EQ(std::ranges::count(os::getAllowedCpus(), cpu),
                  begin == 0 ? 1 : 0);
        meet(arrived, 2);
      });
    }
  });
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
    for (int i = 0; i < 10'000 && countSleepingWorkers() != threads - 1; ++i)
      std::this_thread::sleep_for(1ms);
    ASSERT_EQ(countSleepingWorkers(), threads - 1);
  }
}

} // namespace
