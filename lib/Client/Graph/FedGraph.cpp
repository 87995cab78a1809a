//===- FedGraph.cpp - A graph with its feeds, for the command line --------===//

#include "Client/Graph/FedGraph.h"

#include "Client/Arguments.h"
#include "Client/Graph/ReadModel.h"
#include "Client/Graph/Values.h"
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

/// Puts the arrays for a model's inputs first, in the order of those. Arrays
/// that were saved by position are for the inputs that have no default.
static absl::Status orderFeeds(const ReadModel &model, const std::string &file,
                               std::vector<std::string> &names,
                               HostTensors &arrays) {
  std::map<std::string, size_t> positions;
  std::vector<std::string> required;
  for (const Graph::Port &input : model.inputs) {
    positions.emplace(input.name, positions.size());
    if (!input.hasDefault)
      required.push_back(input.name);
  }
  if (!names.empty() && arePositions(names) && !positions.contains(names[0])) {
    if (names.size() != required.size())
      return absl::InvalidArgumentError(
          absl::StrCat(file, ": expected an array for each of ",
                       quoteNames(required), ", but got ", names.size()));
    ArrayNames given(names);
    for (auto [position, name] : llvm::enumerate(required))
      names[*given.find(namePosition(position))] = name;
  }
  std::multimap<size_t, std::pair<std::string, HostTensors::value_type>> sorted;
  for (auto [name, array] : llvm::zip(names, arrays))
    sorted.insert(
        {positions.contains(name) ? positions[name] : SIZE_MAX, {name, array}});
  for (auto [entry, name, array] : llvm::zip(sorted, names, arrays))
    std::tie(name, array) = entry.second;
  return absl::OkStatus();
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
  TREADLE_ASSIGN_OR_RETURN(auto model, ReadModel::read(contents, options));
  // The tools give results by name, so a repeated output is fetched once.
  if (options.fetches.empty())
    for (const Graph::Port &output : model->outputs)
      if (!llvm::is_contained(options.fetches, output.name))
        options.fetches.push_back(output.name);
  if (inputs && !model->inputs.empty())
    TREADLE_RETURN_IF_ERROR(
        orderFeeds(*model, *inputs, *options.feeds, fed.feeds));
  if (weights)
    TREADLE_RETURN_IF_ERROR(addWeights(contents, *weights, options, fed.feeds));
  TREADLE_ASSIGN_OR_RETURN(fed.graph, Graph::create(*model, options));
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
  // The feed of each leaf. A variable without a value has no leaf.
  std::vector<size_t> owners;
  CompilationDevice::StoredLeaves stored{{}, SIZE_MAX};
  for (auto [i, argument, feed, array] :
       llvm::enumerate(arguments, all, arrays)) {
    bool isStored = !array && feed.stored && argument.greatestSizes.empty();
    absl::StatusOr<std::string> type = array      ? spellType(array->shape)
                                       : isStored ? feed.stored->type
                                                  : chooseType(feed, argument);
    if (!type.ok())
      return refuse(type.status());
    if (isStored)
      stored.values[owners.size()] = feed.stored.get();
    bool hasValue = array || isStored;
    if (hasValue || !feed.isVariable)
      owners.push_back(i);
    types.push_back(hasValue && feed.isVariable ? spellVariableType(*type)
                                                : *type);
  }
  for (auto [i, array] : llvm::enumerate(graph->getStoredArrays())) {
    stored.values[owners.size() + i] = array.stored.get();
    types.push_back(array.type);
  }

  Lowered result;
  auto getConstant = [&](size_t leaf) -> std::optional<absl::string_view> {
    const HostTensor *array =
        leaf < owners.size() ? arrays[owners[leaf]].get() : nullptr;
    if (!array)
      return std::nullopt;
    return absl::string_view(
        reinterpret_cast<const char *>(*array->buffer->materialize()),
        array->shape.getByteSize());
  };
  absl::StatusOr<CompilationDevice::Lowered> lowered =
      CompilationDevice().lower(kernel, types, getConstant, stored);
  TREADLE_RETURN_IF_ERROR(withNames(lowered.status(), kernel));
  result.program = std::move(lowered->program);
  for (auto [leaf, owner] : llvm::enumerate(owners))
    if (llvm::binary_search(lowered->constants, leaf) &&
        (arrays[owner] || llvm::binary_search(lowered->written, owner)))
      result.compiledIn.push_back(all[owner].name);
  for (auto [fetch, output] : llvm::zip(graph->getFetches(), lowered->outputs))
    result.resultNames.insert(result.resultNames.end(), output.second, fetch);
  for (size_t variable : lowered->written)
    result.resultNames.push_back(all[variable].name);
  return result;
}
