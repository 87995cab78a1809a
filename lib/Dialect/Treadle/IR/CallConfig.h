//===- CallConfig.h - The attributes that a call gives its target ---------===//

#ifndef TREADLE_DIALECT_TREADLE_IR_CALLCONFIG_H
#define TREADLE_DIALECT_TREADLE_IR_CALLCONFIG_H

#include "mlir/IR/Operation.h"

namespace treadle {

/// Refuses an entry that an executable cannot hold: anything but a string, a
/// number, or an array of numbers.
mlir::LogicalResult verifyCallConfig(mlir::Operation *call,
                                     mlir::DictionaryAttr config);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_IR_CALLCONFIG_H
