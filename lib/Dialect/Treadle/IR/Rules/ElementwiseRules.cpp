//===- ElementwiseRules.cpp - Ops that keep elements in place -------------===//

#include "Dialect/Treadle/IR/Rules/RuleModel.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

using namespace mlir;

namespace treadle {

template <typename Op>
  requires llvm::is_one_of<Op, AddOp, SubOp, MulOp, NegOp, ConvertOp, ComplexOp,
                           RealOp, ImagOp, AllReduceOp, CollectiveBroadcastOp,
                           PermuteOp>::value
static ShardingRule getRule(Op op) {
  ShardingRule rule = ShardingRule::getElementwise(op);
  auto isFloat = [](Value value) {
    return isa<FloatType>(getElementTypeOrSelf(value));
  };
  if (isa<AddOp, SubOp>(*op))
    rule.linearity = Linearity::InAll;
  if (isa<MulOp, NegOp>(*op) ||
      (isa<ConvertOp>(*op) && isFloat(op) && isFloat(op->getOperand(0))))
    rule.linearity = Linearity::InEach;
  return rule;
}

static ShardingRule getRule(AllGatherOp op) {
  return ShardingRule::getElementwise(op, op.getDimension());
}

static ShardingRule getRule(ReduceScatterOp op) {
  return ShardingRule::getElementwise(op, op.getDimension());
}

static ShardingRule getRule(AllToAllOp op) {
  return ShardingRule::getElementwise(op, {op.getCut(), op.getJoin()});
}

static ShardingRule getRule(ExternalCallOp op) {
  ShardingRule rule(op);
  if (op.getHasEffects() || rule.shapes.empty())
    return rule;
  for (int64_t i = 0; i < op.getBatchRank().value_or(0); ++i) {
    SmallVector<ShardingRule::Dimension> dimensions;
    for (auto [tensor, shape] : llvm::enumerate(rule.shapes)) {
      if (i >= std::ssize(shape) || shape[i] != rule.shapes[0][i])
        return rule;
      dimensions.push_back({unsigned(tensor), i});
    }
    // Padding holds arbitrary values, on which a library may be slow or fail.
    rule.add(dimensions, FactorKind::Parallel, /*mustDivide=*/true);
  }
  return rule;
}

void attachElementwiseRules(MLIRContext &context) {
  attachRules<AddOp, SubOp, MulOp, NegOp, ConvertOp, ComplexOp, RealOp, ImagOp,
              AllReduceOp, CollectiveBroadcastOp, PermuteOp, AllGatherOp,
              ReduceScatterOp, AllToAllOp, ExternalCallOp>(context);
}

} // namespace treadle
