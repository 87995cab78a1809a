//===- CheckStableHLO.h - Verify StableHLO without changing it ------------===//

#ifndef TREADLE_TOOLS_TREADLE_OPT_CHECKSTABLEHLO_H
#define TREADLE_TOOLS_TREADLE_OPT_CHECKSTABLEHLO_H

#include "mlir/Pass/Pass.h"

#include <memory>

namespace treadle {

/// Imported ops have no verifiers: the conversion checks them. So this pass
/// converts a copy of the module, and then discards the copy. It skips a module
/// with dynamic shapes, which can be converted only for given arguments.
std::unique_ptr<mlir::Pass> createCheckStableHLOPass();

} // namespace treadle

#endif // TREADLE_TOOLS_TREADLE_OPT_CHECKSTABLEHLO_H
