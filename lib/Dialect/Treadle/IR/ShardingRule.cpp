//===- ShardingRule.cpp - How ops divide their work -----------------------===//

#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

using namespace mlir;

#include "treadle/Dialect/Treadle/IR/ShardingEnums.cpp.inc"
#include "treadle/Dialect/Treadle/IR/ShardingRule.cpp.inc"

namespace treadle {

ShardingRule::ShardingRule(Operation *op) : numOperands(op->getNumOperands()) {
  for (Value operand : op->getOperands())
    shapes.push_back(getShape(operand));
  for (Value result : op->getResults())
    shapes.push_back(getShape(result));
  for (ArrayRef<int64_t> shape : shapes)
    factorsOf.emplace_back(shape.size());
}

ShardingRule ShardingRule::getElementwise(Operation *op,
                                          ArrayRef<int64_t> keptWhole) {
  ShardingRule rule(op);
  for (int64_t dimension : llvm::seq<int64_t>(rule.shapes.back().size())) {
    if (llvm::is_contained(keptWhole, dimension))
      continue;
    SmallVector<Dimension> dimensions;
    for (auto [tensor, shape] : llvm::enumerate(rule.shapes))
      if (!shape.empty())
        dimensions.push_back({unsigned(tensor), dimension});
    rule.add(dimensions);
  }
  return rule;
}

void ShardingRule::add(ArrayRef<Dimension> dimensions, FactorKind kind,
                       bool mustDivide) {
  for (auto [tensor, dimension] : dimensions)
    factorsOf[tensor][dimension].push_back(factors.size());
  auto [tensor, dimension] = dimensions.front();
  factors.push_back({kind, shapes[tensor][dimension], mustDivide});
}

void ShardingRule::addPart(ArrayRef<Dimension> dimensions, int64_t size) {
  add(dimensions, FactorKind::Parallel, /*mustDivide=*/true);
  factors.back().size = size;
}

std::optional<ShardingRule> findShardingRule(Operation *op) {
  if (auto ruled = dyn_cast<ShardingRuleOpInterface>(op))
    return ruled.getShardingRule();
  if (isa<ElementwiseOpInterface>(op))
    return ShardingRule::getElementwise(op);
  return std::nullopt;
}

} // namespace treadle
