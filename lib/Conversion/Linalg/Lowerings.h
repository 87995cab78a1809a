//===- Lowerings.h - Each op in upstream dialects -------------------------===//
//
// A lowering gives the op's new results. The ops that are still to be lowered
// tell signed from unsigned by their operands' types, so tensors become
// signless only at the very end. Until then the types of the new ops need not
// agree.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_LINALG_LOWERINGS_H
#define TREADLE_CONVERSION_LINALG_LOWERINGS_H

#include "Conversion/Linalg/ScalarBuilder.h"

namespace treadle {

using Lowered = llvm::SmallVector<mlir::Value>;

// StructuredOps.cpp

/// For any op that builds its elements one by one.
Lowered lowerToGeneric(ScalarBuilder &b, mlir::Operation *op);
Lowered lowerToLinalg(ScalarBuilder &b, ContractOp op);
Lowered lowerToLinalg(ScalarBuilder &b, ReduceOp op);

// TensorOps.cpp

Lowered lowerToLinalg(ScalarBuilder &b, ConcatenateOp op);
Lowered lowerToLinalg(ScalarBuilder &b, ConstantOp op);
Lowered lowerToLinalg(ScalarBuilder &b, DynamicSliceOp op);
Lowered lowerToLinalg(ScalarBuilder &b, DynamicUpdateSliceOp op);
Lowered lowerToLinalg(ScalarBuilder &b, PadOp op);
Lowered lowerToLinalg(ScalarBuilder &b, ReshapeOp op);
Lowered lowerToLinalg(ScalarBuilder &b, SliceOp op);

// SequentialOps.cpp

Lowered lowerToLinalg(ScalarBuilder &b, CaseOp op);
Lowered lowerToLinalg(ScalarBuilder &b, IfOp op);
Lowered lowerToLinalg(ScalarBuilder &b, WhileOp op);
Lowered lowerToLinalg(ScalarBuilder &b, ScanOp op);
Lowered lowerToLinalg(ScalarBuilder &b, ScatterOp op);
Lowered lowerToLinalg(ScalarBuilder &b, SortOp op);

/// The box of the given shape that begins at `start`.
mlir::Value extractBox(ScalarBuilder &b, mlir::Value tensor,
                       llvm::ArrayRef<Index> start,
                       llvm::ArrayRef<int64_t> shape,
                       llvm::ArrayRef<int64_t> strides = {});

} // namespace treadle

#endif // TREADLE_CONVERSION_LINALG_LOWERINGS_H
