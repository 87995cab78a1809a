//===- ReadModule.h - From a file, as users save it, to a module ----------===//

#ifndef TREADLE_IMPORT_READMODULE_H
#define TREADLE_IMPORT_READMODULE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace treadle {

/// Opens a file or a pipe that is within the limits. "-" is standard input. The
/// contents have no terminator.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
openProgram(llvm::StringRef path);

/// Returns a buffer that MLIR's parser can take: bytecode as it is, the module
/// of a jax.export, or text with a terminator and no byte-order mark. If the
/// input would make the parser run out of stack or memory, it reports an error
/// and returns null.
std::unique_ptr<llvm::MemoryBuffer>
prepareForParser(llvm::MemoryBufferRef program, mlir::MLIRContext *context);

/// Reads text or bytecode that is within the limits, and does not verify it.
/// Reports errors through the context, and then gives null. With a `platform`,
/// it keeps only the part of a jax.export that suits it.
mlir::OwningOpRef<mlir::ModuleOp> readModule(llvm::MemoryBufferRef program,
                                             mlir::MLIRContext *context,
                                             llvm::StringRef platform = "");

} // namespace treadle

#endif // TREADLE_IMPORT_READMODULE_H
