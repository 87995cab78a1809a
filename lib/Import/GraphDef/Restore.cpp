//===- Restore.cpp - Gives a SavedModel's variables their values ----------===//
//
// Every SavedModel has a node that restores its variables, which is what
// TensorFlow's C++ loader runs. Following it shows which tensor of the
// checkpoint goes where, for a graph of either generation. So the object graph
// is not needed: it describes the same variables again, for Python.
//
//===----------------------------------------------------------------------===//

#include "Import/GraphDef/Restore.h"

#include "Dialect/Graph/Transforms/Order.h"
#include "Import/GraphDef/Checkpoint.h"

using namespace mlir;

namespace treadle::graph {

static bool isReferenceVariable(NodeOp node) {
  return node.getOpType() == "VariableV2" || node.getOpType() == "Variable";
}

namespace {
/// Follows edges through identities, and out of the functions that are called
/// on the way from some nodes.
class Assignments {
public:
  explicit Assignments(ModuleOp module) : symbols(module) {}

  /// Records what `root` and its ancestors assign.
  void follow(NodeOp root) {
    SmallVector<SmallVector<Value>> pending = {{root.getDone()}};
    while (!pending.empty()) {
      SetVector<Operation *> nodes = findAncestors(pending.pop_back_val());
      for (NodeOp node : llvm::map_range(nodes, llvm::CastTo<NodeOp>)) {
        StringRef type = node.getOpType();
        OperandRange inputs = node.getInputs();
        if (type.starts_with("Assign") && inputs.size() == 2)
          values[findSource(inputs[0])].push_back(node);
        if (FunctionOp callee = findCallee(node);
            callee && called.insert(callee).second) {
          for (auto [argument, input] :
               llvm::zip(callee.getBody()->getArguments(), inputs))
            sources[argument] = findSource(input);
          pending.emplace_back(callee.getReturn().getOperands());
        }
      }
    }
  }

  /// The nodes that assign to a top-level variable.
  ArrayRef<NodeOp> find(NodeOp variable) {
    return variable.getOutputs().empty() ? ArrayRef<NodeOp>()
                                         : values[variable.getOutputs()[0]];
  }

  /// The key and the slice of the tensor that an assignment takes from the
  /// checkpoint, if that is what it does.
  std::optional<std::pair<StringRef, StringRef>> findRestored(NodeOp assign) {
    auto value = dyn_cast<OpResult>(findSource(assign.getInputs()[1]));
    auto restore = value ? cast<NodeOp>(value.getOwner()) : NodeOp();
    if (!restore || restore.getOpType() != "RestoreV2" ||
        restore.getInputs().size() != 3 ||
        !llvm::is_contained({"Assign", "AssignVariableOp"}, assign.getOpType()))
      return std::nullopt;
    StringAttr key =
        findString(restore.getInputs()[1], value.getResultNumber());
    StringAttr slice =
        findString(restore.getInputs()[2], value.getResultNumber());
    if (!key || !slice)
      return std::nullopt;
    return {{key, slice}};
  }

private:
  FunctionOp findCallee(NodeOp node) {
    auto callee = dyn_cast_if_present<CalleeAttr>(node.findAttribute("f"));
    return symbols.lookup<FunctionOp>(callee ? callee.getFunction()
                                             : node.getOpTypeAttr());
  }

  /// Nothing has yet refused a cycle of identities, so each is passed once.
  Value findSource(Value edge) {
    SmallVector<Value> path;
    while (!sources.contains(edge)) {
      sources[edge] = edge;
      auto node = edge.getDefiningOp<NodeOp>();
      if (!node || node.getOpType() != "Identity" ||
          node.getInputs().size() != 1)
        break;
      path.push_back(std::exchange(edge, node.getInputs()[0]));
    }
    Value source = sources.at(edge);
    for (Value passed : path)
      sources[passed] = source;
    return source;
  }

  /// One element of a constant. The last that is given fills the rest.
  StringAttr findString(Value edge, size_t position) {
    auto node = findSource(edge).getDefiningOp<NodeOp>();
    auto constant =
        node ? dyn_cast_if_present<LeadingAttr>(node.findAttribute("value"))
             : nullptr;
    auto strings =
        constant ? dyn_cast<ArrayAttr>(constant.getElements()) : nullptr;
    if (!strings)
      return {};
    if (strings.empty())
      return StringAttr::get(node.getContext());
    return cast<StringAttr>(strings[std::min(position, strings.size() - 1)]);
  }

  SymbolTable symbols;
  DenseSet<Operation *> called;
  DenseMap<Value, Value> sources;
  DenseMap<Value, SmallVector<NodeOp, 1>> values;
};
} // namespace

/// Finds a node among `nodes` that may change the variable.
static NodeOp findWriter(NodeOp variable, const SetVector<Operation *> &nodes) {
  for (Operation *user : variable.getOutputs().getUsers()) {
    if (!nodes.contains(user))
      continue;
    StringRef type = cast<NodeOp>(user).getOpType();
    if (type != "ReadVariableOp" && !type.contains("Initialized") &&
        !(type == "Identity" && isReferenceVariable(variable)))
      return cast<NodeOp>(user);
  }
  return {};
}

/// `tf.saved_model.save` writes a variable of Keras 3 twice. The functions use
/// the first, but the checkpoint restores only the second, whose initial value
/// is the first. Returns that second one, if there is one.
static NodeOp findTwin(NodeOp variable) {
  for (Operation *user : variable.getOutputs().getUsers()) {
    auto read = dyn_cast<NodeOp>(user);
    if (!read || read.getOpType() != "ReadVariableOp")
      continue;
    for (Operation *reader : read.getOutputs().getUsers())
      if (auto assign = dyn_cast<NodeOp>(reader);
          assign && assign.getOpType() == "AssignVariableOp")
        return assign.getInputs()[0].getDefiningOp<NodeOp>();
  }
  return {};
}

/// A reference variable is read by its edges, as a placeholder is.
static void setStored(NodeOp variable) {
  NamedAttrList attributes(variable.getNodeAttrsAttr());
  attributes.set(kStoredAttrName, variable.getNodeNameAttr());
  variable.setNodeAttrsAttr(attributes.getDictionary(variable.getContext()));
  if (isReferenceVariable(variable))
    variable.setOpType("Placeholder");
}

LogicalResult restoreVariables(ImportedModel &model, GraphOp graph,
                               const LoadingNodes &loading, StringRef folder) {
  llvm::StringMap<NodeOp> nodes;
  for (NodeOp node : graph.getOps<NodeOp>())
    nodes[node.getNodeName()] = node;
  Assignments assignments(*model.module);
  if (NodeOp root = nodes.lookup(Endpoint::parse(loading.restore).node))
    assignments.follow(root);
  SmallVector<Value> roots, outputs;
  for (StringRef name : loading.initializers)
    if (NodeOp root = nodes.lookup(Endpoint::parse(name).node))
      roots.push_back(root.getDone());
  SetVector<Operation *> initializing = findAncestors(roots);

  for (OutputOp output : graph.getOps<OutputOp>())
    outputs.push_back(output.getTensor());
  SetVector<Operation *> used = findAncestors(outputs);
  std::optional<Checkpoint> checkpoint;
  for (NodeOp node : graph.getOps<NodeOp>()) {
    if (!used.contains(node) ||
        (node.getOpType() != "VarHandleOp" && !isReferenceVariable(node)))
      continue;
    NodeOp twin = loading.hasObjects && assignments.find(node).empty()
                      ? findTwin(node)
                      : NodeOp();
    NodeOp writer = findWriter(node, initializing);
    std::optional<std::pair<StringRef, StringRef>> tensor;
    for (NodeOp assign : assignments.find(twin ? twin : node))
      if (!(tensor = assignments.findRestored(assign)))
        writer = assign;
    if (writer)
      return node.report()
             << "the model computes this variable when it is loaded, in '"
             << writer.getNodeName() << "', which is not supported";
    // The lowering asks for a feed, if the variable is read before it is set.
    if (!tensor)
      continue;
    if (folder.empty())
      return node.report() << "its value is in the SavedModel's folder; give "
                              "the path of that, and not the file's bytes";
    if (!checkpoint)
      if (llvm::Error error =
              Checkpoint::open((folder + "/variables/variables").str())
                  .moveInto(checkpoint))
        return emitError(graph.getLoc(), toString(std::move(error)));
    llvm::Expected<StoredBytes> array =
        checkpoint->read(tensor->first, tensor->second, *graph.getContext());
    if (!array)
      return node.report() << toString(array.takeError());
    array->name = node.getNodeName();
    model.arrays.push_back(std::move(*array));
    setStored(node);
  }
  return success();
}

} // namespace treadle::graph
