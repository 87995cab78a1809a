//===- ClientTest.cpp - Compiling and running through the client ----------===//
//
// A test's name begins with the label of the guarantee that it checks.
//
//===----------------------------------------------------------------------===//

#include "treadle/Client/Client.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <numeric>
#include <span>

using namespace treadle;
using absl::StatusCode;

namespace {

using Floats = std::vector<float>;

/// It tells the dimensions and their order apart.
constexpr char kAddIndex[] = R"(
func.func @main(%x: tensor<2x3x2xf32>) -> tensor<2x3x2xf32> {
  %index = stablehlo.iota dim = 1 : tensor<2x3x2xf32>
  %sum = stablehlo.add %x, %index : tensor<2x3x2xf32>
  return %sum : tensor<2x3x2xf32>
})";
const Floats input = {0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110};
const Floats output = {0, 10, 21, 31, 42, 52, 60, 70, 81, 91, 102, 112};
const Shape box = *Shape::array(TreadleF32, {2, 3, 2});
const Shape scalar = *Shape::array(TreadleF32, {});

testing::AssertionResult fails(const auto &outcome, absl::string_view text,
                               StatusCode code = StatusCode::kInvalidArgument) {
  if (outcome.status().code() == code &&
      absl::StrContains(outcome.status().message(), text))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the status is " << outcome.status();
}

/// Each leaf takes its elements from `values` in turn.
Literal makeLiteral(const Shape &shape, std::span<const float> values) {
  Literal literal = Literal::create(shape);
  auto bytes = std::as_bytes(values);
  for (std::vector<std::byte> &leaf : literal.leaves) {
    std::ranges::copy(bytes.first(leaf.size()), leaf.begin());
    bytes = bytes.subspan(leaf.size());
  }
  return literal;
}

class ClientTest : public testing::Test {
protected:
  std::shared_ptr<Tensor> put(const Shape &shape, const Floats &rowMajor) {
    return upload(device, shape, rowMajor.data(), shape.getRowMajorStrides())
        .value();
  }
  Floats get(const std::shared_ptr<Tensor> &tensor) {
    const Shape &shape = tensor->getShape();
    Floats values(shape.getByteSize() / sizeof(float));
    EXPECT_EQ(download(device.getTransferStream(), tensor, values.data(),
                       shape.getRowMajorStrides())
                  .value()
                  ->wait(),
              absl::OkStatus());
    return values;
  }
  Floats apply(const Executable &executable) {
    return get(executable.run({put(executable.getArgumentShapes()[0], input)})
                   .value()
                   .results[0]);
  }

  std::unique_ptr<Client> client =
      Client::create("cpu", {.cpuDevices = 3}).value();
  Device &device = client->getPlatform().getDefaultDevice();
};

TEST_F(ClientTest, TakesAnEntryShapesAndWeights) {
  constexpr char kScale[] = R"(
func.func @scale(%w: tensor<?xf32> loc("params['w']"), %x: tensor<?xf32> loc("x")) -> tensor<?xf32> {
  %y = stablehlo.multiply %w, %x : tensor<?xf32>
  return %y : tensor<?xf32>
})";
  const Shape three = *Shape::array(TreadleF32, {3});
  const Floats factors = {2, 3, 5};
  std::string path = testing::TempDir() + "scale.safetensors";
  ASSERT_EQ(writeSafetensors(path, {NamedArray{"w", three, factors.data()}}),
            absl::OkStatus());
  Weights weights = Weights::open(path).value();
  std::filesystem::remove(path);

  auto bound =
      client
          ->compile(kScale,
                    {.entry = "scale", .shapes = {"x=3"}, .weights = weights})
          .value();
  EXPECT_EQ(bound->findArgument("x"), 0);
  EXPECT_EQ(bound->findArgument("w"), std::nullopt);
  EXPECT_EQ(apply(*bound), (Floats{0, 30, 100}));

  auto restored = client->deserialize(bound->serialize()).value();
  EXPECT_TRUE(fails(restored->run({put(three, input)}), "needs a weights file",
                    StatusCode::kFailedPrecondition));
  EXPECT_EQ(apply(*restored->withWeights(weights).value()),
            (Floats{0, 30, 100}));
}

TEST_F(ClientTest, ACallGetsItsTypedAttributes) {
  static CallSite site;
  ASSERT_TRUE(registerCall("test.typed", [](const CallSite &given) {
                site = given;
                return [](const CallFrame &) { return absl::OkStatus(); };
              }).ok());
  ASSERT_TRUE(client
                  ->compile(R"(func.func @main() {
    treadle.external_call "test.typed" () {has_effects, config = {
      flag = true, small = -3 : i8, large = 18446744073709551615 : ui64,
      scale = 0.1 : f32, none = array<f64>, sizes = array<i32: 7, -1>,
      mask = array<i1: false, true>, name = "a\00b"}} : () -> ()
    return
  })")
                  .ok());
  EXPECT_EQ(site.getScalar<bool>("flag").value(), true);
  EXPECT_EQ(site.getScalar<int8_t>("small").value(), -3);
  EXPECT_EQ(site.getScalar<uint64_t>("large").value(), UINT64_MAX);
  EXPECT_EQ(site.getScalar<float>("scale").value(), 0.1f);
  EXPECT_TRUE(site.getArray<double>("none").value().empty());
  EXPECT_EQ(site.getArray<int32_t>("sizes").value(), (std::vector{7, -1}));
  EXPECT_EQ(site.getArray<bool>("mask").value(), (std::vector{false, true}));
  EXPECT_EQ(site.getString("name").value(), absl::string_view("a\0b", 3));
  EXPECT_TRUE(fails(site.getScalar<double>("scale"),
                    "expected the attribute 'scale' to be a scalar f64"));
  EXPECT_TRUE(fails(site.getString("missing"), "'missing' to be a string"));
}

TEST_F(ClientTest, L1AClientShowsItsPlatform) {
  static_assert(!std::is_copy_constructible_v<Client>);
  EXPECT_EQ(client->getPlatform().getName(), "cpu");
  EXPECT_EQ(client->getPlatform().getDeviceCount(), 3);
  EXPECT_EQ(device.getOrdinal(), 0);
}

TEST_F(ClientTest, L3CompileRefusesOptionsThatDoNotFit) {
  auto compile = [&](BuildOptions options) {
    options.name = "model.mlir";
    return client->compile(kAddIndex, options);
  };
  EXPECT_TRUE(fails(compile({.argumentShapes = {{box, box}}}),
                    "takes 1 arguments, but shapes were given for 2"));
  EXPECT_TRUE(fails(
      compile({.argumentShapes =
                   {{*Shape::array(TreadleI32, {2, 3})->withLayout({0, 1})}}}),
      "model.mlir:2:1: argument 0: the program takes f32[2,3,2], but the shape "
      "given is i32[2,3]{0,1}"));
  EXPECT_TRUE(fails(compile({.resultShape = Shape::tuple({box})}),
                    "returns f32[2,3,2], but the result shape given is (f32"));
  EXPECT_TRUE(fails(box.withLayout({0, 1, 1}), "not an order"));
  for (int ordinal : {-2, 3})
    EXPECT_TRUE(
        fails(compile({.deviceOrdinal = ordinal}), "there is no device"));
  EXPECT_TRUE(
      fails(compile({.replicas = 2,
                     .deviceAssignment = *Placer().assignDevices(3, 1, 3)}),
            "for 2 replicas of 1 partitions, but got one for 3 of 1"));
  EXPECT_TRUE(fails(compile({.replicas = 4}), "need 4 devices"));
  EXPECT_TRUE(fails(compile({.partitions = 4}), "need 4 devices"));
}

TEST_F(ClientTest, L4AnExecutableCanBeBuiltFromItsParts) {
  auto compiled = client->compile(kAddIndex, {.name = "model"}).value();
  EXPECT_EQ(compiled->getBuildOptions().name, "model");
  EXPECT_EQ(compiled->getBuildOptions().deviceOrdinal, 0);
  EXPECT_EQ(compiled->getProgram().source, kAddIndex);
  EXPECT_GT(compiled->getCodeSize(), 0U);
  auto rebuilt =
      LocalExecutable::create(compiled->getProgram(), {.deviceOrdinal = 2},
                              client->getSharedPlatform())
          .value();
  compiled.reset();
  EXPECT_EQ(
      rebuilt->getBuildOptions().deviceAssignment->getDevice(0, 0).value(), 2);
  EXPECT_EQ(apply(*rebuilt), output);
}

TEST_F(ClientTest, AStoredExecutableIsRefusedWhereverItIsDamaged) {
  std::string stored = client->compile(kAddIndex).value()->serialize();
  EXPECT_EQ(apply(*client->deserialize(stored).value()), output);
  for (size_t i = 0; i < stored.size(); ++i) {
    std::string damaged = stored;
    damaged[i] ^= 1;
    ASSERT_TRUE(fails(client->deserialize(damaged), "", StatusCode::kDataLoss));
    ASSERT_TRUE(fails(client->deserialize(stored.substr(0, i)), "",
                      StatusCode::kDataLoss));
  }
}

TEST_F(ClientTest, L5OptionsOverrideTheEnvironment) {
  auto names = {"TREADLE_TARGET_CPU", "TREADLE_THREADS", "TREADLE_CPU_DEVICES"};
  for (const char *name : names)
    setenv(name, "5", /*replace=*/1);
  auto inherited = Client::create("cpu").value();
  auto chosen = Client::create("cpu", {.threads = 1, .cpuDevices = 2}).value();
  EXPECT_EQ(inherited->getPlatform().getThreadCount(), 5);
  EXPECT_EQ(inherited->getPlatform().getDeviceCount(), 5);
  EXPECT_EQ(chosen->getPlatform().getThreadCount(), 1);
  EXPECT_EQ(chosen->getPlatform().getDeviceCount(), 2);
  EXPECT_TRUE(fails(client->compile(kAddIndex), "unknown target CPU '5'"));
  EXPECT_STREQ(client->compile(kAddIndex, {.targetCpu = "x86-64"})
                   .value()
                   ->getDescriptor()
                   .targetCpu,
               "x86-64");
  for (const char *name : names)
    unsetenv(name);
}

TEST_F(ClientTest, L6LayoutsChangeNoLogicalValue) {
  Shape columns = *box.withLayout({0, 1, 2});
  Shape rotated = *box.withLayout({1, 2, 0});
  for (auto [argument, result] : {std::pair(columns, box),
                                  {rotated, columns},
                                  {box, *box.withLayout({0, 2, 1})}}) {
    auto executable = client
                          ->compile(kAddIndex, {.argumentShapes = {{argument}},
                                                .resultShape = result})
                          .value();
    EXPECT_EQ(executable->getResultShape(), result);
    EXPECT_EQ(apply(*executable), output);
  }
  auto executable = client
                        ->compile(kAddIndex, {.argumentShapes = {{columns}},
                                              .resultShape = columns})
                        .value();
  Launch run = executable->run({put(columns, input)}).value();
  EXPECT_EQ(download(device, {columns, run.results}).value(),
            makeLiteral(columns, Floats{0, 60, 21, 81, 42, 102, 10, 70, 31, 91,
                                        52, 112}));
  EXPECT_TRUE(fails(executable->run({put(box, input)}),
                    "expected f32[2,3,2]{0,1,2}, but got f32[2,3,2]"));
}

TEST_F(ClientTest, L6TuplesMayBeEmptyWideOrDeep) {
  Shape deep = scalar;
  for (int level = 0; level < 100; ++level)
    deep = Shape::tuple({scalar, deep});
  Shape wide =
      Shape::tuple(std::vector(40, Shape::tuple(std::vector(40, scalar))));
  Floats values(1600);
  std::iota(values.begin(), values.end(), 1);
  for (const Shape &shape : {Shape::tuple({}), wide, deep}) {
    std::string type = absl::StrReplaceAll(
        shape.toString(),
        {{"(", "tuple<"}, {")", ">"}, {"f32[]", "tensor<f32>"}});
    auto executable = client
                          ->compile(absl::StrReplaceAll(R"(
      func.func @main(%x: TYPE) -> tuple<TYPE> {
        %wrapped = stablehlo.tuple %x : tuple<TYPE>
        return %wrapped : tuple<TYPE>
      })",
                                                        {{"TYPE", type}}))
                          .value();
    ASSERT_EQ(executable->getResultShape(), Shape::tuple({shape}));
    Launch run =
        executable->run({upload(device, makeLiteral(shape, values)).value()})
            .value();
    EXPECT_EQ(
        download(device, {executable->getResultShape(), run.results}).value(),
        makeLiteral(Shape::tuple({shape}), values));
    EXPECT_TRUE(fails(executable->run({Argument::tuple({put(scalar, {1})})}),
                      "argument 0"));
  }
}

TEST_F(ClientTest, L13AProgramChoosesItsAliases) {
  auto executable = client
                        ->compile(R"(
    func.func @main(%x: tensor<2x3x2xf32> {treadle.aliases = 0, treadle.must_alias}) -> tensor<2x3x2xf32> {
      %twice = treadle.add %x, %x : tensor<2x3x2xf32>
      return %twice : tensor<2x3x2xf32>
    })")
                        .value();
  std::shared_ptr<Tensor> tensor = put(box, Floats(12, 2));
  std::shared_ptr<Buffer> memory = tensor->getBuffer().value();
  EXPECT_TRUE(fails(executable->run({tensor}), "must be donated"));
  Launch run = executable->run({{tensor, Ownership::Donate}}).value();
  EXPECT_EQ(run.results[0]->getBuffer().value(), memory);
  EXPECT_EQ(get(run.results[0]), Floats(12, 4));

  Floats argument(12, 3), result(12);
  ASSERT_TRUE(
      executable->call({argument.data()}, std::vector<void *>{result.data()})
          .ok());
  EXPECT_EQ(argument, Floats(12, 3));
  EXPECT_EQ(result, Floats(12, 6));
}

/// The second stage fails unless its flag is set.
constexpr char kTwoStages[] = R"(
#first = #treadle.sharding<device 0>
#second = #treadle.sharding<device 1>
func.func @main(%x: tensor<2xf32> {treadle.sharding = #first}, %flag: tensor<i1> {treadle.sharding = #second})
    -> (tensor<2xf32> {treadle.sharding = #second}) {
  %twice = treadle.add %x, %x {treadle.sharding = [#first]} : tensor<2xf32>
  treadle.external_call "treadle.check" (%flag) {config = "no flag", has_effects, treadle.sharding = [#second]} : (tensor<i1>) -> ()
  %square = treadle.mul %twice, %twice {treadle.sharding = [#second]} : tensor<2xf32>
  return %square : tensor<2xf32>
})";

TEST_F(ClientTest, L2PinnedOpsGiveAnExecutableForEachPartition) {
  const Shape pair = *Shape::array(TreadleF32, {2});
  auto compiled = client->compile(kTwoStages, {.partitions = 0}).value();
  EXPECT_EQ(compiled->getBuildOptions().partitions, 2);
  auto program = client->deserialize(compiled->serialize()).value();
  EXPECT_EQ(program->getProgram().objects.size(), 2U);
  for (int partition : {0, 1})
    EXPECT_EQ(program->getPartition(partition)->getDescriptor().partition,
              partition);
  EXPECT_EQ(program->getPartition(0)->getResultShape().getByteSize(), 0U);
  EXPECT_EQ(program->getPartition(1)->getResultShape(), pair);
  Floats x = {1, 3}, y(2);
  bool flag = true;
  EXPECT_EQ(program->call({x.data(), &flag}, {y.data()}), absl::OkStatus());
  EXPECT_EQ(y, Floats({4, 36}));

  auto shared = client->compile(kAddIndex, {.partitions = 3}).value();
  EXPECT_EQ(shared->getPartition(0), shared->getPartition(2));
  EXPECT_EQ(apply(*shared), output);
}

TEST_F(ClientTest, L16EveryPartitionReportsTheFailureOfOne) {
  auto program = client->compile(kTwoStages, {.partitions = 2}).value();
  std::vector<std::vector<Argument>> zeros(2);
  for (int i : {0, 1})
    for (const Shape &shape : program->getPartition(i)->getArgumentLeaves())
      zeros[i].emplace_back(
          upload(**client->getPlatform().getDevice(i), Literal::create(shape))
              .value());
  auto runs = program->runOnDevices(
      *program->getBuildOptions().deviceAssignment, zeros);
  ASSERT_EQ(runs.value().size(), 2U);
  for (const Launch &run : *runs)
    EXPECT_TRUE(absl::StrContains(run.done->wait().message(), "no flag"));
}

TEST_F(ClientTest, L16ReplicasKnowTheirNumber) {
  DeviceAssignment assignment = *DeviceAssignment::create(2, 1);
  ASSERT_TRUE(assignment.setDevice(0, 0, 2).ok() &&
              assignment.setDevice(1, 0, 0).ok());
  BuildOptions options{.replicas = 2, .deviceAssignment = assignment};
  auto executable = client
                        ->compile(R"(
    func.func @main() -> tensor<f32> {
      %id = stablehlo.replica_id : tensor<ui32>
      %real = stablehlo.convert %id : (tensor<ui32>) -> tensor<f32>
      return %real : tensor<f32>
    })",
                                  options)
                        .value();
  auto runs =
      executable
          ->runOnDevices(assignment, std::vector<std::vector<Argument>>(2))
          .value();
  for (int replica : {0, 1}) {
    EXPECT_EQ(get(runs[replica].results[0]), Floats(1, replica));
    EXPECT_EQ(runs[replica].results[0]->getStorage()->deviceOrdinal,
              2 - 2 * replica);
  }
  auto summing = client
                     ->compile(R"(
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %sum = "stablehlo.cross-replica-sum"(%x) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    })",
                               options)
                     .value();
  runs = summing
             ->runOnDevices(assignment,
                            {{runs[0].results[0]}, {runs[1].results[0]}})
             .value();
  for (const Launch &run : runs)
    EXPECT_EQ(get(run.results[0]), Floats{1});
}

TEST_F(ClientTest, L18HandlesNameUploadsUntilTheyAreReleased) {
  GlobalHandle handle =
      client->transferToServer(makeLiteral(box, input), 1).value();
  DeviceValue view = client->resolve(handle, 0).value();
  EXPECT_EQ(view.leaves[0]->getStorage()->deviceOrdinal, 1);
  EXPECT_EQ(get(view.leaves[0]), input);
  EXPECT_TRUE(fails(client->resolve(handle, 1), "no replica 1"));
  EXPECT_TRUE(fails(client->resolve(GlobalHandle{99}, 0), "no handle 99",
                    StatusCode::kNotFound));
  ASSERT_TRUE(client->release(handle).ok());
  EXPECT_TRUE(view.leaves[0]->isReleased());
  EXPECT_NE(client->transferToServer(makeLiteral(box, input), 0).value(),
            handle);
  EXPECT_TRUE(fails(client->resolve(handle, 0), "has been released"));
  EXPECT_EQ(client->release(handle).code(), StatusCode::kInvalidArgument);
}

TEST_F(ClientTest, L19ALoopTradesValuesWithTheHost) {
  auto executable = client
                        ->compile(R"(
    func.func @main(%start: !stablehlo.token) -> (tensor<f32>, !stablehlo.token) {
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %limit = stablehlo.constant dense<10.0> : tensor<f32>
      %end:2 = stablehlo.while(%sum = %zero, %token = %start) : tensor<f32>, !stablehlo.token
      cond {
        %more = stablehlo.compare LT, %sum, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %in:2 = "stablehlo.infeed"(%token) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)
        %next = stablehlo.add %sum, %in#0 : tensor<f32>
        %out = "stablehlo.outfeed"(%sum, %next, %in#1) : (tensor<f32>, tensor<f32>, !stablehlo.token) -> !stablehlo.token
        stablehlo.return %next, %out : tensor<f32>, !stablehlo.token
      }
      return %end#0, %end#1 : tensor<f32>, !stablehlo.token
    })")
                        .value();
  Shape pair = Shape::tuple({scalar, scalar});
  ASSERT_EQ(executable->getResultShape(),
            Shape::tuple({scalar, Shape::token()}));
  Launch run = executable->runAsync({put(Shape::token(), {})}).value();
  for (float sum = 0; sum < 10; sum += 4) {
    ASSERT_TRUE(transferToInfeed(device, makeLiteral(scalar, Floats{4})).ok());
    EXPECT_EQ(transferFromOutfeed(device, pair).value(),
              makeLiteral(pair, Floats{sum, sum + 4}));
  }
  EXPECT_EQ(get(run.results[0]), Floats{12});
  EXPECT_TRUE(
      fails(executable->run({run.results[1]},
                            {.feedTimeout = std::chrono::milliseconds(1)}),
            "program:10:17: 'treadle.infeed': waited",
            StatusCode::kDeadlineExceeded));
}

TEST_F(ClientTest, L21ReplicasMapToDevicesOneToOne) {
  EXPECT_EQ(client->getReplicaOrdinal(2).value(), 2);
  for (int replica : {-1, 3})
    EXPECT_TRUE(fails(client->getReplicaOrdinal(replica),
                      "expected a replica in [0, 3)"));
}

TEST_F(ClientTest, L22ADumpCanBeReplayed) {
  std::string folder =
      absl::StrCat(testing::TempDir(), "/treadle-dump-", getpid());
  Shape columns = *box.withLayout({0, 1, 2});
  auto executable = client
                        ->compile(kAddIndex, {.argumentShapes = {{columns}},
                                              .resultShape = columns})
                        .value();
  RunOptions options{.profile = std::make_shared<RunProfile>()};
  Launch run =
      client
          ->runAndDump(*executable, {{put(columns, input), Ownership::Donate}},
                       folder, options)
          .value();
  EXPECT_EQ(get(run.results[0]), output);
  EXPECT_GT(options.profile->elapsed.count(), 0);

  ASSERT_EQ(
      std::system(
          absl::StrCat("cd '", folder,
                       "' && '" TREADLE_RUN
                       "' program --inputs inputs.npz --outputs replayed.npz")
              .c_str()),
      0);
  for (const char *name : {"/outputs.npz", "/replayed.npz"}) {
    std::ifstream file(folder + name, std::ios::binary);
    EXPECT_TRUE(absl::StrContains(
        std::string(std::istreambuf_iterator<char>(file), {}),
        {reinterpret_cast<const char *>(output.data()), box.getByteSize()}));
  }
  std::filesystem::remove_all(folder);
}

} // namespace
