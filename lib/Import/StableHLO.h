//===- StableHLO.h - Reading StableHLO ------------------------------------===//

#ifndef TREADLE_IMPORT_STABLEHLO_H
#define TREADLE_IMPORT_STABLEHLO_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringMap.h"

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

struct ImportedAttribute {
  llvm::StringRef name;
  /// The attribute's name in the pretty syntax.
  llvm::StringRef key;
  /// The attribute's value if text leaves it out.
  std::optional<int64_t> fallback;
};

/// Describes one bytecode version of an op, or its text form.
struct ImportedOp {
  /// Its position in StableHLOOps.def.
  size_t row;
  llvm::SmallVector<ImportedAttribute, 0> attributes;
};

/// Returns every op that can be imported, by its full name.
const llvm::StringMap<ImportedOp> &getImportedOps();

} // namespace treadle

#endif // TREADLE_IMPORT_STABLEHLO_H
