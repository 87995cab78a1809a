//===- AttributeNames.h - The `treadle.` attributes that exist ------------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_ATTRIBUTENAMES_H
#define TREADLE_DIALECT_TREADLE_IR_ATTRIBUTENAMES_H

#include "mlir/IR/Operation.h"

namespace treadle {

enum class AttributeOwner : uint8_t { Op, Argument, Result };

/// Refuses a name that no pass reads, one in a place where none reads it, and a
/// value of the wrong kind. Each would otherwise be ignored.
mlir::LogicalResult verifyKnownAttribute(mlir::Operation *op,
                                         AttributeOwner owner,
                                         mlir::NamedAttribute attribute);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_ATTRIBUTENAMES_H
