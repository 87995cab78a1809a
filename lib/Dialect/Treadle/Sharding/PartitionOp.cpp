//===- PartitionOp.cpp - Builds one partition's part of an op -------------===//

#include "Dialect/Treadle/Sharding/Annotations.h"
#include "Dialect/Treadle/Sharding/MeshBuilder.h"
#include "Dialect/Treadle/Sharding/OpPlan.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/DebugLog.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace treadle::sharding {
namespace {

class PlannedOp final : public ShardBuilder {
public:
  PlannedOp(Operation *op, const ShardingRule &rule, OpPlan plan,
            ShardedValues &values)
      : op(op), rule(rule), plan(std::move(plan)), values(values),
        b(values.at(op->getLoc())) {}

  void remarkOnReplication() const;
  void build(ArrayRef<Layout> wanted);

  OpBuilder &getOpBuilder() override { return values.builder; }
  Operation *cloneOp() override;
  int64_t countShards(Dimension dimension) override {
    return sharding::countShards(plan.mesh, getAxes(dimension));
  }
  Value getOffset(Dimension dimension) override;
  Value gather(Value value, Dimension cut) override {
    return b.allGather(value, cut.dimension, plan.mesh, getAxes(cut));
  }

private:
  Axes getAxes(Dimension dimension) const {
    return toDimension(rule, dimension, plan.mesh, plan.axesOf);
  }
  void fetchWindows();
  void prepareReduction();

  Operation *op;
  const ShardingRule &rule;
  OpPlan plan;
  ShardedValues &values;
  MeshBuilder b;
};

} // namespace

Operation *PlannedOp::cloneOp() {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  IRMapping mapping;
  for (Value value : captured)
    mapping.map(value, values.getWhole(value, op->getLoc()));
  Operation *copy =
      op->clone(mapping, Operation::CloneOptions::all().cloneOperands(false));
  copy->setOperands(operands);
  for (auto [result, type] : llvm::zip(copy->getResults(), resultTypes))
    result.setType(type);
  dropAnnotations(copy);
  return values.builder.insert(copy);
}

Value PlannedOp::getOffset(Dimension dimension) {
  if (!isCut(dimension))
    return b.position(0);
  int64_t size = rule.shapes[dimension.tensor][dimension.dimension];
  return b.affine(b.devices.getPosition(plan.mesh, getAxes(dimension)),
                  llvm::divideCeilSigned(size, countShards(dimension)));
}

void PlannedOp::remarkOnReplication() const {
  for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
    const Layout &layout = values.getLayout(operand);
    for (auto [dimension, axes] : llvm::enumerate(layout.dimensions)) {
      for (unsigned axis : axes) {
        auto hasAxis = [&](AxesRef all) {
          return llvm::is_contained(all, axis);
        };
        if (llvm::any_of(toFactors(rule, i, layout), hasAxis) ||
            (layout.mesh == plan.mesh && llvm::any_of(plan.axesOf, hasAxis)))
          continue;
        InFlightDiagnostic remark =
            emitRemark(op->getLoc())
            << "'" << op->getName() << "' is replicated along "
            << layout.mesh.getAxes()[axis] << ", which cannot cut dimension "
            << dimension << " of its operand " << i;
        remark.attachNote(getOrigin(operand))
            << "that operand has its sharding from here";
        return;
      }
    }
  }
}

void PlannedOp::fetchWindows() {
  for (const ShardingRule::Window &window : rule.windows) {
    auto [tensor, dimension] = window.of;
    if (!isCut(window.of))
      continue;
    unsigned factor = rule.factorsOf[tensor][dimension].front();
    Value &operand = operands[tensor];
    operand = fetchWindow(
        b, operand,
        {.window = window,
         .size = rule.shapes[tensor][dimension],
         .steps = rule.factors[factor].size,
         .mesh = plan.mesh,
         .axes = plan.axesOf[factor],
         .isOperandCut = !plan.layouts[tensor].dimensions[dimension].empty(),
         .padding = window.padding
                        ? operands[*window.padding]
                        : b.zeros(getRankZeroType(operand.getType()))});
  }
}

/// Whether the result stays right if every partition starts from `initial`,
/// because that is the identity or the combiner is idempotent.
static bool canRepeat(Value initial, Combiner combiner) {
  while (auto broadcast = initial.getDefiningOp<BroadcastOp>())
    initial = broadcast.getInput();
  if (combiner == Combiner::Mul)
    return matchPattern(initial, m_One()) ||
           matchPattern(initial, m_OneFloat());
  if (combiner == Combiner::Add || combiner == Combiner::Xor)
    return matchPattern(initial, m_Zero()) ||
           matchPattern(initial, m_AnyZeroFloat());
  return true;
}

void PlannedOp::prepareReduction() {
  Axes reducedAxes;
  for (auto [number, factor] : llvm::enumerate(rule.factors)) {
    AxesRef axes = plan.axesOf[number];
    if (factor.kind != FactorKind::Reduced)
      continue;
    llvm::append_range(reducedAxes, axes);
    if (factor.size % sharding::countShards(plan.mesh, axes) == 0)
      continue;
    for (unsigned tensor : rule.folded)
      for (auto [i, factors] : llvm::enumerate(rule.factorsOf[tensor]))
        if (Value &operand = operands[tensor];
            llvm::is_contained(factors, number))
          operand =
              b.mask(operand, i, getOffset({tensor, int64_t(i)}), 0,
                     factor.size, b.identity(rule.combiner, operand.getType()));
  }
  for (unsigned tensor : rule.initial)
    if (!reducedAxes.empty() && !canRepeat(operands[tensor], rule.combiner))
      operands[tensor] = b.keepOnFirst(operands[tensor], rule.combiner,
                                       plan.mesh, reducedAxes);
}

void PlannedOp::build(ArrayRef<Layout> wanted) {
  for (auto [operand, layout] : llvm::zip(op->getOperands(), plan.layouts))
    operands.push_back(values.get(operand, layout, op->getLoc()));
  MutableArrayRef<Layout> made =
      MutableArrayRef(plan.layouts).drop_front(rule.numOperands);
  for (auto [type, layout] : llvm::zip(op->getResultTypes(), made))
    resultTypes.push_back(layout.getShardType(type));
  fetchWindows();
  prepareReduction();

  auto ruled = dyn_cast<ShardingRuleOpInterface>(op);
  bool isAnyCut =
      llvm::any_of(plan.axesOf, [](AxesRef axes) { return !axes.empty(); });
  SmallVector<Value> shards =
      ruled && isAnyCut ? ruled.buildShards(*this) : cloneOp()->getResults();
  for (auto [result, shard, layout, goal] :
       llvm::zip_equal(op->getResults(), shards, made, wanted)) {
    if (result.use_empty())
      continue;
    if (rule.combiner != Combiner::Add && !plan.reduced.empty()) {
      shard = b.make<AllReduceOp>(shard, rule.combiner,
                                  b.devices.getGroups(plan.mesh, plan.reduced));
      layout = layout.without(plan.reduced);
    }
    // A partial sum with a single user is left unreduced. That user may add it
    // to another partial sum first, or need only a reduce-scatter of it.
    if (!layout.summed.empty() && result.hasOneUse() &&
        result.user_begin()->getBlock() == op->getBlock())
      values.bind(result, shard, layout);
    else
      values.bind(result, reshard(b, shard, result.getType(), layout, goal),
                  goal);
  }
}

void partitionOp(Operation *op, ShardedValues &values) {
  SmallVector<Layout> wanted;
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    wanted.emplace_back(getAnnotation(op, i), getShape(result).size());
  std::optional<ShardingRule> rule = findShardingRule(op);
  if (!rule)
    rule.emplace(op);
  OpPlan plan = planOp(op, *rule, values, wanted);
  LDBG("treadle-partition") << "'" << op->getName() << "' at " << op->getLoc()
                            << ": shards per factor "
                            << llvm::interleaved_array(llvm::map_range(
                                   plan.axesOf, [&](AxesRef axes) {
                                     return countShards(plan.mesh, axes);
                                   }));
  PlannedOp planned(op, *rule, std::move(plan), values);
  planned.remarkOnReplication();
  planned.build(wanted);
}

} // namespace treadle::sharding
