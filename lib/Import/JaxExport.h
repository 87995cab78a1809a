//===- JaxExport.h - What jax.export adds to StableHLO --------------------===//

#ifndef TREADLE_IMPORT_JAXEXPORT_H
#define TREADLE_IMPORT_JAXEXPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace treadle {

/// The parts of `exported.serialize()` that running it needs. They point into
/// the file.
struct JaxExport {
  /// A portable artifact.
  llvm::StringRef module;
  /// In the order that the platform index counts them.
  llvm::SmallVector<llvm::StringRef> platforms;
};

/// Looks only at the start of the file, so it holds for a truncated one too.
bool isJaxExport(llvm::StringRef contents);
llvm::Expected<JaxExport> readJaxExport(llvm::StringRef contents);

/// An export for several platforms takes the index of one as a hidden first
/// argument. This removes it, and keeps only the branches of the platform that
/// suits `target`, which is "cpu" or "cuda". Without a list of `platforms`, it
/// refuses a module whose code depends on the index. The module need not be
/// valid.
llvm::LogicalResult fixPlatformIndex(mlir::ModuleOp module,
                                     llvm::ArrayRef<llvm::StringRef> platforms,
                                     llvm::StringRef target);

} // namespace treadle

#endif // TREADLE_IMPORT_JAXEXPORT_H
