//===- RebuildLoops.cpp - From frames to While ----------------------------===//
//
// A value that a loop carries is a cycle. It comes in through Enter, and Merge
// joins it with NextIteration. A Switch on the LoopCond then sends it into the
// body or to Exit. A value that does not change has only its Enter.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Graph/Transforms/Rebuild.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace treadle::graph {

/// The nodes of one type that take the first output of `node`.
static SmallVector<NodeOp> findUsers(NodeOp node, StringRef type) {
  SetVector<NodeOp, SmallVector<NodeOp>> users;
  if (!node.getOutputs().empty())
    for (Operation *user : node.getOutputs()[0].getUsers())
      if (getPlainType(user) == type)
        users.insert(cast<NodeOp>(user));
  return users.takeVector();
}

static NodeOp findSource(NodeOp node, StringRef type) {
  for (Value input : node.getInputs())
    if (getPlainType(input.getDefiningOp()) == type)
      return input.getDefiningOp<NodeOp>();
  return {};
}

namespace {
class Loop {
public:
  LogicalResult recognise(ArrayRef<NodeOp> enters) {
    for (NodeOp enter : enters) {
      if (enter.getInputs().size() != 1)
        return enter.report()
               << "expected 1 input, but got " << enter.getInputs().size();
      llvm::append_range(controls, enter.getControls());
      for (NodeOp merge : findUsers(enter, "Merge"))
        if (NodeOp next = findSource(merge, "NextIteration");
            next && failed(addCarried(enter, merge, next)))
          return failure();
    }
    if (!condition || condition.getInputs().size() != 1)
      return NodeOp(enters[0]).report()
             << "expected the loop to have a LoopCond with one input";
    for (NodeOp enter : enters)
      if (!positions.contains(enter))
        addInvariant(enter, enter.getInputs()[0]);
    return success();
  }

  LogicalResult replace(Outliner &outliner) {
    SmallVector<Value> test(condition->getOperands());
    // Feeds are the only way in besides Enter.
    for (Operation *node : findAncestors(
             llvm::to_vector(llvm::concat<Value>(test, updates, effects)),
             [&](Value edge) { return isFrame(edge) || isFeed(edge); }))
      for (Value edge : node->getOperands())
        if (failed(admit(edge)))
          return failure();
    for (Value edge : llvm::to_vector(llvm::concat<Value>(test, updates)))
      if (failed(admit(edge)))
        return failure();

    auto boundary = [&](Value edge) -> std::optional<int64_t> {
      auto found = positions.find(edge.getDefiningOp());
      if (found != positions.end())
        return found->second;
      return std::nullopt;
    };
    OpBuilder builder(condition);
    Location loc = condition.getLoc();
    StringRef name = condition.getNodeName();
    CalleeAttr cond = outliner.outline(name + "/cond", loc, inits.size(),
                                       condition.getInputs(),
                                       condition.getControls(), boundary);
    CalleeAttr body = outliner.outline(name + "/body", loc, inits.size(),
                                       updates, effects, boundary);
    auto loop = NodeOp::create(
        builder, loc, "While", name, inits.size(), inits, controls,
        builder.getDictionaryAttr({{"cond", cond}, {"body", body}}));
    for (auto [exit, position] : exits) {
      if (!exit.getOutputs().empty())
        exit.getOutputs()[0].replaceAllUsesWith(loop.getOutputs()[position]);
      exit.getDone().replaceAllUsesWith(loop.getDone());
    }
    return success();
  }

private:
  LogicalResult addCarried(NodeOp enter, NodeOp merge, NodeOp next) {
    if (merge.getInputs().size() != 2 || next.getInputs().size() != 1)
      return merge.report() << "expected an Enter and a NextIteration of one "
                               "input each";
    int64_t position = inits.size();
    positions[enter] = positions[merge] = position;
    inits.push_back(enter.getInputs()[0]);
    updates.push_back(next.getInputs()[0]);
    llvm::append_range(effects, next.getControls());
    for (NodeOp gate : findUsers(merge, "Switch")) {
      NodeOp test = findSource(gate, "LoopCond");
      if (!test)
        continue;
      if (condition && test != condition)
        return gate.report() << "expected the loop to have one LoopCond";
      condition = test;
      positions[gate] = position;
      for (NodeOp exit : findUsers(gate, "Exit"))
        exits.emplace_back(exit, position);
    }
    return success();
  }

  void addInvariant(NodeOp source, Value init) {
    if (source.getOutputs().empty()) {
      positions[source] = Outliner::kDropped;
      if (auto before = init.getDefiningOp<NodeOp>())
        controls.push_back(before.getDone());
      return;
    }
    positions[source] = inits.size();
    inits.push_back(init);
    // Within the body, this edge is the argument.
    updates.push_back(source.getOutputs()[0]);
  }

  bool isFrame(Value edge) { return positions.contains(edge.getDefiningOp()); }
  static bool isFeed(Value edge) {
    return getPlainType(edge.getDefiningOp()) == "_Feed";
  }

  LogicalResult admit(Value edge) {
    if (isa<BlockArgument>(edge))
      return condition.report() << "the loop uses an argument of its function "
                                   "that has not come through an Enter";
    if (isFeed(edge) && !isFrame(edge)) {
      auto feed = edge.getDefiningOp<NodeOp>();
      addInvariant(feed, feed->getResult(0));
    }
    return success();
  }

  NodeOp condition;
  /// The loop's value that each Enter, Merge, Switch and feed stands for.
  DenseMap<Operation *, int64_t> positions;
  SmallVector<Value> inits, updates;
  /// What must run before the loop, and on each trip.
  SmallVector<Value> controls, effects;
  SmallVector<std::pair<NodeOp, int64_t>> exits;
};
} // namespace

LogicalResult rebuildLoops(FunctionOp function, Outliner &outliner) {
  llvm::MapVector<Attribute, SmallVector<NodeOp>> frames;
  for (NodeOp node : function.getOps<NodeOp>())
    if (getPlainType(node) == "Enter")
      frames[node.findAttribute("frame_name")].push_back(node);
  if (frames.empty())
    return success();
  for (auto &[name, enters] : frames) {
    // An inner loop has been copied into its outer loop's body, and is rebuilt
    // there.
    if (outliner.copied.contains(enters.front()))
      continue;
    Loop loop;
    if (failed(loop.recognise(enters)) || failed(loop.replace(outliner)))
      return failure();
  }
  prune(function);
  for (NodeOp node : function.getOps<NodeOp>())
    if (getPlainType(node) == "Enter")
      return node.report() << "a value from inside this loop is needed outside "
                              "it, but does not leave through an Exit";
  return success();
}

} // namespace treadle::graph
