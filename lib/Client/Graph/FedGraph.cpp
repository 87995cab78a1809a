//===- FedGraph.cpp - A graph with its feeds, for the command line --------===//

#include "Client/Graph/FedGraph.h"

#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

using namespace treadle;

/// Adds the fetches and the feeds to the options, and returns the feeds'
/// arrays.
static absl::StatusOr<HostTensors>
readRequest(GraphOptions &options, absl::string_view fetches,
            const std::optional<std::string> &inputs) {
  for (absl::string_view name :
       absl::StrSplit(fetches, ',', absl::SkipWhitespace()))
    if (name = absl::StripAsciiWhitespace(name);
        !llvm::is_contained(options.fetches, name))
      options.fetches.emplace_back(name);
  if (!inputs)
    return HostTensors();
  return readNpz(*inputs, std::make_shared<HostAllocator>(),
                 &options.feeds.emplace());
}

absl::StatusOr<FedGraph>
FedGraph::load(absl::string_view contents, GraphOptions options,
               absl::string_view fetches,
               const std::optional<std::string> &inputs) {
  FedGraph fed;
  TREADLE_ASSIGN_OR_RETURN(fed.feeds, readRequest(options, fetches, inputs));
  TREADLE_ASSIGN_OR_RETURN(fed.graph, Graph::import(contents, options));
  return fed;
}

absl::StatusOr<std::string>
FedGraph::print(absl::string_view contents, GraphOptions options,
                absl::string_view fetches,
                const std::optional<std::string> &inputs) {
  TREADLE_RETURN_IF_ERROR(readRequest(options, fetches, inputs).status());
  return Graph::print(contents, options);
}

absl::StatusOr<std::vector<OpValue>> FedGraph::upload(Device &device) const {
  std::vector<OpValue> values;
  for (const auto &feed : feeds) {
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, feed->buffer->materialize());
    TREADLE_ASSIGN_OR_RETURN(auto tensor,
                             treadle::upload(device, feed->shape, data));
    values.emplace_back(device, std::move(tensor));
  }
  return values;
}

absl::StatusOr<std::string>
FedGraph::lower(std::vector<std::string> &compiledIn) const {
  const OpKernel &kernel = graph->getKernel();
  std::vector<std::string> types;
  for (const Graph::Feed &feed : graph->getFeeds()) {
    std::string type = feed.declaredType;
    if (types.size() < feeds.size()) {
      type = spellType(feeds[types.size()]->shape);
      type = feed.isVariable ? spellVariableType(type) : type;
    }
    if (type.empty())
      return absl::InvalidArgumentError(absl::StrCat(
          kernel.graph, ": the graph does not give the shape of '",
          escapeControls(feed.name), "'; pass an example with --inputs"));
    types.push_back(type);
  }
  absl::StatusOr<CompilationDevice::Lowered> lowered =
      CompilationDevice().lower(
          kernel, types, [&](size_t leaf) -> std::optional<absl::string_view> {
            if (leaf >= feeds.size())
              return std::nullopt;
            compiledIn.push_back(graph->getFeeds()[leaf].name);
            return absl::string_view(reinterpret_cast<const char *>(
                                         *feeds[leaf]->buffer->materialize()),
                                     feeds[leaf]->shape.getByteSize());
          });
  TREADLE_RETURN_IF_ERROR(withNames(lowered.status(), kernel));
  return std::move(lowered->program);
}
