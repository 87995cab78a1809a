//===- StableHLO.h - Reading StableHLO ------------------------------------===//

#ifndef TREADLE_IMPORT_STABLEHLO_H
#define TREADLE_IMPORT_STABLEHLO_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/OperationSupport.h"

namespace treadle {

/// Lets MLIR's parser read portable artifacts and text. The module that it
/// gives has unverified `vhlo`, `stablehlo`, `chlo` and `sdy` ops, with builtin
/// types and attributes. Does nothing to a registry that has the real ones.
void registerStableHLOReader(mlir::DialectRegistry &registry);

bool isImported(mlir::Operation *op);

/// Gives an op that was read from text the attributes that it has in bytecode,
/// where records are flattened into separate attributes and default numbers are
/// written out.
void flattenTextAttributes(mlir::Operation *op);

/// The position of an imported op in StableHLOOps.def, if it has a row there.
std::optional<size_t> findStableHLORow(mlir::OperationName name);

} // namespace treadle

#endif // TREADLE_IMPORT_STABLEHLO_H
