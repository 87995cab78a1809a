//===- Layout.h - A sharding in the form that passes use ------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H
#define TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H

#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

namespace treadle::sharding {

/// Positions among a mesh's axes, major first. None has size 1.
using Axes = llvm::SmallVector<unsigned, 2>;
using AxesRef = llvm::ArrayRef<unsigned>;

/// The number of tiles that `axes` make. With no axes the mesh may be null.
int64_t countTiles(MeshAttr mesh, AxesRef axes);
/// Leaves out those that the mesh lacks, or that have size 1.
Axes findAxes(MeshAttr mesh, llvm::ArrayRef<mlir::StringAttr> names);
/// Null if the op has neither inputs nor results.
MeshAttr getMesh(ManualOp op);
Axes getManualAxes(ManualOp op, MeshAttr mesh);

inline bool isPrefix(AxesRef prefix, AxesRef axes) {
  return prefix.size() <= axes.size() &&
         axes.take_front(prefix.size()) == prefix;
}

struct Layout {
  /// Every partition has the whole tensor.
  explicit Layout(size_t rank = 0, MeshAttr mesh = {})
      : mesh(mesh), dimensions(rank) {}
  /// A sharding that is null or not tiled gives the whole tensor.
  Layout(ShardingAttr sharding, size_t rank);

  /// With every dimension closed.
  ShardingAttr toAttribute(mlir::MLIRContext *context) const;
  bool isWhole() const;
  bool cutsAlong(unsigned axis) const;
  bool uses(unsigned axis) const {
    return cutsAlong(axis) || llvm::is_contained(summed, axis);
  }
  llvm::SmallVector<int64_t> getTiles() const;
  llvm::SmallVector<int64_t> getShardShape(llvm::ArrayRef<int64_t> whole) const;
  mlir::RankedTensorType getShardType(mlir::Type whole) const;
  /// How the body of a `treadle.manual` sees the tensor.
  Layout without(AxesRef axes) const;
  bool operator==(const Layout &other) const;

  MeshAttr mesh;
  llvm::SmallVector<Axes, 4> dimensions;
  /// Along these, in increasing order, the partitions hold the terms of a sum.
  Axes summed;
};

/// The axes of each factor of a rule.
using FactorAxes = llvm::SmallVector<Axes>;

/// What a tensor's layout says about each factor. Axes that fit no factor are
/// left out.
FactorAxes toFactors(const ShardingRule &rule, unsigned tensor,
                     const Layout &layout);
/// The reverse, for one dimension. It stops after a factor that is not cut all
/// the way, since the next one's tiles would not be contiguous.
Axes toDimension(const ShardingRule &rule, ShardingRule::Dimension dimension,
                 MeshAttr mesh, const FactorAxes &axesOf);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_LAYOUT_H
