//===- StableHLOTable.h - The op table, by name ---------------------------===//

#ifndef TREADLE_IMPORT_STABLEHLOTABLE_H
#define TREADLE_IMPORT_STABLEHLOTABLE_H

#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringMap.h"

namespace treadle {

struct ImportedAttribute {
  llvm::StringRef name;
  /// The attribute's name in the pretty syntax.
  llvm::StringRef key;
  /// The attribute's value if text leaves it out.
  std::optional<int64_t> fallback;
};

/// Describes one bytecode version of an op, or its text form.
struct ImportedOp {
  size_t row;
  llvm::SmallVector<ImportedAttribute, 0> attributes;
};

const llvm::StringMap<ImportedOp> &getImportedOps();

} // namespace treadle

#endif // TREADLE_IMPORT_STABLEHLOTABLE_H
