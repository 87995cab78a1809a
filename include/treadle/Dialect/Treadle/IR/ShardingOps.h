//===- ShardingOps.h - Annotations and collectives ------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_H
#define TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/IR/ShardingRule.h"

namespace treadle {

/// Makes the `groups` attribute of a collective, in which each run of `size`
/// consecutive `devices` is a group. Pairs are groups of size 2.
mlir::DenseIntElementsAttr getGroupsAttr(mlir::MLIRContext *context,
                                         llvm::ArrayRef<int64_t> devices,
                                         int64_t size);

} // namespace treadle

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ShardingOps.h.inc"

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDINGOPS_H
