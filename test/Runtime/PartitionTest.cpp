//===- PartitionTest.cpp - Programs that are divided between devices ------===//

#include "Script.h"

#include <numeric>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

class PartitionTest : public DeviceTest {
protected:
  /// Two stages: the first sends its argument, and the second adds one to it.
  PartitionTest() {
    for (Script *stage : {&first, &second}) {
      stage->descriptor.partitions = 2;
      stage->descriptor.partition = stage == &second;
      stage->descriptor.argumentShards = &onFirst;
      stage->descriptor.resultShards = &onSecond;
    }
    first.add(TREADLE_SEND_TO, {{0, 1}});
    second.add(TREADLE_RECEIVE_FROM, {{0, 1}});
    second.body = [](TreadleContext *context, int) {
      context->call(context, 0, context->results);
      for (int64_t i = 0; i < length; ++i)
        ++static_cast<float *>(context->results[0])[i];
    };
  }
  std::shared_ptr<const Executable> loadStages() {
    return Executable::loadPartitions({first.finish(), second.finish()},
                                      platform)
        .value();
  }

  static constexpr int64_t one = 1, firstOnly[] = {0, -1},
                           secondOnly[] = {-1, 0};
  static constexpr TreadleShardLayout onFirst{1,         &length, &one,
                                              firstOnly, 1,       nullptr};
  static constexpr TreadleShardLayout onSecond{1,          &length, &one,
                                               secondOnly, 1,       nullptr};
  Script first{{getVectorShape()}, {getVectorShape(0)}};
  Script second{{getVectorShape(0)}, {getVectorShape()}};
};

TEST_F(PartitionTest, L2EachPartitionHasAnExecutable) {
  auto program = loadStages();
  EXPECT_EQ(program->getPartitionCount(), 2);
  EXPECT_EQ(program->getPartition(0)->getResultShape(), getVectorShape(0));
  EXPECT_EQ(program->getPartition(1)->getResultShape(), getVectorShape());
  EXPECT_EQ(program->getPartition(2), nullptr);
  EXPECT_EQ(get(program->run({put(before)}).value().results[0]), after);

  EXPECT_TRUE(fails(program->getPartition(0)->run({put(before)}).status(),
                    StatusCode::kFailedPrecondition, "launched together"));
  EXPECT_TRUE(isInvalid(Executable::load(first.finish(), platform),
                        "each of its 2 partitions, but got that of 1"));
  EXPECT_TRUE(isInvalid(
      Executable::loadPartitions({second.finish(), first.finish()}, platform),
      "expected partition 0"));
  EXPECT_TRUE(fails(
      Executable::loadPartitions({first.finish(), second.finish()},
                                 *Platform::create("cpu", {.cpuDevices = 1}))
          .status(),
      StatusCode::kInvalidArgument, "need 2 devices"));
}

TEST_F(PartitionTest, L16PartitionsRunTogetherOnTheirShards) {
  DeviceAssignment assignment = *DeviceAssignment::create(1, 2);
  ASSERT_TRUE(assignment.setDevice(0, 0, 3).ok());
  ASSERT_TRUE(assignment.setDevice(0, 1, 1).ok());
  auto program = loadStages();
  EXPECT_TRUE(isInvalid(
      program->runOnDevices(assignment, {{put(before, 3)}, {put(before, 1)}}),
      "partition 1: argument 0"));
  std::vector<Launch> runs =
      program->runOnDevices(assignment, {{put(before, 3)}, {put({}, 1)}})
          .value();
  EXPECT_EQ(get(runs[1].results[0]), after);
  EXPECT_EQ(runs[1].results[0]->getStorage()->deviceOrdinal, 1);
  EXPECT_EQ(runs[0].done->wait(), absl::OkStatus());
}

TEST_F(PartitionTest, L16AFailedPartitionFailsThoseBeforeAndAfterIt) {
  for (Script *stage : {&second, &first}) {
    TreadleExecutable sound = stage->descriptor;
    stage->descriptor.entry = [](TreadleContext *) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      return 7;
    };
    auto program = loadStages();
    auto runs = program->runOnDevices(*Placer().assignDevices(1, 2, 4),
                                      {{put(before, 0)}, {put({}, 1)}});
    for (Launch &run : runs.value())
      EXPECT_TRUE(fails(run.done->wait(), StatusCode::kInternal, "status 7"));
    EXPECT_TRUE(fails(program->run({put(before)}).status(),
                      StatusCode::kInternal, "status 7"));
    stage->descriptor = sound;
  }
}

TEST_F(PartitionTest, ARunOnWholeArraysCanBeCancelled) {
  first.body = [](TreadleContext *context, int) { loopForever(context); };
  auto program = loadStages();
  for (bool endsPlatform : {false, true}) {
    Launch run = program->runAsync({put(before)}).value();
    while (!endlessLoopIsRunning)
      std::this_thread::yield();
    if (endsPlatform)
      platform.reset();
    else
      run.done->cancel();
    EXPECT_TRUE(fails(run.done->wait(), StatusCode::kCancelled));
  }
}

TEST_F(PartitionTest, WholeArraysAreCutIntoUnevenShardsAndJoined) {
  static constexpr int64_t whole[] = {3, 5}, grid[] = {2, 2},
                           order[] = {2, 0, 3, 1};
  TreadleShardLayout layout{2, whole, grid, order, 1, nullptr};
  Shape shard = *Shape::array(TreadleF32, {2, 3});
  Script script({shard}, {shard});
  script.descriptor.partitions = 4;
  script.descriptor.argumentShards = script.descriptor.resultShards = &layout;
  script.body = [](TreadleContext *context, int member) {
    for (int i = 0; i < 6; ++i)
      static_cast<float *>(context->results[0])[i] =
          static_cast<float *>(context->arguments[0])[i] + 100 * member;
  };
  auto program = Executable::load(script.finish(), platform).value();
  EXPECT_EQ(program->getResultShape().toString(), "f32[3,5]");
  EXPECT_EQ(program->getPartition(0), program->getPartition(3));
  Floats input(15), output(15);
  std::iota(input.begin(), input.end(), 0);
  EXPECT_EQ(program->call({input.data()}, {output.data()}), absl::OkStatus());
  EXPECT_EQ(output, Floats({100, 101, 102, 303, 304, 105, 106, 107, 308, 309,
                            10, 11, 12, 213, 214}));

  static constexpr int64_t gap[] = {2, 0, 0, 1};
  layout.shardOfPartition = gap;
  EXPECT_TRUE(isInvalid(Executable::load(script.finish(), platform),
                        "do not make an array"));
}

TEST_F(PartitionTest, AWholeArrayIsTheTotalOfItsPartialSums) {
  static constexpr int64_t two = 2, shards[] = {0, 1, 0, 1},
                           partials[] = {1, 1, 0, 0};
  TreadleShardLayout layout{1, &length, &two, shards, 2, partials};
  Script script({getVectorShape(2)}, {getVectorShape(2)});
  script.descriptor.partitions = 4;
  script.descriptor.argumentShards = script.descriptor.resultShards = &layout;
  script.body = [](TreadleContext *context, int) {
    for (int i = 0; i < 2; ++i)
      static_cast<float *>(context->results[0])[i] =
          static_cast<float *>(context->arguments[0])[i] + 0.5F;
  };
  auto program = Executable::load(script.finish(), platform).value();
  EXPECT_EQ(get(program->run({put(before)}).value().results[0]), after);
}

} // namespace
