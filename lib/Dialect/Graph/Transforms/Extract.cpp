//===- Extract.cpp - From feeds to fetches --------------------------------===//

#include "Dialect/Graph/Transforms/Order.h"
#include "Dialect/Graph/Transforms/Passes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace treadle::graph {

#define GEN_PASS_DEF_EXTRACTPASS
#include "Dialect/Graph/Passes.h.inc"

static bool isPlaceholder(NodeOp node) {
  return node.getOpType() == "Placeholder" ||
         node.getOpType() == "PlaceholderV2";
}

/// Whether a node stands for one of the model's arrays, and not a variable.
static bool isStoredPlaceholder(NodeOp node) {
  return isPlaceholder(node) && node.findAttribute(kStoredAttrName);
}

namespace {
/// The tensors that have names in the model's interface, in their order.
using Ports = llvm::MapVector<StringRef, Endpoint>;

/// Moves a graph's nodes into a function.
class Extractor {
public:
  Extractor(GraphOp graph, FunctionOp main) : main(main), builder(main) {
    main.getRegion().takeBody(graph.getRegion());
    builder.setInsertionPointToEnd(main.getBody());
    for (NodeOp node : main.getOps<NodeOp>())
      nodes[node.getNodeName()] = node;
    takePorts<InputOp>(inputs);
    takePorts<OutputOp>(outputs);
  }

  LogicalResult fetch(ArrayRef<std::string> given) {
    auto end =
        ReturnOp::create(builder, main.getLoc(), ValueRange(), ValueRange());
    builder.setInsertionPoint(end);
    SmallVector<StringRef> names(given);
    if (names.empty())
      llvm::append_range(names, outputs.keys());
    for (StringRef name : names) {
      Value edge = find(name, locate(name, outputs), "fetch");
      if (!edge)
        return failure();
      (isa<DataType>(edge.getType()) ? end.getValuesMutable()
                                     : end.getControlsMutable())
          .append(edge);
    }
    return success();
  }

  LogicalResult feed(std::optional<ArrayRef<std::string>> given) {
    SmallVector<StringRef> names(given.value_or(ArrayRef<std::string>()));
    if (!given)
      llvm::append_range(names, inputs.keys());
    llvm::DenseSet<std::pair<StringRef, uint64_t>> fed;
    for (StringRef name : names) {
      Endpoint endpoint = locate(name, inputs);
      if (!endpoint.output ||
          !fed.insert({endpoint.node, *endpoint.output}).second)
        return emitError(main.getLoc())
               << "expected distinct tensors to feed, but got '" << name << "'";
      Value edge = find(name, endpoint, "feed");
      if (!edge)
        return failure();
      addArgument(cast<OpResult>(edge), inputs.contains(name)
                                            ? builder.getStringAttr(name)
                                            : StringAttr());
    }
    return success();
  }

  /// Deals with the placeholders and variables that are needed, but not fed.
  LogicalResult feedTheRest(bool feedsPlaceholders) {
    SetVector<Operation *> live = findAncestors(main.getReturn().getOperands());
    SmallVector<NodeOp> sources, stored;
    for (NodeOp node : main.getOps<NodeOp>())
      if (live.contains(node) &&
          (isPlaceholder(node) || node.getOpType() == "VarHandleOp"))
        (isStoredPlaceholder(node) ? stored : sources).push_back(node);
    llvm::append_range(sources, stored);
    LogicalResult status = success();
    for (NodeOp node : sources) {
      // Nothing reads a placeholder that only has control edges.
      if (isPlaceholder(node) && node.getOutputs().empty())
        node.setOpType("NoOp");
      else if (isPlaceholder(node) && !isStoredPlaceholder(node) &&
               !feedsPlaceholders)
        status = node.report()
                 << "missing a feed for '" << getFeedName(node) << "'";
      else
        addArgument(widen(node, 1)->getResult(0));
    }
    return status;
  }

  SmallVector<NodeOp> feeds;

private:
  template <typename PortOp>
  void takePorts(Ports &ports) {
    for (PortOp port : llvm::make_early_inc_range(main.getOps<PortOp>())) {
      auto edge = cast<OpResult>(port.getTensor());
      ports[port.getPortName()] = {cast<NodeOp>(edge.getOwner()).getNodeName(),
                                   edge.getResultNumber()};
      port.erase();
    }
  }

  static Endpoint locate(StringRef name, const Ports &ports) {
    return ports.contains(name) ? ports.lookup(name) : Endpoint::parse(name);
  }

  std::string getFeedName(NodeOp placeholder) {
    for (const auto &[name, endpoint] : inputs)
      if (endpoint.node == placeholder.getNodeName())
        return name.str();
    return (placeholder.getNodeName() + ":0").str();
  }

  Value find(StringRef name, Endpoint endpoint, StringRef role) {
    NodeOp node = nodes.lookup(endpoint.node);
    if (!node || endpoint.output >= NodeOp::kOutputLimit - 1) {
      emitError(main.getLoc())
          << "cannot " << role << " '" << name
          << "': the graph has no such tensor"
          << (outputs.empty() ? suggest(role) : listPorts(role));
      return {};
    }
    if (!endpoint.output)
      return node.getDone();
    return widen(node, *endpoint.output + 1).getOutputs()[*endpoint.output];
  }

  /// An old ONNX model has an input for each weight, which nobody means.
  std::string listPorts(StringRef role) {
    std::string names;
    for (const auto &[name, endpoint] : role == "feed" ? inputs : outputs)
      if (role != "feed" || !isStoredPlaceholder(nodes.at(endpoint.node)))
        names += ((names.empty() ? "'" : ", '") + name + "'").str();
    if (names.empty())
      return ". It needs no inputs";
    return (role == "feed" ? ". Its inputs are " : ". Its outputs are ") +
           names;
  }

  /// Names the first few placeholders, or the nodes that nothing reads.
  std::string suggest(StringRef role) {
    constexpr int kMaxNames = 8;
    std::string names;
    int count = 0;
    for (NodeOp node : main.getOps<NodeOp>()) {
      bool isLikely = role == "feed"
                          ? isPlaceholder(node)
                          : node->use_empty() && !node.getInputs().empty() &&
                                node.getOpType() != "_Feed";
      if (isLikely && ++count <= kMaxNames)
        names +=
            ((count == 1 ? "'" : ", '") + node.getNodeName() + ":0'").str();
    }
    if (count == 0)
      return "";
    return (role == "feed" ? ". Its placeholders are "
                           : ". Its likely outputs are ") +
           names + (count > kMaxNames ? ", ..." : "");
  }

  /// Gives a node at least `count` outputs.
  NodeOp widen(NodeOp node, size_t count) {
    if (count <= node.getOutputs().size())
      return node;
    OpBuilder here(node);
    auto wider = NodeOp::create(here, node.getLoc(), "", "", count,
                                node.getInputs(), node.getControls());
    wider.getProperties() = node.getProperties();
    for (auto [from, to] : llvm::zip(node.getOutputs(), wider.getOutputs()))
      from.replaceAllUsesWith(to);
    node.getDone().replaceAllUsesWith(wider.getDone());
    node.erase();
    return nodes[wider.getNodeName()] = wider;
  }

  void addArgument(OpResult edge, StringAttr port = {}) {
    auto source = cast<NodeOp>(edge.getOwner());
    Value argument = main.getBody()->addArgument(edge.getType(), edge.getLoc());
    NamedAttrList declared;
    declared.set("output", builder.getI64IntegerAttr(edge.getResultNumber()));
    if (port)
      declared.set("port", port);
    bool isVariable = source.getOpType() == "VarHandleOp";
    if (isVariable || source.getOpType().starts_with("Placeholder") ||
        source.getOpType() == "Const")
      for (StringRef name :
           {"dtype", "shape", "_XlaSharding", kStoredAttrName.data()})
        if (Attribute value = source.findAttribute(name))
          declared.set(name, value);
    // A placeholder for a variable describes the handle, not the contents.
    if (auto type = dyn_cast_if_present<TypeAttr>(declared.get("dtype"));
        type && isNamed(type.getValue(), "resource")) {
      isVariable = true;
      declared.erase("dtype");
      declared.erase("shape");
    }
    declared.set("is_variable", builder.getBoolAttr(isVariable));

    // An error about the feed names it as the caller does.
    StringRef name = port ? port.getValue() : source.getNodeName();
    auto feed =
        NodeOp::create(builder, source.getLoc(), "_Feed", name, 1, argument,
                       ValueRange(), declared.getDictionary(main.getContext()));
    feed.setDeviceAttr(source.getDeviceAttr());
    feed.setAssignedDeviceAttr(source.getAssignedDeviceAttr());
    edge.replaceAllUsesWith(feed.getOutputs()[0]);
    if (source.getInputs().empty())
      source.getDone().replaceAllUsesWith(feed.getDone());
    feeds.push_back(feed);
  }

  FunctionOp main;
  OpBuilder builder;
  llvm::StringMap<NodeOp> nodes;
  Ports inputs, outputs;
};
} // namespace

SmallVector<StringAttr> getPossibleCallees(NodeOp node) {
  SmallVector<StringAttr> names = {node.getOpTypeAttr()};
  if (DictionaryAttr attributes = node.getNodeAttrsAttr())
    for (NamedAttribute named : attributes)
      if (!named.getName().strref().starts_with("_") &&
          isa<CalleeAttr, ArrayAttr>(named.getValue()))
        named.getValue().walk(
            [&](CalleeAttr callee) { names.push_back(callee.getFunction()); });
  return names;
}

static void eraseUncalled(FunctionOp main, SymbolTable &symbols) {
  SetVector<Operation *> called;
  called.insert(main);
  for (size_t next = 0; next < called.size(); ++next)
    for (NodeOp node : cast<FunctionOp>(called[next]).getOps<NodeOp>())
      for (StringAttr name : getPossibleCallees(node))
        if (auto callee = symbols.lookup<FunctionOp>(name))
          called.insert(callee);
  for (Operation &op : llvm::make_early_inc_range(*main->getBlock()))
    if (!called.contains(&op)) {
      op.dropAllUses();
      op.erase();
    }
}

FailureOr<SmallVector<NodeOp>>
extract(ModuleOp module, std::optional<ArrayRef<std::string>> feeds,
        ArrayRef<std::string> fetches) {
  auto graphs = module.getOps<GraphOp>();
  if (!llvm::hasSingleElement(graphs))
    return emitError(module.getLoc(), "expected the module to hold one graph");
  GraphOp graph = *graphs.begin();
  SymbolTable symbols(module);
  OpBuilder builder(graph);
  auto main = FunctionOp::create(builder, graph.getLoc(), "main",
                                 /*extracted=*/true, DictionaryAttr());
  // The entry function comes first in the module. The symbol table renames it
  // if the library already has a `main`.
  symbols.insert(main);
  main->moveBefore(&module.front());

  Extractor extractor(graph, main);
  if (failed(extractor.fetch(fetches)) || failed(extractor.feed(feeds)) ||
      failed(extractor.feedTheRest(/*feedsPlaceholders=*/!feeds)))
    return failure();
  // A feed that nothing needs is still checked, and still an argument.
  for (NodeOp feed : extractor.feeds)
    main.getReturn().getControlsMutable().append(feed.getDone());
  prune(main);
  eraseUncalled(main, symbols);
  return std::move(extractor.feeds);
}

bool isVariableFeed(NodeOp feed) {
  auto flag = dyn_cast_if_present<BoolAttr>(feed.findAttribute("is_variable"));
  return flag && flag.getValue();
}

std::string getTensorName(NodeOp feed) {
  if (auto port = dyn_cast_if_present<StringAttr>(feed.findAttribute("port")))
    return port.str();
  auto output = dyn_cast_if_present<IntegerAttr>(feed.findAttribute("output"));
  return (feed.getNodeName() + ":" + Twine(output ? output.getInt() : 0)).str();
}

DictionaryAttr bind(FunctionOp function, CalleeAttr callee,
                    DictionaryAttr outer) {
  NamedAttrList bindings(function.getDefaultsAttr());
  for (NamedAttribute named : callee.getBindings()) {
    Attribute value = named.getValue();
    if (auto unbound = dyn_cast<UnboundAttr>(value))
      value = outer ? outer.get(unbound.getKey()) : Attribute();
    if (value)
      bindings.set(named.getName(), value);
  }
  return bindings.getDictionary(function.getContext());
}

namespace {
struct ExtractPass : impl::ExtractPassBase<ExtractPass> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<ArrayRef<std::string>> fed;
    if (feeds.hasValue())
      fed = *feeds;
    if (failed(extract(getOperation(), fed, *fetches)))
      signalPassFailure();
  }
};
} // namespace

} // namespace treadle::graph
