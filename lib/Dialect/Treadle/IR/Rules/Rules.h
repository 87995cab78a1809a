//===- Rules.h - The sharding rules of our own ops ------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_RULES_RULES_H
#define TREADLE_DIALECT_TREADLE_IR_RULES_RULES_H

#include "mlir/IR/MLIRContext.h"

namespace treadle {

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
