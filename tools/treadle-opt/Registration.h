//===- Registration.h - The dialects and passes of the MLIR tools ---------===//

#ifndef TREADLE_TOOLS_TREADLE_OPT_REGISTRATION_H
#define TREADLE_TOOLS_TREADLE_OPT_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace treadle {

/// Adds our dialects, the reader of StableHLO, and upstream's dialects.
void registerToolDialects(mlir::DialectRegistry &registry);

/// Registers our passes and pipelines, and upstream's.
void registerToolPasses();

} // namespace treadle

#endif // TREADLE_TOOLS_TREADLE_OPT_REGISTRATION_H
