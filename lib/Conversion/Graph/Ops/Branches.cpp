//===- Branches.cpp - If and Case -----------------------------------------===//

#include "Conversion/Graph/Ops/ControlFlow.h"

#include <deque>

using namespace mlir;

namespace treadle::graph {

Outputs lowerFakeParam(Node &n) {
  auto shape = n.get<TensorType>("shape");
  auto element = n.get<Type>("dtype");
  if (shape.hasStaticShape() && isElementType(element))
    return full(n, shape.getShape(), element, 0);
  Expression fake;
  fake.constant = n.getBuilder().getUnitAttr();
  return fake;
}

static bool isFake(const Expression &expression) {
  return isa_and_present<UnitAttr>(expression.constant);
}

namespace {
class Branches {
public:
  Branches(Node &n, Array selector, ArrayRef<CalleeAttr> callees)
      : n(n), variables(n.getGraph().variables), selector(selector),
        holder(makeHolder(n, callees.size())) {
    std::vector<Variable> before = variables;
    for (auto [callee, region] : llvm::zip(callees, holder->getRegions())) {
      outputs.push_back(n.getGraph().call(
          n, callee, n.getExpressions().drop_front(), &region.front()));
      states.push_back(std::exchange(variables, before));
      n.require(outputs.back().size() == outputs.front().size(),
                "expected the branches to have as many results as each other");
    }
  }

  Outputs build() {
    for (size_t output = 0; !n.hasFailed() && output < outputs[0].size();
         ++output)
      joinOutput(output);
    for (size_t variable = 0; variable < variables.size(); ++variable)
      joinVariable(variable);
    if (n.hasFailed())
      return {};

    SmallVector<Type> types;
    for (const Join &join : joins)
      types.push_back(join.values[0].getType());
    for (auto [branch, region] : llvm::enumerate(holder->getRegions()))
      yield(n, region.front(),
            llvm::map_to_vector(
                joins, [&](const Join &join) { return join.values[branch]; }));
    OpBuilder &builder = n.getBuilder();
    Operation *op = selector.element().isInteger(1)
                        ? IfOp::create(builder, n.getLoc(), types, selector)
                        : CaseOp::create(builder, n.getLoc(), types, selector,
                                         outputs.size())
                              .getOperation();
    moveRegions(holder, op);
    Values merged = hasDynamic
                        ? n.getGraph().getBoundedShapes()->joinBranches(n, op)
                        : Values(op->getResults());
    for (auto [join, result] : llvm::zip(joins, merged))
      *join.target = result;
    return {results.begin(), results.end()};
  }

private:
  /// One result of the op: its value in each branch, and where to store the
  /// merged value.
  struct Join {
    Values values;
    Value *target;
  };

  void join(Value &target, const Twine &what, function_ref<Value(size_t)> get) {
    Values values = llvm::map_to_vector(llvm::seq(outputs.size()), get);
    target = values[0];
    if (llvm::all_equal(values))
      return;
    if (!n.require(!llvm::is_contained(values, Value()),
                   what + " is a tensor in only some branches"))
      return;
    BoundedShapes *shapes = n.getGraph().getBoundedShapes();
    bool isDynamic = shapes && llvm::any_of(values, [&](Value value) {
                       return shapes->isDynamic(value);
                     });
    hasDynamic |= isDynamic;
    for (Value value : values) {
      bool isAlike =
          getShape(value).size() == getShape(target).size() &&
          getElementTypeOrSelf(value) == getElementTypeOrSelf(target);
      if (!(isDynamic && isAlike) && !requireSameType(n, target, value, what))
        return;
    }
    joins.push_back({std::move(values), &target});
  }

  /// A FakeParam of unknown shape becomes zeros like the real result.
  void fillFakes(size_t output) {
    auto *real = llvm::find_if(outputs, [&](const Outputs &branch) {
      return !isFake(branch[output]);
    });
    if (real == outputs.end())
      return;
    OpBuilder::InsertionGuard guard(n.getBuilder());
    n.getBuilder().setInsertionPoint(holder);
    Expression model = (*real)[output];
    for (Outputs &branch : outputs) {
      if (!isFake(branch[output]))
        continue;
      if (model.value)
        branch[output] = fullLike({n, model.value}, 0);
      else if (model.list)
        branch[output] = withList(model.list->getType(),
                                  scalarLike({n, model.list->length}, 0),
                                  n.getGraph().makeZeroStorage(n.getLoc()));
    }
  }

  void joinOutput(size_t output) {
    fillFakes(output);
    std::string what = "result " + std::to_string(output);
    Expression &result = results.emplace_back(outputs[0][output]);
    result.constant = result.value ? Attribute() : result.constant;
    RankedTensorType items;
    for (const Outputs &branch : outputs) {
      const Expression &own = branch[output];
      if (!n.require(own.variable == result.variable &&
                         !own.list == !result.list,
                     what + " is another variable or kind in each branch"))
        return;
      if (!n.require(!own.sequence, what + " is a sequence"))
        return;
      if (own.list && own.list->getType().getItem().hasStaticShape())
        items = getLeaves(own.list->getType())[1];
    }
    if (!result.list)
      return join(result.value, what,
                  [&](size_t branch) { return outputs[branch][output].value; });
    auto list = std::make_shared<List>(*result.list);
    result.list = list;
    join(list->length, what,
         [&](size_t branch) { return outputs[branch][output].list->length; });
    if (!items)
      return;
    list->storage = toStorage({});
    join(list->storage->value, what, [&](size_t branch) {
      return outputs[branch][output].list->storage->get(items);
    });
  }

  void joinVariable(size_t position) {
    Variable &variable = variables[position];
    for (const std::vector<Variable> &state : states)
      variable.isWritten |= state[position].isWritten;
    join(variable.contents, "variable '" + variable.name + "'",
         [&](size_t branch) { return states[branch][position].contents; });
  }

  Node &n;
  std::vector<Variable> &variables;
  Array selector;
  Operation *holder;
  /// The outputs of each branch, and the variables as it leaves them.
  SmallVector<Outputs> outputs;
  std::vector<std::vector<Variable>> states;
  std::deque<Expression> results;
  SmallVector<Join> joins;
  /// Whether a size that depends on data leaves a branch.
  bool hasDynamic = false;
};
} // namespace

static Outputs lowerBranches(Node &n, Array selector,
                             ArrayRef<CalleeAttr> callees) {
  if (n.hasFailed())
    return {};
  std::optional<int64_t> known = n.tryInteger(selector);
  if (!known) {
    Outputs outputs = Branches(n, selector, callees).build();
    // A branch need not be valid for shapes with which it is never taken.
    if (n.hasFailed())
      n.getGraph().suggestCut();
    return outputs;
  }
  size_t branch = selector.element().isInteger(1)
                      ? !*known
                      : std::min<uint64_t>(*known, callees.size() - 1);
  return n.getGraph().call(n, callees[branch], n.getExpressions().drop_front(),
                           n.getScope().block);
}

Outputs lowerIf(Node &n) {
  return lowerBranches(
      n, toCondition(n[0]),
      {n.get<CalleeAttr>("then_branch"), n.get<CalleeAttr>("else_branch")});
}

Outputs lowerCase(Node &n) {
  auto branches = dyn_cast_if_present<ArrayAttr>(n.find("branches"));
  if (!branches || branches.empty() ||
      !llvm::all_of(branches, llvm::IsaPred<CalleeAttr>))
    return n.fail("expected attribute 'branches' to be a list of functions");
  n.require(n[0].element().isSignlessInteger(32), "expected an int32 index");
  return lowerBranches(n, reshape(n[0], {}),
                       llvm::to_vector(branches.getAsRange<CalleeAttr>()));
}

} // namespace treadle::graph
