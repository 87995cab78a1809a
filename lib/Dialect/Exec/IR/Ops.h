//===- Ops.h - The exec dialect and its ops -------------------------------===//

#ifndef TREADLE_DIALECT_EXEC_IR_OPS_H
#define TREADLE_DIALECT_EXEC_IR_OPS_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

#include "Dialect/Exec/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/Exec/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Exec/Attributes.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Exec/Ops.h.inc"

namespace treadle::exec {

/// Every temporary starts at a multiple of this, which is a cache line.
inline constexpr int64_t kBufferAlignment = 64;

/// Returns -1 for a value whose definition is not valid, so that the verifier
/// of its user refuses it.
int64_t getBufferBytes(mlir::Value buffer);

/// Reports an error unless the module holds programs and kernels, and nothing
/// else. That is how buffer planning leaves it.
mlir::LogicalResult checkIsPlanned(mlir::Operation *module);
/// Reports an error at the kernel or program that has this name, if any does.
mlir::LogicalResult checkNameIsFree(const mlir::SymbolTable &symbols,
                                    llvm::StringRef name);

} // namespace treadle::exec

#endif // TREADLE_DIALECT_EXEC_IR_OPS_H
