//===- BorrowTest.cpp - Runs on the threads and memory of another library -===//

#include "Fixture.h"

#include "Runtime/CPU/DeviceThreads.h"
#include "Runtime/Launcher.h"
#include "Runtime/System/OS.h"

#include <array>
#include <thread>

using namespace treadle;
using namespace treadle::test;

namespace {

using BorrowTest = DeviceTest;

thread_local bool isLentThread = false;

/// Stands in for OpenMP, which may give fewer threads than it is asked for.
template <unsigned MaxThreads>
void lendThreads(void (*body)(void *), void *data, unsigned threads, unsigned) {
  std::vector<std::jthread> others(std::min(threads, MaxThreads) - 1);
  for (std::jthread &other : others)
    other = std::jthread([=] {
      isLentThread = true;
      body(data);
    });
  body(data);
}

template <typename Body>
int runOnPool(ThreadPool &pool, ThreadPool::Loop loop, Body body) {
  std::vector<std::byte> scratch(size_t{TREADLE_ALIGNMENT} *
                                 pool.getThreadCount());
  void *buffers[] = {&body};
  auto kernel = [](void *const *buffers, int64_t begin, int64_t end, void *) {
    (*static_cast<Body *>(buffers[0]))(begin, end);
  };
  return pool.parallelFor(kernel, buffers, loop,
                          {scratch.data(), scratch.size()});
}

void awaitThreads(std::atomic<int> &arrived, int count) {
  for (++arrived; arrived < count;)
    std::this_thread::yield();
}

TEST_F(BorrowTest, EachUnitRunsOnceHoweverManyThreadsAreLent) {
  auto pool = ThreadPool::createWithoutThreads(7);
  for (int round = 0; round < 20; ++round)
    for (auto *lend : {lendThreads<7>, lendThreads<1>, lendThreads<3>})
      pool->borrow(lend, [&] {
        for (int64_t units : {101, 2, 7}) {
          std::vector<int> visits(units);
          runOnPool(*pool, {units, 1}, [&](int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i)
              ++visits[i];
          });
          EXPECT_EQ(visits, std::vector<int>(units, 1));
        }
      });
}

TEST_F(BorrowTest, SleepingThreadsAreWokenForALoopAndForTheEnd) {
  auto pool = ThreadPool::createWithoutThreads(7);
  pool->borrow(lendThreads<7>, [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<int> arrived = 0;
    EXPECT_EQ(runOnPool(*pool, {7, 1},
                        [&](int64_t, int64_t) { awaitThreads(arrived, 7); }),
              7);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  });
}

/// OMP_PROC_BIND pins each of OpenMP's threads, and the caller is one of them.
TEST_F(BorrowTest, APinnedCallerStillDividesABlock) {
  std::jthread([] {
    std::vector<int> own = {os::getAllowedCpus().at(0)};
    ASSERT_TRUE(os::setAffinity(os::getThisThread(), own));
    auto pool = ThreadPool::createWithoutThreads(3);
    pool->borrow(lendThreads<3>, [&] {
      auto check = [&](int64_t, int64_t) {
        EXPECT_EQ(os::getAllowedCpus(), own);
      };
      EXPECT_EQ(runOnPool(*pool, {7, 1, /*unitsPerBlock=*/7}, check), 3);
    });
  }).join();
}

/// Where `addOneOnThreeThreads` last wrote, and how many lent threads helped.
void *writtenResult = nullptr;
std::atomic<int> numLentThreads = 0;

int32_t addOneOnThreeThreads(TreadleContext *context) {
  std::atomic<int> arrived = 0;
  void *buffers[] = {&arrived};
  numLentThreads = 0;
  auto kernel = [](void *const *buffers, int64_t, int64_t, void *) {
    numLentThreads += isLentThread;
    awaitThreads(*static_cast<std::atomic<int> *>(buffers[0]), 3);
  };
  context->parallelFor(context, kernel, buffers, 3, 1);
  writtenResult = context->results[0];
  return addOne(context);
}

TEST_F(BorrowTest, ACallUsesLentThreadsAndWritesAnAlignedResultInPlace) {
  auto executable = load(describe(addOneOnThreeThreads, 1, 1)).value();
  for (size_t offset : {0, 1}) {
    alignas(TREADLE_ALIGNMENT) std::array<float, length + 1> memory{};
    float *result = &memory[offset];
    DeviceThreads::borrow(lendThreads<3>, 3, [&] {
      EXPECT_EQ(Launcher::call(*executable, {before.data()}, {result}, {}, {},
                               /*isInPlace=*/true),
                absl::OkStatus());
    });
    EXPECT_EQ(Floats(result, result + length), after);
    EXPECT_EQ(writtenResult == result, offset == 0);
    EXPECT_EQ(numLentThreads, 2);
  }
  // Afterwards, this thread's runs have the device's own workers again.
  Floats result(length);
  EXPECT_EQ(Launcher::call(*executable, {before.data()}, {result.data()}, {},
                           {}, /*isInPlace=*/true),
            absl::OkStatus());
  EXPECT_EQ(result, after);
  EXPECT_EQ(numLentThreads, 0);
}

TEST_F(BorrowTest, AResultThatAliasesAnArgumentLeavesTheCallersAlone) {
  auto executable = load(describeAliased(addOne, 1)).value();
  alignas(TREADLE_ALIGNMENT) std::array<float, length> argument, result{};
  std::ranges::copy(before, argument.begin());
  EXPECT_EQ(Launcher::call(*executable, {argument.data()}, {result.data()}, {},
                           {}, /*isInPlace=*/true),
            absl::OkStatus());
  EXPECT_EQ(Floats(argument.begin(), argument.end()), before);
  EXPECT_EQ(Floats(result.begin(), result.end()), after);
}

} // namespace
