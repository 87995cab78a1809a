//===- Rules.h - The sharding rules of our own ops ------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_RULES_RULES_H
#define TREADLE_DIALECT_TREADLE_IR_RULES_RULES_H

#include "mlir/IR/MLIRContext.h"

namespace treadle {

/// On an external call: it treats this many leading dimensions of every operand
/// and result as a batch.
inline constexpr llvm::StringLiteral kBatchRankAttrName = "treadle.batch_rank";

void attachElementwiseRules(mlir::MLIRContext &context);
void attachIndexedRules(mlir::MLIRContext &context);
void attachReductionRules(mlir::MLIRContext &context);
void attachViewRules(mlir::MLIRContext &context);
void attachWindowRules(mlir::MLIRContext &context);

inline void attachShardingRules(mlir::MLIRContext &context) {
  attachElementwiseRules(context);
  attachIndexedRules(context);
  attachReductionRules(context);
  attachViewRules(context);
  attachWindowRules(context);
}

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_RULES_RULES_H
