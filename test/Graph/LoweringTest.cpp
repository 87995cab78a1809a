//===- LoweringTest.cpp - Expressions, device names and shardings ---------===//

#include "Dialect/Graph/IR/DeviceName.h"
#include "Graphs.h"
#include "Import/XLA/OpSharding.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace treadle;
using namespace treadle::graph;
using namespace treadle::test;
using namespace std::string_literals;

static std::optional<absl::string_view> haveNoValue(size_t) { return {}; }

/// Lowers a graph, and shows the inputs of its node of type "Look".
static void look(const std::string &text, const std::vector<std::string> &types,
                 std::function<void(llvm::ArrayRef<Expression>)> check) {
  int calls = 0;
  OpRegistry registry = OpRegistry::getBuiltin();
  registry.add("Look", OpRegistry::kVariadic, [&](Node &n) {
    ++calls;
    check(n.getExpressions());
    return Outputs();
  });
  auto graph = Graph::import(text, {.fetches = {"^y"}, .registry = &registry});
  EXPECT_TRUE(CompilationDevice("TEST", &registry)
                  .lower(graph.value()->getKernel(), types, haveNoValue)
                  .ok());
  EXPECT_EQ(calls, 1);
}

TEST(Lowering, G1_HoldsNoData) {
  auto lowered = CompilationDevice().lower(
      makeKernel("Square", 1), {"tensor<1048576x1048576xf32>"}, haveNoValue);
  EXPECT_EQ(lowered.value().outputs[0].first, "tensor<1048576x1048576xf32>");
  EXPECT_LT(lowered->program.size(), 1024u);
}

TEST(Lowering, G2_EmptyTensorsHaveTheirOwnExpressions) {
  look(makeGraph("Look", 2), {"tensor<0xf32>", "tensor<0xf32>"},
       [](llvm::ArrayRef<Expression> inputs) {
         EXPECT_TRUE(inputs[0].value && inputs[1].value);
         EXPECT_TRUE(inputs[0].value != inputs[1].value);
       });
}

TEST(Lowering, G3_ExpressionsCarryValuesConstantsOrBoth) {
  Expression empty;
  EXPECT_FALSE(empty.value || empty.constant || empty.variable || empty.list);
  std::string sources = R"(
    node {name: 'both' op: 'Const' attr {key: 'value' value {tensor {dtype: DT_INT32 int_val: 1}}}}
    node {name: 'text' op: 'Const' attr {key: 'value' value {tensor {dtype: DT_STRING}}}}
    node {name: 'list' op: 'TensorListFromTensor' input: ['x0', 'both']})";
  look(makeGraph("Look", 2, "input: ['both', 'text', 'list']") + sources,
       {"tensor<3xf32>", "!graph.variable<none>"},
       [](llvm::ArrayRef<Expression> inputs) {
         EXPECT_TRUE(inputs[0].value && !inputs[0].constant);
         EXPECT_TRUE(inputs[1].variable && !inputs[1].value);
         EXPECT_TRUE(inputs[2].value && inputs[2].constant);
         EXPECT_TRUE(!inputs[3].value && inputs[3].constant);
         EXPECT_TRUE(inputs[4].list && !inputs[4].value);
       });
}

TEST(Lowering, G4_TheCompilationDeviceIsSymbolic) {
  CompilationDevice device("XLA_GPU_JIT");
  EXPECT_EQ(device.getName(), "/device:XLA_GPU_JIT:0");
  EXPECT_TRUE(
      device.lower(makeKernel("Neg", 1), {"tensor<9xf32>"}, haveNoValue).ok());
  EXPECT_EQ(device.getAllocatorStatistics().allocations, 0u);
  EXPECT_TRUE(device.sync().ok());
  EXPECT_TRUE(fails(device.makeTensorFromProto("\x08\x01").status(),
                    absl::StatusCode::kInvalidArgument));
}

TEST(Lowering, G15_OnlyShapesAreNeededOfWhatShapeReads) {
  std::string text = makeGraph("Reshape", 1, "input: 'sum'") + R"(
    node {name: 'like' op: 'Placeholder'}
    node {name: 'extra' op: 'Placeholder'}
    node {name: 'shape' op: 'Shape' input: 'like'}
    node {name: 'sum' op: 'AddV2' input: ['shape', 'extra']})";
  auto graph = Graph::import(text, {.fetches = {"y"}}).value();
  std::vector<std::string> types = {"tensor<6xf32>", "tensor<2x1xf32>",
                                    "tensor<2xi32>"};
  auto lowered =
      CompilationDevice().lower(graph->getKernel(), types, [](size_t) {
        return absl::string_view("\1\0\0\0\1\0\0\0", 8);
      });
  EXPECT_EQ(lowered.value().constants, std::vector<size_t>{2});
  EXPECT_EQ(lowered->outputs[0].first, "tensor<3x2xf32>");
  EXPECT_TRUE(fails(CompilationDevice()
                        .lower(graph->getKernel(), types, haveNoValue)
                        .status(),
                    absl::StatusCode::kInvalidArgument,
                    "depends on 'extra:0'"));
}

TEST(DeviceName, G8_Grammar) {
  DeviceName name = llvm::cantFail(DeviceName::parse(
      "/task:3/gpu:1/job:a_1/replica:2/device:X_y:4/task:05"));
  EXPECT_EQ(std::tie(name.job, name.replica, name.task, name.type, name.id),
            std::tuple("a_1", 2, 5, "X_y", 4));
  EXPECT_EQ(llvm::cantFail(DeviceName::parse("/CPU:7")).type, "CPU");
  EXPECT_EQ(llvm::cantFail(DeviceName::parse("/gpu:7")).type, "GPU");
  for (const char *text :
       {"", "/", "/device:*", "/job:a/job:*", "/device:*:*"}) {
    name = llvm::cantFail(DeviceName::parse(text));
    EXPECT_FALSE(name.job || name.type || name.id) << text;
  }
  for (const char *text : {"CPU:0", "/device:X:-1", "/cpu", "/cpu:", "/tpu:0",
                           "/job:1a", "/job:", "/task:+1", "/device:X:",
                           "/device:X:1:2", "/cpu:0/", "/cpu:4294967296"})
    EXPECT_TRUE(llvm::errorToBool(DeviceName::parse(text).takeError())) << text;
}

namespace {
struct Shardings : testing::Test {
  /// The leaves as text, or else the error.
  std::string decode(const std::string &bytes) {
    llvm::Expected<OpSharding> sharding = OpSharding::decode(bytes, &context);
    if (!sharding)
      return llvm::toString(sharding.takeError());
    std::string text;
    for (ShardingAttr leaf : sharding->leaves)
      llvm::raw_string_ostream(text) << leaf;
    for (std::string prefix :
         {"#treadle.sharding", "#treadle.mesh", "\"mesh\", ", "\"", "axis"})
      for (size_t at; (at = text.find(prefix)) != text.npos;)
        text.erase(at, prefix.size());
    return text;
  }

  std::string encode(llvm::StringRef text) {
    context.loadDialect<TreadleDialect>();
    return OpSharding{
        {llvm::cast<ShardingAttr>(mlir::parseAttribute(
            ("#treadle.sharding<" + text + ">").str(), &context))}}
        .encode();
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
};
} // namespace

TEST_F(Shardings, G13_Fields) {
  std::string onCore1 = "\x08\x01\x1a\x01\x01\x22\x01\x01";
  EXPECT_EQ(decode(onCore1), "<device 1>");
  EXPECT_EQ(encode("device 1"), onCore1);
  for (const auto &[bytes, text] : {std::pair{""s, "replicated"s},
                                    {"\x08\x04", "manual"},
                                    {"\x08\x05", "open"}}) {
    EXPECT_EQ(decode(bytes), "<" + text + ">");
    EXPECT_EQ(encode(text), bytes);
  }
  // Metadata and shard groups are skipped, and nested tuples are flattened.
  EXPECT_EQ(decode("\x08\x04\x3a\x03\x0a\x01x\x58\x01\x60\x07"), "<manual>");
  EXPECT_EQ(decode("\x08\x02\x2a\x06\x08\x02\x2a\x02\x08\x04\x2a\x00"s),
            "<manual><replicated>");
}

TEST_F(Shardings, G14_Tiles) {
  std::string tiles = "\x08\x03\x1a\x03\x02\x01\x02";
  std::string listed = tiles + "\x22\x04\x00\x02\x01\x03\x30\x01"s;
  std::string iota = tiles + "\x30\x01\x4a\x02\x02\x02\x52\x02\x01\x00"s;
  EXPECT_EQ(decode(listed),
            "<<[0 = 2, 1 = 2], devices [0, 2, 1, 3]>, [{0}, {}]>");
  EXPECT_EQ(decode(iota), "<<[0 = 2, 1 = 2]>, [{1}, {}]>");
  EXPECT_EQ(encode(R"(#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"y"}, {}])"),
            iota);
  EXPECT_EQ(
      encode(
          R"(#treadle.mesh<"m", ["x" = 2, "y" = 2], devices [0, 1, 2, 3]>, [{"y"}, {?}])"),
      listed);

  EXPECT_EQ(decode("{devices=[2,2]<=[4]}"), "<<[0 = 2, 1 = 2]>, [{0}, {1}]>");
  EXPECT_EQ(decode("{devices=[2,3]<=[2,3]T(1,0)}"),
            "<<[0 = 2, 1 = 3], devices [0, 3, 1, 4, 2, 5]>, [{0}, {1}]>");
  std::string manual = "<<[0 = 2, 1 = 2, 2 = 2]>, [{0}], manual {1}>";
  EXPECT_EQ(
      decode("{devices=[2,2,2]<=[8] last_tile_dims={manual, replicated}}"),
      manual);
  EXPECT_EQ(
      decode(encode(
          R"(#treadle.mesh<"m", ["x" = 2, "y" = 2, "z" = 2]>, [{"x"}], manual {"y"})")),
      manual);

  for (const auto &[bytes, problem] :
       {std::pair{"{devices=[2,2]0,1,2}"s, "expected 4 devices"},
        {"{devices=[2,2]<=[8]}", "expected 4 devices"},
        {"{devices=[2]1,1}", "distinct"},
        {"{devices=[0]0}", "1 to 2^20 tiles"},
        {"{devices=[99999,99999]<=[9999800001]}", "1 to 2^20 tiles"},
        {"{devices=[4]<=[2,2]T(0,0)}", "permutation"},
        {listed + "\x4a\x01\x04", "either a list of devices or an iota"}})
    EXPECT_NE(decode(bytes).find(problem), std::string::npos) << decode(bytes);
}
