//===- ShardedValues.h - What each tensor has become ----------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_SHARDEDVALUES_H
#define TREADLE_DIALECT_TREADLE_SHARDING_SHARDEDVALUES_H

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

namespace treadle::sharding {

/// Maps the tensors of the whole program to those of one partition.
class ShardedValues {
public:
  ShardedValues(mlir::OpBuilder &builder, Devices &devices)
      : builder(builder), devices(devices) {}

  MeshBuilder at(mlir::Location loc) { return {builder, loc, devices}; }

  void bind(mlir::Value whole, mlir::Value shard, Layout layout);
  /// The layout in which `whole` was computed.
  const Layout &getLayout(mlir::Value whole) const {
    return versions.at(whole).front().layout;
  }
  /// Returns the shard of `whole` in `layout`, and builds a resharding at `loc`
  /// if there is none in the cache.
  mlir::Value get(mlir::Value whole, const Layout &layout, mlir::Location loc);
  mlir::Value getWhole(mlir::Value whole, mlir::Location loc) {
    return get(whole, Layout(getShape(whole).size()), loc);
  }
  /// The bytes that `get` would move.
  double estimate(mlir::Value whole, const Layout &layout) const;

  mlir::OpBuilder &builder;
  Devices &devices;

private:
  struct Version {
    Layout layout;
    mlir::Value shard;
  };

  mlir::Value find(mlir::Value whole, const Layout &layout) const;
  void noteUse(mlir::Value whole, mlir::Value shard);

  llvm::DenseMap<mlir::Value, llvm::SmallVector<Version, 1>> versions;
  /// The cached all-gathers, from the least to the most recently used.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> gathered;
};

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_SHARDEDVALUES_H
