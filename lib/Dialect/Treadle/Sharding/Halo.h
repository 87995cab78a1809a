//===- Halo.h - Fetches what the windows of a shard read ------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_HALO_H
#define TREADLE_DIALECT_TREADLE_SHARDING_HALO_H

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

namespace treadle::sharding {

/// An operand's window whose factor is cut.
struct CutWindow {
  ShardingRule::Window window;
  /// Of the operand's dimension and of the factor, before they are cut.
  int64_t size, steps;
  MeshAttr mesh;
  AxesRef axes;
  /// Whether the operand is cut along those axes too. If not, it is whole.
  bool isOperandCut;
  mlir::Value padding;
};

/// The elements that this partition's steps read. Neighbours send those that it
/// lacks.
mlir::Value fetchWindow(MeshBuilder &b, mlir::Value shard, CutWindow cut);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_HALO_H
