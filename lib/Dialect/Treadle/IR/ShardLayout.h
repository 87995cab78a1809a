//===- ShardLayout.h - Which partition holds what -------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_SHARDLAYOUT_H
#define TREADLE_DIALECT_TREADLE_IR_SHARDLAYOUT_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace treadle {

/// On the module: how many devices share the work of one replica.
inline constexpr llvm::StringLiteral kPartitionsAttrName = "treadle.partitions";
/// On the module: its types are already those of one partition.
inline constexpr llvm::StringLiteral kPartitionedAttrName =
    "treadle.partitioned";
/// On the module: the one partition whose program it is. A partitioned module
/// without this attribute is run by all partitions.
inline constexpr llvm::StringLiteral kPartitionAttrName = "treadle.partition";
/// On the module: a matrix with the id of a device for each replica and
/// partition.
inline constexpr llvm::StringLiteral kAssignmentAttrName =
    "treadle.device_assignment";
/// On an argument or result of a partitioned `main`: the type of the array that
/// it is a shard of.
inline constexpr llvm::StringLiteral kWholeTypeAttrName = "treadle.whole_type";

/// These read the attributes of `op`, if it is a module, or else of its module.
int64_t countPartitions(mlir::Operation *op);
int64_t countReplicas(mlir::Operation *op);

mlir::LogicalResult verifyDeviceAssignment(mlir::Operation *module);
/// The device assignment in row-major order, or nothing if the module has none.
llvm::SmallVector<int64_t> getDeviceAssignment(mlir::Operation *module);

/// For each partition, its row-major position along some of a mesh's axes.
llvm::SmallVector<int64_t> getPositions(MeshAttr mesh,
                                        llvm::ArrayRef<unsigned> axes);

/// How an argument or a result is divided between partitions. A dimension with
/// n shards has ceil(size / n) elements in each. Those beyond the end of the
/// array are padding.
struct ShardLayout {
  llvm::SmallVector<int64_t> wholeShape;
  /// The number of shards along each dimension.
  llvm::SmallVector<int64_t> grid;
  /// The row-major number of each partition's shard. It is -1 for a partition
  /// that holds nothing, whose tensor has the shape [0].
  llvm::SmallVector<int64_t> shardOfPartition;
  /// The array is the total of this many partial sums, and each partition holds
  /// a shard of one of them.
  int64_t numPartials = 1;
  llvm::SmallVector<int64_t> partialOfPartition;
};

/// Checks the attributes of `main` and its module that the functions here take
/// on trust.
mlir::LogicalResult verifyShardLayouts(mlir::func::FuncOp main);

/// For a module with several partitions, once it is partitioned.
ShardLayout getArgumentShards(mlir::func::FuncOp main, unsigned argument);
ShardLayout getResultShards(mlir::func::FuncOp main, unsigned result);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDLAYOUT_H
