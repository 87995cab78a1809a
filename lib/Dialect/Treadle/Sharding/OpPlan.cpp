//===- OpPlan.cpp - Chooses how to cut one op -----------------------------===//

#include "Dialect/Treadle/Sharding/OpPlan.h"

#include "Dialect/Treadle/Sharding/Reshard.h"

using namespace mlir;

namespace treadle::sharding {
namespace {

class Planner {
public:
  Planner(Operation *op, const ShardingRule &rule, const ShardedValues &values,
          ArrayRef<Layout> wanted);

  OpPlan choose();

private:
  void findCarriedSums();
  bool tryAdd(OpPlan &plan, unsigned factor, unsigned axis) const;
  OpPlan follow(ArrayRef<unsigned> tensors) const;
  bool rehouseAxes(OpPlan &plan) const;
  void setLayouts(OpPlan &plan) const;
  void consider(OpPlan plan);

  Operation *op;
  const ShardingRule &rule;
  const ShardedValues &values;
  /// The operands as they are, and the results as they are wanted.
  SmallVector<Layout, 3> given;
  /// The op is applied to each term along `carried.summed`.
  Layout carried;
  /// The one operand that has those terms, unless all do.
  std::optional<unsigned> carrier;
  bool canCut = true, canReduce = true;
  OpPlan best;
  double leastCost = INFINITY;
};

} // namespace

static bool combinesResults(const ShardingRule::Factor &factor) {
  return factor.kind == FactorKind::Reduced ||
         factor.kind == FactorKind::Lookup;
}

Planner::Planner(Operation *op, const ShardingRule &rule,
                 const ShardedValues &values, ArrayRef<Layout> wanted)
    : op(op), rule(rule), values(values) {
  for (Value operand : op->getOperands())
    given.push_back(values.getLayout(operand));
  llvm::append_range(given, wanted);
  for (ArrayRef<int64_t> shape : rule.shapes)
    canCut &= !llvm::is_contained(shape, 0);
  // Rounding each partition's sum to so few bits would lose too much.
  canReduce = llvm::none_of(op->getResultTypes(), isSmall);
  findCarriedSums();
}

void Planner::findCarriedSums() {
  if (rule.linearity == Linearity::None || op->getNumResults() != 1 ||
      rule.numOperands == 0)
    return;
  ArrayRef<Layout> operands = ArrayRef(given).drop_back();
  const Layout &wanted = given.back();
  auto hasSumsOf = [](const Layout &model) {
    return [&model](const Layout &other) {
      return other.mesh == model.mesh && other.summed == model.summed;
    };
  };
  const Layout *holder = llvm::find_if(operands, hasSumsOf(wanted));
  if (!wanted.summed.empty() && holder != operands.end()) {
    carried = wanted;
    if (rule.linearity == Linearity::InEach)
      carrier = holder - operands.begin();
    return;
  }
  // Putting the sum off saves an all-reduce, unless it makes it larger.
  int64_t elements =
      llvm::sum_of(llvm::map_range(op->getOperands(), getNumElements));
  if (rule.linearity == Linearity::InAll &&
      llvm::all_of(operands, hasSumsOf(operands[0])) &&
      getNumElements(op->getResult(0)) <= elements)
    carried = operands[0];
}

bool Planner::tryAdd(OpPlan &plan, unsigned factor, unsigned axis) const {
  const ShardingRule::Factor &own = rule.factors[factor];
  auto hasAxis = [&](AxesRef axes) { return llvm::is_contained(axes, axis); };
  int64_t tiles =
      countTiles(plan.mesh, plan.axesOf[factor]) * plan.mesh.getSizes()[axis];
  if (!canCut || hasAxis(carried.summed) ||
      llvm::any_of(plan.axesOf, hasAxis) ||
      (own.mustDivide && own.size % tiles != 0) ||
      (combinesResults(own) && !canReduce))
    return false;
  // In every dimension, the factors before it must be cut all the way.
  for (const auto &dimensions : rule.factorsOf)
    for (ArrayRef<unsigned> factors : dimensions)
      if (llvm::is_contained(factors, factor))
        for (unsigned major :
             ArrayRef(factors.begin(), llvm::find(factors, factor)))
          if (countTiles(plan.mesh, plan.axesOf[major]) !=
              rule.factors[major].size)
            return false;
  plan.axesOf[factor].push_back(axis);
  return true;
}

/// Takes from each tensor in turn the axes that still fit.
OpPlan Planner::follow(ArrayRef<unsigned> tensors) const {
  OpPlan plan;
  plan.axesOf.resize(rule.factors.size());
  if (!carried.summed.empty())
    plan.mesh = carried.mesh;
  for (unsigned tensor : tensors) {
    const Layout &layout = given[tensor];
    if (layout.isWhole() || (plan.mesh && plan.mesh != layout.mesh))
      continue;
    plan.mesh = layout.mesh;
    FactorAxes offered = toFactors(rule, tensor, layout);
    for (auto [factor, axes] : llvm::enumerate(offered))
      if (isPrefix(plan.axesOf[factor], axes))
        for (unsigned axis :
             AxesRef(axes).drop_front(plan.axesOf[factor].size()))
          if (!tryAdd(plan, factor, axis))
            break;
  }
  return plan;
}

/// Gives the axes that the operands would lose to factors that they divide. An
/// all-to-all then replaces a gather, and the work stays shared.
bool Planner::rehouseAxes(OpPlan &plan) const {
  bool changed = false;
  for (const Layout &operand : ArrayRef(given).take_front(rule.numOperands)) {
    if (operand.mesh != plan.mesh)
      continue;
    for (AxesRef axes : operand.dimensions) {
      for (unsigned axis : axes) {
        for (auto [number, factor] : llvm::enumerate(rule.factors)) {
          int64_t tiles = countTiles(plan.mesh, plan.axesOf[number]) *
                          plan.mesh.getSizes()[axis];
          changed |= factor.kind == FactorKind::Parallel &&
                     factor.size % tiles == 0 && tryAdd(plan, number, axis);
        }
      }
    }
  }
  return changed;
}

void Planner::setLayouts(OpPlan &plan) const {
  for (auto [factor, axes] : llvm::zip(rule.factors, plan.axesOf))
    if (combinesResults(factor))
      plan.reduced.append(axes);
  llvm::sort(plan.reduced);
  for (auto [tensor, shape] : llvm::enumerate(rule.shapes)) {
    Layout &layout = plan.layouts.emplace_back(shape.size(), plan.mesh);
    for (auto [i, axes] : llvm::enumerate(layout.dimensions))
      axes = toDimension(rule, {unsigned(tensor), int64_t(i)}, plan.mesh,
                         plan.axesOf);
    bool isResult = tensor >= rule.numOperands;
    if (isResult || !carrier || tensor == *carrier)
      layout.summed = carried.summed;
    if (isResult) {
      layout.summed.append(plan.reduced);
      llvm::sort(layout.summed);
    }
  }
  // A window is read straight from an operand that is whole along it.
  for (const ShardingRule::Window &window : rule.windows) {
    const Layout &own = given[window.of.tensor];
    Axes &axes = plan.layouts[window.of.tensor].dimensions[window.of.dimension];
    if (own.dimensions[window.of.dimension].empty() &&
        llvm::none_of(axes, [&](unsigned axis) { return own.uses(axis); }))
      axes.clear();
  }
}

void Planner::consider(OpPlan plan) {
  // Stands for the op's own work, so that sharing that out is worth something.
  constexpr double kCostPerByteWritten = 0.25;
  setLayouts(plan);
  double cost = 0;
  for (auto [operand, layout] : llvm::zip(op->getOperands(), plan.layouts))
    cost += values.estimate(operand, layout);
  for (auto [i, type] : llvm::enumerate(op->getResultTypes())) {
    const Layout &made = plan.layouts[rule.result(i)];
    cost +=
        estimateReshard(type, made, given[rule.result(i)]) +
        kCostPerByteWritten * double(made.getShardType(type).getNumElements() *
                                     getElementBytes(type));
  }
  if (cost < leastCost) {
    leastCost = cost;
    best = std::move(plan);
  }
}

OpPlan Planner::choose() {
  // With many operands, trying each as the leader would be quadratic.
  constexpr size_t kMostLeaders = 6;
  auto order = llvm::to_vector(
      llvm::seq<unsigned>(rule.numOperands, rule.shapes.size()));
  llvm::append_range(order, llvm::seq(rule.numOperands));
  SmallVector<OpPlan, 2> plans;
  auto propose = [&](OpPlan plan) {
    if (llvm::none_of(plans, [&](const OpPlan &other) {
          return other.mesh == plan.mesh && other.axesOf == plan.axesOf;
        }))
      plans.push_back(std::move(plan));
  };
  propose(follow(order));
  for (unsigned leader : order) {
    if (given[leader].isWhole() || plans.size() == kMostLeaders)
      continue;
    SmallVector<unsigned> led = {leader};
    led.append(order);
    propose(follow(led));
  }
  // A sum is never repeated on every partition only to save its all-reduce.
  if (llvm::none_of(rule.factors, [](const ShardingRule::Factor &factor) {
        return factor.kind == FactorKind::Reduced;
      }))
    propose(follow(ArrayRef(order).take_front(op->getNumResults())));
  if (OpPlan plan = plans[0]; plan.mesh && rehouseAxes(plan))
    propose(std::move(plan));

  if (plans.size() == 1) {
    setLayouts(plans[0]);
    return std::move(plans[0]);
  }
  for (OpPlan &plan : plans)
    consider(std::move(plan));
  return std::move(best);
}

OpPlan planOp(Operation *op, const ShardingRule &rule,
              const ShardedValues &values, ArrayRef<Layout> wanted) {
  return Planner(op, rule, values, wanted).choose();
}

} // namespace treadle::sharding
