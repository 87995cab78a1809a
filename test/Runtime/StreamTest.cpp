//===- StreamTest.cpp - Streams, events and transfers ---------------------===//

#include "Fixture.h"
#include "treadle/Runtime/Transfer.h"

#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

using StreamTest = DeviceTest;
using TransferTest = DeviceTest;

TEST(EventTest, CompletesOnceAndCallsBackEarlyOrLate) {
  Event event;
  std::vector<absl::Status> seen;
  auto note = [&](const absl::Status &status) { seen.push_back(status); };
  event.onReady(note);
  EXPECT_TRUE(seen.empty());
  EXPECT_TRUE(event.poll().ok());

  absl::Status failure = absl::DataLossError("lost");
  event.complete(failure);
  event.complete(absl::OkStatus());
  event.onReady(note);
  EXPECT_EQ(seen, (std::vector{failure, failure}));
  EXPECT_EQ(event.wait(), failure);
}

TEST(EventTest, WaitsOutTheLongestTimeout) {
  Event event;
  std::jthread completer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    event.complete(absl::OkStatus());
  });
  EXPECT_TRUE(event.waitFor(std::chrono::nanoseconds::max()));
}

TEST_F(StreamTest, RunsWorkInOrderWhateverItsSize) {
  std::vector<int> order;
  for (int i = 0; i < 1000; ++i)
    compute.enqueue(
        [&order, i](const Event &) {
          order.push_back(i);
          return absl::OkStatus();
        },
        i % 100 == 50 ? INT64_MAX : 1);
  drain(compute);
  EXPECT_EQ(order.size(), 1000U);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_F(StreamTest, ThrottleBlocksWhileTheQueueIsFull) {
  std::shared_ptr<Event> gate = hold(compute);
  compute.throttle(2);
  Event passed;
  std::jthread caller([&] {
    compute.throttle(1);
    passed.complete(absl::OkStatus());
  });
  EXPECT_TRUE(staysPending(passed));
  gate->complete(absl::OkStatus());
  EXPECT_TRUE(passed.wait().ok());
}

TEST(PlatformTest, RefusesUnknownNamesAndDevices) {
  EXPECT_TRUE(fails(Platform::create("abacus").status(), StatusCode::kNotFound,
                    "'abacus'"));
  std::shared_ptr<Platform> platform =
      Platform::create("cpu", {.cpuDevices = 1}).value();
  for (int ordinal : {-1, 1})
    EXPECT_TRUE(fails(platform->getDevice(ordinal).status(),
                      StatusCode::kInvalidArgument, "no device"));
}

TEST(PlatformTest, RefusesANullDeviceAndNoThreads) {
  Platform::Devices devices;
  devices.emplace_back(std::unique_ptr<Device>());
  EXPECT_TRUE(
      isInvalid(Platform::create("own", std::move(devices), 1), "entry 0"));
  EXPECT_TRUE(
      isInvalid(Platform::create("own", Platform::Devices(), 0), "one thread"));
}

TEST_F(TransferTest, HonoursStrides) {
  Shape shape = Shape::array(TreadleF32, {2, 3}).value();
  Floats host = {0, 1, 2, 3, 4, 5, 6, 7};
  auto roundTrip = [&](int start, const Strides &up, const Strides &down) {
    Floats result(6);
    std::shared_ptr<Tensor> tensor =
        upload(device, shape, &host[start], up).value();
    EXPECT_TRUE(
        download(transfer, tensor, result.data(), down).value()->wait().ok());
    return result;
  };
  EXPECT_EQ(roundTrip(0, {4, 8}, {}), (Floats{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(roundTrip(0, {16, 4}, {}), (Floats{0, 1, 2, 4, 5, 6}));
  EXPECT_EQ(roundTrip(2, {0, -4}, {}), (Floats{2, 1, 0, 2, 1, 0}));
  EXPECT_EQ(roundTrip(0, {}, shape.getStrides({0, 1}).value()),
            (Floats{0, 3, 1, 4, 2, 5}));
}

TEST_F(TransferTest, RefusesWhatDoesNotFit) {
  Floats host(length);
  EXPECT_TRUE(
      fails(upload(device, getVectorShape(), host.data(), {4, 4}).status(),
            StatusCode::kInvalidArgument,
            "expected 1 strides for f32[4], but got 2"));
  EXPECT_TRUE(fails(copy(transfer, put({1, 2}), *put(host)),
                    StatusCode::kInvalidArgument, "f32[2] into f32[4]"));
  EXPECT_TRUE(fails(getVectorShape().getStrides({1}).status(),
                    StatusCode::kInvalidArgument, "{1}"));
}

TEST_F(TransferTest, RefusesATensorWhoseBufferDoesNotFit) {
  Shape shape = getVectorShape();
  Storage tooSmall = put({1, 2})->getStorage().value();
  tooSmall.shape = shape;
  Storage missing = tooSmall;
  missing.buffers.clear();
  const TensorHandle sources[] = {
      std::make_shared<Tensor>(tooSmall), std::make_shared<Tensor>(missing),
      std::make_shared<const HostTensor>(
          HostTensor{shape, tooSmall.buffers[0]}),
      std::make_shared<const HostTensor>(HostTensor{shape, nullptr})};
  Floats host(length);
  for (const TensorHandle &source : sources) {
    EXPECT_TRUE(isInvalid(download(transfer, source, host.data()), "not fit"));
    EXPECT_TRUE(fails(copy(transfer, source, *put(host)),
                      StatusCode::kInvalidArgument, "not fit"));
  }
}

} // namespace
