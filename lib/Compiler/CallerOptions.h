//===- CallerOptions.h - What the caller asks of a program's interface ----===//

#ifndef TREADLE_COMPILER_CALLEROPTIONS_H
#define TREADLE_COMPILER_CALLEROPTIONS_H

#include "Compiler/Compiler.h"
#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// Puts the options that vary from call to call into the module, so that one
/// pipeline serves them all. They cannot change a module whose buffers are
/// planned, so that is verified, and refused if it does not agree with them.
mlir::LogicalResult applyCallerOptions(mlir::ModuleOp module,
                                       const CompileOptions &options);

} // namespace treadle

#endif // TREADLE_COMPILER_CALLEROPTIONS_H
