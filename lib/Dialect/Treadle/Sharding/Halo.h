//===- Halo.h - Halo exchange ---------------------------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_HALO_H
#define TREADLE_DIALECT_TREADLE_SHARDING_HALO_H

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

namespace treadle::sharding {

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

#endif // TREADLE_DIALECT_TREADLE_SHARDING_HALO_H
