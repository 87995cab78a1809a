//===- Loops.cpp - While --------------------------------------------------===//

#include "Conversion/Graph/Ops/ControlFlow.h"
#include "Dialect/Graph/Transforms/Order.h"
#include "Dialect/Graph/Transforms/Passes.h"

#include <deque>

using namespace mlir;

namespace treadle::graph {

/// If a function's result is just one of its arguments, returns the position of
/// that argument.
static std::optional<size_t> findPassedArgument(GraphLowering &graph,
                                                FunctionOp function,
                                                size_t result, int &callsLeft) {
  if (!function || --callsLeft < 0 ||
      result >= function.getReturn().getValues().size())
    return std::nullopt;
  Value edge = skipIdentities(function.getReturn().getValues()[result]);
  while (auto node = edge.getDefiningOp<NodeOp>()) {
    size_t output = cast<OpResult>(edge).getResultNumber();
    std::optional<size_t> input = output;
    bool isLoop = node.getOpType().ends_with("While");
    if (auto callee = dyn_cast_if_present<CalleeAttr>(
            node.findAttribute(isLoop ? "body" : "f")))
      input = findPassedArgument(
          graph, graph.findFunction(callee.getFunction()), output, callsLeft);
    else if (node.getOpType() != "IdentityN")
      return std::nullopt;
    if (!input || *input >= node.getInputs().size() ||
        (isLoop && input != output))
      return std::nullopt;
    edge = skipIdentities(node.getInputs()[*input]);
  }
  return cast<BlockArgument>(edge).getArgNumber();
}

namespace {
class Loop {
public:
  explicit Loop(Node &n)
      : n(n), graph(n.getGraph()), variables(graph.variables),
        holder(makeHolder(n, 2)), blocks{&holder->getRegion(kCond).front(),
                                         &holder->getRegion(kBody).front()} {}

  Outputs build() {
    CalleeAttr cond = n.get<CalleeAttr>("cond"),
               body = n.get<CalleeAttr>("body");
    FunctionOp function = graph.findFunction(n, body);
    for (auto [position, input] : llvm::enumerate(n.getExpressions())) {
      int callsLeft = kMaxNestingDepth;
      admit(input, findPassedArgument(graph, function, position, callsLeft) ==
                       position);
    }
    std::vector<Variable> before = variables;
    SmallVector<Carried *> contents;
    for (const Variable &variable : before)
      contents.push_back(variable.contents ? &carry(variable.contents)
                                           : nullptr);
    auto call = [&](CalleeAttr callee, int part) {
      for (auto [variable, carried] : llvm::zip(variables, contents))
        variable.contents = carried ? carried->inside[part] : Value();
      return graph.call(n, callee, arguments[part], blocks[part]);
    };

    finishCond(call(cond, kCond));
    for (auto [variable, carried] : llvm::zip(variables, contents))
      n.require(variable.contents ==
                    (carried ? carried->inside[kCond] : Value()),
                "the condition writes variable '" + variable.name + "'");
    Outputs next = call(body, kBody);
    if (!n.require(next.size() == operands.size(),
                   "expected the body to have " + Twine(operands.size()) +
                       " results, but got " + Twine(next.size())))
      return {};
    for (size_t position = 0; position < next.size(); ++position)
      setNext(position, next[position]);
    for (auto [variable, carried] : llvm::zip(variables, contents))
      if (carried)
        setNext(*carried, variable.contents,
                "variable '" + variable.name + "'");
      else
        n.require(!variable.contents, "variable '" + variable.name +
                                          "' gets its first value in the loop");
    if (n.hasFailed())
      return {};

    createOp();
    for (auto [variable, carried] : llvm::zip(variables, contents))
      variable.contents = carried ? carried->result : Value();
    Outputs results;
    for (auto [input, operand] : llvm::zip(n.getExpressions(), operands))
      results.push_back(getResult(input, operand));
    return results;
  }

private:
  enum : uint8_t { kCond, kBody };

  /// One tensor of the loop's state.
  struct Carried {
    Value init;
    BlockArgument inside[2];
    Value next, result;
  };

  /// The tensor, or the length and the items, of one of the node's inputs.
  struct Operand {
    Carried *first = nullptr, *items = nullptr;
  };

  Carried &carry(Value init) {
    return state.emplace_back(
        Carried{init,
                {blocks[kCond]->addArgument(init.getType(), n.getLoc()),
                 blocks[kBody]->addArgument(init.getType(), n.getLoc())},
                {},
                {}});
  }

  void admit(const Expression &input, bool isInvariant) {
    Operand &operand = operands.emplace_back();
    if (!isInvariant && (input.value || input.list))
      operand.first = &carry(input.list ? input.list->length : input.value);
    for (int part : {kCond, kBody}) {
      if (!operand.first) {
        arguments[part].push_back(input);
      } else if (!input.list) {
        arguments[part].push_back(Array(n, operand.first->inside[part]));
      } else {
        auto storage = toStorage({});
        storage->make = [this, &operand, &input, part](RankedTensorType type) {
          if (!operand.items)
            operand.items = &carry(input.list->storage->get(type));
          return operand.items->inside[part];
        };
        arguments[part].push_back(withList(
            input.list->getType(), operand.first->inside[part], storage));
      }
    }
  }

  void finishCond(const Outputs &results) {
    if (!n.require(results.size() == 1 && results[0].value,
                   "expected the condition to give one tensor"))
      return;
    OpBuilder::InsertionGuard guard(n.getBuilder());
    n.getBuilder().setInsertionPointToEnd(blocks[kCond]);
    yield(n, *blocks[kCond], Value(toCondition({n, results[0].value})));
  }

  void setNext(Carried &carried, Value next, const Twine &what) {
    carried.next = next;
    requireSameType(n, carried.init, next, what);
  }

  void setNext(size_t position, const Expression &next) {
    const Expression &input = arguments[kBody][position];
    Operand &operand = operands[position];
    std::string what = "the loop's value " + std::to_string(position);
    if (!n.require(next.variable == input.variable &&
                       !next.list == !input.list && !next.sequence &&
                       !next.value == !input.value,
                   what + " becomes another variable or kind") ||
        !operand.first)
      return;
    setNext(*operand.first, next.list ? next.list->length : next.value, what);
    if (!next.list)
      return;
    if (Value items = next.list->storage->value)
      input.list->storage->get(cast<RankedTensorType>(items.getType()));
    if (operand.items)
      setNext(*operand.items,
              next.list->storage->get(
                  cast<RankedTensorType>(operand.items->init.getType())),
              what);
  }

  /// Builds the loop. Values that the body turned out not to change are dropped
  /// from its state.
  void createOp() {
    Values inits, nexts;
    BitVector unchanged;
    for (Carried &carried : state) {
      unchanged.push_back(carried.next == carried.inside[kBody]);
      if (unchanged.back())
        continue;
      inits.push_back(carried.init);
      nexts.push_back(carried.next);
    }
    yield(n, *blocks[kBody], nexts);
    auto loop = WhileOp::create(n.getBuilder(), n.getLoc(),
                                ValueRange(inits).getTypes(), inits);
    auto result = loop.result_begin();
    for (auto [position, carried] : llvm::enumerate(state)) {
      carried.result = unchanged[position] ? carried.init : *result++;
      if (unchanged[position])
        for (BlockArgument inside : carried.inside)
          inside.replaceAllUsesWith(carried.init);
    }
    for (Block *block : blocks)
      block->eraseArguments(unchanged);
    moveRegions(holder, loop);
  }

  Expression getResult(const Expression &input, const Operand &operand) {
    if (!operand.first)
      return input;
    if (!input.list)
      return Array(n, operand.first->result);
    return withList(input.list->declared, operand.first->result,
                    operand.items ? toStorage(operand.items->result)
                                  : input.list->storage);
  }

  Node &n;
  GraphLowering &graph;
  std::vector<Variable> &variables;
  Operation *holder;
  Block *blocks[2];
  Outputs arguments[2];
  std::deque<Carried> state;
  std::deque<Operand> operands;
};
} // namespace

/// Whether the body may need more room in a list than it has, or has a
/// sequence.
static bool outgrowsList(Node &n) {
  bool hasList = false, hasUnbounded = false;
  for (const Expression &input : n.getExpressions()) {
    if (input.sequence)
      return true;
    hasList |= input.list != nullptr;
    hasUnbounded |= input.list && input.list->declared.getGrows();
  }
  SetVector<Operation *> functions;
  if (FunctionOp body = n.getGraph().findFunction(n, n.get<CalleeAttr>("body"));
      body && hasList)
    functions.insert(body);
  for (size_t next = 0; next < functions.size(); ++next) {
    for (NodeOp node : cast<FunctionOp>(functions[next]).getOps<NodeOp>()) {
      StringRef type = node.getOpType();
      if (type == "TensorListResize" ||
          node.findAttribute("resize_if_index_out_of_bounds") ==
              n.getBuilder().getBoolAttr(true) ||
          (hasUnbounded &&
           (type == "TensorListPushBack" || type == "TensorArrayWriteV3")))
        return true;
      for (StringAttr name : getPossibleCallees(node))
        if (FunctionOp callee = n.getGraph().findFunction(name))
          functions.insert(callee);
    }
  }
  return false;
}

/// A list's capacity is part of its type, so a loop that grows a list must be
/// unrolled.
static Outputs unroll(Node &n) {
  constexpr int kMaxUnrolledTrips = 1024;
  auto call = [&](StringRef attribute, ArrayRef<Expression> state) {
    return n.getGraph().call(n, n.get<CalleeAttr>(attribute), state,
                             n.getScope().block);
  };
  Outputs state(n.getExpressions().begin(), n.getExpressions().end());
  for (int trip = 0; trip <= kMaxUnrolledTrips; ++trip) {
    Outputs results = call("cond", state);
    if (!n.require(results.size() == 1 && results[0].value,
                   "expected the condition to give one tensor") ||
        n.integers(toCondition({n, results[0].value})) != Integers{1})
      return state;
    state = call("body", state);
  }
  n.getGraph().failForCut(n, "a list without a bound grows for more than " +
                                 Twine(kMaxUnrolledTrips) + " trips");
  return {};
}

Outputs lowerWhile(Node &n) {
  Outputs outputs = outgrowsList(n) ? unroll(n) : Loop(n).build();
  // The state may change its kind, and a body that never runs need not be
  // valid.
  if (n.hasFailed())
    n.getGraph().suggestCut();
  return outputs;
}

} // namespace treadle::graph
