//===- Fixture.cpp - A device, and executables written by hand ------------===//

#include "Fixture.h"

#include "treadle/Runtime/Transfer.h"

#include "absl/strings/match.h"

#include <cstring>
#include <deque>
#include <span>
#include <thread>

namespace treadle::test {

TreadleExecutable describe(Entry entry, int arguments, int results) {
  static constexpr TreadleTensorType types[] = {
      {TreadleF32, 1, &length, nullptr}, {TreadleF32, 1, &length, nullptr}};
  return {.abiVersion = TREADLE_LATEST_ABI_VERSION,
          .name = "test",
          .location = "",
          .platform = "cpu",
          .targetCpu = "x86-64",
          .targetFeatures = "+sse2",
          .numArguments = arguments,
          .argumentTypes = types,
          .numResults = results,
          .resultTypes = types,
          .argumentNesting = "",
          .resultNesting = "",
          .numAliases = 0,
          .aliases = nullptr,
          .numCalls = 0,
          .calls = nullptr,
          .replicas = 1,
          .partitions = 1,
          .partition = -1,
          .argumentShards = nullptr,
          .resultShards = nullptr,
          .arenaBytes = 0,
          .scratchBytes = 0,
          .estimatedCycles = INT64_MAX,
          .entry = entry,
          .numKernelSites = 0,
          .kernelSites = nullptr,
          .kernelText = "",
          .deviceAssignment = nullptr,
          .numScratchNeeds = 0,
          .scratchNeeds = nullptr,
          .argumentNames = nullptr,
          .resultMemoryKinds = nullptr,
          .resultNames = nullptr,
          .leastArgumentTypes = nullptr,
          .leastResultTypes = nullptr,
          .equalSizes = nullptr,
          .numWeights = 0,
          .weights = nullptr};
}

TreadleExecutable describeAliased(Entry entry, int arguments, bool isRequired) {
  static constexpr TreadleAlias aliases[] = {{0, 0, false}, {0, 0, true}};
  TreadleExecutable descriptor = describe(entry, arguments, 1);
  descriptor.numAliases = 1;
  descriptor.aliases = &aliases[isRequired];
  return descriptor;
}

TreadleExecutable describeCall(const char *target, int arguments, int results,
                               const char *config) {
  static std::deque<TreadleExternalCall> calls;
  static std::deque<TreadleCallAttribute> configs;
  configs.push_back({"config", TreadleStringAttribute, TreadleU8,
                     static_cast<int64_t>(std::strlen(config)), config});
  Entry entry = [](TreadleContext *context) -> int32_t {
    // The runtime keeps the results right after the arguments.
    context->call(context, 0, context->arguments);
    return TreadleRunOk;
  };
  TreadleExecutable descriptor = describe(entry, arguments, results);
  descriptor.numCalls = 1;
  descriptor.calls = &calls.emplace_back(TreadleExternalCall{
      target, "model.py:12:8", 1, &configs.back(), arguments,
      descriptor.argumentTypes, results, descriptor.resultTypes});
  return descriptor;
}

Literal makeLiteral(const Floats &values) {
  auto bytes = std::as_bytes(std::span(values));
  return {getVectorShape(values.size()), {{bytes.begin(), bytes.end()}}};
}

int32_t addOne(TreadleContext *context) {
  for (int64_t i = 0; i < length; ++i)
    static_cast<float *>(context->results[0])[i] =
        static_cast<float *>(context->arguments[0])[i] + 1;
  return TreadleRunOk;
}

std::atomic<bool> endlessLoopIsRunning = false;

int32_t loopForever(TreadleContext *context) {
  endlessLoopIsRunning = true;
  while (!__atomic_load_n(context->cancelled, __ATOMIC_RELAXED))
    std::this_thread::yield();
  endlessLoopIsRunning = false;
  return TreadleRunCancelled;
}

std::shared_ptr<Event> hold(Stream &stream) {
  auto gate = std::make_shared<Event>();
  stream.waitFor(gate);
  return gate;
}

void drain(Stream &stream) {
  EXPECT_TRUE(stream.enqueue([](const Event &) { return absl::OkStatus(); })
                  ->wait()
                  .ok());
}

bool staysPending(const Event &event) {
  return !event.waitFor(std::chrono::milliseconds(30));
}

testing::AssertionResult fails(const absl::Status &status,
                               absl::StatusCode code, absl::string_view text) {
  if (status.code() == code && absl::StrContains(status.message(), text))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the status is " << status;
}

absl::StatusOr<std::shared_ptr<const Executable>>
DeviceTest::load(const TreadleExecutable &descriptor) {
  return Executable::load(std::make_shared<TreadleExecutable>(descriptor),
                          platform);
}

Launch DeviceTest::launch(const TreadleExecutable &descriptor,
                          absl::Span<const Argument> arguments,
                          Stream *stream) {
  return load(descriptor).value()->runAsync(arguments, {stream}).value();
}

Launch DeviceTest::increment(const TensorHandle &argument, Stream *stream) {
  return launch(describe(addOne, 1, 1), {argument}, stream);
}

std::shared_ptr<Tensor> DeviceTest::put(const Floats &values, int ordinal) {
  return upload(getDevice(ordinal), getVectorShape(values.size()),
                values.data())
      .value();
}

Floats DeviceTest::get(const TensorHandle &tensor) {
  Floats values(tensor.getShape().getDimensions()[0]);
  std::unique_ptr<Stream> stream = platform->getDefaultDevice().createStream();
  EXPECT_EQ(download(*stream, tensor, values.data()).value()->wait(),
            absl::OkStatus());
  return values;
}

} // namespace treadle::test

/// A status is released inside Debian's Abseil, where ThreadSanitizer cannot
/// see the count go down.
// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer fixes the name.
extern "C" const char *__tsan_default_suppressions() {
  return "race:absl::*::Status::Unref\n";
}
