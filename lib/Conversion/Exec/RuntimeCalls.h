//===- RuntimeCalls.h - The ops that the runtime carries out --------------===//

#ifndef TREADLE_CONVERSION_EXEC_RUNTIMECALLS_H
#define TREADLE_CONVERSION_EXEC_RUNTIMECALLS_H

#include "Dialect/Exec/IR/Ops.h"

namespace treadle {

/// Marks a collective that a later call finishes. It exists only while buffers
/// are planned.
inline constexpr llvm::StringLiteral kSlotAttrName = "exec.slot";

/// Whether the op is an external call, a collective or `treadle.partition_id`.
bool isRuntimeCall(mlir::Operation *op);
/// What such an op calls, and with which attributes.
std::optional<llvm::StringRef> getCallTarget(mlir::Operation *op);
mlir::DictionaryAttr getCallConfig(mlir::Operation *op);

/// The runtime sees flat arrays, so it can cut and join only dimension 0.
bool hasContiguousChunks(mlir::Operation *op);

void buildRuntimeCall(mlir::OpBuilder &builder, mlir::Operation *op,
                      mlir::ValueRange reads, mlir::ValueRange writes);

} // namespace treadle

#endif // TREADLE_CONVERSION_EXEC_RUNTIMECALLS_H
