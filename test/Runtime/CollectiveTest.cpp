//===- CollectiveTest.cpp - Devices that talk to each other ---------------===//

#include "Script.h"

#include <cmath>
#include <numeric>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using absl::StatusCode;

namespace {

/// Has more devices than threads.
class CollectiveTest : public testing::Test {
protected:
  template <typename T>
  using PerDevice = std::vector<std::vector<T>>;
  using Arguments = std::vector<std::vector<Argument>>;

  std::shared_ptr<const Executable> load(Script &script, int devices) {
    script.descriptor.replicas = devices;
    return Executable::load(script.finish(), platform).value();
  }
  Device &getDevice(int ordinal) { return **platform->getDevice(ordinal); }

  /// Every argument of a device gets the same values.
  template <typename T>
  Arguments put(const Executable &executable, const PerDevice<T> &values) {
    Arguments arguments(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      for (const Shape &shape : executable.getArgumentLeaves())
        arguments[i].emplace_back(
            upload(getDevice(i), shape, values[i].data()).value());
    return arguments;
  }
  std::vector<Launch> start(const Executable &executable,
                            const Arguments &arguments) {
    return executable
        .runOnDevices(*Placer().assignDevices(arguments.size(), 1, 8),
                      arguments)
        .value();
  }
  /// Gives each device's last result.
  template <typename T>
  PerDevice<T> run(Script &script, const PerDevice<T> &values) {
    auto executable = load(script, values.size());
    PerDevice<T> results;
    for (Launch &launch : start(*executable, put(*executable, values))) {
      EXPECT_EQ(launch.done->wait(), absl::OkStatus());
      const Tensor &last = *launch.results.back();
      auto *data = reinterpret_cast<T *>(*(*last.getBuffer())->materialize());
      results.emplace_back(data,
                           data + last.getShape().getByteSize() / sizeof(T));
    }
    return results;
  }
  template <typename T>
  std::vector<T> reduce(TreadleElementType type, const char *reduction,
                        const PerDevice<T> &values) {
    Shape shape = *Shape::array(
        type, {int64_t(values[0].size() * sizeof(T) / getElementBytes(type))});
    Groups all(1, std::vector<int64_t>(values.size()));
    std::iota(all[0].begin(), all[0].end(), 0);
    Script script({shape}, {shape});
    return run(script.add(TREADLE_ALL_REDUCE, all, reduction), values)[0];
  }
  void expectAllFail(Script &script, int devices, StatusCode code,
                     const char *text) {
    auto executable = load(script, devices);
    for (Launch &launch : start(
             *executable, put(*executable, PerDevice<float>(devices, before))))
      EXPECT_TRUE(fails(launch.done->wait(), code, text));
  }

  std::shared_ptr<Platform> platform =
      Platform::create("cpu", {.threads = 2, .cpuDevices = 8}).value();
  const Shape vector = getVectorShape();
};

TEST_F(CollectiveTest, EachMovesWhatItsDefinitionSays) {
  const Groups groups = {{6, 0, 3, 5}, {1, 7, 4, 2}};
  // Empty, done by one member, and shared between the members.
  for (int64_t run : {0, 3, 2051}) {
    PerDevice<int32_t> input(8, std::vector<int32_t>(4 * run));
    for (int device = 0; device < 8; ++device)
      std::iota(input[device].begin(), input[device].end(), device * 100'000);
    auto check = [&](const char *target, int64_t size, auto getExpected) {
      Shape in = *Shape::array(TreadleI32, {4 * run});
      Shape out = *Shape::array(TreadleI32, {size});
      Script script({in, in}, {out, out});
      PerDevice<int32_t> expected(8);
      for (const std::vector<int64_t> &group : groups)
        for (int rank = 0; rank < 4; ++rank)
          for (int64_t i = 0; i < size; ++i)
            expected[group[rank]].push_back(getExpected(
                [&](int from, int64_t at) { return input[group[from]][at]; },
                rank, i));
      EXPECT_EQ(this->run(script.add(target, groups, "add"), input), expected)
          << target << " with runs of " << run;
    };
    auto sum = [](auto read, int64_t i) {
      return read(0, i) + read(1, i) + read(2, i) + read(3, i);
    };
    check(TREADLE_ALL_REDUCE, 4 * run,
          [&](auto read, int, int64_t i) { return sum(read, i); });
    check(TREADLE_REDUCE_SCATTER, run, [&](auto read, int rank, int64_t i) {
      return sum(read, rank * run + i);
    });
    check(TREADLE_ALL_GATHER, 16 * run, [&](auto read, int, int64_t i) {
      return read(i / (4 * run), i % (4 * run));
    });
    check(TREADLE_ALL_TO_ALL, 4 * run, [&](auto read, int rank, int64_t i) {
      return read(i / run, rank * run + i % run);
    });
    check(TREADLE_COLLECTIVE_BROADCAST, 4 * run,
          [&](auto read, int, int64_t i) { return read(0, i); });
  }
}

TEST_F(CollectiveTest,
       ALargeAllReduceWorksInPlaceOnSeveralThreadsOfEachDevice) {
  platform = Platform::create("cpu", {.threads = 4, .cpuDevices = 8}).value();
  Shape shape = getVectorShape(100'003);
  Script script({shape}, {shape});
  static constexpr TreadleAlias alias{0, 0, false};
  script.descriptor.numAliases = 1;
  script.descriptor.aliases = &alias;
  PerDevice<float> input(2, Floats(100'003, 0.5F));
  std::iota(input[1].begin(), input[1].end(), 0.0F);
  Floats expected = input[1];
  std::iota(expected.begin(), expected.end(), 0.5F);
  EXPECT_EQ(run(script.add(TREADLE_ALL_REDUCE, {{0, 1}}, "add"), input),
            PerDevice<float>(2, expected));
}

TEST_F(CollectiveTest, ReductionsKeepTheirOrderAndTheirSpecialValues) {
  EXPECT_EQ(reduce<float>(TreadleF32, "add",
                          {{1e30F, 1}, {-1e30F, 1e30F}, {1, -1e30F}}),
            Floats({1, 0}));
  const PerDevice<float> edges = {{NAN, 1, 0.0F, -0.0F, 3},
                                  {1, NAN, -0.0F, 0.0F, 2}};
  for (bool isMaximum : {false, true}) {
    Floats got = reduce(TreadleF32, isMaximum ? "max" : "min", edges);
    EXPECT_TRUE(std::isnan(got[0]) && std::isnan(got[1]));
    EXPECT_EQ(std::signbit(got[2]), !isMaximum);
    EXPECT_EQ(std::signbit(got[3]), !isMaximum);
    EXPECT_EQ(got[4], isMaximum ? 3 : 2);
  }
  // 256 + 1 + 1 and 2048 + 1 + 1, where each step alone would be lost.
  using Halves = std::vector<uint16_t>;
  EXPECT_EQ(
      reduce<uint16_t>(TreadleBF16, "add", {{0x4380}, {0x3f80}, {0x3f80}}),
      Halves{0x4381});
  EXPECT_EQ(reduce<uint16_t>(TreadleF16, "add", {{0x6800}, {0x3c00}, {0x3c00}}),
            Halves{0x6801});
  EXPECT_EQ(reduce<uint16_t>(TreadleU16, "mul", {{65535}, {65535}}), Halves{1});
  EXPECT_EQ(reduce<uint16_t>(TreadleI16, "min", {{65535}, {2}}), Halves{65535});
  EXPECT_EQ(reduce<uint16_t>(TreadleU16, "min", {{65535}, {2}}), Halves{2});
  EXPECT_EQ(reduce<uint16_t>(TreadleU16, "xor", {{0x0ff0}, {0x00ff}}),
            Halves{0x0f0f});
  EXPECT_EQ(reduce<uint8_t>(TreadleBool, "add", {{1, 1, 0}, {1, 0, 0}}),
            std::vector<uint8_t>({1, 1, 0}));
  EXPECT_EQ(reduce<float>(TreadleC64, "add", {{1, 2}, {3, 5}}), Floats({4, 7}));
}

TEST_F(CollectiveTest, APermuteJoinsOnlyTheDevicesThatItConnects) {
  Shape one = getVectorShape(1);
  Script script({one}, {one});
  script.add(TREADLE_PERMUTE, {{0, 1}, {1, 2}, {3, 3}, {5, 6}, {6, 5}});
  script.body = [](TreadleContext *context, int member) {
    *static_cast<float *>(context->results[0]) = -1;
    if (member < 5)
      makeCall(context, 0);
  };
  EXPECT_EQ(run<float>(script, {{10}, {11}, {12}, {13}, {14}, {15}, {16}}),
            PerDevice<float>({{0}, {10}, {11}, {13}, {0}, {-1}, {-1}}));
}

TEST_F(CollectiveTest, SendsArriveInOrderAndWaitForNothing) {
  Shape one = getVectorShape(1);
  Script script({one}, {one});
  script.add(TREADLE_SEND_TO, {{0, 1}})
      .add(TREADLE_RECEIVE_FROM, {{0, 1}})
      .add(TREADLE_ALL_REDUCE, {{0, 1}}, "add");
  script.body = [](TreadleContext *context, int member) {
    float digit = 0;
    void *buffers[] = {&digit};
    while (member == 0 && ++digit < 4)
      context->call(context, 0, buffers);
    makeCall(context, 2);
    auto &number = *static_cast<float *>(context->results[0]);
    for (int i = 0; member == 1 && i < 3; ++i) {
      context->call(context, 1, buffers);
      number = number * 10 + digit;
    }
  };
  EXPECT_EQ(run<float>(script, {{4}, {5}}), PerDevice<float>({{9}, {9123}}));
}

TEST_F(CollectiveTest, OneDeviceIsAGroupToo) {
  Script script({vector}, {vector});
  auto executable = load(script.add(TREADLE_ALL_REDUCE, {{0}}, "add"), 1);
  Floats result(length);
  EXPECT_EQ(executable->call({before.data()}, {result.data()}),
            absl::OkStatus());
  EXPECT_EQ(result, before);
}

TEST_F(CollectiveTest, ABadCallIsRefusedWithItsPlace) {
  auto bind = [&](const char *target, const Groups &groups,
                  const char *reduction = "add") {
    Script script({vector}, {vector});
    return Executable::load(script.add(target, groups, reduction).finish(),
                            platform);
  };
  EXPECT_TRUE(isInvalid(
      bind(TREADLE_ALL_REDUCE, {{0, 1}, {1, 2}}),
      "model.py:12:8: 'treadle.all_reduce': the device 1 is listed twice"));
  EXPECT_TRUE(
      isInvalid(bind(TREADLE_PERMUTE, {{0, 1}, {2, 1}}), "listed twice"));
  EXPECT_TRUE(
      isInvalid(bind(TREADLE_PERMUTE, {{0, 1, 2}}), "pairs of devices"));
  EXPECT_TRUE(
      isInvalid(bind(TREADLE_ALL_REDUCE, {{0, 1}, {2}}), "equal groups"));
  EXPECT_TRUE(isInvalid(bind(TREADLE_ALL_REDUCE, {{-1}}), "equal groups"));
  EXPECT_TRUE(
      isInvalid(bind(TREADLE_ALL_GATHER, {{0, 1}}), "cannot make (f32[4])"));
  EXPECT_TRUE(isInvalid(bind(TREADLE_ALL_TO_ALL, {{0, 1, 2}}), "groups of 3"));
  EXPECT_TRUE(fails(bind(TREADLE_ALL_REDUCE, {{0}}, "xor").status(),
                    StatusCode::kUnimplemented, "of f32[4]"));

  Script beyond({vector}, {vector}), without({vector}, {vector});
  expectAllFail(beyond.add(TREADLE_PERMUTE, {{0, 2}}), 2,
                StatusCode::kInvalidArgument, "names device 2");
  expectAllFail(without.add(TREADLE_ALL_TO_ALL, {{0, 1}}), 3,
                StatusCode::kInvalidArgument,
                "device 2 is in none of its groups");
}

TEST_F(CollectiveTest, DevicesThatDisagreeFailAndDoNotHang) {
  Script script({vector}, {vector});
  script.add(TREADLE_ALL_REDUCE, {{0, 1, 2}}, "add")
      .add(TREADLE_ALL_REDUCE, {{0, 1, 2}}, "max")
      .add(TREADLE_RECEIVE_FROM, {{0, 1}});
  script.body = [](TreadleContext *context, int member) {
    makeCall(context, member == 1);
  };
  expectAllFail(script, 3, StatusCode::kFailedPrecondition,
                "a different collective");
  for (int call : {0, 2}) {
    script.body = [call](TreadleContext *context, int member) {
      if (member == 1)
        context->call(context, call, context->results - (call == 0));
    };
    expectAllFail(script, 3, StatusCode::kFailedPrecondition,
                  call == 0
                      ? "model.py:12:8: 'treadle.all_reduce': every device"
                      : "model.py:12:8: 'treadle.receive_from': every device");
  }
}

TEST_F(CollectiveTest, L16OneDeviceOfATeamCannotBeLaunchedAlone) {
  Script script({vector}, {vector});
  auto executable = load(script.add(TREADLE_PERMUTE, {{0, 1}}), 2);
  Arguments arguments = put(*executable, PerDevice<float>(1, before));
  EXPECT_TRUE(fails(executable->runAsync(arguments[0]).status(),
                    StatusCode::kFailedPrecondition, "launched together"));
  EXPECT_TRUE(isInvalid(
      executable->runOnDevices(*Placer().assignDevices(2, 1, 8), arguments),
      "for 2 devices, but got 1"));
  EXPECT_TRUE(isInvalid(
      executable->runOnDevices(*Placer().assignDevices(1, 1, 8), arguments),
      "an assignment for 2 replicas"));
}

TEST_F(CollectiveTest, L16ADeviceThatNeverBeginsFailsItsPeers) {
  Script script({vector}, {vector});
  auto executable = load(script.add(TREADLE_PERMUTE, {{0, 1}, {1, 2}}), 3);
  Arguments arguments = put(*executable, PerDevice<float>(3, before));
  auto definition = std::make_shared<Event>();
  arguments[1][0].tensor->getDeviceTensor()->resetDefinitionEvent(
      definition, getDevice(1).getTransferStream());
  std::vector<Launch> launches = start(*executable, arguments);
  EXPECT_TRUE(staysPending(*launches[0].done));
  definition->complete(absl::DataLossError("lost"));
  for (Launch &launch : launches)
    EXPECT_TRUE(fails(launch.done->wait(), StatusCode::kDataLoss, "lost"));
}

TEST_F(CollectiveTest, L16CancellingOneDeviceStopsAllWhereverTheyAre) {
  Shape shape = getVectorShape(5000);
  Script script({shape}, {shape});
  script.add(TREADLE_ALL_REDUCE, {{0, 1, 2, 3}}, "max")
      .add(TREADLE_PERMUTE, {{0, 1}, {2, 3}});
  script.body = [](TreadleContext *context, int) {
    for (int trip = 0; !__atomic_load_n(context->cancelled, __ATOMIC_RELAXED);
         ++trip)
      makeCall(context, trip % 2);
  };
  auto executable = load(script, 4);
  Arguments arguments = put(*executable, PerDevice<float>(4, Floats(5000)));
  for (int round = 0; round < 40; ++round) {
    std::vector<Launch> launches = start(*executable, arguments);
    std::this_thread::sleep_for(std::chrono::microseconds(round * 50));
    launches[round % 4].done->cancel(absl::AbortedError("enough"));
    for (Launch &launch : launches)
      EXPECT_TRUE(fails(launch.done->wait(), StatusCode::kAborted, "enough"));
  }
  std::vector<Launch> launches = start(*executable, arguments);
  arguments.clear();
  platform.reset();
  for (Launch &launch : launches)
    EXPECT_TRUE(fails(launch.done->wait(), StatusCode::kCancelled));
}

TEST_F(CollectiveTest, L16ThreadsLaunchOnOverlappingDevicesInAnyOrder) {
  Script script({vector}, {vector});
  auto executable = load(script.add(TREADLE_ALL_REDUCE, {{0, 1, 2}}, "add"), 3);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&, thread] {
      DeviceAssignment assignment = *DeviceAssignment::create(3, 1);
      Arguments arguments;
      std::vector<Stream *> streams;
      for (int replica = 0; replica < 3; ++replica) {
        int ordinal = (thread + replica * (thread % 2 ? 1 : 3)) % 4;
        EXPECT_TRUE(assignment.setDevice(replica, 0, ordinal).ok());
        streams.push_back(&getDevice(ordinal).getComputeStream());
        arguments.push_back(
            {*upload(getDevice(ordinal), vector, before.data())});
      }
      std::vector<Launch> launches;
      for (int step = 0; step < 12; ++step) {
        launches = executable->runOnDevices(assignment, arguments, {}, streams)
                       .value();
        for (int replica = 0; replica < 3; ++replica)
          arguments[replica] = {
              {launches[replica].results[0], Ownership::Donate}};
      }
      Floats result(length);
      EXPECT_EQ(download(*streams[1], launches[1].results[0], result.data())
                    .value()
                    ->wait(),
                absl::OkStatus());
      EXPECT_EQ(result[1], 2 * 531'441);
    });
}

} // namespace
