//===- ThreadGovernorTest.cpp - Threads are used where they help ----------===//

#include "Runtime/CPU/ThreadGovernor.h"

#include "gtest/gtest.h"

using namespace treadle;
using namespace std::chrono_literals;

namespace {

/// A loop of two kernels, on a clock of its own.
struct SimulatedLoop {
  using Time = ThreadGovernor::Time;

  /// Returns the fraction of the kernels that were shared.
  double run(Time alone, Time shared, int threads = 2) {
    constexpr int kKernels = 40000;
    int numShared = 0;
    for (int i = 0; i < kKernels; ++i) {
      bool shares = governor.shouldShare(&kernels[i % 2], /*units=*/8, threads,
                                         [&] { return now; });
      numShared += shares;
      // Now and then a run ends, and the next begins much later.
      now += (shares ? shared : alone) + (i % 601 == 0 ? 20 * alone : 0us);
    }
    return static_cast<double>(numShared) / kKernels;
  }

  ThreadGovernor governor;
  Time now = 1h;
  std::array<char, 2> kernels{};
};

TEST(ThreadGovernorTest, FollowsTheFasterWay) {
  SimulatedLoop loop;
  EXPECT_GT(loop.run(/*alone=*/5us, /*shared=*/3us), 0.98);
  EXPECT_LT(loop.run(/*alone=*/3us, /*shared=*/5us), 0.2);
  EXPECT_LT(loop.run(/*alone=*/3us, /*shared=*/5us), 0.02);
  EXPECT_GT(loop.run(/*alone=*/5us, /*shared=*/3us), 0.8);
}

TEST(ThreadGovernorTest, SharesAKernelThatIsNoPartOfTheLoop) {
  SimulatedLoop loop;
  for (int round = 0; round < 3; ++round) {
    EXPECT_LT(loop.run(/*alone=*/3us, /*shared=*/5us), 0.1);
    for (int i = 0; i < 5; ++i)
      EXPECT_TRUE(loop.governor.shouldShare(&loop, /*units=*/8, /*threads=*/2,
                                            [&] { return loop.now; }));
  }
}

TEST(ThreadGovernorTest, KeepsThreadsInATie) {
  EXPECT_GT(SimulatedLoop().run(/*alone=*/4900ns, /*shared=*/5us), 0.98);
}

TEST(ThreadGovernorTest, NeverTriesLongKernelsAlone) {
  EXPECT_LT(SimulatedLoop().run(100us, 199us), 0.1);
  EXPECT_EQ(SimulatedLoop().run(100us, 201us), 1);
}

TEST(ThreadGovernorTest, WaitsLongerWhereATrialMayCostMore) {
  EXPECT_EQ(SimulatedLoop().run(3us, 5us, /*threads=*/400), 1);
}

} // namespace
