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
/// On the module: the one partition that it is for. Once it is partitioned, a
/// module without this serves them all.
inline constexpr llvm::StringLiteral kPartitionAttrName = "treadle.partition";
/// On the module: a matrix with the id of a device for each replica and
/// partition.
inline constexpr llvm::StringLiteral kAssignmentAttrName =
    "treadle.device_assignment";
/// On an argument or result of a partitioned `main`: the type of the array that
/// it is a shard of.
inline constexpr llvm::StringLiteral kWholeTypeAttrName = "treadle.whole_type";

/// These read the module that is, or is around, `op`.
int64_t countPartitions(mlir::Operation *op);
int64_t countReplicas(mlir::Operation *op);

mlir::LogicalResult verifyDeviceAssignment(mlir::Operation *module);
/// Row by row. Empty if the module has none.
llvm::SmallVector<int64_t> getDeviceAssignment(mlir::Operation *module);

/// For each partition, its row-major position along some of a mesh's axes.
llvm::SmallVector<int64_t> getPositions(MeshAttr mesh,
                                        llvm::ArrayRef<unsigned> axes);

/// A shard has ceil(size / tiles) elements along each dimension, and those past
/// the array's end mean nothing.
struct ShardLayout {
  llvm::SmallVector<int64_t> wholeShape, tiles;
  /// Row-major, or -1 for a partition that holds nothing, in the shape [0].
  llvm::SmallVector<int64_t> tileOfPartition;
  /// The array is the sum of this many, and each partition holds a tile of one.
  int64_t terms = 1;
  llvm::SmallVector<int64_t> termOfPartition;
};

/// Checks the attributes of `main` and its module that the functions here take
/// on trust.
mlir::LogicalResult verifyShardLayouts(mlir::func::FuncOp main);

/// For a module with several partitions, once it is partitioned.
ShardLayout getArgumentShards(mlir::func::FuncOp main, unsigned argument);
ShardLayout getResultShards(mlir::func::FuncOp main, unsigned result);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_SHARDLAYOUT_H
