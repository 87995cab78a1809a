//===- OpPlan.h - Chooses how to shard one op -----------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_OPPLAN_H
#define TREADLE_DIALECT_TREADLE_SHARDING_OPPLAN_H

#include "Dialect/Treadle/Sharding/ShardedValues.h"

namespace treadle::sharding {

struct OpPlan {
  MeshAttr mesh;
  FactorAxes axesOf;
  /// The axes of the `Reduced` and `Lookup` factors.
  Axes reduced;
  /// The layouts that the operands must have, and then those of the results.
  llvm::SmallVector<Layout, 3> layouts;
};

/// The plan that moves the fewest bytes, from the operands as they are to
/// results as they are `wanted`.
OpPlan planOp(mlir::Operation *op, const ShardingRule &rule,
              const ShardedValues &values, llvm::ArrayRef<Layout> wanted);

/// Plans and builds an op that has no regions of control flow.
void partitionOp(mlir::Operation *op, ShardedValues &values);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_OPPLAN_H
