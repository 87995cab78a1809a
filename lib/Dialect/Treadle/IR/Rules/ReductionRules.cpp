//===- ReductionRules.cpp - Ops that combine elements ---------------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"

using namespace mlir;

namespace treadle {

/// A reduced dimension can be sharded only if a collective can do what the body
/// does.
static ShardingRule getRule(ReduceOp op) {
  ShardingRule rule(op);
  std::optional<Combiner> combiner = findCombiner(op.getBody());
  unsigned count = op.getInputs().size();
  int64_t kept = 0;
  for (int64_t i : llvm::seq<int64_t>(rule.shapes[0].size())) {
    if (llvm::is_contained(op.getDimensions(), i)) {
      if (combiner)
        rule.add({{0, i}}, FactorKind::Reduced);
      continue;
    }
    SmallVector<ShardingRule::Dimension> dimensions;
    for (unsigned input : llvm::seq(count))
      dimensions.append({{input, i}, {rule.result(input), kept}});
    rule.add(dimensions);
    ++kept;
  }
  if (combiner) {
    rule.combiner = *combiner;
    rule.folded = {0};
    rule.initial = {1};
  }
  return rule;
}

static ShardingRule getRule(ScanOp op) {
  return ShardingRule::getElementwise(op, op.getDimension());
}

static ShardingRule getRule(SortOp op) {
  int64_t sorted = op.getDimension();
  ShardingRule rule = ShardingRule::getElementwise(op, sorted);
  // The top k of a row are among the top k of its shards. So for a small k,
  // each partition sorts its own shard, and only k elements of each are
  // gathered.
  constexpr int64_t kMinSaving = 4;
  if (rule.shapes.back()[sorted] * kMinSaving > rule.shapes[0][sorted])
    return rule;
  SmallVector<ShardingRule::Dimension> dimensions;
  for (unsigned input : llvm::seq(rule.numOperands))
    dimensions.push_back({input, sorted});
  rule.add(dimensions, FactorKind::Merged, /*mustDivide=*/true);
  return rule;
}

static SmallVector<Value> buildPart(SortOp op, ShardBuilder &builder) {
  ShardingRule::Dimension sorted = {0, op.getDimension()};
  if (!builder.isCut(sorted))
    return builder.cloneOp()->getResults();
  SmallVector<int64_t> shape(getShape(builder.operands[0]));
  shape[sorted.dimension] = std::min(
      shape[sorted.dimension], getShape(op.getResult(0))[sorted.dimension]);
  Operation *own = builder.cloneOp();
  for (auto [result, operand] :
       llvm::zip(own->getResults(), builder.operands)) {
    result.setType(getTypeLike(result, shape));
    operand = builder.gather(result, sorted);
  }
  return builder.cloneOp()->getResults();
}

static ShardingRule getRule(ContractOp op) {
  ShardingRule rule(op);
  llvm::MapVector<int64_t, SmallVector<ShardingRule::Dimension, 3>> byFactor;
  ArrayRef<int64_t> lists[] = {op.getLhsFactors(), op.getRhsFactors(),
                               op.getResultFactors()};
  for (auto [tensor, list] : llvm::enumerate(lists))
    for (auto [dimension, factor] : llvm::enumerate(list))
      byFactor[factor].push_back({unsigned(tensor), int64_t(dimension)});
  for (auto &[factor, dimensions] : byFactor)
    rule.add(dimensions, dimensions.back().tensor == rule.result()
                             ? FactorKind::Parallel
                             : FactorKind::Reduced);
  rule.folded = {0, 1};
  rule.linearity = Linearity::InEach;
  return rule;
}

void attachReductionRules(MLIRContext &context) {
  attachRules<ReduceOp, ScanOp, SortOp, ContractOp>(context);
}

} // namespace treadle
