//===- Layout.h - A sharding in the form that passes use ------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H
#define TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H

#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

namespace treadle::sharding {

/// Positions among a mesh's axes, major first. None has size 1.
using Axes = llvm::SmallVector<unsigned, 2>;
using AxesRef = llvm::ArrayRef<unsigned>;

/// The number of shards that `axes` make. With no axes the mesh may be null.
int64_t countShards(MeshAttr mesh, AxesRef axes);
/// The positions of the named axes, without any that the mesh lacks or that
/// have size 1.
Axes findAxes(MeshAttr mesh, llvm::ArrayRef<mlir::StringAttr> names);
/// The mesh of the op's shardings, or null if it has neither inputs nor
/// results.
MeshAttr getMesh(ManualOp op);
Axes getManualAxes(ManualOp op, MeshAttr mesh);

inline bool isPrefix(AxesRef prefix, AxesRef axes) {
  return prefix.size() <= axes.size() &&
         axes.take_front(prefix.size()) == prefix;
}

/// How a tensor is laid out over a mesh. This is a closed ShardingAttr with
/// axes as numbers, and has nothing to do with the order of dimensions in
/// memory.
struct Layout {
  /// Every partition has the whole tensor.
  explicit Layout(size_t rank = 0, MeshAttr mesh = {})
      : mesh(mesh), dimensions(rank) {}
  /// A sharding that is null or has no mesh counts as replicated.
  Layout(ShardingAttr sharding, size_t rank);

  /// The same sharding as an attribute, with every dimension closed.
  ShardingAttr toAttribute(mlir::MLIRContext *context) const;
  bool isWhole() const;
  bool cutsAlong(unsigned axis) const;
  bool uses(unsigned axis) const {
    return cutsAlong(axis) || llvm::is_contained(summed, axis);
  }
  llvm::SmallVector<int64_t> getShardCounts() const;
  llvm::SmallVector<int64_t> getShardShape(llvm::ArrayRef<int64_t> whole) const;
  mlir::RankedTensorType getShardType(mlir::Type whole) const;
  /// Removes some axes, as the body of a `treadle.manual` does.
  Layout without(AxesRef axes) const;
  bool operator==(const Layout &other) const;

  MeshAttr mesh;
  llvm::SmallVector<Axes, 4> dimensions;
  /// The unreduced axes, in increasing order. Along them, the partitions hold
  /// partial sums.
  Axes summed;
};

/// The axes of each factor of a rule.
using FactorAxes = llvm::SmallVector<Axes>;

/// What a tensor's layout says about each factor. Axes that fit no factor are
/// left out.
FactorAxes toFactors(const ShardingRule &rule, unsigned tensor,
                     const Layout &layout);
/// The reverse of `toFactors`, for one dimension. It stops after a factor that
/// is not sharded down to single elements, since sharding the next one would
/// give shards that are not contiguous.
Axes toDimension(const ShardingRule &rule, ShardingRule::Dimension dimension,
                 MeshAttr mesh, const FactorAxes &axesOf);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H
