//===- RebuildBranches.cpp - From Switch to If and Case -------------------===//
//
// A Switch sends its input to one output, and the others are dead. So is
// whatever depends on something dead, up to a Merge, which passes on the one
// input that is alive. An edge's guard says when it is alive.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Graph/Transforms/Rebuild.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace treadle::graph {

static bool isSwitch(Operation *op) {
  return getPlainType(op) == "Switch" || getPlainType(op) == "_SwitchN";
}

static bool isMerge(Operation *op) { return getPlainType(op) == "Merge"; }

namespace {
/// The condition under which an edge is alive: its parent guard holds, and
/// `selector` has chosen `branch`. A null guard always holds.
struct Guard {
  const Guard *parent;
  Value selector;
  unsigned branch;
  unsigned depth;
  const Guard *outermost;
};

/// The outermost Switch and Merge nodes of one connected conditional.
struct Conditional {
  SetVector<Operation *> switches;
  SmallVector<NodeOp> merges;
  /// Control edges from within the branches to the function's return.
  SmallVector<Value> effects;
};

class Rebuilder {
public:
  explicit Rebuilder(FunctionOp function) : function(function) {}

  LogicalResult findGuards() {
    for (NodeOp node : function.getOps<NodeOp>()) {
      if (failed(isMerge(node) ? visitMerge(node) : visit(node)))
        return failure();
      if (!guards.lookup(node.getDone()) && !closing.contains(node))
        continue;
      members.insert(node);
      for (Value edge : node->getOperands())
        if (guards.lookup(edge) && !isOpening(edge))
          members.unionSets(node, edge.getDefiningOp());
    }
    for (Value result : function.getReturn().getValues())
      if (guards.lookup(result))
        return result.getDefiningOp<NodeOp>().report()
               << "cannot fetch a tensor that has a value in only one branch "
                  "of a conditional";
    return success();
  }

  LogicalResult rebuild(Outliner &outliner) {
    llvm::MapVector<Operation *, Conditional> conditionals;
    for (NodeOp node : function.getOps<NodeOp>()) {
      if (!members.contains(node))
        continue;
      Conditional &conditional = conditionals[members.getLeaderValue(node)];
      if (closing.contains(node))
        conditional.merges.push_back(node);
      for (Value edge : node->getOperands())
        if (isOpening(edge))
          conditional.switches.insert(edge.getDefiningOp());
    }
    SmallVector<Value> unguarded;
    for (Value edge : function.getReturn().getControls())
      (guards.lookup(edge)
           ? conditionals[members.getLeaderValue(edge.getDefiningOp())].effects
           : unguarded)
          .push_back(edge);
    function.getReturn().getControlsMutable().assign(unguarded);
    for (auto &[leader, conditional] : conditionals)
      if (failed(replace(conditional, outliner)))
        return failure();
    return success();
  }

private:
  /// Whether the edge leads from an outermost Switch into a branch.
  bool isOpening(Value edge) {
    Operation *source = edge.getDefiningOp();
    return isSwitch(source) && isa<DataType>(edge.getType()) &&
           !guards.lookup(cast<NodeOp>(source).getDone());
  }

  static bool implies(const Guard *inner, const Guard *outer) {
    while (inner && outer && inner->depth > outer->depth)
      inner = inner->parent;
    return !outer || inner == outer;
  }

  LogicalResult visit(NodeOp node) {
    const Guard *guard = nullptr;
    for (Value edge : node->getOperands()) {
      const Guard *other = guards.lookup(edge);
      if (implies(other, guard))
        guard = other;
      else if (!implies(guard, other))
        return node.report() << "expected inputs from nested branches, but "
                                "got some from unrelated ones";
    }
    setGuard(node, guard);
    if (!isSwitch(node))
      return success();
    if (node.getInputs().size() != 2)
      return node.report() << "expected 2 inputs, but got "
                           << node.getInputs().size();
    Value selector = skipIdentities(node.getInputs()[1]);
    for (auto [branch, output] : llvm::enumerate(node.getOutputs())) {
      auto [entry, isNew] =
          interned.try_emplace({guard, selector.getAsOpaquePointer(), branch});
      if (isNew)
        entry->second = {guard, selector, static_cast<unsigned>(branch),
                         guard ? guard->depth + 1 : 1,
                         guard ? guard->outermost : &entry->second};
      guards[output] = &entry->second;
    }
    return success();
  }

  LogicalResult visitMerge(NodeOp merge) {
    if (merge.getInputs().size() < 2)
      return visit(merge);
    const Guard *first = guards.lookup(merge.getInputs()[0]);
    DenseSet<const Guard *> branches;
    for (Value input : merge.getInputs()) {
      const Guard *guard = guards.lookup(input);
      if (!first || !guard || guard->parent != first->parent ||
          guard->selector != first->selector || !branches.insert(guard).second)
        return merge.report()
               << "expected an input from each branch of one conditional";
    }
    setGuard(merge, first->parent);
    if (!first->parent)
      closing.insert(merge);
    return success();
  }

  void setGuard(NodeOp node, const Guard *guard) {
    if (guard)
      for (Value result : node->getResults())
        guards[result] = guard;
  }

  LogicalResult replace(Conditional &conditional, Outliner &outliner);

  FunctionOp function;
  std::map<std::tuple<const Guard *, void *, size_t>, Guard> interned;
  DenseMap<Value, const Guard *> guards;
  /// The outermost merges.
  DenseSet<Operation *> closing;
  llvm::EquivalenceClasses<Operation *> members;
};
} // namespace

LogicalResult Rebuilder::replace(Conditional &conditional, Outliner &outliner) {
  auto first = cast<NodeOp>(conditional.switches.front());
  bool isIf = getPlainType(first) == "Switch";
  size_t numBranches =
      isIf || conditional.merges.empty()
          ? std::max<size_t>(2, first.getOutputs().size() + !isIf)
          : conditional.merges[0].getInputs().size();
  if (isIf && numBranches != 2)
    return first.report() << "has 2 outputs, but output " << numBranches - 1
                          << " is used";

  OpBuilder builder(first);
  SmallVector<SmallVector<Value>> results(numBranches), effects(numBranches);
  SetVector<Value> arguments, controls;
  auto addEffect = [&](Value edge) {
    const Guard *guard = guards.lookup(edge);
    if (!guard)
      controls.insert(edge);
    else if (guard->outermost->branch < numBranches)
      effects[guard->outermost->branch].push_back(edge);
  };
  llvm::for_each(conditional.effects, addEffect);
  for (NodeOp merge : conditional.merges) {
    llvm::for_each(merge.getControls(), addEffect);
    for (auto [position, input] : llvm::enumerate(merge.getInputs())) {
      unsigned branch = guards.at(input)->branch;
      if (merge.getInputs().size() != numBranches || branch >= numBranches ||
          merge.getOutputs().size() > 2)
        return merge.report() << "expected an input from each of "
                              << numBranches << " branches, and 2 outputs";
      if (merge.getOutputs().empty())
        addEffect(input.getDefiningOp<NodeOp>().getDone());
      else
        results[branch].push_back(input);
      if (merge.getOutputs().size() < 2)
        continue;
      Attribute value = DenseElementsAttr::get(
          RankedTensorType::get({}, builder.getI32Type()), int32_t(position));
      auto index = NodeOp::create(
          builder, merge.getLoc(), "Const", merge.getNodeName(), 1, {}, {},
          builder.getDictionaryAttr({{"value", value}}));
      guards[index.getOutputs()[0]] = guards.at(input);
      results[branch].push_back(index.getOutputs()[0]);
    }
  }

  DenseMap<Value, int64_t> positions;
  auto boundary = [&](Value edge) -> std::optional<int64_t> {
    if (guards.lookup(edge) && !isOpening(edge))
      return std::nullopt;
    if (isa<ControlType>(edge.getType())) {
      controls.insert(edge);
      return Outliner::kDropped;
    }
    Value outside =
        isOpening(edge) ? edge.getDefiningOp()->getOperand(0) : edge;
    arguments.insert(outside);
    return positions.try_emplace(outside, positions.size()).first->second;
  };
  // Every branch takes the arguments of all, so they are collected first.
  for (auto [values, edges] : llvm::zip(results, effects))
    findAncestors(llvm::to_vector(llvm::concat<Value>(values, edges)),
                  [&](Value edge) { return boundary(edge).has_value(); });
  for (Operation *gate : conditional.switches)
    controls.insert_range(cast<NodeOp>(gate).getControls());

  StringRef name = (conditional.merges.empty() ? first : conditional.merges[0])
                       .getNodeName();
  SmallVector<Attribute> branches;
  for (size_t branch = 0; branch < numBranches; ++branch)
    branches.push_back(outliner.outline(
        name + "/branch" + Twine(branch), first.getLoc(), arguments.size(),
        results[branch], effects[branch], boundary));
  SmallVector<Value> inputs = {first.getInputs()[1]};
  llvm::append_range(inputs, arguments);
  auto choice = NodeOp::create(
      builder, first.getLoc(), isIf ? "If" : "Case", name, results[0].size(),
      inputs, controls.getArrayRef(),
      isIf ? builder.getDictionaryAttr(
                 {{"else_branch", branches[0]}, {"then_branch", branches[1]}})
           : builder.getDictionaryAttr(
                 {{"branches", builder.getArrayAttr(branches)}}));

  auto output = choice.getOutputs().begin();
  for (NodeOp merge : conditional.merges) {
    for (Value old : merge.getOutputs())
      old.replaceAllUsesWith(*output++);
    merge.getDone().replaceAllUsesWith(choice.getDone());
  }
  if (!conditional.effects.empty())
    function.getReturn().getControlsMutable().append(choice.getDone());
  return success();
}

LogicalResult rebuildBranches(FunctionOp function, Outliner &outliner) {
  Rebuilder rebuilder(function);
  if (failed(rebuilder.findGuards()))
    return failure();
  return rebuilder.rebuild(outliner);
}

} // namespace treadle::graph
