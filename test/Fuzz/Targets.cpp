//===- Targets.cpp - libFuzzer's way into each family of readers ----------===//

#include "Compiler/Diagnostics.h"
#include "Compiler/Passes.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Conversion/Passes.h"
#include "Dialect/Graph/IR/DeviceName.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Import/GraphDef/SavedModel.h"
#include "Import/ONNX/ONNX.h"
#include "Import/ReadModule.h"
#include "Import/StableHLO.h"
#include "Import/XLA/OpSharding.h"
#include "treadle/Dialect/Registration.h"
#include "treadle/Runtime/WeightsFile.h"

#include "google/protobuf/stubs/logging.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;
using namespace treadle;

/// The importer's checks are in the conversion, so that runs too.
static void readProgram(StringRef input, MLIRContext &context) {
  OwningOpRef<ModuleOp> module = readModule({input, "input"}, &context, "cpu");
  PassManager passes(&context);
  passes.enableVerifier(false);
  passes.addPass(createConvertStableHLOToTreadlePass());
  passes.addPass(createCheckProgramPass());
  if (module)
    (void)passes.run(*module);
}

static ArrayRef<std::string> nameNoOutputs(StringRef) { return {}; }

/// Without fetches, it takes the graph's own outputs.
static void lowerModel(ModuleOp module, ArrayRef<std::string> fetches) {
  auto feeds = graph::extract(module, std::nullopt, fetches);
  if (failed(feeds) || failed(graph::rebuildControlFlow(module)))
    return;
  graph::LoweringOptions options;
  options.getConstant = [](size_t, RankedTensorType) {
    return DenseElementsAttr();
  };
  for (graph::NodeOp feed : *feeds) {
    Type declared = graph::getDeclaredType(feed);
    options.arguments.push_back(
        declared ? declared
                 : RankedTensorType::get(
                       {2, 3}, Float32Type::get(module.getContext())));
  }
  if (succeeded(graph::checkOpTypes(module, *options.registry)))
    (void)graph::lowerGraph(module, options);
}

static void readGraph(StringRef input, MLIRContext &context) {
  OwningOpRef<ModuleOp> module =
      graph::importGraph(input, "input", context, nameNoOutputs);
  if (!module)
    return;
  std::string last;
  for (auto body : module->getOps<graph::GraphOp>())
    for (auto node : body.getOps<graph::NodeOp>())
      last = node.getNodeName();
  lowerModel(*module, last);
}

/// The input is the graph, the checkpoint's index and its shards, with a mark
/// between them. They are written to the folder "model" in the current one.
static void readSavedModel(StringRef input, MLIRContext &context) {
  SmallVector<StringRef> files;
  input.split(files, "<next file>", /*MaxSplit=*/4);
  llvm::sys::fs::remove_directories("model/variables");
  if (llvm::sys::fs::create_directories("model/variables"))
    llvm::reportFatalUsageError("cannot make the folder 'model'");
  for (auto [position, contents] : llvm::enumerate(files)) {
    std::string path =
        position == 0 ? "model/saved_model.pb"
        : position == 1
            ? "model/variables/variables.index"
            : llvm::formatv("model/variables/variables.data-{0:d5}-of-{1:d5}",
                            position - 2, files.size() - 2)
                  .str();
    std::error_code error;
    llvm::raw_fd_ostream(path, error) << contents;
  }
  graph::ImportedModel model = graph::importSavedModel(
      {"", "input", "model", ""}, context, nameNoOutputs);
  if (model.module)
    lowerModel(*model.module, {});
}

static void readONNX(StringRef input, MLIRContext &context) {
  graph::ImportedModel model =
      graph::onnx::importModel({input, "input", "", ""}, context);
  if (model.module)
    lowerModel(*model.module, {});
}

static void readPlacement(StringRef input, MLIRContext &context) {
  consumeError(graph::DeviceName::parse(input).takeError());
  llvm::Expected<OpSharding> sharding = OpSharding::decode(input, &context);
  if (sharding)
    sharding->encode();
  else
    consumeError(sharding.takeError());
}

static void readArrays(StringRef input, MLIRContext &) {
  int descriptor = memfd_create("input", 0);
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true,
                            /*unbuffered=*/true);
  file << input;
  auto weights =
      WeightsFile::open("/proc/self/fd/" + std::to_string(descriptor));
  if (!weights.ok())
    return;
  std::ignore = weights->getShape("missing");
  for (const std::string &name : weights->getNames()) {
    std::ignore = weights->read(name);
    weights->release(name);
  }
}

static void (*target)(StringRef, MLIRContext &);

// NOLINTBEGIN(readability-identifier-naming)

/// libFuzzer leaves arguments that begin with two dashes to us.
extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv) {
  target = llvm::StringSwitch<decltype(target)>(*argc > 1 ? (*argv)[1] : "")
               .Cases({"--text", "--bytecode"}, readProgram)
               .Case("--graph", readGraph)
               .Case("--savedmodel", readSavedModel)
               .Case("--onnx", readONNX)
               .Case("--placement", readPlacement)
               .Cases({"--npz", "--safetensors"}, readArrays)
               .Default(nullptr);
  if (!target)
    llvm::reportFatalUsageError("expected --TARGET as the first argument");
  google::protobuf::SetLogHandler(nullptr);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // A context takes longer to make than an input to read, but it only grows.
  static std::optional<MLIRContext> context;
  static int runs = 0;
  if (runs++ % 64 == 0) {
    DialectRegistry registry;
    registerDialects(registry);
    registerStableHLOReader(registry);
    context.emplace(registry, MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }
  DiagnosticLog log(&*context, "input");
  target({data, size}, *context);
  return 0;
}

// NOLINTEND(readability-identifier-naming)
