//===- Graph.cpp - From a file to a graph that can run --------------------===//

#include "Client/Graph/OpPlan.h"
#include "Client/Graph/ReadModel.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

using namespace mlir;
using namespace treadle::graph;

namespace treadle {

static const OpRegistry &getRegistry(const GraphOptions &options) {
  return options.registry ? *options.registry : OpRegistry::getBuiltin();
}

/// Extracts the part of the graph that is needed, and returns its `_Feed`
/// nodes.
static FailureOr<SmallVector<NodeOp>> prepare(ModuleOp module,
                                              const GraphOptions &options,
                                              ArrayRef<std::string> fetches) {
  FailureOr<SmallVector<NodeOp>> feeds =
      extract(module, options.feeds, fetches);
  if (failed(feeds) || failed(rebuildControlFlow(module)))
    return failure();
  return feeds;
}

static void describeInput(raw_ostream &os, NodeOp node) {
  os << ":0";
  if (auto type = dyn_cast_if_present<TypeAttr>(node.findAttribute("dtype"))) {
    if (node.getOpType() == "VarHandleOp" ||
        isNamed(type.getValue(), "resource")) {
      os << " (a variable)";
      return;
    }
    os << ' ' << type;
  }
  auto shape = dyn_cast_if_present<TypeAttr>(node.findAttribute("shape"));
  auto ranked = shape ? dyn_cast<RankedTensorType>(shape.getValue()) : nullptr;
  if (!ranked)
    return;
  os << '[';
  llvm::interleave(
      ranked.getShape(), os,
      [&](int64_t size) { size < 0 ? os << '?' : os << size; }, ",");
  os << ']';
}

/// Lists the likely inputs and outputs: the placeholders that have users, and
/// the nodes that have none.
static std::string describeEndpoints(ModuleOp module) {
  SmallVector<NodeOp> inputs, outputs, others;
  for (GraphOp graph : module.getOps<GraphOp>()) {
    for (NodeOp node : graph.getOps<NodeOp>()) {
      StringRef type = node.getOpType();
      if (type.starts_with("Placeholder") || type == "VarHandleOp") {
        if (!node.getOutputs().empty())
          inputs.push_back(node);
      } else if (node->use_empty() && !node->getOperands().empty()) {
        // A traced function's results have this name, so they come first.
        (node.getNodeName().starts_with("Identity") ? outputs : others)
            .push_back(node);
      }
    }
  }
  outputs.append(others);

  constexpr size_t kMaxListed = 40;
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const SmallVector<NodeOp> *nodes : {&inputs, &outputs}) {
    os << "\nLikely " << (nodes == &inputs ? "inputs:" : "outputs:")
       << (nodes->empty() ? " none" : "");
    for (NodeOp node : ArrayRef(*nodes).take_front(kMaxListed)) {
      StringRef type = node.getOpType();
      bool hasNoOutput =
          type == "NoOp" || type == "Assert" ||
          type.starts_with("ResourceApply") ||
          (type.starts_with("Assign") && type.ends_with("VariableOp"));
      os << (nodes == &outputs && hasNoOutput ? "\n  ^" : "\n  ")
         << escapeControls(node.getNodeName());
      if (nodes == &inputs)
        describeInput(os, node);
      else
        os << (hasNoOutput ? " (" : ":0 (") << escapeControls(type) << ')';
    }
    if (nodes->size() > kMaxListed)
      os << "\n  and " << nodes->size() - kMaxListed << " more";
  }
  return text;
}

absl::StatusOr<std::string> Graph::print(absl::string_view contents,
                                         const GraphOptions &options) {
  TREADLE_ASSIGN_OR_RETURN(auto model, ReadModel::read(contents, options));
  if (!options.fetches.empty() &&
      failed(prepare(*model->module, options, options.fetches)))
    return model->work.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  model->module->print(stream);
  return text;
}

static Graph::Feed describeFeed(NodeOp node, const ReadModel &model) {
  Graph::Feed feed{getTensorName(node), isVariableFeed(node), ""};
  if (Type type = getDeclaredType(node))
    llvm::raw_string_ostream(feed.declaredType) << type;
  if (auto element = dyn_cast_if_present<TypeAttr>(node.findAttribute("dtype"));
      element && !feed.isVariable)
    llvm::raw_string_ostream(feed.elementType) << element.getValue();
  feed.stored = model.findStored(node);
  return feed;
}

/// The fetches that give tensors.
static std::vector<std::string> listResults(ArrayRef<std::string> ports,
                                            ArrayRef<std::string> fetches) {
  std::vector<std::string> results;
  for (const std::string &name : fetches)
    if (!name.starts_with("^") || llvm::is_contained(ports, name))
      results.push_back(name);
  return results;
}

absl::StatusOr<std::shared_ptr<const Graph>>
Graph::import(absl::string_view contents, const GraphOptions &options) {
  TREADLE_ASSIGN_OR_RETURN(auto model, ReadModel::read(contents, options));
  return create(*model, options);
}

absl::StatusOr<std::shared_ptr<const Graph>>
Graph::create(ReadModel &model, const GraphOptions &options) {
  Workspace &work = model.work;
  OwningOpRef<ModuleOp> module = std::move(model.module);
  if (options.fetches.empty() && model.outputs.empty())
    return absl::InvalidArgumentError(absl::StrCat(
        options.name, ": a graph does not list its outputs; say which to fetch",
        describeEndpoints(*module)));
  std::vector<std::string> ports;
  for (const Port &output : model.outputs)
    ports.push_back(output.name);
  ArrayRef<std::string> fetches =
      options.fetches.empty() ? ports : options.fetches;
  FailureOr<SmallVector<NodeOp>> feeds = prepare(*module, options, fetches);
  if (failed(feeds))
    return work.takeError();
  if (failed(checkOpTypes(*module, getRegistry(options))))
    return work.takeError(absl::StatusCode::kUnimplemented);

  std::shared_ptr<Graph> graph(new Graph);
  graph->inputs = model.inputs;
  graph->outputs = model.outputs;
  for (NodeOp feed : *feeds)
    graph->feeds.push_back(describeFeed(feed, model));
  // The stored arrays that nobody asked to feed come last.
  size_t numAsked = options.feeds ? options.feeds->size() : model.inputs.size();
  for (; graph->feeds.size() > numAsked && graph->feeds.back().stored &&
         !graph->feeds.back().isVariable;
       graph->feeds.pop_back())
    graph->storedArrays.emplace_back(graph->feeds.back().stored);
  std::ranges::reverse(graph->storedArrays);
  graph->fetches = listResults(ports, fetches);
  graph->kernel = makeKernel(*module, options.name);
  if (!options.opByOp)
    graph->whole = std::make_shared<GraphPart>(graph->kernel);
  else if (!(graph->plan =
                 OpPlan::create(*module, options.name, getRegistry(options))))
    return work.takeError();
  return graph;
}

bool Graph::runsInSteps() const { return plan || whole->findPlan(); }

absl::StatusOr<OpKernel> Graph::findKernel(absl::string_view node) const {
  if (plan)
    for (const OpPlan::Step &step : plan->functions.front().steps)
      if (step.kind == OpPlan::Step::Compute && step.kernel.name == node)
        return step.kernel;
  return absl::NotFoundError(absl::StrCat(kernel.graph, ": no node named '",
                                          node, "' has a kernel of its own"));
}

} // namespace treadle
