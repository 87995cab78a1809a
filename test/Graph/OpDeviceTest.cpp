//===- OpDeviceTest.cpp - The op-by-op device -----------------------------===//

#include "Graphs.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include <future>
#include <latch>
#include <thread>

using namespace treadle;
using namespace treadle::test;
using namespace std::chrono_literals;
using namespace std::string_literals;

using Code = absl::StatusCode;
using Floats = std::vector<float>;

namespace {
struct Devices : testing::Test {
  std::unique_ptr<OpDevice> create(OpDeviceOptions options = {}) {
    options.client = client;
    std::unique_ptr<OpDevice> made = OpDevice::create(options).value();
    registrations.push_back(made->registerKernels());
    return made;
  }

  template <typename T = float>
  OpValue put(const std::vector<T> &values) {
    int type = std::is_same_v<T, float> ? TreadleF32
               : sizeof(T) == 4         ? TreadleI32
                                        : TreadleI64;
    Shape shape = *Shape::array(type, {int64_t(values.size())});
    return {device->getDevice(),
            upload(device->getDevice(), shape, values.data()).value()};
  }

  OpValue putFalse() {
    bool value = false;
    return {device->getDevice(),
            upload(device->getDevice(), *Shape::array(TreadleBool, {}), &value)
                .value()};
  }

  static Floats get(const OpValue &value) {
    Floats values(value.leaves[0]->getShape().getByteSize() / sizeof(float));
    auto done = download(value.device->getTransferStream(), value.leaves[0],
                         values.data());
    EXPECT_TRUE(done.value()->wait().ok());
    return values;
  }

  OpValue run(const OpKernel &kernel, std::vector<OpValue> inputs) {
    OpContext op{std::move(inputs)};
    EXPECT_EQ(device->compute(kernel, op), absl::OkStatus());
    return op.outputs.empty() ? OpValue() : op.outputs[0];
  }

  /// Holds back the stream's later work until the event is completed.
  static std::shared_ptr<Event> hold(Stream &stream) {
    auto gate = std::make_shared<Event>();
    stream.waitFor(gate);
    return gate;
  }

  size_t countCompilations() {
    return device->getCacheStatistics().compilations;
  }

  std::shared_ptr<Client> client =
      Client::create("cpu", {.threads = 1, .cpuDevices = 2}).value();
  std::vector<std::shared_ptr<const OpDevice::Registration>> registrations;
  std::unique_ptr<OpDevice> device = create();
  OpKernel negate = makeKernel("Neg", 1), reshape = makeKernel("Reshape", 2);
  OpKernel check = makeKernel("Assert", 1, "", "^y");
};
} // namespace

TEST_F(Devices, D1_Create) {
  EXPECT_EQ(device->getName(),
            "/job:localhost/replica:0/task:0/device:XLA_CPU:0");
  EXPECT_EQ(
      create({.type = "MINE", .ordinal = 1, .namePrefix = "/job:a"})->getName(),
      "/job:a/device:MINE:1");
  EXPECT_TRUE(fails(OpDevice::create({.platform = "abacus"}).status(),
                    Code::kNotFound, "abacus"));
  EXPECT_TRUE(fails(OpDevice::create({.ordinal = 2, .client = client}).status(),
                    Code::kInvalidArgument));
  client = Client::create("cpu", {.memoryLimit = 1 << 20}).value();
  EXPECT_EQ(create()->getMetadata().memoryLimit, 1u << 20);
}

TEST_F(Devices, D2_Metadata) {
  auto first =
      OpDevice::create({.compilationDeviceType = std::string(40, 'T')}).value();
  auto second = OpDevice::create().value();
  const OpDevice::Metadata &metadata = first->getMetadata();
  EXPECT_EQ(metadata.client, second->getMetadata().client);
  EXPECT_EQ(metadata.compilationDeviceType, std::string(40, 'T'));
  EXPECT_EQ(second->getCompilationDevice().getType(), "XLA_CPU_JIT");
  EXPECT_TRUE(metadata.toString().starts_with("device 0 of cpu"));
  EXPECT_EQ(first->getCacheStatistics().entries, 0u);
}

TEST_F(Devices, D3_AllocatorsOutliveTheDevice) {
  EXPECT_EQ(device->getAllocator({}), device->getDevice().getAllocator());
  EXPECT_EQ(device->getAllocator({.onHost = true})->getPlatform(), "cpu");
  std::shared_ptr<Tensor> result = run(negate, {put({1, 2})}).leaves[0];
  ASSERT_TRUE(device->sync().ok());
  device.reset();
  client.reset();
  EXPECT_EQ(reinterpret_cast<float *>(result->view().value().get())[1], -2);
}

TEST_F(Devices, D4_CallsBackOnceAndTraces) {
  std::vector<std::string> spans;
  device =
      create({.trace = [&](const OpKernel &kernel, std::chrono::nanoseconds) {
        spans.push_back(kernel.name + " " + kernel.type);
      }});
  std::vector<absl::Status> calls;
  auto start = [&](const OpKernel &kernel, std::vector<OpValue> inputs) {
    OpContext op{std::move(inputs)};
    device->computeAsync(kernel, op, [&](const absl::Status &status) {
      calls.push_back(status);
    });
  };
  start(negate, {});
  std::shared_ptr<Event> gate = hold(device->getContext().getComputeStream());
  start(negate, {put({1})});
  start(check, {putFalse()});
  EXPECT_EQ(calls.size(), 1u);
  gate->complete(absl::OkStatus());
  EXPECT_FALSE(device->sync().ok());
  ASSERT_EQ(calls.size(), 3u);
  EXPECT_TRUE(
      fails(calls[0], Code::kInvalidArgument, "expected 1 inputs for 'y'"));
  EXPECT_TRUE(calls[1].ok());
  EXPECT_TRUE(fails(calls[2], Code::kInvalidArgument, "in y (Assert)"));
  EXPECT_EQ(spans, (std::vector<std::string>{"y Neg", "y Neg", "y Assert"}));
}

TEST_F(Devices, D5_SyncWaitsForEveryStream) {
  const DeviceContext &context = device->getContext();
  for (Stream *stream :
       {&context.getComputeStream(), &context.getTransferStream()}) {
    std::shared_ptr<Event> gate = hold(*stream);
    stream->enqueue([](Event &) { return absl::OkStatus(); });
    auto synced =
        std::async(std::launch::async, [&] { return device->sync(); });
    EXPECT_EQ(synced.wait_for(50ms), std::future_status::timeout);
    gate->complete(absl::OkStatus());
    EXPECT_TRUE(synced.get().ok());
  }
  run(check, {putFalse()});
  run(negate, {put({1})});
  EXPECT_TRUE(
      fails(device->sync(), Code::kInvalidArgument, "assertion failed"));
  EXPECT_TRUE(device->sync().ok());
}

TEST_F(Devices, D6_NodesShareAContext) {
  EXPECT_EQ(device->fillContextMap(3), std::vector(3, &device->getContext()));
  EXPECT_EQ(&device->getContext().getComputeStream(),
            &device->getDevice().getComputeStream());
  EXPECT_NE(&device->getContext().getComputeStream(),
            &device->getContext().getTransferStream());
}

TEST_F(Devices, D7_TensorsFromProtos) {
  // Three floats, of which 1 and 2 are given.
  std::string proto =
      "\x08\x01\x12\x04\x12\x02\x08\x03\x2a\x08\0\0\x80\x3f\0\0\0\x40"s;
  EXPECT_EQ(device->makeTensorFromProto(proto, {.onHost = true})
                .value()
                .getDeviceTensor(),
            nullptr);
  TensorHandle handle = device->makeTensorFromProto(proto, {}).value();
  ASSERT_TRUE(handle.getDeviceTensor()->checkIsOn(device->getDevice()).ok());
  auto *data =
      reinterpret_cast<float *>(handle.getDeviceTensor()->view().value().get());
  EXPECT_EQ(Floats(data, data + 3), (Floats{1, 2, 2}));
  for (const std::string &bad :
       {"\xff"s, ""s, "\x08\x07"s, proto + "\x22\x01x"})
    EXPECT_TRUE(fails(device->makeTensorFromProto(bad, {}).status(),
                      Code::kInvalidArgument));
}

TEST_F(Devices, D8_CopiesFollowDefinitions) {
  std::unique_ptr<OpDevice> other = create({.ordinal = 1});
  std::promise<absl::Status> uploaded, copied, downloaded, refused;
  auto into = [](std::promise<absl::Status> &promise) {
    return
        [&promise](const absl::Status &status) { promise.set_value(status); };
  };
  OpValue source = put({1, 2});
  Shape shape = source.leaves[0]->getShape();
  auto here = std::make_shared<Tensor>(shape),
       there = std::make_shared<Tensor>(shape);
  std::shared_ptr<Event> gate = hold(device->getContext().getTransferStream());
  device->getContext().copyToDevice(std::make_shared<HostTensor>(HostTensor{
                                        shape, *source.leaves[0]->getBuffer()}),
                                    *here, into(uploaded));
  source = {};
  other->getContext().copyFromDevice(device->getDevice(), here, *there,
                                     into(copied));
  Floats result(2);
  other->getContext().copyToHost(there, result.data(), into(downloaded));
  auto last = downloaded.get_future();
  EXPECT_EQ(last.wait_for(50ms), std::future_status::timeout);

  bool isDone = false;
  device->getContext().copyToHost(
      put(Floats()).leaves[0], nullptr,
      [&](const absl::Status &status) { isDone = status.ok(); });
  EXPECT_TRUE(isDone);
  gate->complete(absl::OkStatus());
  EXPECT_TRUE(uploaded.get_future().get().ok() &&
              copied.get_future().get().ok() && last.get().ok());
  EXPECT_EQ(result, (Floats{1, 2}));
  EXPECT_TRUE(there->checkIsOn(other->getDevice()).ok());
  other->getContext().copyFromDevice(device->getDevice(), put({1}).leaves[0],
                                     *there, into(refused));
  EXPECT_TRUE(fails(refused.get_future().get(), Code::kInvalidArgument));
}

TEST_F(Devices, D8_NodesRunWhereTheyArePlaced) {
  auto runner = GraphRunner::create({.client = client}).value();
  auto graph = Graph::import(
      makeGraph("Neg", 1, "device: '/cpu:1'") +
          "node {name: 'z' op: 'Square' input: 'y' device: '/gpu:1'}",
      {.fetches = {"z"}, .opByOp = true});
  OpDevice &second = *runner->findDevice("/job:any/device:CPU:1").value();
  EXPECT_EQ(second.getMetadata().ordinal, 1);
  std::shared_ptr<Event> gate = hold(second.getContext().getComputeStream());
  auto results = std::async(std::launch::async,
                            [&] { return runner->run(**graph, {put({3})}); });
  EXPECT_EQ(results.wait_for(300ms), std::future_status::timeout);
  gate->complete(absl::OkStatus());
  EXPECT_EQ(get(results.get().value().tensors[0].second), Floats{9});
  EXPECT_EQ(second.getCacheStatistics().compilations, 1u);
}

TEST_F(Devices, D9_OffersWhatItCanLower) {
  graph::OpRegistry registry = graph::OpRegistry::getBuiltin();
  registry.add("Double", 1, [](graph::Node &n) {
    return n.build<AddOp>(n[0].shape(), n[0].element(), n[0], n[0]);
  });
  OpKernel twice = makeKernel("Double", 1, "", "y", &registry);
  OpContext op{{put({1, 2})}};
  EXPECT_TRUE(fails(device->compute(twice, op), Code::kUnimplemented,
                    "Double of node 'y'"));
  device = create({.registry = &registry});
  EXPECT_EQ(get(run(twice, op.inputs)), (Floats{2, 4}));
  EXPECT_EQ(registrations.back()->types.size(), registry.getEntries().size());
  registrations.clear();
  EXPECT_TRUE(fails(device->compute(negate, op), Code::kUnimplemented));
}

TEST_F(Devices, D10_ConstantsAreFetched) {
  OpValue sizes = run(negate, {put<int32_t>({-2, -1})});
  EXPECT_EQ(run(reshape, {put({1, 2}), sizes}).type, "tensor<2x1xf32>");

  // An input that has failed fails this run, and leaves nothing in the cache.
  sizes = put<int32_t>({1, 3});
  auto failure = std::make_shared<Event>();
  failure->complete(absl::DataLossError("lost"));
  sizes.leaves[0]->resetDefinitionEvent(
      failure, device->getContext().getComputeStream());
  OpContext op{{put({1, 2, 3}), sizes}};
  EXPECT_TRUE(fails(device->compute(reshape, op), Code::kDataLoss));
  EXPECT_EQ(run(reshape, {op.inputs[0], put<int32_t>({1, 3})}).type,
            "tensor<1x3xf32>");
}

TEST_F(Devices, D10_AConstantMayHaveAnyLayout) {
  Device &owner = device->getDevice();
  Shape columns = *Shape::array(TreadleI32, {2, 2})->withLayout({0, 1});
  // [[0, 2], [0, 0]] adds two rows. Its transpose would add two columns.
  int32_t paddings[] = {0, 0, 2, 0};
  float one = 1;
  OpValue padded = run(
      makeKernel("Pad", 2),
      {{owner, upload(owner, *Shape::array(TreadleF32, {1, 1}), &one).value()},
       {owner, upload(owner, columns, paddings).value()}});
  EXPECT_EQ(padded.type, "tensor<3x1xf32>");
}

TEST_F(Devices, RefusesWhatIsNull) {
  OpContext op{{put({1, 2})}};
  EXPECT_TRUE(
      fails(device->compute({}, op), Code::kInvalidArgument, "no code"));
  absl::Status outcome;
  auto note = [&](const absl::Status &status) { outcome = status; };
  device->getContext().copyToHost(nullptr, nullptr, note);
  EXPECT_TRUE(fails(outcome, Code::kInvalidArgument, "to download is null"));
  Tensor empty(*Shape::array(TreadleF32, {0}));
  device->getContext().copyToDevice(nullptr, empty, note);
  EXPECT_TRUE(fails(outcome, Code::kInvalidArgument, "to copy is null"));
}

TEST_F(Devices, D11_Keys) {
  auto compiles = [&](const OpKernel &kernel, std::vector<OpValue> inputs) {
    size_t before = countCompilations();
    OpContext op{std::move(inputs)};
    std::ignore = device->compute(kernel, op);
    return countCompilations() > before;
  };
  EXPECT_TRUE(compiles(reshape, {put({1, 2}), put<int32_t>({2, 1})}));
  EXPECT_FALSE(compiles(reshape, {put({3, 4}), put<int32_t>({2, 1})}));
  EXPECT_TRUE(compiles(reshape, {put({3, 4}), put<int32_t>({1, 2})}));
  EXPECT_TRUE(compiles(reshape, {put<int32_t>({3, 4}), put<int32_t>({1, 2})}));
  for (bool isFirst : {true, false})
    EXPECT_EQ(compiles(reshape, {put({3}), put<int32_t>({1, 2})}), isFirst);

  EXPECT_TRUE(compiles(makeKernel("LeakyRelu", 1), {put({1})}));
  EXPECT_FALSE(
      compiles(makeKernel("LeakyRelu", 1, "device: '/cpu:0'"), {put({1})}));
  EXPECT_TRUE(
      compiles(makeKernel("LeakyRelu", 1, "attr {key: 'alpha' value {f: 3}}"),
               {put({1})}));
  OpKernel isSet = makeKernel("VarIsInitializedOp", 1);
  EXPECT_TRUE(compiles(isSet, {std::make_shared<Variable>()}));
  EXPECT_TRUE(compiles(isSet, {std::make_shared<Variable>(put({1}))}));
}

TEST_F(Devices, D11_OneKeyCompilesOnceAndTwoInParallel) {
  // Neither key's lowering ends until the other's has begun.
  std::latch bothKeys(2);
  std::atomic<int> lowerings = 0;
  graph::OpRegistry registry = graph::OpRegistry::getBuiltin();
  registry.add("Meet", 1, [&](graph::Node &n) {
    if (++lowerings <= 2)
      bothKeys.arrive_and_wait();
    return n[0];
  });
  device = create({.registry = &registry});
  OpKernel meet = makeKernel("Meet", 1, "", "y", &registry);
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 8; ++i)
      threads.emplace_back([&, values = Floats(1 + i % 2, i)] {
        EXPECT_EQ(get(run(meet, {put(values)})), values);
      });
  }
  EXPECT_EQ(lowerings, 2);
  EXPECT_EQ(countCompilations(), 2u);
  EXPECT_EQ(device->getCacheStatistics().hits, 6u);
}

TEST_F(Devices, D12_TheCacheIsBounded) {
  device = create({.cacheEntries = 2});
  for (int size : {1, 2, 1, 3, 1})
    run(negate, {put(Floats(size))});
  EXPECT_EQ(countCompilations(), 3u);
  EXPECT_EQ(get(run(negate, {put({1, 2})})), (Floats{-1, -2}));
  EXPECT_EQ(countCompilations(), 4u);
  EXPECT_EQ(device->getCacheStatistics().entries, 2u);
  device = create({.cacheBytes = 1});
  for (int size : {1, 2, 3})
    run(negate, {put(Floats(size))});
  EXPECT_EQ(device->getCacheStatistics().evictions, 2u);
}

TEST_F(Devices, D12_KeysHaveTypesAndTheTarget) {
  // These constants have the same bytes.
  OpKernel fill = makeKernel("Fill", 2);
  EXPECT_EQ(run(fill, {put<int32_t>({3, 0}), put({1})}).type,
            "tensor<3x0xf32>");
  EXPECT_EQ(run(fill, {put<int64_t>({3}), put({1})}).type, "tensor<3xf32>");
  size_t before = countCompilations();
  setenv("TREADLE_TARGET_CPU", "x86-64", 1);
  run(fill, {put<int64_t>({3}), put({1})});
  unsetenv("TREADLE_TARGET_CPU");
  EXPECT_EQ(countCompilations(), before + 1);
}

TEST_F(Devices, D13_Variables) {
  auto first = std::make_shared<Variable>(),
       second = std::make_shared<Variable>(put({0}));
  EXPECT_FALSE(first->read());
  run(makeKernel("AssignVariableOp", 2, "", "^y"), {first, put({0})});
  OpValue snapshot = *first->read();

  // With a momentum of 1 and a rate of 0, this adds to its second variable.
  OpKernel update = makeKernel("ResourceApplyMomentum", 5, "", "^y");
  OpValue zero = put({0}), one = put({1});
  auto repeat = [&](std::shared_ptr<Variable> a, std::shared_ptr<Variable> b) {
    for (int i = 0; i < 200; ++i)
      run(update, {a, b, zero, one, one});
  };
  {
    std::jthread forwards(repeat, first, second),
        backwards(repeat, second, first);
  }
  EXPECT_EQ(get(*first->read()), Floats{200});
  EXPECT_EQ(get(*second->read()), Floats{200});
  EXPECT_EQ(get(snapshot), Floats{0});
  OpContext op{{first, first, zero, one, one}};
  EXPECT_TRUE(
      fails(device->compute(update, op), Code::kUnimplemented, "twice"));

  OpValue bad = run(makeKernel("CheckNumerics", 1), {put({NAN})});
  for (int i = 0; i < 2; ++i)
    run(update, {second, first, zero, bad, one});
  EXPECT_FALSE(device->sync().ok());
  EXPECT_EQ(get(*first->read()), Floats{200});
}
