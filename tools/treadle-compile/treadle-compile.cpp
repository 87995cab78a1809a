//===- treadle-compile.cpp - Compile a program ahead of time --------------===//

#include "Client/AheadOfTime.h"
#include "Client/Compilation.h"
#include "Client/Graph/FedGraph.h"
#include "Client/Progress.h"
#include "Compiler/Explain.h"
#include "Compiler/Tool.h"
#include "Dialect/PassStatistics.h"
#include "Dialect/PlainText.h"
#include "Import/ReadModule.h"
#include "Runtime/StatusMacros.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"
#include "treadle/Conversion/Graph/OpRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace {

/// The op types that a format's graphs may use, as a table in Markdown.
[[noreturn]] void listOps(StringRef format) {
  format = format.empty() ? "tensorflow" : format;
  if (!is_contained({"tensorflow", "onnx", "pytorch"}, format))
    reportFatalUsageError("expected --list-ops=tensorflow, onnx or pytorch");
  std::map<StringRef, std::vector<StringRef>> families;
  for (const auto &[key, entry] :
       treadle::graph::OpRegistry::getBuiltin().getEntries()) {
    // TensorFlow's op types have no domain.
    StringRef type = key, owner = type.contains('.') ? "onnx" : "tensorflow";
    type.consume_front("onnx.");
    if (type.consume_front("aten."))
      owner = "pytorch";
    // PyTorch's overloads are listed as one op.
    bool isOwn = type.starts_with("_") && !type.contains('.');
    type = owner == "pytorch" ? type.split('.').first : type;
    if (owner == format && !isOwn &&
        !is_contained(families[entry.family], type))
      families[entry.family].push_back(type);
  }
  outs() << "| Family | Ops |\n|---|---|\n";
  for (const auto &[family, types] : families)
    outs() << "| " << family << " | " << join(types, ", ") << " |\n";
  std::exit(0);
}

struct Flags {
  cl::OptionCategory category{"Compiler options"};
  cl::opt<std::string> program{cl::Positional, cl::Required,
                               cl::desc("PROGRAM"), cl::cat(category)};
  cl::opt<std::string> output{"o", cl::value_desc("file"),
                              cl::desc("Where to write; - is standard output, "
                                       "which is the default for text"),
                              cl::cat(category)};
  cl::opt<std::string> platform{
      "platform", cl::init("cpu"), cl::value_desc("name"),
      cl::desc("What to compile for: cpu or cuda"), cl::cat(category)};
  cl::opt<std::string> targetCpu{
      "target-cpu", cl::value_desc("name"),
      cl::desc("LLVM's name for the CPU (default: TREADLE_TARGET_CPU, or else "
               "the host)"),
      cl::cat(category)};
  cl::opt<std::string> targetGpu{
      "target-gpu", cl::value_desc("name"),
      cl::desc("The oldest GPU that the code is for (default: sm_80)"),
      cl::cat(category)};
  cl::opt<std::string> strategy{
      "strategy", cl::value_desc("name,..."),
      cl::desc("Kernel strategies to use wherever they apply (default: "
               "TREADLE_STRATEGY)"),
      cl::cat(category)};
  cl::opt<bool> tf32{
      "tf32",
      cl::desc("Let a GPU multiply f32 as TF32 (default: TREADLE_TF32)"),
      cl::cat(category)};
  cl::opt<uint64_t> arenaLimit{
      "arena-limit", cl::value_desc("bytes"),
      cl::desc("Compute values again to keep the temporaries within this"),
      cl::cat(category)};
  cl::opt<int> devices{
      "devices", cl::init(1), cl::value_desc("N"),
      cl::desc("Divide the program between N devices, as its shardings say"),
      cl::cat(category)};
  cl::opt<int> partition{
      "partition", cl::init(0), cl::value_desc("K"),
      cl::desc("Whose code to emit, if ops are pinned to the devices"),
      cl::cat(category)};
  std::string emitHelp = "'object' (the default), 'shared', 'asm', 'llvm-ir', "
                         "'ptx', or the IR after a stage: graph, " +
                         join(treadle::getStageNames(), ", ");
  cl::opt<std::string> emit{"emit", cl::init("object"), cl::value_desc("what"),
                            cl::desc(emitHelp), cl::cat(category)};
  cl::opt<bool> explain{
      "explain",
      cl::desc("Print the kernels, copies and memory of each source line"),
      cl::cat(category)};
  cl::opt<std::string> fetch{
      "fetch", cl::value_desc("a:0,b:0"),
      cl::desc("The outputs or tensors of a graph to return"),
      cl::cat(category)};
  cl::opt<std::string> inputs{
      "inputs", cl::value_desc("X.npz"),
      cl::desc("The arguments or a graph's feeds, for their shapes"),
      cl::cat(category)};
  cl::list<std::string> shapes{
      "shape", cl::value_desc("ARG=SIZES"),
      cl::desc("The sizes of an argument, by position or name, each a number "
               "or a range: 0=1..64x128"),
      cl::cat(category)};
  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"),
      cl::desc("The function (default: main), or the signature of a SavedModel "
               "(default: serving_default)"),
      cl::cat(category)};
  cl::opt<std::string> weights{
      "weights", cl::value_desc("file"),
      cl::desc("Safetensors or npz. The arguments that it has are to be bound "
               "once, and packed"),
      cl::cat(category)};
  cl::opt<std::string> writeWeights{
      "write-weights", cl::value_desc("file"),
      cl::desc("Make weights of large constants, and write all weights there, "
               "as safetensors"),
      cl::cat(category)};
  cl::opt<std::string> dump{
      "dump", cl::value_desc("folder"),
      cl::desc("Leave the IR after each stage there (default: TREADLE_DUMP)"),
      cl::cat(category)};
  cl::opt<std::string> ops{
      "list-ops",
      cl::ValueOptional,
      cl::value_desc("format"),
      cl::desc("List the ops that a graph may use: tensorflow (default), onnx "
               "or pytorch"),
      cl::callback([](const std::string &format) { listOps(format); }),
      cl::cat(category)};
  cl::opt<std::string> name{"name", cl::value_desc("identifier"),
                            cl::desc("What the names in the C header begin "
                                     "with (default: the output's stem)"),
                            cl::cat(category)};
  cl::opt<std::string> header{
      "header", cl::value_desc("file"),
      cl::desc("Where to write the C header (default: beside the output)"),
      cl::cat(category)};
};

Error write(const Flags &flags, Expected<std::string> text) {
  if (!text)
    return text.takeError();
  return writeToOutput(flags.output.empty() ? "-" : StringRef(flags.output),
                       [&](raw_ostream &os) {
                         os << *text;
                         return Error::success();
                       });
}

Error toError(const absl::Status &status) {
  return status.ok() ? Error::success()
                     : createStringError(std::string(status.message()));
}

/// Gives the graph dialect for `--emit graph`, and else the treadle dialect.
absl::StatusOr<treadle::FedGraph::Lowered>
readGraph(const Flags &flags, absl::string_view contents,
          const std::optional<treadle::Weights> &weights) {
  treadle::GraphOptions options{.name = flags.program, .entry = flags.entry};
  if (flags.program != "-")
    options.path = flags.program;
  std::optional<std::string> inputs;
  if (flags.inputs.getNumOccurrences() != 0)
    inputs = flags.inputs;
  treadle::FedGraph::Lowered lowered;
  if (flags.emit == "graph") {
    TREADLE_ASSIGN_OR_RETURN(
        lowered.program,
        treadle::FedGraph::print(contents, options, flags.fetch, inputs));
    return lowered;
  }
  TREADLE_ASSIGN_OR_RETURN(
      auto fed,
      treadle::FedGraph::load(contents, options, flags.fetch, inputs, weights));
  TREADLE_ASSIGN_OR_RETURN(
      lowered, fed.lower(std::vector<std::string>(flags.shapes.begin(),
                                                  flags.shapes.end())));
  for (const std::string &feed : lowered.compiledIn)
    errs()
        << flags.program << ": note: '" << treadle::escapeControls(feed)
        << "' decides a shape, so it is compiled in and is not an argument\n";
  return lowered;
}

/// What the flags say about the arguments. A graph takes its shapes earlier,
/// when it is lowered.
absl::Status readInterface(const Flags &flags, bool isGraph,
                           treadle::BuildOptions &options) {
  if (flags.weights.getNumOccurrences() != 0) {
    if (flags.devices != 1)
      return absl::InvalidArgumentError(
          "error: weights are not packed for several devices; compile without "
          "--weights, and bind them when the program is loaded");
    TREADLE_ASSIGN_OR_RETURN(options.weights,
                             treadle::Weights::open(flags.weights));
  }
  if (isGraph)
    return absl::OkStatus();
  options.entry = flags.entry;
  options.shapes.assign(flags.shapes.begin(), flags.shapes.end());
  if (flags.inputs.empty())
    return absl::OkStatus();
  TREADLE_ASSIGN_OR_RETURN(auto inputs,
                           treadle::WeightsFile::open(flags.inputs));
  for (const std::string &name : inputs.getNames()) {
    TREADLE_ASSIGN_OR_RETURN(treadle::Shape shape, inputs.getShape(name));
    options.inputNames.push_back(name);
    options.inputShapes.push_back(std::move(shape));
  }
  return absl::OkStatus();
}

Error compile(const Flags &flags) {
  bool isCode = flags.emit == "object" || flags.emit == "shared";
  if (flags.output.empty() && isCode && !flags.explain)
    return createStringError("expected -o with a file, or --explain");
  auto file = treadle::openProgram(flags.program);
  std::string failure = toString(file.takeError());
  absl::string_view contents;
  if (file)
    contents = {(*file)->getBufferStart(), (*file)->getBufferSize()};
  bool isGraph = treadle::Graph::recognises(contents, flags.program) ||
                 (file && (!flags.fetch.empty() || flags.emit == "graph"));
  if (!file && !isGraph)
    return createStringError(flags.program +
                             ": error: cannot read the program: " + failure);

  if (!flags.writeWeights.empty() && (!isCode || flags.output.empty()))
    return createStringError(
        "error: --write-weights needs an object or a shared object to write");
  treadle::BuildOptions interface;
  if (Error error = toError(readInterface(flags, isGraph, interface)))
    return error;
  if (Error error =
          treadle::checkSparesWeights(flags.output, interface.weights))
    return error;
  // An earlier --write-weights may have written a file for no argument.
  std::optional<treadle::Weights> weights = interface.weights;
  if (weights && !flags.writeWeights.empty() &&
      all_of(weights->getFile().getNames(), [](StringRef name) {
        return name.starts_with(treadle::ExtractedConstant::kNamePrefix);
      }))
    interface.weights.reset();
  absl::StatusOr<treadle::FedGraph::Lowered> lowered =
      isGraph ? readGraph(flags, contents, interface.weights)
              : treadle::FedGraph::Lowered();
  if (!lowered.ok())
    return toError(lowered.status());
  if (flags.emit == "graph")
    return write(flags, lowered->program);
  treadle::Program program{
      isGraph ? StringRef(lowered->program) : (*file)->getBuffer(),
      file ? (*file)->getBufferIdentifier() : StringRef(flags.program)};
  treadle::CompileOptions options = treadle::getCompileOptions(interface);
  options.resultNames = lowered->resultNames;
  options.platform = flags.platform;
  options.acceptsGeneratedCode = true;
  if (flags.devices < 1 || flags.partition < 0 ||
      flags.partition >= flags.devices)
    return createStringError("error: expected --devices to be at least 1, and "
                             "--partition to be one of them");
  options.partitions = flags.devices;
  options.partition = flags.partition;
  if (flags.targetCpu.getNumOccurrences() != 0)
    options.targetCpu = flags.targetCpu;
  options.arenaLimit =
      static_cast<int64_t>(std::min<uint64_t>(flags.arenaLimit, INT64_MAX));
  options.targetGpu = flags.targetGpu;
  if (flags.tf32.getNumOccurrences() != 0)
    options.allowsTF32 = flags.tf32;
  if (flags.strategy.getNumOccurrences() != 0)
    options.strategies = flags.strategy;
  if (flags.dump.getNumOccurrences() != 0)
    options.dumpFolder = flags.dump;
  if (flags.explain) {
    Expected<std::string> report = treadle::explain(program, options);
    if (!report)
      return report.takeError();
    bool isPiped = flags.output == "-" || (flags.output.empty() && !isCode);
    (isPiped ? errs() : outs()) << *report;
    if (flags.output.empty() && isCode)
      return Error::success();
  }

  mlir::DefaultTimingManager timers;
  mlir::applyDefaultTimingManagerCLOptions(timers);
  mlir::TimingScope timing = timers.getRootScope();
  options.timing = &timing;
  options.instrument = [](mlir::PassManager &passes) {
    // It fails only for a context that has threads, and ours has none.
    (void)mlir::applyPassManagerCLOptions(passes);
    treadle::addStatisticsReport(passes);
  };
  if (flags.emit.getNumOccurrences() == 0 &&
      StringRef(flags.output).ends_with(".so"))
    errs() << flags.output
           << ": warning: this is an object file; for a shared object, add "
              "--emit shared\n";
  if (isCode) {
    treadle::Progress progress("compiling " + flags.program);
    return treadle::compileAheadOfTime(program, options,
                                       {flags.output, flags.emit == "shared",
                                        flags.name, flags.header, weights,
                                        flags.writeWeights});
  }
  return write(flags, treadle::printAfterStage(program, flags.emit, options));
}

} // namespace

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  treadle::exitWhenOutOfMemory();
  Flags flags;
  cl::SetVersionPrinter(treadle::printVersion);
  cl::HideUnrelatedOptions(flags.category);
  mlir::registerAsmPrinterCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();
  mlir::registerPassManagerCLOptions();
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles StableHLO, ONNX, a SavedModel, a "
                              "GraphDef or the treadle dialect\n");

  ExitOnError()(compile(flags));
  return 0;
}
