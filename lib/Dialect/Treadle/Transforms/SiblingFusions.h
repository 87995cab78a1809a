//===- SiblingFusions.h - Merge loops that read the same tensors ----------===//

#ifndef TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H
#define TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H

#include "mlir/IR/Region.h"

namespace treadle {

/// Sibling fusion. Merges fusions without an anchor op that have the same
/// result type and the same large inputs, such as the two parts of a complex
/// result, so that those inputs are read once. Returns the number of merges.
size_t mergeSiblingFusions(mlir::Region &region);

} // namespace treadle

#endif // TREADLE_DIALECT_TREADLE_TRANSFORMS_SIBLINGFUSIONS_H
