//===- Graph.cpp - Runs graphs and saved models from C --------------------===//

#include "treadle/CAPI/Graph.h"

#include "CAPI/DLPack.h"
#include "CAPI/Handles.h"
#include "treadle/Client/Graph.h"

using namespace treadle;

struct TreadleGraph {
  std::shared_ptr<Platform> platform;
  std::shared_ptr<const Graph> graph;
  std::unique_ptr<GraphRunner> runner;
  std::vector<TreadleGraphPort> inputs = {}, outputs = {};
  /// The ports point into these.
  std::deque<std::vector<const char *>> sizeNames = {};
};

struct TreadleGraphResults {
  std::shared_ptr<Platform> platform;
  GraphResults results;
};

static absl::StatusOr<std::vector<std::string>>
readNames(const char *const *names, size_t count) {
  std::vector<std::string> all;
  for (size_t i = 0; i < count; ++i) {
    if (!names || !names[i])
      return absl::InvalidArgumentError("a feed's or a fetch's name is null");
    all.emplace_back(names[i]);
  }
  return all;
}

static std::vector<TreadleGraphPort>
describePorts(absl::Span<const Graph::Port> ports, TreadleGraph &owner) {
  std::vector<TreadleGraphPort> described;
  for (const Graph::Port &port : ports) {
    std::vector<const char *> &names = owner.sizeNames.emplace_back();
    for (const std::string &name : port.sizeNames)
      names.push_back(name.c_str());
    described.push_back(
        {port.name.c_str(), port.type.c_str(),
         port.elementType ? static_cast<int32_t>(*port.elementType) : 0,
         port.sizes ? static_cast<int32_t>(port.sizes->size()) : -1,
         port.sizes ? port.sizes->data() : nullptr, names.data(),
         port.hasDefault});
  }
  return described;
}

TreadleStatus *treadleGraphImport(TreadlePlatform *platform,
                                  const char *contents, size_t bytes,
                                  const TreadleGraphOptions *options,
                                  TreadleGraph **graph) {
  if (!contents && options && options->path) {
    contents = "";
    bytes = 0;
  }
  auto body = [&]() -> absl::Status {
    GraphOptions converted{.opByOp = options->opByOp};
    if (options->path)
      converted.name = converted.path = options->path;
    if (options->entry)
      converted.entry = options->entry;
    if (options->name)
      converted.name = options->name;
    if (options->feeds) {
      TREADLE_ASSIGN_OR_RETURN(converted.feeds,
                               readNames(options->feeds, options->numFeeds));
    }
    TREADLE_ASSIGN_OR_RETURN(converted.fetches,
                             readNames(options->fetches, options->numFetches));
    TREADLE_ASSIGN_OR_RETURN(auto imported,
                             Graph::import({contents, bytes}, converted));
    TREADLE_ASSIGN_OR_RETURN(
        auto runner,
        GraphRunner::create(
            {.ordinal = platform->platform->getDefaultDevice().getOrdinal(),
             .client = std::make_shared<Client>(platform->platform),
             .partitions = options->devices == 0 ? 1 : options->devices}));
    std::unique_ptr<TreadleGraph> made(
        new TreadleGraph{platform->platform, imported, std::move(runner)});
    made->inputs = describePorts(imported->getInputs(), *made);
    made->outputs = describePorts(imported->getOutputs(), *made);
    *graph = made.release();
    return absl::OkStatus();
  };
  return capi::guard({{platform, "platform"},
                      {contents, "contents"},
                      {options, "options"},
                      {graph, "graph"}},
                     body);
}

const TreadleGraphPort *treadleGraphGetInput(const TreadleGraph *graph,
                                             size_t input) {
  return graph && input < graph->inputs.size() ? &graph->inputs[input]
                                               : nullptr;
}

const TreadleGraphPort *treadleGraphGetOutput(const TreadleGraph *graph,
                                              size_t output) {
  return graph && output < graph->outputs.size() ? &graph->outputs[output]
                                                 : nullptr;
}

const char *treadleGraphGetFeedName(const TreadleGraph *graph, size_t feed) {
  return graph && feed < graph->graph->getFeeds().size()
             ? graph->graph->getFeeds()[feed].name.c_str()
             : nullptr;
}

bool treadleGraphIsVariable(const TreadleGraph *graph, size_t feed) {
  return treadleGraphGetFeedName(graph, feed) &&
         graph->graph->getFeeds()[feed].isVariable;
}

bool treadleGraphRunsInSteps(const TreadleGraph *graph) {
  return graph && graph->graph->runsInSteps();
}

void treadleGraphDestroy(TreadleGraph *graph) { delete graph; }

TreadleStatus *treadleGraphLaunch(const TreadleGraph *graph, size_t numFeeds,
                                  TreadleTensor *const *feeds,
                                  const int32_t *cancelled,
                                  TreadleGraphResults **results,
                                  TreadleEvent **done) {
  auto body = [&]() -> absl::Status {
    std::vector<OpValue> values(numFeeds);
    for (size_t i = 0; i < numFeeds; ++i)
      if (feeds && feeds[i])
        values[i] = {feeds[i]->device, feeds[i]->tensor};
    TREADLE_ASSIGN_OR_RETURN(
        GraphResults run, graph->runner->run(*graph->graph, values, cancelled));
    *done = new TreadleEvent{run.done};
    *results = new TreadleGraphResults{graph->platform, std::move(run)};
    return absl::OkStatus();
  };
  return capi::guard({{graph, "graph"}, {results, "results"}, {done, "done"}},
                     body);
}

size_t treadleGraphCountCompilations(const TreadleGraph *graph) {
  return graph ? graph->runner->getDefaultDevice()
                     .getCacheStatistics()
                     .compilations
               : 0;
}

const char *treadleGraphResultsGetName(const TreadleGraphResults *results,
                                       size_t result) {
  return results && result < results->results.tensors.size()
             ? results->results.tensors[result].first.c_str()
             : nullptr;
}

TreadleTensor *treadleGraphResultsGetTensor(const TreadleGraphResults *results,
                                            size_t result) {
  if (!treadleGraphResultsGetName(results, result))
    return nullptr;
  const OpValue &value = results->results.tensors[result].second;
  return new TreadleTensor{results->platform, *value.device, value.leaves[0]};
}

void *treadleGraphResultsExport(const TreadleGraphResults *results,
                                size_t result) {
  if (!treadleGraphResultsGetName(results, result))
    return nullptr;
  return capi::exportToDLPack(
      *results->results.tensors[result].second.leaves[0]);
}

void treadleGraphResultsDestroy(TreadleGraphResults *results) {
  delete results;
}
