//===- ExecutableTest.cpp - Loading, launching and cancelling -------------===//

#include "Fixture.h"
#include "treadle/Runtime/Transfer.h"

#include <cmath>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

using ExecutableTest = DeviceTest;

void awaitEndlessLoop() {
  while (!endlessLoopIsRunning)
    std::this_thread::yield();
}

TEST_F(ExecutableTest, RefusesAnotherAbiVersion) {
  TreadleExecutable descriptor = describe(addOne, 1, 1);
  descriptor.abiVersion = 99;
  EXPECT_TRUE(fails(load(descriptor).status(), StatusCode::kFailedPrecondition,
                    "version 1 to 3, but got version 99"));
}

TEST_F(ExecutableTest, RefusesFeaturesThatTheHostLacks) {
  TreadleExecutable descriptor = describe(addOne, 1, 1);
  // No processor has both.
  descriptor.targetFeatures = "+sse2,+xop,+avx512f";
  EXPECT_TRUE(
      fails(load(descriptor).status(), StatusCode::kFailedPrecondition,
            __builtin_cpu_supports("xop") ? "lacks avx512f" : "lacks xop"));
  descriptor.targetFeatures = "+sse3,-xop,-avx512f";
  EXPECT_TRUE(load(descriptor).ok());
  descriptor.targetFeatures = "+avx2";
  EXPECT_EQ(load(descriptor).ok(), __builtin_cpu_supports("avx2") != 0);
}

TEST_F(ExecutableTest, RefusesMalformedDescriptors) {
  static constexpr int64_t negative[] = {-1};
  static constexpr int64_t huge[] = {INT64_MAX / 2, 3};
  std::pair<TreadleTensorType, const char *> cases[] = {
      {{99, 0, nullptr, nullptr}, "unknown element type 99"},
      {{TreadleF32, 1, nullptr, nullptr}, "dimensions is missing"},
      {{TreadleF32, 1, negative, nullptr}, "f32[-1] has a negative dimension"},
      {{TreadleI8, 2, huge, nullptr}, "overflows"}};
  for (const auto &[type, message] : cases) {
    TreadleExecutable descriptor = describe(addOne, 1, 1);
    descriptor.resultTypes = &type;
    EXPECT_TRUE(fails(load(descriptor).status(), StatusCode::kInvalidArgument,
                      message));
  }
  EXPECT_TRUE(fails(load(describe(nullptr, 1, 1)).status(),
                    StatusCode::kInvalidArgument, "entry point"));
}

TEST_F(ExecutableTest, RefusesMalformedSizesAndWeights) {
  static constexpr int64_t one[] = {1}, tooMany[] = {length + 1};
  static constexpr TreadleTensorType least = {TreadleF32, 1, one, nullptr},
                                     beyond = {TreadleF32, 1, tooMany, nullptr};
  auto refuses = [&](const TreadleExecutable &descriptor, const char *text) {
    return fails(load(descriptor).status(), StatusCode::kInvalidArgument, text);
  };
  TreadleExecutable descriptor = describe(addOne, 1, 1);
  descriptor.leastArgumentTypes = &beyond;
  EXPECT_TRUE(refuses(descriptor, "cannot range from f32[5] to f32[4]"));
  descriptor.leastArgumentTypes = &least;
  descriptor.equalSizes = one;
  EXPECT_TRUE(refuses(descriptor, "one that does not precede it"));

  descriptor = describeAliased(addOne, 1, /*isRequired=*/false);
  descriptor.leastResultTypes = &least;
  EXPECT_TRUE(refuses(descriptor, "a dynamic array has an alias"));

  for (TreadleWeight weight : {TreadleWeight{"w", 2, &least, &least},
                               TreadleWeight{"w", 0, &least, &beyond}}) {
    descriptor = describe(addOne, 1, 1);
    descriptor.numWeights = 1;
    descriptor.weights = &weight;
    EXPECT_TRUE(refuses(descriptor, "a weight lacks"));
  }
}

TEST_F(ExecutableTest, RefusesArgumentsThatDoNotFit) {
  std::shared_ptr<const Executable> executable =
      load(describe(addOne, 2, 1)).value();
  std::shared_ptr<Tensor> good = put({1, 2, 3, 4});
  auto refuses = [&](absl::Span<const Argument> arguments, const char *text) {
    return fails(executable->runAsync(arguments).status(),
                 StatusCode::kInvalidArgument, text);
  };
  EXPECT_TRUE(refuses({good}, "expected 2, but got 1"));
  EXPECT_TRUE(refuses({good, put({1, 2, 3})},
                      "argument 1 of 'test': expected f32[4], but got f32[3]"));
  auto integers =
      std::make_shared<Tensor>(Shape::array(TreadleI32, {length}).value());
  EXPECT_TRUE(refuses({integers, good},
                      "argument 0 of 'test': expected f32[4], but got i32[4]"));
  auto unwritten = std::make_shared<Tensor>(getVectorShape());
  EXPECT_TRUE(
      refuses({good, unwritten},
              "argument 1 of 'test': the tensor f32[4] has no storage"));
  ASSERT_TRUE(unwritten->allocate(device, getVectorShape(2)).ok());
  EXPECT_TRUE(refuses({good, unwritten}, "stored as f32[2]"));
}

TEST_F(ExecutableTest, SmallLaunchRunsOnTheCallerOfAnIdleStream) {
  static std::thread::id runner;
  TreadleExecutable small = describe(
      [](TreadleContext *) -> int32_t {
        runner = std::this_thread::get_id();
        return TreadleRunOk;
      },
      0, 0);
  small.estimatedCycles = 10;
  EXPECT_TRUE(launch(small, {}).done->isReady());
  EXPECT_EQ(runner, std::this_thread::get_id());

  std::shared_ptr<Event> gate = hold(compute);
  Launch queued = launch(small, {});
  EXPECT_FALSE(queued.done->isReady());
  gate->complete(absl::OkStatus());
  EXPECT_TRUE(queued.done->wait().ok());
  EXPECT_NE(runner, std::this_thread::get_id());
}

TEST_F(ExecutableTest, LaunchRetainsItsCode) {
  auto descriptor = std::make_shared<TreadleExecutable>(describe(addOne, 1, 1));
  std::weak_ptr<TreadleExecutable> code = descriptor;
  std::shared_ptr<Event> gate = hold(compute);
  Launch run = Executable::load(descriptor, platform)
                   .value()
                   ->runAsync({put({1, 2, 3, 4})})
                   .value();
  descriptor.reset();
  EXPECT_FALSE(code.expired());
  gate->complete(absl::OkStatus());
  EXPECT_EQ(get(run.results[0]), (Floats{2, 3, 4, 5}));
  EXPECT_TRUE(code.expired());
}

TEST_F(ExecutableTest, QueuedLaunchesShareOneArena) {
  TreadleExecutable descriptor = describe(addOne, 1, 1);
  descriptor.arenaBytes = memoryLimit / 2;
  std::shared_ptr<Event> gate = hold(compute);
  std::shared_ptr<Tensor> value = put({0, 1, 2, 3});
  for (int i = 0; i < 100; ++i)
    value = launch(descriptor, {value}).results[0];
  gate->complete(absl::OkStatus());
  EXPECT_EQ(get(value), (Floats{100, 101, 102, 103}));
  // The arena, and two vectors that take turns.
  EXPECT_EQ(getStatistics().freshAllocations, 3U);
}

TEST_F(ExecutableTest, RunningOutOfMemoryLeavesTheDeviceUsable) {
  TreadleExecutable greedy = describe(addOne, 1, 1);
  for (int64_t bytes : {int64_t{memoryLimit}, INT64_MAX}) {
    greedy.arenaBytes = bytes;
    EXPECT_TRUE(fails(launch(greedy, {put({1, 2, 3, 4})}).done->wait(),
                      StatusCode::kResourceExhausted, "limit of 67108864"));
  }
  EXPECT_EQ(getStatistics().bytesInUse, 0U);
  EXPECT_EQ(get(increment(put({1, 2, 3, 4})).results[0]), (Floats{2, 3, 4, 5}));
}

TEST_F(ExecutableTest, CancellingStopsARunningLoop) {
  Launch endless = launch(describe(loopForever, 0, 1), {});
  Launch dependant = increment(endless.results[0]);
  Launch unrelated = increment(put({1, 2, 3, 4}));
  awaitEndlessLoop();
  endless.done->cancel();
  EXPECT_TRUE(
      fails(dependant.done->wait(), StatusCode::kCancelled, "was cancelled"));
  EXPECT_EQ(get(unrelated.results[0]), (Floats{2, 3, 4, 5}));
}

TEST_F(ExecutableTest, CancelledLaunchDoesNotStart) {
  std::shared_ptr<Event> gate = hold(compute);
  Launch run = increment(put({1, 2, 3, 4}));
  run.done->cancel();
  gate->complete(absl::OkStatus());
  EXPECT_TRUE(fails(run.done->wait(), StatusCode::kCancelled));
}

TEST_F(ExecutableTest, ShuttingDownCancelsEverything) {
  Launch endless = launch(describe(loopForever, 0, 1), {});
  std::shared_ptr<Event> neverInTime = hold(compute);
  Launch queued = increment(put({1, 2, 3, 4}));
  Launch waiting = increment(endless.results[0], &transfer);
  awaitEndlessLoop();
  platform.reset();
  for (const Launch &run : {endless, queued, waiting})
    EXPECT_TRUE(fails(run.done->poll(), StatusCode::kCancelled));
  neverInTime->complete(absl::OkStatus());
}

bool flushesDenormals() {
  volatile float smallestNormal = std::numeric_limits<float>::min();
  volatile float denormal = std::numeric_limits<float>::denorm_min();
  return std::bit_cast<uint32_t>(smallestNormal / 2) == 0 &&
         denormal * 0x1p100F == 0;
}

TEST_F(ExecutableTest, DenormalsAreFlushedInKernelsOnly) {
  TreadleExecutable descriptor = describe(
      [](TreadleContext *context) -> int32_t {
        EXPECT_TRUE(flushesDenormals());
        // No thread returns before all three have a unit.
        std::atomic<int> arrived = 0;
        void *buffers[] = {&arrived};
        auto kernel = [](void *const *buffers, int64_t, int64_t, void *) {
          EXPECT_TRUE(flushesDenormals());
          auto &arrived = *static_cast<std::atomic<int> *>(buffers[0]);
          for (++arrived; arrived < 3;)
            std::this_thread::yield();
        };
        context->parallelFor(context, kernel, buffers, 3, 1);
        return TreadleRunOk;
      },
      0, 0);
  for (int64_t cycles : {int64_t{1}, INT64_MAX}) {
    descriptor.estimatedCycles = cycles;
    EXPECT_TRUE(launch(descriptor, {}).done->wait().ok());
    EXPECT_FALSE(flushesDenormals());
  }
  auto check = [](const Event &) {
    return flushesDenormals() ? absl::InternalError("flushed")
                              : absl::OkStatus();
  };
  EXPECT_TRUE(compute.enqueue(check)->wait().ok());
}

TEST_F(ExecutableTest, ThreadsAndStreamsLaunchConcurrently) {
  std::shared_ptr<Tensor> start = increment(put({0, 1, 2, 3})).results[0];
  std::unique_ptr<Stream> extra = device.createStream();
  Stream *streams[] = {&compute, &transfer, extra.get()};
  auto runChain = [&](int seed) {
    TreadleExecutable descriptor = describe(addOne, 1, 1);
    std::shared_ptr<Tensor> value = start;
    for (int i = 0; i < 499; ++i) {
      descriptor.estimatedCycles = (i + seed) % 5 == 0 ? INT64_MAX : 1;
      value = launch(descriptor, {value}, streams[i * seed / 3 % 3]).results[0];
    }
    EXPECT_EQ(get(value), (Floats{500, 501, 502, 503}));
  };
  std::vector<std::jthread> threads(6);
  for (int seed = 0; seed < 6; ++seed)
    threads[seed] = std::jthread(runChain, seed);
}

} // namespace
