//===- Upgrade.h - Bring stored IR up to date -----------------------------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_UPGRADE_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_UPGRADE_H

#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// Rewrites what earlier versions of the dialect spelled differently. Text has
/// no version, so each old form is recognised by itself.
mlir::LogicalResult upgradeStoredIR(mlir::ModuleOp module);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_UPGRADE_H
