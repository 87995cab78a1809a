//===- MeshBuilder.h - Builds communication along a mesh's axes -----------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H
#define TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H

#include "Dialect/Treadle/IR/ShardArithmetic.h"
#include "Dialect/Treadle/Sharding/Layout.h"

#include <map>

namespace treadle::sharding {

/// The devices that run one function, and what it has worked out about them.
class Devices {
public:
  Devices(mlir::Block &entry, int64_t partitions, int64_t replicas)
      : partitions(partitions), replicas(replicas), entry(entry) {}

  /// The same groups of partitions, in every replica.
  mlir::DenseIntElementsAttr getGroups(llvm::ArrayRef<int64_t> members,
                                       int64_t size) const;
  /// The devices that differ only along `axes`, in their order there.
  mlir::DenseIntElementsAttr getGroups(MeshAttr mesh, AxesRef axes);
  /// In each such group, these pairs of positions.
  mlir::DenseIntElementsAttr getPairs(MeshAttr mesh, AxesRef axes,
                                      llvm::ArrayRef<int64_t> positions);

  /// These are i64 scalars, which are computed at the start of the function.
  mlir::Value getPartition();
  mlir::Value getPosition(MeshAttr mesh, AxesRef axes);

  const int64_t partitions, replicas;

private:
  mlir::Value buildAtStart(llvm::function_ref<mlir::Value(ShardArithmetic &)>);

  using Key = std::pair<const void *, Axes>;
  mlir::Block &entry;
  mlir::Operation *lastAtStart = nullptr;
  mlir::Value partition;
  std::map<Key, mlir::DenseIntElementsAttr> groups;
  std::map<Key, mlir::Value> positions;
};

class MeshBuilder : public ShardArithmetic {
public:
  MeshBuilder(mlir::OpBuilder &builder, mlir::Location loc, Devices &devices)
      : ShardArithmetic(builder, loc), devices(devices) {}

  mlir::Value allGather(mlir::Value shard, int64_t dimension, MeshAttr mesh,
                        AxesRef axes);
  /// `value` on the first partition along `axes`, and else the identity.
  mlir::Value keepOnFirst(mlir::Value value, Combiner combiner, MeshAttr mesh,
                          AxesRef axes);

  Devices &devices;
};

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H
