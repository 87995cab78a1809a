//===- treadle-run.cpp - Compiles a program and runs it -------------------===//

#include "ArrayText.h"
#include "Client/Arguments.h"
#include "Client/Graph/FedGraph.h"
#include "Client/HostTensors.h"
#include "Client/Progress.h"
#include "Compiler/Tool.h"
#include "Dialect/PlainText.h"
#include "Import/ReadModule.h"
#include "Runtime/ArrayNames.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/TraceReport.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

#include <cstdlib>
#include <getopt.h>

using namespace treadle;
using Clock = std::chrono::steady_clock;

static constexpr char usage[] = R"(Usage: treadle-run PROGRAM [OPTIONS]

Compiles and runs PROGRAM, which is StableHLO, ONNX, a SavedModel's folder, a
GraphDef, the treadle dialect, or a shared object from treadle-compile.

Options:
  --inputs X.npz    The arguments, as arr_0, arr_1, ..., or by name
  --weights FILE    Bind the arguments that this safetensors or npz file has
  --shape ARG=SIZES Compile for these sizes of an argument, by position or name,
                    each a number or a range: 0=1..64x128
  --entry NAME      The function (default: main), or the signature of a
                    SavedModel (default: serving_default)
  --fetch a:0,b:0   The outputs or tensors of a graph to return, and as ^c nodes
                    to run. By default, all of a model's outputs
  --op-by-op        Compile and run each node of a graph on its own
  --outputs Y.npz   Write the results there, and do not print them
  --platform NAME   Where to run (default: cpu)
  --devices N       Divide the program between N devices, as its shardings say.
                    The arrays in and out are whole
  --threads N       Default: TREADLE_THREADS, or else every usable CPU
  --strategy A,B    Kernel strategies to use wherever they apply (default:
                    TREADLE_STRATEGY)
  --tf32            Let a GPU multiply f32 as TF32 (default: TREADLE_TF32)
  --check[=WORDS]   Check the run against a reference evaluator. WORDS may have
                    nan, inf, all and brief (default: TREADLE_CHECK)
  --benchmark       Run repeatedly, and print the compile and run times
  --profile FILE    Run once more, write a trace of that for Perfetto, and print
                    the slowest kernels
  --help            Print this text
  --version         Print the versions of Treadle and of its formats
)";

namespace {
struct Options {
  std::string program;
  std::optional<std::string> inputs;
  std::optional<std::string> outputs;
  std::optional<std::string> weights;
  std::vector<std::string> shapes;
  std::string entry;
  std::string fetch;
  bool opByOp = false;
  std::string platform = "cpu";
  std::optional<int> devices;
  std::optional<int> threads;
  bool benchmark = false;
  std::optional<std::string> profile;
  bool help = false;
  bool version = false;
};

struct Results {
  HostTensors arrays;
  /// Empty if they go by position.
  std::vector<std::string> names = {};
};

/// Runs the program once.
using Runner = std::function<absl::StatusOr<Results>()>;
} // namespace

/// Reads the value of the option that `getopt_long` has just found.
static absl::Status parseCount(const char *flag, std::optional<int> &count) {
  if (absl::SimpleAtoi(optarg, &count.emplace()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": expected a whole number, but got '", optarg, "'"));
}

/// A second file would otherwise silently replace the first.
static absl::Status parseFile(const char *flag,
                              std::optional<std::string> &path) {
  if (std::exchange(path, optarg))
    return absl::InvalidArgumentError(
        absl::StrCat(flag, ": expected one file, but got two"));
  return absl::OkStatus();
}

/// Not llvm::cl, in which LLVM's library has taken the name --threads.
static absl::StatusOr<Options> parseOptions(int argc, char **argv) {
  static constexpr option known[] = {
      {"inputs", required_argument, nullptr, 'i'},
      {"outputs", required_argument, nullptr, 'o'},
      {"weights", required_argument, nullptr, 'w'},
      {"shape", required_argument, nullptr, 'S'},
      {"entry", required_argument, nullptr, 'e'},
      {"fetch", required_argument, nullptr, 'f'},
      {"op-by-op", no_argument, nullptr, 'O'},
      {"platform", required_argument, nullptr, 'p'},
      {"devices", required_argument, nullptr, 'd'},
      {"threads", required_argument, nullptr, 't'},
      {"strategy", required_argument, nullptr, 's'},
      {"tf32", no_argument, nullptr, 'T'},
      {"check", optional_argument, nullptr, 'c'},
      {"benchmark", no_argument, nullptr, 'b'},
      {"profile", required_argument, nullptr, 'P'},
      {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},
      {}};
  Options options;
  for (int key; (key = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (key) {
    case 'i':
      TREADLE_RETURN_IF_ERROR(parseFile("--inputs", options.inputs));
      break;
    case 'w':
      TREADLE_RETURN_IF_ERROR(parseFile("--weights", options.weights));
      break;
    case 'S':
      options.shapes.emplace_back(optarg);
      break;
    case 'e':
      options.entry = optarg;
      break;
    case 'o':
      options.outputs = optarg;
      break;
    case 'f':
      absl::StrAppend(&options.fetch, optarg, ",");
      break;
    case 'O':
      options.opByOp = true;
      break;
    case 'p':
      options.platform = optarg;
      break;
    case 'd':
      TREADLE_RETURN_IF_ERROR(parseCount("--devices", options.devices));
      break;
    case 't':
      TREADLE_RETURN_IF_ERROR(parseCount("--threads", options.threads));
      break;
    case 's':
      // Every compilation reads this, also those of a graph's nodes.
      setenv("TREADLE_STRATEGY", optarg, /*overwrite=*/1);
      break;
    case 'T':
      setenv("TREADLE_TF32", "1", /*overwrite=*/1);
      break;
    case 'c':
      setenv("TREADLE_CHECK", optarg ? optarg : "1", /*overwrite=*/1);
      break;
    case 'b':
      options.benchmark = true;
      break;
    case 'P':
      options.profile = optarg;
      break;
    case 'h':
      options.help = true;
      return options;
    case 'v':
      options.version = true;
      return options;
    default:
      return absl::InvalidArgumentError("bad option; see --help");
    }
  }
  if (options.devices.value_or(1) < 1)
    return absl::InvalidArgumentError("--devices: expected at least 1");
  if (argc - optind != 1)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected one program, but got ", argc - optind, "; see --help"));
  options.program = argv[optind];
  return options;
}

static double getMillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

static absl::StatusOr<HostTensors> runOnce(const Executable &executable,
                                           Device &device,
                                           const HostTensors &inputs,
                                           const Options &options) {
  std::vector<Argument> arguments;
  absl::Span<const Shape> wanted = executable.getArgumentLeaves();
  for (size_t i = 0; i < inputs.size(); ++i) {
    TREADLE_ASSIGN_OR_RETURN(
        TensorHandle placed,
        placeOn(device, inputs[i],
                i < wanted.size() ? wanted[i] : inputs[i]->shape));
    arguments.emplace_back(std::move(placed));
  }
  // Nothing here serves an infeed or an outfeed, so waiting would be for ever.
  absl::StatusOr<Launch> launch = executable.runAsync(
      arguments, {.deviceOrdinal = device.getOrdinal(),
                  .feedTimeout = std::chrono::nanoseconds(0)});
  if (!launch.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(options.inputs.value_or("no --inputs"), ": ",
                     launch.status().message()));
  TREADLE_RETURN_IF_ERROR(launch->done->wait());
  HostTensors results;
  for (const std::shared_ptr<Tensor> &result : launch->results) {
    TREADLE_ASSIGN_OR_RETURN(results.emplace_back(),
                             bringToHost(device, result));
  }
  return results;
}

/// Runs at least five times, and for at least half a second.
static absl::Status printRunTimes(const Runner &runner) {
  std::vector<double> times;
  std::optional<Progress> progress("timing");
  for (auto begun = Clock::now();
       times.size() < 5 || getMillisecondsSince(begun) < 500;) {
    auto start = Clock::now();
    TREADLE_RETURN_IF_ERROR(runner().status());
    times.push_back(getMillisecondsSince(start));
  }
  progress.reset();
  std::ranges::sort(times);
  absl::PrintF("run: %.4f ms (median of %d; fastest %.4f ms)\n",
               times[times.size() / 2], times.size(), times.front());
  return absl::OkStatus();
}

static absl::Status printProfile(const Runner &runner,
                                 const std::string &path) {
  TREADLE_RETURN_IF_ERROR(trace::start());
  TREADLE_RETURN_IF_ERROR(runner().status());
  TREADLE_ASSIGN_OR_RETURN(std::string table, trace::finish(path.c_str()));
  absl::PrintF("%s", table);
  return absl::OkStatus();
}

static absl::Status printResults(const Results &results) {
  for (size_t i = 0; i < results.arrays.size(); ++i) {
    const Shape &shape = results.arrays[i]->shape;
    TREADLE_ASSIGN_OR_RETURN(std::byte * data,
                             results.arrays[i]->buffer->materialize());
    absl::PrintF("%s: %s\n%s\n", escapeName(getArrayName(results.names, i)),
                 shape.toString(), formatArray(shape, data));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    return absl::ErrnoToStatus(errno, "cannot print the results");
  return absl::OkStatus();
}

/// Puts the names of the arrays in the order of the arguments.
static absl::StatusOr<std::vector<std::string>>
orderInputs(const Executable &executable, absl::Span<const std::string> names,
            const Options &options) {
  std::string file = options.inputs.value_or("no --inputs");
  if (executable.getDescriptor().numWeights != 0 && !options.weights)
    return absl::InvalidArgumentError(
        absl::StrCat(options.program, ": expected --weights, with an array ",
                     quoteName(executable.getDescriptor().weights[0].name)));
  std::vector<std::string> ordered;
  if (arePositions(names) && !options.weights) {
    // The launch reports a wrong number of them.
    while (ordered.size() < names.size())
      ordered.push_back(namePosition(ordered.size()));
    return ordered;
  }
  auto matches = matchInputs(listArguments(executable), names);
  if (!matches.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(file, ": ", matches.status().message()));
  for (auto [i, match] : llvm::enumerate(*matches)) {
    if (match) {
      ordered.push_back(names[*match]);
      continue;
    }
    absl::string_view name = executable.getArgumentName(i);
    return absl::InvalidArgumentError(absl::StrCat(
        file, ": expected an array ",
        name.empty() ? "" : quoteName(name) + " or ",
        quoteName(namePosition(executable.getSourcePosition(i))),
        options.weights ? ", which " + *options.weights + " lacks too" : "",
        ", but got ", quoteNames(names)));
  }
  return ordered;
}

static absl::StatusOr<HostTensors>
readInputs(const WeightsFile &file, absl::Span<const std::string> names,
           absl::Span<const Shape> wanted, Device &device) {
  HostTensors inputs;
  for (auto [i, name] : llvm::enumerate(names)) {
    TREADLE_ASSIGN_OR_RETURN(HostTensor array,
                             file.copy(name, getHostAllocator(device)));
    // An npz file leaves it to the program which small type an array has.
    if (i < wanted.size())
      if (auto meant = Shape::array(wanted[i].getElementType(),
                                    array.shape.getDimensions());
          meant.ok() && file.check(name, *meant).ok())
        array.shape = *std::move(meant);
    inputs.push_back(std::make_shared<HostTensor>(std::move(array)));
  }
  return inputs;
}

/// JAX's "result" and "result[1]" say no more than a position does.
static std::vector<std::string> listResultNames(const Executable &executable) {
  std::vector<std::string> names;
  for (size_t i = 0; i < executable.getResultLeaves().size(); ++i) {
    std::string name(executable.getResultName(i));
    bool isOwn = !name.empty() && name != "result" &&
                 name != absl::StrCat("result[", i, "]");
    names.push_back(isOwn ? name : namePosition(i));
  }
  return names;
}

static absl::StatusOr<std::shared_ptr<const Executable>>
loadLibrary(const Client &client, const std::optional<Weights> &weights,
            const Options &options) {
  if (!options.shapes.empty() || !options.entry.empty())
    return absl::InvalidArgumentError(options.program +
                                      ": a shared object is compiled already, "
                                      "so it takes no --shape or --entry");
  TREADLE_ASSIGN_OR_RETURN(
      auto executable,
      Executable::loadFile(options.program, client.getSharedPlatform()));
  return weights ? executable->withWeights(*weights) : executable;
}

static absl::StatusOr<Runner>
prepareProgram(absl::string_view bytes, const Client &client,
               const std::optional<Weights> &weights, const Options &options) {
  Device &device = client.getPlatform().getDefaultDevice();
  std::optional<WeightsFile> file;
  std::vector<std::string> names;
  if (options.inputs) {
    TREADLE_ASSIGN_OR_RETURN(file, WeightsFile::open(*options.inputs));
    llvm::append_range(names, file->getNames());
  }
  std::shared_ptr<const Executable> executable;
  if (absl::StartsWith(bytes, "\177ELF")) {
    TREADLE_ASSIGN_OR_RETURN(executable, loadLibrary(client, weights, options));
  } else {
    BuildOptions buildOptions{.name = options.program,
                              .partitions = options.devices.value_or(1),
                              .entry = options.entry,
                              .shapes = options.shapes,
                              .weights = weights,
                              .inputNames = names};
    for (const std::string &name : names) {
      TREADLE_ASSIGN_OR_RETURN(Shape shape, file->getShape(name));
      buildOptions.inputShapes.push_back(std::move(shape));
    }
    TREADLE_ASSIGN_OR_RETURN(executable, client.compile(bytes, buildOptions));
  }
  if (int count = executable->getPartitionCount();
      count != options.devices.value_or(count))
    return absl::InvalidArgumentError(
        absl::StrCat(options.program, ": it was compiled for ", count,
                     " device(s), but --devices is ", *options.devices));
  TREADLE_ASSIGN_OR_RETURN(std::vector<std::string> ordered,
                           orderInputs(*executable, names, options));
  HostTensors inputs;
  if (file) {
    TREADLE_ASSIGN_OR_RETURN(
        inputs,
        readInputs(*file, ordered, executable->getArgumentLeaves(), device));
  }
  // Results go by name where the arguments do.
  std::vector<std::string> resultNames;
  if (!arePositions(names))
    resultNames = listResultNames(*executable);
  return [=, &device]() -> absl::StatusOr<Results> {
    TREADLE_ASSIGN_OR_RETURN(HostTensors arrays,
                             runOnce(*executable, device, inputs, options));
    return Results{std::move(arrays), resultNames};
  };
}

/// A graph is compiled when it first runs.
static absl::StatusOr<Runner>
prepareGraph(absl::string_view bytes, std::shared_ptr<Client> client,
             const std::optional<Weights> &weights, const Options &options) {
  if (!options.shapes.empty())
    return absl::InvalidArgumentError(
        options.program +
        ": a graph is run on the shapes of its feeds, so it takes no --shape");
  TREADLE_ASSIGN_OR_RETURN(
      FedGraph fed,
      FedGraph::load(bytes,
                     {.name = options.program,
                      .feeds = std::vector<std::string>(),
                      .opByOp = options.opByOp,
                      .path = options.program == "-" ? "" : options.program,
                      .entry = options.entry},
                     options.fetch, options.inputs, weights));
  Device &device = client->getPlatform().getDefaultDevice();
  TREADLE_ASSIGN_OR_RETURN(
      std::shared_ptr<GraphRunner> runner,
      GraphRunner::create({.ordinal = device.getOrdinal(),
                           .client = std::move(client),
                           .partitions = options.devices.value_or(1)}));
  TREADLE_ASSIGN_OR_RETURN(std::vector<OpValue> feeds, fed.upload(device));
  return [=, graph = fed.graph]() -> absl::StatusOr<Results> {
    TREADLE_ASSIGN_OR_RETURN(GraphResults run, runner->run(*graph, feeds));
    TREADLE_RETURN_IF_ERROR(run.done->wait());
    Results results;
    for (const auto &[name, value] : run.tensors) {
      results.names.push_back(name);
      TREADLE_RETURN_IF_ERROR(value.leaves[0]->waitForDefinition());
      TREADLE_ASSIGN_OR_RETURN(results.arrays.emplace_back(),
                               bringToHost(*value.device, value.leaves[0]));
    }
    return results;
  };
}

static absl::Status run(int argc, char **argv) {
  TREADLE_ASSIGN_OR_RETURN(Options options, parseOptions(argc, argv));
  if (options.help) {
    absl::PrintF("%s", usage);
    return absl::OkStatus();
  }
  if (options.version) {
    printVersion(llvm::outs());
    return absl::OkStatus();
  }
  PlatformOptions platformOptions;
  platformOptions.threads = options.threads;
  platformOptions.cpuDevices = options.devices;
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Client> client,
                           Client::create(options.platform, platformOptions));

  auto file = openProgram(options.program);
  std::string failure = toString(file.takeError());
  absl::string_view bytes;
  if (file)
    bytes = {(*file)->getBufferStart(), (*file)->getBufferSize()};
  bool isGraph = Graph::recognises(bytes, options.program);
  if (!file && !isGraph)
    return absl::NotFoundError(absl::StrCat(options.program, ": ", failure));
  isGraph = isGraph || options.opByOp || !options.fetch.empty();

  std::optional<Weights> weights;
  if (options.weights) {
    TREADLE_ASSIGN_OR_RETURN(weights, Weights::open(*options.weights));
  }
  std::optional<Progress> progress("compiling " + options.program);
  auto start = Clock::now();
  TREADLE_ASSIGN_OR_RETURN(
      Runner runner, isGraph
                         ? prepareGraph(bytes, client, weights, options)
                         : prepareProgram(bytes, *client, weights, options));
  double compileTime = getMillisecondsSince(start);
  progress.emplace("running " + options.program);
  start = Clock::now();
  TREADLE_ASSIGN_OR_RETURN(Results results, runner());
  progress.reset();
  if (options.benchmark) {
    absl::PrintF("%s: %.1f ms\n%s: %.4f ms\n", isGraph ? "import" : "compile",
                 compileTime, isGraph ? "compile and first run" : "first run",
                 getMillisecondsSince(start));
    TREADLE_RETURN_IF_ERROR(printRunTimes(runner));
  }
  if (options.profile)
    TREADLE_RETURN_IF_ERROR(printProfile(runner, *options.profile));
  return options.outputs
             ? writeNpz(*options.outputs, results.arrays, results.names)
             : printResults(results);
}

int main(int argc, char **argv) {
  exitWhenOutOfMemory();
  absl::Status status = run(argc, argv);
  if (!status.ok())
    absl::FPrintF(
        stderr, "treadle-run: %s\n",
        escapeControls(std::string(status.message()), /*hasLines=*/true));
  return status.ok() ? 0 : 1;
}
