//===- OpPlan.cpp - Chooses how to shard one op ---------------------------===//
//
// Each candidate plan copies the axes of one operand or result, the leader,
// onto the op's factors, and then adds the axes of the other tensors where they
// still fit. The candidate that needs the least communication wins.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/Sharding/OpPlan.h"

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
  bool reassignUnusedAxes(OpPlan &plan) const;
  void setLayouts(OpPlan &plan) const;
  void consider(OpPlan plan);

  Operation *op;
  const ShardingRule &rule;
  const ShardedValues &values;
  /// The layouts that the operands have, and then those that the results
  /// should.
  SmallVector<Layout, 3> given;
  /// Along `carried.summed`, the op is applied to partial sums.
  Layout carried;
  /// The one operand that holds those partial sums, or nothing if all do.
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
  // Delaying the reduction turns an all-reduce of each operand into one of the
  // result. That pays unless the result is larger than the operands together.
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
  int64_t numShards =
      countShards(plan.mesh, plan.axesOf[factor]) * plan.mesh.getSizes()[axis];
  if (!canCut || hasAxis(carried.summed) ||
      llvm::any_of(plan.axesOf, hasAxis) ||
      (own.mustDivide && own.size % numShards != 0) ||
      (combinesResults(own) && !canReduce))
    return false;
  // For the shards to be contiguous, the factors that are major to this one
  // must be sharded down to single elements.
  for (const auto &dimensions : rule.factorsOf)
    for (ArrayRef<unsigned> factors : dimensions)
      if (llvm::is_contained(factors, factor))
        for (unsigned major :
             ArrayRef(factors.begin(), llvm::find(factors, factor)))
          if (countShards(plan.mesh, plan.axesOf[major]) !=
              rule.factors[major].size)
            return false;
  plan.axesOf[factor].push_back(axis);
  return true;
}

/// Makes a plan by taking, from each tensor in turn, the axes that still fit.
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

/// Moves each axis of the operands that the plan does not use to a parallel
/// factor that it divides. An all-to-all then replaces an all-gather, and the
/// work stays divided. Returns whether the plan changed.
bool Planner::reassignUnusedAxes(OpPlan &plan) const {
  bool changed = false;
  for (const Layout &operand : ArrayRef(given).take_front(rule.numOperands)) {
    if (operand.mesh != plan.mesh)
      continue;
    for (AxesRef axes : operand.dimensions) {
      for (unsigned axis : axes) {
        for (auto [number, factor] : llvm::enumerate(rule.factors)) {
          int64_t numShards = countShards(plan.mesh, plan.axesOf[number]) *
                              plan.mesh.getSizes()[axis];
          changed |= factor.kind == FactorKind::Parallel &&
                     factor.size % numShards == 0 && tryAdd(plan, number, axis);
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
  // If every partition already has the whole of a dimension that is read
  // through a window, it is left so, and needs no halo exchange.
  for (const ShardingRule::Window &window : rule.windows) {
    const Layout &own = given[window.of.tensor];
    Axes &axes = plan.layouts[window.of.tensor].dimensions[window.of.dimension];
    if (own.dimensions[window.of.dimension].empty() &&
        llvm::none_of(axes, [&](unsigned axis) { return own.uses(axis); }))
      axes.clear();
  }
}

void Planner::consider(OpPlan plan) {
  // This stands for the op's own work, so that a plan that divides it is
  // cheaper.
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
  constexpr size_t kMaxLeaders = 6;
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
    if (given[leader].isWhole() || plans.size() == kMaxLeaders)
      continue;
    SmallVector<unsigned> led = {leader};
    led.append(order);
    propose(follow(led));
  }
  // Following the results alone is no candidate for a reduction, as every
  // partition would then repeat the whole reduction just to save an all-reduce.
  if (llvm::none_of(rule.factors, [](const ShardingRule::Factor &factor) {
        return factor.kind == FactorKind::Reduced;
      }))
    propose(follow(ArrayRef(order).take_front(op->getNumResults())));
  if (OpPlan plan = plans[0]; plan.mesh && reassignUnusedAxes(plan))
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
