//===- StageDump.h - Leave the IR of each stage in a folder ---------------===//

#ifndef TREADLE_COMPILER_STAGEDUMP_H
#define TREADLE_COMPILER_STAGEDUMP_H

#include "Compiler/Compiler.h"

#include "mlir/IR/BuiltinOps.h"

namespace treadle {

/// Runs every stage, in a new folder within `options.dumpFolder`. Each file
/// there is written before the next stage starts, and names that stage's
/// passes. So however the compiler dies, the last file is a reproducer.
mlir::LogicalResult runAndDumpStages(mlir::ModuleOp module,
                                     llvm::StringRef programName,
                                     const CompileOptions &options);

} // namespace treadle

#endif // TREADLE_COMPILER_STAGEDUMP_H
