//===- Cut.cpp - Cuts a function where a shape depends on data ------------===//

#include "Dialect/Graph/Transforms/Cut.h"

#include "Dialect/Graph/Transforms/Order.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace treadle::graph {

StringRef getCallers(DictionaryAttr bindings) {
  auto callers =
      bindings ? bindings.getAs<StringAttr>(kCallersAttrName) : nullptr;
  return callers ? callers.getValue() : "";
}

/// A constant or a weight that passed from part to part would be an ordinary
/// argument, which is neither folded nor packed.
static bool isCopied(Operation *op) {
  auto node = dyn_cast_if_present<NodeOp>(op);
  return node && (node.getOpType() == "Const" ||
                  (node.getOpType() == "_Feed" && node.getControls().empty()));
}

namespace {
class PartBuilder {
public:
  PartBuilder(FunctionOp function)
      : body(function.getRegion().emplaceBlock()),
        builder(OpBuilder::atBlockEnd(&body)) {}

  /// Control edges from other parts are dropped, since those have run.
  void add(NodeOp node) {
    // A constant may carry the order of one effect after another.
    for (Value control : node.getControls())
      if (auto source = control.getDefiningOp<NodeOp>();
          !mapping.contains(control) && isCopied(source) &&
          !source.getControls().empty())
        add(source);
    SmallVector<Value> inputs = llvm::map_to_vector(
        node.getInputs(), [&](Value input) { return bringIn(input); });
    auto copy = cast<NodeOp>(builder.clone(*node));
    copy.getInputsMutable().assign(inputs);
    copy.getControlsMutable().clear();
    for (Value control : node.getControls())
      if (Value inside = mapping.lookupOrNull(control))
        copy.getControlsMutable().append(inside);
    mapping.map(node->getResults(), copy->getResults());
  }

  void finish(ArrayRef<Value> results) {
    ReturnOp::create(
        builder, builder.getUnknownLoc(),
        llvm::map_to_vector(results,
                            [&](Value one) { return mapping.lookup(one); }),
        ValueRange());
  }

  /// The values outside that the arguments stand for.
  SmallVector<Value> arguments;

private:
  Value bringIn(Value edge) {
    if (!mapping.contains(edge) && isCopied(edge.getDefiningOp()))
      add(edge.getDefiningOp<NodeOp>());
    if (!mapping.contains(edge)) {
      mapping.map(edge, body.addArgument(edge.getType(), edge.getLoc()));
      arguments.push_back(edge);
    }
    return mapping.lookup(edge);
  }

  Block &body;
  OpBuilder builder;
  IRMapping mapping;
};
} // namespace

/// Replaces the nodes by one, which goes before `position`.
static void outline(ArrayRef<NodeOp> nodes, Operation *position,
                    SymbolTable &symbols) {
  if (nodes.empty())
    return;
  Location loc = position->getLoc();
  OpBuilder builder(loc.getContext());
  auto function = FunctionOp::create(builder, loc, "part", /*extracted=*/true,
                                     DictionaryAttr());
  symbols.insert(function);
  PartBuilder inner(function);
  DenseSet<Operation *> inside(nodes.begin(), nodes.end());
  SmallVector<Value> results;
  for (NodeOp node : nodes) {
    inner.add(node);
    llvm::copy_if(node.getOutputs(), std::back_inserter(results),
                  [&](Value output) {
                    return llvm::any_of(output.getUsers(), [&](auto *user) {
                      return !inside.contains(user);
                    });
                  });
  }
  inner.finish(results);

  builder.setInsertionPoint(position);
  auto callee = builder.getAttr<CalleeAttr>(function.getSymNameAttr(),
                                            builder.getDictionaryAttr({}));
  auto part = NodeOp::create(
      builder, loc, kPartOpType, "", results.size(), inner.arguments, {},
      builder.getDictionaryAttr(NamedAttribute("f", callee)));
  for (auto [from, to] : llvm::zip(results, part.getOutputs()))
    from.replaceAllUsesWith(to);
  for (NodeOp node : llvm::reverse(nodes)) {
    node.getDone().replaceAllUsesWith(part.getDone());
    node.erase();
  }
}

void cutBefore(NodeOp node, bool isAlone, SymbolTable &symbols) {
  auto function = cast<FunctionOp>(node->getParentOp());
  if (!isAlone) {
    NamedAttrList attributes(node.getNodeAttrsAttr());
    attributes.set(kAfterCutAttrName, UnitAttr::get(node.getContext()));
    node.setNodeAttrsAttr(attributes.getDictionary(node.getContext()));
  }
  SetVector<Operation *> ancestors = findAncestors(node->getOperands());
  auto isRead = [](NodeOp one) { return !one.getOutputs().use_empty(); };
  SmallVector<NodeOp> before, after, copied;
  // A feed that nothing reads is still checked.
  for (NodeOp other : function.getOps<NodeOp>())
    if (other != node || !isAlone)
      (isCopied(other) && isRead(other) ? copied
       : ancestors.contains(other)      ? before
                                        : after)
          .push_back(other);
  outline(before, node, symbols);
  outline(after, function.getReturn(), symbols);
  for (NodeOp unread : llvm::reverse(copied))
    if (!isRead(unread)) {
      // The order of the function's nodes is final, so control edges are spent.
      for (Operation *user : llvm::to_vector(unread.getDone().getUsers()))
        if (auto reader = dyn_cast<NodeOp>(user))
          reader.getControlsMutable().clear();
        else
          cast<ReturnOp>(user).getControlsMutable().clear();
      unread.erase();
    }
}

} // namespace treadle::graph
