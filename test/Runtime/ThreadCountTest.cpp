//===- ThreadCountTest.cpp - Affinity, quotas and overrides ---------------===//

#include "Runtime/CPU/ThreadCount.h"
#include "Fixture.h"
#include "Runtime/System/Cgroups.h"

#include <fstream>
#include <sched.h>
#include <thread>

using namespace treadle;
using namespace treadle::test;
namespace fs = std::filesystem;

namespace {

class CgroupTest : public testing::Test {
protected:
  ~CgroupTest() override { fs::remove_all(root); }

  void write(const fs::path &name, const char *text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  std::optional<int> readQuota() {
    return Cgroups{root / "membership", root}.readCpuQuota();
  }

  const fs::path root = fs::path(testing::TempDir()) /
                        ("treadle-cgroup-" + std::to_string(getpid()));
};

TEST_F(CgroupTest, V2TakesTheTightestAncestorAndRoundsUp) {
  write("membership", "0::/outer/inner\n");
  write("outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(readQuota(), std::nullopt);
  write("outer/inner/cpu.max", "400000 100000\n");
  EXPECT_EQ(readQuota(), 4);
  write("outer/cpu.max", "250000 100000\n");
  EXPECT_EQ(readQuota(), 3);
  write("cpu.max", "1000 100000\n");
  EXPECT_EQ(readQuota(), 1);
}

TEST_F(CgroupTest, V1UsesTheCpuController) {
  write("membership", "4:cpuset:/other\n3:cpu,cpuacct:/job\n");
  write("cpu/other/cpu.cfs_quota_us", "50000\n");
  write("cpu/other/cpu.cfs_period_us", "50000\n");
  write("cpu/job/cpu.cfs_quota_us", "-1\n");
  write("cpu/job/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(readQuota(), std::nullopt);
  write("cpu/job/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(readQuota(), 2);
}

TEST_F(CgroupTest, MissingOrMalformedFilesSetNoLimit) {
  EXPECT_EQ(readQuota(), std::nullopt);
  write("membership", "nonsense\n0::/\n");
  for (const char *text : {"", "100", "100 0", "many few"}) {
    write("cpu.max", text);
    EXPECT_EQ(readQuota(), std::nullopt) << text;
  }
}

TEST_F(CgroupTest, MemoryLimitIsTheTightestOfEitherVersion) {
  Cgroups groups{root / "membership", root};
  write("membership", "0::/outer/inner\n");
  write("outer/inner/memory.max", "max\n");
  EXPECT_EQ(groups.readMemoryLimit(), std::nullopt);
  write("outer/memory.max", "8589934592\n");
  EXPECT_EQ(groups.readMemoryLimit(), int64_t{8} << 30);
  write("membership", "5:memory:/job\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("memory/job/memory.limit_in_bytes", "1048576\n");
  EXPECT_EQ(groups.readMemoryLimit(), 1 << 20);
}

class ThreadCountTest : public testing::Test {
protected:
  ThreadCountTest() { unsetenv("TREADLE_THREADS"); }
  ~ThreadCountTest() override { unsetenv("TREADLE_THREADS"); }
};

TEST_F(ThreadCountTest, FollowsAffinityThenEnvironmentThenOption) {
  std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(chooseThreadCount(std::nullopt).value(), 1);
    setenv("TREADLE_THREADS", "7", 1);
    EXPECT_EQ(chooseThreadCount(std::nullopt).value(), 7);
    EXPECT_EQ(chooseThreadCount(3).value(), 3);
  });
}

TEST_F(ThreadCountTest, RefusesBadValues) {
  for (std::string text : {"0", "-2", "two", "2.5", "1025", "99999999999"}) {
    setenv("TREADLE_THREADS", text.c_str(), 1);
    EXPECT_TRUE(fails(
        chooseThreadCount(std::nullopt).status(),
        absl::StatusCode::kInvalidArgument,
        "TREADLE_THREADS must be a whole number from 1 to 1024, but is '" +
            text + "'"));
  }
  EXPECT_TRUE(fails(chooseThreadCount(0).status(),
                    absl::StatusCode::kInvalidArgument, "'0'"));
}

} // namespace
