//===- MeshBuilder.h - Builds communication along a mesh's axes -----------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H
#define TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H

#include "Dialect/Treadle/IR/ShardArithmetic.h"
#include "Dialect/Treadle/Sharding/Layout.h"

#include <map>

namespace treadle::sharding {

/// Computes and caches, for one function, the groups of collectives and the
/// running partition's position in a mesh.
class Devices {
public:
  Devices(mlir::Block &entry, int64_t partitions, int64_t replicas)
      : partitions(partitions), replicas(replicas), entry(entry) {}

  /// Repeats groups of `size` partitions for every replica.
  mlir::DenseIntElementsAttr getGroups(llvm::ArrayRef<int64_t> members,
                                       int64_t size) const;
  /// The groups of devices that differ only along `axes`, ordered by their
  /// position along them.
  mlir::DenseIntElementsAttr getGroups(MeshAttr mesh, AxesRef axes);
  /// The pairs of devices that are at the given pairs of positions in each such
  /// group.
  mlir::DenseIntElementsAttr getPairs(MeshAttr mesh, AxesRef axes,
                                      llvm::ArrayRef<int64_t> positions);

  /// The running partition's number, and its position along `axes`. Both are
  /// i64 scalars, which are computed at the start of the function.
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
  /// Gives `value` on the first partition along `axes`, and the combiner's
  /// identity on the others.
  mlir::Value keepOnFirst(mlir::Value value, Combiner combiner, MeshAttr mesh,
                          AxesRef axes);

  Devices &devices;
};

// Reshard.cpp

/// The cost of a resharding: roughly the bytes that each partition receives.
double estimateReshard(mlir::Type whole, const Layout &from, const Layout &to);

mlir::Value reshard(MeshBuilder &b, mlir::Value shard, mlir::Type whole,
                    const Layout &from, const Layout &to);

// Halo.cpp

/// A window on an operand, whose factor is sharded.
struct CutWindow {
  ShardingRule::Window window;
  /// The unsharded sizes of the operand's dimension and of the factor.
  int64_t size, steps;
  MeshAttr mesh;
  AxesRef axes;
  /// Whether the operand is sharded along those axes too. If not, every
  /// partition has the whole dimension.
  bool isOperandCut;
  mlir::Value padding;
};

/// The elements that this partition's steps read. Neighbours send those that it
/// lacks.
mlir::Value fetchWindow(MeshBuilder &b, mlir::Value shard, CutWindow cut);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_MESHBUILDER_H
