//===- Types.h - Flattens imported types into tensors ---------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_TYPES_H
#define TREADLE_CONVERSION_STABLEHLO_TYPES_H

#include "mlir/IR/Region.h"

namespace treadle::stablehlo {

/// Appends the tensors in `type`, or refuses it. They may have dynamic sizes.
mlir::LogicalResult flatten(mlir::Type type, mlir::Location loc,
                            llvm::SmallVectorImpl<mlir::Type> &tensors);
/// The same for the arguments of a region, which must have one block.
mlir::LogicalResult
flattenArguments(mlir::Region &region,
                 llvm::SmallVectorImpl<mlir::Type> &tensors);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_TYPES_H
