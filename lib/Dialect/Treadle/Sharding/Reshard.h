//===- Reshard.h - From one layout to another -----------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_SHARDING_RESHARD_H
#define TREADLE_DIALECT_TREADLE_SHARDING_RESHARD_H

#include "Dialect/Treadle/Sharding/MeshBuilder.h"

namespace treadle::sharding {

/// The cost of a resharding: roughly the bytes that each partition receives.
double estimateReshard(mlir::Type whole, const Layout &from, const Layout &to);

mlir::Value reshard(MeshBuilder &b, mlir::Value shard, mlir::Type whole,
                    const Layout &from, const Layout &to);

} // namespace treadle::sharding

#endif // TREADLE_DIALECT_TREADLE_SHARDING_RESHARD_H
