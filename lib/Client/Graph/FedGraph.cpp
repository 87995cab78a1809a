//===- FedGraph.cpp - A graph with its feeds, for the command line --------===//

#include "Client/Graph/FedGraph.h"

#include "Client/Arguments.h"
#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Runtime/ArrayNames.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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
                 options.feeds.emplace());
}

/// Feeds what the file has for the graph's own placeholders and variables.
static absl::Status addWeights(absl::string_view contents,
                               const Weights &weights, GraphOptions &options,
                               HostTensors &arrays) {
  GraphOptions unfed = options;
  unfed.feeds.reset();
  TREADLE_ASSIGN_OR_RETURN(auto graph, Graph::import(contents, unfed));
  std::vector<std::string> names;
  for (const Graph::Feed &feed : graph->getFeeds())
    names.push_back(feed.name);
  TREADLE_ASSIGN_OR_RETURN(auto matches, weights.match(names));
  bool feedsAll = !options.feeds;
  ArrayNames inputs(feedsAll ? options.feeds.emplace() : *options.feeds);
  for (auto [name, match] : llvm::zip(names, matches)) {
    if (match.empty() && !feedsAll)
      continue;
    if (inputs.find(name))
      return absl::InvalidArgumentError("the input " + quoteName(name) +
                                        " is also one of the weights");
    options.feeds->push_back(name);
    arrays.emplace_back();
    if (!match.empty()) {
      TREADLE_ASSIGN_OR_RETURN(HostTensor array, weights.getFile().read(match));
      arrays.back() = std::make_shared<HostTensor>(std::move(array));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<FedGraph>
FedGraph::load(absl::string_view contents, GraphOptions options,
               absl::string_view fetches,
               const std::optional<std::string> &inputs,
               const std::optional<Weights> &weights) {
  FedGraph fed;
  TREADLE_ASSIGN_OR_RETURN(fed.feeds, readRequest(options, fetches, inputs));
  if (weights)
    TREADLE_RETURN_IF_ERROR(addWeights(contents, *weights, options, fed.feeds));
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

/// The type of a feed that has no array.
static absl::StatusOr<std::string> chooseType(const Graph::Feed &feed,
                                              const ProgramArgument &given) {
  if (given.leastSizes != given.greatestSizes)
    return absl::UnimplementedError(
        absl::StrCat("a graph is compiled for exact shapes, but ",
                     quoteName(feed.name), " is given a range"));
  if (given.greatestSizes.empty() || feed.elementType.empty()) {
    if (feed.declaredType.empty() || !given.greatestSizes.empty())
      return absl::InvalidArgumentError(
          absl::StrCat("the graph does not give the ",
                       feed.elementType.empty() ? "type" : "shape", " of ",
                       quoteName(feed.name), "; pass an example with --inputs",
                       feed.elementType.empty() ? "" : ", or its --shape"));
    return feed.declaredType;
  }
  return absl::StrCat("tensor<", absl::StrJoin(given.greatestSizes, "x"), "x",
                      feed.elementType, ">");
}

absl::StatusOr<FedGraph::Lowered>
FedGraph::lower(absl::Span<const std::string> shapes) const {
  const OpKernel &kernel = graph->getKernel();
  const std::vector<Graph::Feed> &all = graph->getFeeds();
  HostTensors arrays = feeds;
  arrays.resize(all.size());
  std::vector<ProgramArgument> arguments(all.size());
  for (auto [argument, feed, array] : llvm::zip(arguments, all, arrays)) {
    argument.name = feed.name;
    if (array)
      argument.declaredSizes.emplace(array->shape.getDimensions().begin(),
                                     array->shape.getDimensions().end());
  }
  auto refuse = [&](const absl::Status &status) {
    return absl::Status(status.code(),
                        absl::StrCat(kernel.graph, ": ", status.message()));
  };
  if (absl::Status status = applyShapes(shapes, arguments); !status.ok())
    return refuse(status);
  std::vector<std::string> types;
  for (auto [argument, feed, array] : llvm::zip(arguments, all, arrays)) {
    absl::StatusOr<std::string> type =
        array ? spellType(array->shape) : chooseType(feed, argument);
    if (!type.ok())
      return refuse(type.status());
    types.push_back(array && feed.isVariable ? spellVariableType(*type)
                                             : *type);
  }

  Lowered result;
  absl::StatusOr<CompilationDevice::Lowered> lowered =
      CompilationDevice().lower(
          kernel, types, [&](size_t leaf) -> std::optional<absl::string_view> {
            if (leaf >= arrays.size() || !arrays[leaf])
              return std::nullopt;
            result.compiledIn.push_back(all[leaf].name);
            return absl::string_view(reinterpret_cast<const char *>(
                                         *arrays[leaf]->buffer->materialize()),
                                     arrays[leaf]->shape.getByteSize());
          });
  TREADLE_RETURN_IF_ERROR(withNames(lowered.status(), kernel));
  result.program = std::move(lowered->program);
  for (auto [fetch, output] : llvm::zip(graph->getFetches(), lowered->outputs))
    result.resultNames.insert(result.resultNames.end(), output.second, fetch);
  for (size_t variable : lowered->written)
    result.resultNames.push_back(all[variable].name);
  return result;
}
