//===- SiblingFusions.h - Merge loops that read the same tensors ----------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H

#include "mlir/IR/Region.h"

namespace treadle {

/// Merges plain loops of one shape that have the same large inputs, such as the
/// two parts of a complex result, so that those are read once.
void mergeSiblingFusions(mlir::Region &region);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H
