//===- LaunchTest.cpp - Validation, devices, streams and replicas ---------===//
//
// A test's name begins with the label of the guarantee that it checks.
//
//===----------------------------------------------------------------------===//

#include "FarDevice.h"
#include "Fixture.h"
#include "Runtime/CPU/HostAllocator.h"

#include <malloc.h>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

using LaunchTest = DeviceTest;

std::shared_ptr<const Executable> loadFar(const std::shared_ptr<Platform> &far,
                                          TreadleExecutable descriptor) {
  descriptor.platform = "far";
  return Executable::load(std::make_shared<TreadleExecutable>(descriptor), far)
      .value();
}

int32_t addOneFar(TreadleContext *context) {
  void *addresses[] = {reach(context->arguments[0]),
                       reach(context->results[0])};
  TreadleContext near = *context;
  near.arguments = &addresses[0];
  near.results = &addresses[1];
  return addOne(&near);
}

TEST_F(LaunchTest, L1TheDefaultIsTheFirstUsableDevice) {
  std::shared_ptr<Platform> far = createFarPlatform({"", "a", "a"});
  EXPECT_EQ(far->getDeviceCount(), 3);
  EXPECT_EQ(far->getDefaultDevice().getName(), "far:1");
  EXPECT_FALSE(far->isUsable(0));
  EXPECT_TRUE(far->isUsable(2));
  EXPECT_TRUE(
      isInvalid(far->getDevice(0), "far:0 cannot be used: it is too old"));
  EXPECT_TRUE(isInvalid(far->getDevice(3), "there is no device 3"));
}

TEST_F(LaunchTest, L7MistakesAreReportedInOrder) {
  std::shared_ptr<Platform> far = createFarPlatform({"a", "b", "a"});
  std::shared_ptr<Platform> foreign = createFarPlatform({"a"});
  auto executable = loadFar(far, describe(addOneFar, 1, 1));
  std::unique_ptr<Stream> broken = foreign->getDefaultDevice().createStream();
  breakStream(*broken);
  auto putOn = [&](int ordinal, const Shape &shape) {
    return upload(*far->getDevice(ordinal).value(), shape, before.data())
        .value();
  };

  // The call starts with every mistake, and each step mends the one reported.
  std::vector<Argument> arguments;
  RunOptions options{broken.get(), device.getAllocator(), 1};
  auto refuses = [&](const char *text) {
    return isInvalid(executable->run(arguments, options), text);
  };
  EXPECT_TRUE(refuses("wrong number of arguments"));
  arguments = {putOn(2, getVectorShape(3))};
  EXPECT_TRUE(refuses("argument 0 of 'test': expected f32[4], but got f32[3]"));
  arguments = {putOn(2, getVectorShape())};
  EXPECT_TRUE(refuses("the stream has failed: bus error"));
  options.stream = &foreign->getDefaultDevice().getComputeStream();
  EXPECT_TRUE(refuses("not a device of the executable's platform"));
  options.stream = &far->getDefaultDevice().getComputeStream();
  EXPECT_TRUE(refuses("a stream or a device ordinal, but got both"));
  options.stream = nullptr;
  EXPECT_TRUE(refuses("cannot run on far:1"));
  options.deviceOrdinal = 0;
  EXPECT_TRUE(
      refuses("expected an allocator for far:0, but got one for 'cpu'"));
  options.allocator = nullptr;
  EXPECT_TRUE(refuses("argument 0 of 'test': expected a tensor on far:0, but "
                      "it is on device 2"));
  arguments = {put(before)};
  EXPECT_TRUE(refuses("on device 0 of another platform"));
  arguments = {std::shared_ptr<Tensor>()};
  EXPECT_TRUE(refuses("but got null"));
  arguments = {DeviceValue{getVectorShape(), {put(before), put(before)}}};
  EXPECT_TRUE(refuses("but got null"));
  arguments = {std::make_shared<const HostTensor>(
      HostTensor{getVectorShape(), nullptr})};
  EXPECT_TRUE(refuses("its buffer does not fit its shape"));
  arguments = {putOn(0, getVectorShape())};
  EXPECT_TRUE(executable->run(arguments, options).ok());
}

TEST_F(LaunchTest, L8AnExecutableRunsOnEquivalentDevices) {
  std::shared_ptr<Platform> far = createFarPlatform({"a", "b", "a"});
  auto executable = loadFar(far, describe(addOneFar, 1, 1));
  Device &twin = *far->getDevice(2).value();
  DeviceValue argument = upload(twin, makeLiteral(before)).value();
  Launch run = executable->run({argument}, {.deviceOrdinal = 2}).value();
  EXPECT_EQ(download(twin, {getVectorShape(), run.results}).value(),
            makeLiteral(after));
  EXPECT_TRUE(isInvalid(executable->run({argument}, {.deviceOrdinal = 1}),
                        "built for far:0 (a), and cannot run on far:1 (b)"));
  EXPECT_TRUE(fails(
      Executable::load(
          std::make_shared<TreadleExecutable>(describe(addOne, 1, 1)), far)
          .status(),
      StatusCode::kFailedPrecondition, "platform 'cpu'"));
}

TEST_F(LaunchTest, L9TheStreamOrTheOrdinalChoosesTheDevice) {
  auto executable = load(describe(addOne, 1, 1)).value();
  auto runOn = [&](int ordinal, const RunOptions &options) {
    return executable->run({put(before, ordinal)}, options)
        ->results[0]
        ->getStorage()
        ->deviceOrdinal;
  };
  EXPECT_EQ(runOn(3, {&getDevice(3).getTransferStream()}), 3);
  EXPECT_EQ(runOn(2, {.deviceOrdinal = 2}), 2);
  EXPECT_EQ(runOn(0, {}), 0);
}

TEST_F(LaunchTest, L9ThePoolReusesStreamsAndDiscardsFailedOnes) {
  std::shared_ptr<Platform> far = createFarPlatform({"a"});
  Device &owner = far->getDefaultDevice();
  Device::BorrowedStream first = owner.borrowStream();
  EXPECT_EQ(first.get(), &owner.getComputeStream());
  StreamId second = owner.borrowStream()->getId();
  EXPECT_NE(second, first->getId());
  EXPECT_EQ(owner.borrowStream()->getId(), second);
  breakStream(*owner.borrowStream());
  breakStream(*first);
  first.reset();
  EXPECT_TRUE(owner.borrowStream()->getStatus().ok());
  EXPECT_GT(owner.borrowStream()->getId(), second);
}

TEST_F(LaunchTest, L10RunWaitsForTheStreamUnlessValidationFails) {
  auto executable =
      load(describeAliased(addOne, 1, /*isRequired=*/true)).value();
  for (Ownership ownership : {Ownership::Donate, Ownership::Borrow}) {
    std::shared_ptr<Event> gate = hold(compute);
    EXPECT_TRUE(isInvalid(executable->run({}, {&compute}), "wrong number"));
    Event returned;
    std::jthread caller([&] {
      returned.complete(
          executable->run({{put(before), ownership}}, {&compute}).status());
    });
    EXPECT_TRUE(staysPending(returned));
    gate->complete(absl::OkStatus());
    EXPECT_EQ(returned.wait().ok(), ownership == Ownership::Donate);
  }
  EXPECT_TRUE(fails(load(describe([](TreadleContext *) { return 7; }, 0, 1))
                        .value()
                        ->run({})
                        .status(),
                    StatusCode::kInternal, "status 7"));
  EXPECT_EQ(getStatistics().bytesInUse, 0U);
}

TEST_F(LaunchTest, L10TheEnqueueErrorOutranksTheWaitError) {
  std::shared_ptr<Platform> far = createFarPlatform({"a"});
  auto executable =
      loadFar(far, describeAliased(addOneFar, 1, /*isRequired=*/true));
  for (Ownership ownership : {Ownership::Donate, Ownership::Borrow}) {
    std::unique_ptr<Stream> stream = far->getDefaultDevice().createStream();
    DeviceValue value =
        upload(far->getDefaultDevice(), makeLiteral(before)).value();
    // The stream breaks only once the call has been validated and waits on it.
    std::shared_ptr<Event> gate = hold(*stream);
    stream->enqueue([&](Event &) {
      breakStream(*stream);
      return absl::OkStatus();
    });
    Event returned;
    std::jthread caller([&] {
      returned.complete(
          executable->run({{value, ownership}}, {stream.get()}).status());
    });
    for (int i = 0; i < 10; ++i)
      EXPECT_TRUE(staysPending(returned));
    gate->complete(absl::OkStatus());
    EXPECT_TRUE(ownership == Ownership::Donate
                    ? fails(returned.wait(), StatusCode::kInternal, "bus error")
                    : fails(returned.wait(), StatusCode::kInvalidArgument,
                            "must be donated"));
  }
}

TEST_F(LaunchTest, L11RunAsyncReturnsAtOnceAndRetainsWhatItUses) {
  std::shared_ptr<Event> gate = hold(compute);
  Launch run =
      load(describe(addOne, 1, 1)).value()->runAsync({put(before)}).value();
  EXPECT_TRUE(staysPending(*run.results[0]->getDefinitionEvent()));
  gate->complete(absl::OkStatus());
  EXPECT_EQ(get(run.results[0]), after);
}

TEST_F(LaunchTest, AnExecutableOutlivesItsPlatform) {
  auto executable = load(describe(addOne, 1, 1)).value();
  std::shared_ptr<Tensor> tensor = put(before);
  platform.reset();
  EXPECT_TRUE(fails(executable->run({tensor}).status(),
                    StatusCode::kFailedPrecondition, "destroyed"));
}

TEST_F(LaunchTest, L16ReplicasRunTogether) {
  static std::atomic<int> arrived;
  TreadleExecutable descriptor = describe(
      [](TreadleContext *context) {
        for (++arrived; arrived < 4;)
          std::this_thread::yield();
        return addOne(context);
      },
      1, 1);
  descriptor.estimatedCycles = 1;
  descriptor.replicas = 4;
  std::vector<std::vector<Argument>> arguments;
  for (int replica = 0; replica < 4; ++replica)
    arguments.push_back({put(Floats(length, replica), replica)});
  auto runs =
      load(descriptor)
          .value()
          ->runOnDevices(Placer().assignDevices(4, 1, 4).value(), arguments)
          .value();
  for (int replica = 0; replica < 4; ++replica)
    EXPECT_EQ(get(runs[replica].results[0]), Floats(length, replica + 1));
}

TEST_F(LaunchTest, L16AFailedReplicaCancelsItsPeers) {
  Entry entry = [](TreadleContext *context) {
    return *static_cast<float *>(context->arguments[0]) == 0
               ? 7
               : loopForever(context);
  };
  TreadleExecutable descriptor = describe(entry, 1, 1);
  descriptor.replicas = 3;
  auto executable = load(descriptor).value();
  DeviceAssignment assignment = Placer().assignDevices(3, 1, 4).value();
  std::vector<std::vector<Argument>> arguments = {
      {{put(before, 0), Ownership::Donate}},
      {put({0, 0, 0, 0}, 1)},
      {put(before, 3)}};
  EXPECT_TRUE(isInvalid(executable->runOnDevices(assignment, arguments),
                        "replica 2: argument 0"));
  EXPECT_FALSE(arguments[0][0].tensor->getDeviceTensor()->isReleased());
  ASSERT_TRUE(assignment.setDevice(2, 0, 3).ok());
  std::vector<Launch> runs =
      executable->runOnDevices(assignment, arguments).value();
  for (const Launch &run : runs)
    EXPECT_TRUE(fails(run.done->wait(), StatusCode::kInternal, "status 7"));
}

/// Counts its blocks, and fails one chosen allocation.
struct CountingAllocator final : Allocator {
  absl::StatusOr<MemoryBlock> allocate(size_t size) override {
    if (allocations++ == failing)
      return absl::ResourceExhaustedError("injected");
    ++live;
    return host.allocate(size);
  }
  void deallocate(MemoryBlock block) override {
    --live;
    host.deallocate(block);
  }

  HostAllocator host;
  std::atomic<int> allocations = 0;
  std::atomic<int> live = 0;
  int failing = -1;
};

TEST_F(LaunchTest, L17LiteralsMakeAnExactRoundTripAndWaitForTheirWriter) {
  Literal literal = Literal::create(Shape::tuple(
      {Shape::array(TreadleU8, {3, 5})->withLayout({0, 1}).value(),
       Shape::tuple({}),
       Shape::tuple({Shape::token(), Shape::array(TreadleF64, {}).value()})}));
  for (std::vector<std::byte> &leaf : literal.leaves)
    std::ranges::generate(leaf,
                          [next = 240]() mutable { return std::byte(++next); });
  auto allocator = std::make_shared<CountingAllocator>();
  DeviceValue value = upload(device, literal, allocator).value();
  EXPECT_EQ(allocator->live, 3);
  EXPECT_EQ(download(device, value).value(), literal);
  std::shared_ptr<Platform> far = createFarPlatform({"a"});
  Device &distant = far->getDefaultDevice();
  EXPECT_EQ(download(distant, upload(distant, literal).value()).value(),
            literal);
  literal.leaves[2].pop_back();
  EXPECT_TRUE(isInvalid(upload(device, literal), "leaf 2: expected 8 bytes"));

  std::shared_ptr<Event> gate = hold(compute);
  Launch run = increment(put(before));
  std::jthread opener([&] {
    EXPECT_TRUE(staysPending(*run.done));
    gate->complete(absl::OkStatus());
  });
  EXPECT_EQ(download(device, {getVectorShape(), run.results}).value(),
            makeLiteral(after));
}

TEST_F(LaunchTest, TensorsAreCopiedBetweenPlatforms) {
  std::shared_ptr<Platform> far = createFarPlatform({"a", "a"});
  Stream &first = far->getDevice(0).value()->getTransferStream();
  Stream &second = far->getDevice(1).value()->getTransferStream();
  auto there = std::make_shared<Tensor>(getVectorShape());
  auto further = std::make_shared<Tensor>(getVectorShape());
  std::shared_ptr<Tensor> back = put({0, 0, 0, 0});
  ASSERT_TRUE(copy(first, increment(put(before)).results[0], *there).ok());
  ASSERT_TRUE(copy(second, there, *further).ok());
  EXPECT_TRUE(fails(copy(transfer, further, *back),
                    StatusCode::kInvalidArgument, "another platform"));
  ASSERT_TRUE(copy(second, further, *back).ok());
  EXPECT_EQ(get(back), after);
}

TEST_F(LaunchTest, ACallOnHostMemoryIsStagedForOtherDevices) {
  ASSERT_TRUE(registerCall("test.negate", [](const CallSite &) {
                return [](const CallFrame &frame) {
                  frame.parallelFor(length, 1, [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i)
                      frame.getResult<float>(0)[i] =
                          -frame.getOperand<float>(0)[i];
                  });
                  return absl::OkStatus();
                };
              }).ok());
  std::shared_ptr<Platform> far = createFarPlatform({"a"});
  Device &distant = far->getDefaultDevice();
  Launch run = loadFar(far, describeCall("test.negate", 1, 1))
                   ->run({upload(distant, makeLiteral(before)).value()})
                   .value();
  EXPECT_EQ(download(distant, {getVectorShape(), run.results}).value(),
            makeLiteral({-1, -2, -3, -4}));
}

TEST_F(LaunchTest, FailingEachAllocationInTurnLeaksNothing) {
  TreadleExecutable descriptor = describeAliased(addOne, 2);
  descriptor.numResults = 2;
  descriptor.arenaBytes = 1000;
  auto executable = load(descriptor).value();
  auto allocator = std::make_shared<CountingAllocator>();
  auto attempt = [&]() -> absl::StatusOr<Literal> {
    allocator->allocations = 0;
    absl::StatusOr<DeviceValue> value =
        upload(device, makeLiteral(before), allocator);
    if (!value.ok())
      return value.status();
    RunOptions options{.allocator = allocator};
    Launch first = executable->runAsync({*value, *value}, options).value();
    Launch second =
        executable
            ->runAsync({{first.results[0], Ownership::Donate}, *value}, options)
            .value();
    return download(device, {getVectorShape(), {second.results[0]}});
  };
  ASSERT_TRUE(attempt().ok());
  // The argument; two results and an arena; one result and an arena.
  ASSERT_EQ(allocator->allocations, 6);
  for (int failing = 0; failing < 6; ++failing) {
    allocator->failing = failing;
    EXPECT_TRUE(
        fails(attempt().status(), StatusCode::kResourceExhausted, "injected"));
    EXPECT_EQ(allocator->live, 0);
    allocator->failing = -1;
    EXPECT_EQ(attempt().value(), makeLiteral({3, 4, 5, 6}));
  }
}

TEST(MemoryTest, AWarmRunAllocatesOnlyItsResults) {
  auto source = std::make_shared<CountingAllocator>();
  auto platform =
      Platform::create("cpu", {.cpuDevices = 1,
                               .createAllocator = [&](int) { return source; }})
          .value();
  auto descriptor = std::make_shared<TreadleExecutable>(describe(addOne, 1, 2));
  descriptor->arenaBytes = descriptor->scratchBytes = 1 << 20;
  auto executable = Executable::load(descriptor, platform).value();
  DeviceValue argument =
      upload(platform->getDefaultDevice(), makeLiteral(before)).value();
  std::vector<Launch> kept = {executable->run({argument}).value()};
  int cold = source->allocations;
  for (int run = 1; run <= 10; ++run) {
    kept.push_back(executable->run({argument}).value());
    EXPECT_EQ(source->allocations, cold + 2 * run);
  }
}

TEST_F(LaunchTest, MemoryIsFlatOverManyLaunches) {
  TreadleExecutable small = describe(addOne, 2, 1);
  small.estimatedCycles = 1;
  std::shared_ptr<const Executable> executables[] = {
      load(small).value(), load(describe(addOne, 2, 1)).value()};
  std::shared_ptr<Tensor> constant = put(before);
  std::shared_ptr<Tensor> value = put({0, 0, 0, 0});
  auto measureAfter = [&](int launches) {
    for (int i = 0; i < launches; ++i) {
      Stream &stream = i % 100 < 90 ? compute : transfer;
      stream.throttle(32);
      value = executables[i % 50 == 0]
                  ->runAsync({value, constant}, {&stream})
                  ->results[0];
    }
    EXPECT_TRUE(device.synchronize().ok());
    return std::pair(getStatistics().bytesInUse + getStatistics().bytesCached,
                     mallinfo2().uordblks);
  };
  auto [deviceBytes, heapBytes] = measureAfter(1000);
  auto [laterDeviceBytes, laterHeapBytes] = measureAfter(100'000);
  EXPECT_EQ(get(value), Floats(length, 101'000));
  EXPECT_LE(laterDeviceBytes, deviceBytes + 1024);
  // A leak of one byte a launch would show.
  EXPECT_LT(laterHeapBytes, heapBytes + 100'000);
}

} // namespace
