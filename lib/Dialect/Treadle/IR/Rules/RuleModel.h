//===- RuleModel.h - The external model of sharding rules -----------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_RULES_RULEMODEL_H
#define TREADLE_DIALECT_TREADLE_IR_RULES_RULEMODEL_H

#include "Dialect/Treadle/IR/ShardArithmetic.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

namespace treadle {

/// Implements ShardingRuleOpInterface by calling the overload of `getRule` for
/// the op and, if there is one, that of `buildPart`.
template <typename Op>
struct RuleModel : ShardingRuleOpInterface::ExternalModel<RuleModel<Op>, Op> {
  ShardingRule getShardingRule(mlir::Operation *op) const {
    return getRule(llvm::cast<Op>(op));
  }
  llvm::SmallVector<mlir::Value> buildShards(mlir::Operation *op,
                                             ShardBuilder &builder) const {
    if constexpr (requires { buildPart(llvm::cast<Op>(op), builder); })
      return buildPart(llvm::cast<Op>(op), builder);
    else
      return builder.cloneOp()->getResults();
  }
};

template <typename... Ops>
void attachRules(mlir::MLIRContext &context) {
  (Ops::template attachInterface<RuleModel<Ops>>(context), ...);
}

/// Each attaches the rules of one file.
void attachElementwiseRules(mlir::MLIRContext &context);
void attachIndexedRules(mlir::MLIRContext &context);
void attachReductionRules(mlir::MLIRContext &context);
void attachViewRules(mlir::MLIRContext &context);
void attachWindowRules(mlir::MLIRContext &context);

/// Returns `list` with `value` in place of each entry whose dimension of the
/// first operand is sharded. `dimensions` gives the entries' dimensions, by
/// default 0, 1, 2 and so on.
inline llvm::SmallVector<int64_t>
resetWhereCut(ShardBuilder &builder, llvm::ArrayRef<int64_t> list,
              int64_t value, llvm::ArrayRef<int64_t> dimensions = {}) {
  llvm::SmallVector<int64_t> reset(list);
  for (auto [i, entry] : llvm::enumerate(reset))
    if (builder.isCut({0, dimensions.empty() ? int64_t(i) : dimensions[i]}))
      entry = value;
  return reset;
}

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_RULES_RULEMODEL_H
