//===- Graph.cpp - Runs TensorFlow's graphs from C ------------------------===//

#include "treadle/CAPI/Graph.h"

#include "CAPI/Handles.h"
#include "treadle/Client/Graph.h"

using namespace treadle;

struct TreadleGraph {
  std::shared_ptr<Platform> platform;
  std::shared_ptr<const Graph> graph;
  std::unique_ptr<GraphRunner> runner;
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

TreadleStatus *treadleGraphImport(TreadlePlatform *platform,
                                  const char *contents, size_t bytes,
                                  const TreadleGraphOptions *options,
                                  TreadleGraph **graph) {
  auto body = [&]() -> absl::Status {
    GraphOptions converted{.opByOp = options->opByOp};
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
    *graph = new TreadleGraph{platform->platform, imported, std::move(runner)};
    return absl::OkStatus();
  };
  return capi::guard({{platform, "platform"},
                      {contents, "contents"},
                      {options, "options"},
                      {graph, "graph"}},
                     body);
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

void treadleGraphResultsDestroy(TreadleGraphResults *results) {
  delete results;
}
