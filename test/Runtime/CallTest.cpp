//===- CallTest.cpp - External calls and feeds ----------------------------===//
//
// A test's name begins with the label of the guarantee that it checks.
//
//===----------------------------------------------------------------------===//

#include "Fixture.h"

#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

using namespace std::chrono_literals;
using CallTest = DeviceTest;
using FeedTest = DeviceTest;

void define(const char *target, const CallHandler &handler) {
  ASSERT_TRUE(
      registerCall(target, [=](const CallSite &) { return handler; }).ok());
}

TEST_F(CallTest, IsBoundWhenTheExecutableIsLoaded) {
  TreadleExecutable descriptor = describeCall("test.scale", 1, 1, "3");
  EXPECT_TRUE(fails(load(descriptor).status(), StatusCode::kNotFound,
                    "model.py:12:8: 'test.scale': no such function"));
  static int bindings = 0;
  CallBinder binder = [](const CallSite &site) -> absl::StatusOr<CallHandler> {
    ++bindings;
    if (site.config.empty())
      return absl::InvalidArgumentError("no factor");
    EXPECT_EQ(site.operands, std::vector{getVectorShape()});
    return [factor = std::stof(site.config)](const CallFrame &frame) {
      for (int64_t i = 0; i < length; ++i)
        frame.getResult<float>(0)[i] = factor * frame.getOperand<float>(0)[i];
      return absl::OkStatus();
    };
  };
  ASSERT_TRUE(registerCall("test.scale", binder).ok());
  EXPECT_TRUE(
      fails(registerCall("test.scale", binder), StatusCode::kAlreadyExists));
  auto executable = load(descriptor).value();
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(get(executable->run({put({1, 2, 3, 4})})->results[0]),
              (Floats{3, 6, 9, 12}));
  EXPECT_EQ(bindings, 1);
  EXPECT_TRUE(fails(load(describeCall("test.scale", 1, 1)).status(),
                    StatusCode::kInvalidArgument, "'test.scale': no factor"));
}

TEST_F(CallTest, RefusesAMalformedAttribute) {
  const int64_t word = 0;
  for (TreadleCallAttribute attribute :
       {TreadleCallAttribute{nullptr, TreadleScalarAttribute, TreadleI64, 1,
                             &word},
        {"a", 0, TreadleI64, 1, &word},
        {"a", TreadleScalarAttribute, 99, 1, &word},
        {"a", TreadleScalarAttribute, TreadleI64, 0, &word},
        {"a", TreadleArrayAttribute, TreadleI64, -1, &word},
        {"a", TreadleArrayAttribute, TreadleI64, 1, nullptr}}) {
    TreadleExecutable descriptor = describeCall("treadle.dce_sink", 0, 0);
    TreadleExternalCall call = descriptor.calls[0];
    call.attributes = &attribute;
    descriptor.calls = &call;
    EXPECT_TRUE(fails(load(descriptor).status(), StatusCode::kInvalidArgument,
                      "malformed executable"));
  }
}

TEST_F(CallTest, AFailureStopsTheRunWithItsMessage) {
  static int calls = 0;
  define("test.fail", [](const CallFrame &) {
    ++calls;
    return absl::OutOfRangeError("singular");
  });
  TreadleExecutable descriptor = describeCall("test.fail", 0, 0);
  descriptor.entry = [](TreadleContext *context) -> int32_t {
    context->call(context, 0, nullptr);
    EXPECT_NE(*context->cancelled, 0);
    context->call(context, 0, nullptr);
    context->parallelFor(
        context, [](void *const *, int64_t, int64_t, void *) { ADD_FAILURE(); },
        nullptr, 1, 1);
    return TreadleRunOk;
  };
  EXPECT_TRUE(fails(launch(descriptor, {}).done->wait(),
                    StatusCode::kOutOfRange,
                    "model.py:12:8: 'test.fail': singular"));
  EXPECT_EQ(calls, 1);

  define("test.throw", [](const CallFrame &) -> absl::Status {
    throw std::runtime_error("oops");
  });
  EXPECT_TRUE(fails(launch(describeCall("test.throw", 0, 0), {}).done->wait(),
                    StatusCode::kUnknown, "oops"));
  struct Unrelated {};
  define("test.throw_other",
         [](const CallFrame &) -> absl::Status { throw Unrelated(); });
  EXPECT_TRUE(
      fails(launch(describeCall("test.throw_other", 0, 0), {}).done->wait(),
            StatusCode::kUnknown, "threw an exception"));
}

TEST_F(CallTest, UsesThePoolAndKeepsDenormals) {
  define("test.parallel", [](const CallFrame &frame) {
    std::atomic<int> arrived = 0;
    frame.parallelFor(3, 1, [&](int64_t, int64_t) {
      volatile float denormal = std::numeric_limits<float>::denorm_min();
      EXPECT_NE(denormal * 0x1p100F, 0);
      // No thread returns before all three have a unit.
      for (++arrived; arrived < 3;)
        std::this_thread::yield();
    });
    return absl::OkStatus();
  });
  EXPECT_TRUE(
      launch(describeCall("test.parallel", 0, 0), {}).done->wait().ok());
}

TEST_F(CallTest, ChannelsReachTheHostOfTheRun) {
  struct Echo final : HostChannels {
    absl::Status send(int64_t channel, const CallFrame &frame) override {
      value = frame.getOperand<float>(0)[3] + channel;
      return absl::OkStatus();
    }
    absl::Status receive(int64_t channel, const CallFrame &frame) override {
      std::fill_n(frame.getResult<float>(0), length, value + channel);
      return absl::OkStatus();
    }
    float value = 0;
  };
  RunOptions options{.channels = std::make_shared<Echo>()};
  auto receive = load(describeCall("treadle.receive", 0, 1, "200")).value();
  ASSERT_TRUE(load(describeCall("treadle.send", 1, 0, "10"))
                  .value()
                  ->run({put({1, 2, 3, 4})}, options)
                  .ok());
  EXPECT_EQ(get(receive->run({}, options)->results[0]), Floats(length, 214));
  EXPECT_TRUE(fails(receive->run({}).status(), StatusCode::kFailedPrecondition,
                    "channel 200"));
}

Literal makePair(const Floats &first, const Floats &second) {
  return {Shape::tuple({getVectorShape(), Shape::tuple({getVectorShape()})}),
          {makeLiteral(first).leaves[0], makeLiteral(second).leaves[0]}};
}

TEST_F(FeedTest, L19InfeedsAreTakenInOrderWhenTheyCome) {
  TreadleExecutable infeed = describeCall("treadle.infeed", 0, 2);
  for (float first : {1, 3})
    ASSERT_TRUE(transferToInfeed(device, makePair(Floats(length, first),
                                                  Floats(length, first + 1)))
                    .ok());
  ASSERT_TRUE(
      transferToInfeed(getDevice(1), makePair(Floats(length), Floats(length)))
          .ok());
  for (float first : {1, 3}) {
    Launch run = launch(infeed, {});
    EXPECT_EQ(get(run.results[0]), Floats(length, first));
    EXPECT_EQ(get(run.results[1]), Floats(length, first + 1));
  }
  Launch waiting = launch(infeed, {});
  EXPECT_TRUE(staysPending(*waiting.done));
  ASSERT_TRUE(
      transferToInfeed(device, makePair(Floats(length, 5), Floats(length, 6)))
          .ok());
  EXPECT_EQ(get(waiting.results[1]), Floats(length, 6));
}

TEST_F(FeedTest, L19EachSideOfAnOutfeedWaitsForTheOther) {
  TreadleExecutable outfeed = describeCall("treadle.outfeed", 1, 0);
  Launch first = launch(outfeed, {put(Floats(length, 1))});
  Launch second = launch(outfeed, {put(Floats(length, 2))});
  EXPECT_TRUE(staysPending(*first.done));
  for (float value : {1, 2})
    EXPECT_EQ(transferFromOutfeed(device, getVectorShape()).value(),
              makeLiteral(Floats(length, value)));
  EXPECT_TRUE(second.done->wait().ok());

  Event taken;
  std::jthread host([&] {
    taken.complete(transferFromOutfeed(device, getVectorShape()).status());
  });
  EXPECT_TRUE(staysPending(taken));
  launch(outfeed, {put(Floats(length, 3))});
  EXPECT_TRUE(taken.wait().ok());
}

TEST_F(FeedTest, L20TypesAndShapesAreChecked) {
  Shape integers = Shape::array(TreadleI32, {length}).value();
  for (const Shape &wrong :
       {integers, Shape::array(TreadleF32, {2, 2}).value()}) {
    ASSERT_TRUE(transferToInfeed(device, Literal::create(wrong)).ok());
    EXPECT_TRUE(
        fails(launch(describeCall("treadle.infeed", 0, 1), {}).done->wait(),
              StatusCode::kInvalidArgument,
              "expected f32[4], but the host fed " + wrong.toString()));
  }
  Launch run =
      launch(describeCall("treadle.outfeed", 1, 0), {put({1, 2, 3, 4})});
  EXPECT_TRUE(fails(transferFromOutfeed(device, integers).status(),
                    StatusCode::kInvalidArgument,
                    "outfeed of i32[4], but the next is f32[4]"));
  EXPECT_EQ(transferFromOutfeed(device, getVectorShape()).value(),
            makeLiteral({1, 2, 3, 4}));

  ASSERT_TRUE(transferToInfeed(device, Literal::create(Shape::tuple({}))).ok());
  EXPECT_TRUE(
      launch(describeCall("treadle.infeed", 0, 0), {}).done->wait().ok());
}

TEST_F(FeedTest, L20WaitsEndOnATimeoutOrACancellation) {
  for (const TreadleExecutable &descriptor :
       {describeCall("treadle.infeed", 0, 1),
        describeCall("treadle.outfeed", 0, 0)}) {
    EXPECT_TRUE(
        fails(load(descriptor).value()->run({}, {.feedTimeout = 5ms}).status(),
              StatusCode::kDeadlineExceeded, "waited 5 ms for the host"));
    Launch run = launch(descriptor, {});
    EXPECT_TRUE(staysPending(*run.done));
    run.done->cancel();
    EXPECT_TRUE(fails(run.done->wait(), StatusCode::kCancelled));
  }
  EXPECT_TRUE(
      fails(transferFromOutfeed(device, Shape::tuple({}), {5ms}).status(),
            StatusCode::kDeadlineExceeded, "an outfeed"));
  Event stop;
  std::jthread canceller([&] {
    EXPECT_TRUE(staysPending(stop));
    stop.cancel();
  });
  EXPECT_TRUE(fails(
      transferFromOutfeed(device, Shape::tuple({}), {.cancellation = &stop})
          .status(),
      StatusCode::kCancelled));
}

TEST_F(FeedTest, L20QueuesBelongToTheirPlatform) {
  std::shared_ptr<Platform> other = Platform::create("cpu").value();
  ASSERT_TRUE(
      transferToInfeed(other->getDefaultDevice(), makeLiteral({1, 2, 3, 4}))
          .ok());
  Launch run = launch(describeCall("treadle.infeed", 0, 1), {});
  EXPECT_TRUE(staysPending(*run.done));
  platform.reset();
  EXPECT_TRUE(fails(run.done->poll(), StatusCode::kCancelled));
}

} // namespace
