//===- Graph.cpp - From a file to a graph that can run --------------------===//

#include "Client/Graph/OpPlan.h"
#include "Client/Graph/Workspace.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "Import/GraphDef/GraphDef.h"

#include "absl/strings/str_cat.h"

using namespace mlir;
using namespace treadle::graph;

namespace treadle {

static const OpRegistry &getRegistry(const GraphOptions &options) {
  return options.registry ? *options.registry : OpRegistry::getBuiltin();
}

static OwningOpRef<ModuleOp>
read(absl::string_view contents, const GraphOptions &options, Workspace &work) {
  return importGraph(
      {contents.data(), contents.size()}, options.name, work.context,
      [&](StringRef type) -> ArrayRef<std::string> {
        const auto *entry = getRegistry(options).find(type);
        return entry ? ArrayRef(entry->outputNames) : ArrayRef<std::string>();
      });
}

/// Extracts the part of the graph that is needed, and returns its `_Feed`
/// nodes.
static FailureOr<SmallVector<NodeOp>> prepare(ModuleOp module,
                                              const GraphOptions &options) {
  FailureOr<SmallVector<NodeOp>> feeds =
      extract(module, options.feeds, options.fetches);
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

bool Graph::recognises(absl::string_view contents, absl::string_view path) {
  return looksLikeGraph({contents.data(), contents.size()},
                        {path.data(), path.size()});
}

absl::StatusOr<std::string> Graph::print(absl::string_view contents,
                                         const GraphOptions &options) {
  Workspace work(options.name);
  OwningOpRef<ModuleOp> module = read(contents, options, work);
  if (!module ||
      (!options.fetches.empty() && failed(prepare(*module, options))))
    return work.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return text;
}

absl::StatusOr<std::shared_ptr<const Graph>>
Graph::import(absl::string_view contents, const GraphOptions &options) {
  Workspace work(options.name);
  OwningOpRef<ModuleOp> module = read(contents, options, work);
  if (!module)
    return work.takeError();
  if (options.fetches.empty())
    return absl::InvalidArgumentError(absl::StrCat(
        options.name, ": a graph does not list its outputs; say which to fetch",
        describeEndpoints(*module)));
  FailureOr<SmallVector<NodeOp>> feeds = prepare(*module, options);
  if (failed(feeds))
    return work.takeError();
  if (failed(checkOpTypes(*module, getRegistry(options))))
    return work.takeError(absl::StatusCode::kUnimplemented);

  std::shared_ptr<Graph> graph(new Graph);
  for (NodeOp feed : *feeds) {
    graph->feeds.push_back({getTensorName(feed), isVariableFeed(feed), ""});
    if (Type type = getDeclaredType(feed))
      llvm::raw_string_ostream(graph->feeds.back().declaredType) << type;
    if (auto element =
            dyn_cast_if_present<TypeAttr>(feed.findAttribute("dtype"));
        element && !isVariableFeed(feed))
      llvm::raw_string_ostream(graph->feeds.back().elementType)
          << element.getValue();
  }
  llvm::copy_if(options.fetches, std::back_inserter(graph->fetches),
                [](const std::string &name) { return !name.starts_with("^"); });
  graph->kernel = makeKernel(*module, options.name);
  if (options.opByOp && !(graph->plan = OpPlan::create(*module, options.name,
                                                       getRegistry(options))))
    return work.takeError();
  return graph;
}

absl::StatusOr<OpKernel> Graph::findKernel(absl::string_view node) const {
  if (plan)
    for (const OpPlan::Step &step : plan->functions.front().steps)
      if (step.kind == OpPlan::Step::Compute && step.kernel.name == node)
        return step.kernel;
  return absl::NotFoundError(absl::StrCat(kernel.graph, ": no node named '",
                                          node, "' has a kernel of its own"));
}

} // namespace treadle
